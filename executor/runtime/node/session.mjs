// Runs the cells of a session in one global scope. V8's console mode does that as a browser's
// console does: `await` works at the top, and a later cell may declare a `const` again.
import fs from "node:fs";
import inspector from "node:inspector";
import { createRequire } from "node:module";
import net from "node:net";
import { createInterface } from "node:readline";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import {
  FILE_NAME,
  JOB_SOCKET,
  PATH,
  START_FOLDER,
  importFromWorkspace,
  prepareCell,
  print,
  report,
} from "./common.mjs";
import { toScript } from "./script.mjs";

const INTERRUPTED = 130;
const POLL_MS = 2;
const VALUES = "cell";
// These stay for later cells, so a cell does not wait for them.
const LASTING_RESOURCES = new Set(["TCPServerWrap", "UDPWrap", "PipeWrap", "MessagePort"]);

class Exit {
  constructor(code) {
    this.code = code;
  }
}

const debug = new inspector.Session();
let endCell = () => {};
let cellCount = 0;
const cellName = () => `<cell-${cellCount}>`;

const post = (method, parameters) =>
  new Promise((resolve, reject) =>
    debug.post(method, parameters, (error, reply) => (error ? reject(error) : resolve(reply))),
  );

// The inspector only describes a value. This fetches the value itself, in a list, so that a
// promise is not awaited on the way.
async function valueOf({ objectId, value, unserializableValue }) {
  const global = await post("Runtime.evaluate", { expression: "globalThis", objectGroup: VALUES });
  await post("Runtime.callFunctionOn", {
    objectId: global.result.objectId,
    functionDeclaration: "function (value) { sandgate.fetched = [value] }",
    arguments: [{ objectId, value, unserializableValue }],
  });
  return globalThis.sandgate.fetched.splice(0);
}

async function evaluate(source) {
  const name = cellName();
  const { script, endsInValue } = toScript(source);
  const { result, exceptionDetails } = await post("Runtime.evaluate", {
    expression: `${script}\n//# sourceURL=${name}`,
    replMode: true,
    objectGroup: VALUES,
  });
  const [value] = await valueOf(exceptionDetails?.exception ?? result);
  if (exceptionDetails) {
    if (value instanceof SyntaxError && !value.stack.includes(`${name}:`)) {
      const line = exceptionDetails.lineNumber;
      console.error(`${FILE_NAME}:${line + 1}\n${source.split("\n")[line]}\n`);
    }
    throw value;
  }
  const settled = await value;
  print(endsInValue ? settled : undefined);
}

const countPending = () =>
  process.getActiveResourcesInfo().filter((kind) => !LASTING_RESOURCES.has(kind)).length;

// Like a script, a cell lasts until its timers have fired and its files and requests are done.
async function runToItsEnd(source, cell) {
  const leftByEarlierCells = countPending();
  await evaluate(source);
  await nextTurn();
  await null; // The turn itself counts until its callback has returned.
  while (!cell.hasEnded && countPending() > leftByEarlierCells) {
    await sleep(POLL_MS, undefined, { ref: false });
  }
}

function fail(error) {
  if (!(error instanceof Exit)) {
    report(error, cellName());
  }
  endCell(error instanceof Exit ? error.code : 1);
}

function runCell(job, send) {
  const cell = { hasEnded: false };
  const cleanUp = prepareCell(job.environment);
  cellCount += 1;
  endCell = (exitCode) => {
    if (!cell.hasEnded) {
      cell.hasEnded = true;
      cleanUp();
      debug.post("Runtime.releaseObjectGroup", { objectGroup: VALUES });
      process.exitCode = undefined;
      send({ type: "done", exit_code: exitCode & 0xff });
    }
  };
  send({ type: "started", pid: process.pid });
  runToItsEnd(job.code, cell).then(
    () => cell.hasEnded || endCell(process.exitCode ?? 0),
    // The inspector's own errors mean that the interrupter has stopped the code.
    (error) => cell.hasEnded || error?.code === "ERR_INSPECTOR_COMMAND" || fail(error),
  );
}

function provideGlobals() {
  const module = { id: ".", filename: PATH, exports: {} };
  const { setInterval } = globalThis;
  Object.assign(globalThis, {
    require: Object.assign(createRequire(PATH), { main: module }),
    module,
    exports: module.exports,
    __filename: PATH,
    __dirname: START_FOLDER,
    // It goes on in the background, and does not hold up the end of its cell.
    setInterval: (...given) => setInterval(...given).unref(),
    sandgate: {
      import: (specifier, options) => importFromWorkspace(specifier, null, options?.with),
      meta: { url: `file://${PATH}`, filename: PATH, dirname: START_FOLDER },
    },
  });
  process.exit = (code) => {
    const exit = new Exit(Number(code ?? process.exitCode ?? 0));
    endCell(exit.code);
    throw exit;
  };
}

function startInterrupter() {
  const answers = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
  const file = new URL("./interrupter.cjs", import.meta.url);
  const worker = new Worker(file, { workerData: answers, env: {}, execArgv: [] });
  worker.on("message", (message) => {
    if (message === "interrupt") {
      Atomics.add(answers, 0, 1);
      Atomics.notify(answers, 0);
      endCell(INTERRUPTED);
    }
  });
  return new Promise((resolve) => worker.once("message", resolve));
}

export async function serve(firstJob) {
  const { reallyExit } = process;
  debug.connect();
  provideGlobals();
  process.on("uncaughtException", fail);
  await startInterrupter();
  const channel = new net.Socket({ fd: JOB_SOCKET });
  const send = (frame) => fs.writeSync(JOB_SOCKET, `${JSON.stringify(frame)}\n`);
  createInterface({ input: channel })
    .on("line", (line) => runCell(JSON.parse(line), send))
    .on("close", () => reallyExit(0));
  runCell(firstJob, send);
}
