// A thread that takes SIGINT, which the main thread cannot do while it runs an endless loop.
"use strict";

const inspector = require("node:inspector");
const vm = require("node:vm");
const { parentPort, workerData: answers } = require("node:worker_threads");

const PATIENCE_MS = 100;
const main = new inspector.Session();
main.connectToMainThread();

let isReady = false;

function interrupt() {
  const before = Atomics.load(answers, 0);
  parentPort.postMessage("interrupt");
  if (Atomics.wait(answers, 0, before, PATIENCE_MS) === "timed-out") {
    main.post("Runtime.terminateExecution");
  }
}

globalThis.sleepUntilInterrupted = () => {
  if (!isReady) {
    isReady = true;
    parentPort.postMessage("ready");
  }
  Atomics.wait(new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT)), 0, 0);
};

// The outer script keeps the signal handled while the inner one is started again.
globalThis.awaitInterrupts = () => {
  for (;;) {
    try {
      vm.runInThisContext("sleepUntilInterrupted()", { breakOnSigint: true });
    } catch {
      interrupt();
    }
  }
};

for (;;) {
  try {
    vm.runInThisContext("awaitInterrupts()", { breakOnSigint: true });
  } catch {
    interrupt();
  }
}
