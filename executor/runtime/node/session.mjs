// Runs the cells of a session in one global scope. V8's console mode does that as a browser's
// console does: `await` works at the top, and a later cell may declare a `const` again.
import dgram from "node:dgram";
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
  changedAt,
  importFromWorkspace,
  prepareCell,
  print,
  report,
} from "./common.mjs";
import { notebookReports } from "./notebook.mjs";
import { toScript } from "./script.mjs";

const INTERRUPTED = 130;
const POLL_MS = 2;
const VALUES = "cell";
// These stay for later cells, so a cell does not wait for them.
const LASTING_RESOURCES = new Set(["TCPServerWrap", "UDPWrap", "PipeWrap", "MessagePort"]);

const isLasting = (handle) =>
  [net.Server, net.Socket, dgram.Socket].some((kind) => handle instanceof kind);
const unref = (handle) => handle.unref();

const workers = new Set();
const intervals = new Set();
const loadedAt = new Map();
const loader = createRequire(PATH);
let channel;
let currentCell;
let reports = { print, report };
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
  reports.print(endsInValue ? settled : undefined);
}

const countPending = () =>
  process.getActiveResourcesInfo().filter((kind) => !LASTING_RESOURCES.has(kind)).length;

// Node lists neither its pool's work, such as compression, nor workers. They are over when its
// loop would end, if only what lasts did not keep it going.
async function runToItsEnd(source, cell) {
  const leftByEarlierCells = countPending();
  await evaluate(source);
  await nextTurn();
  await null; // The turn itself counts until its callback has returned.
  let isIdle = false;
  const idle = new Promise((resolve) => {
    cell.onIdle = () => resolve((isIdle = true));
  });
  while (!cell.hasEnded && !isIdle) {
    if (countPending() <= leftByEarlierCells) {
      if (leftByEarlierCells > 0) {
        return; // Those keep the loop going.
      }
      process._getActiveHandles().filter(isLasting).forEach(unref);
    }
    await Promise.race([idle, sleep(POLL_MS, undefined, { ref: false })]);
  }
}

// A file that has changed since `require` read it is read again, and so are those that may use it.
function forgetChangedModules({ cache }) {
  const isOwn = (path) => path.startsWith(START_FOLDER) && !path.includes("/node_modules/");
  const own = Object.keys(cache).filter(isOwn);
  if (own.some((path) => loadedAt.has(path) && loadedAt.get(path) !== changedAt(path))) {
    own.forEach((path) => delete cache[path]);
    loadedAt.clear();
  }
  return () =>
    Object.keys(cache)
      .filter((path) => isOwn(path) && !loadedAt.has(path))
      .forEach((path) => loadedAt.set(path, changedAt(path)));
}

function fail(error) {
  reports.report(error, cellName());
  endCell(1);
}

function runCell(job, send) {
  const cell = { hasEnded: false, waitsForIntervals: job.code.includes("clearInterval") };
  const cleanUp = prepareCell(job.environment);
  const noteModules = forgetChangedModules(loader);
  cellCount += 1;
  currentCell = cell;
  endCell = (exitCode) => {
    if (!cell.hasEnded) {
      cell.hasEnded = true;
      channel.ref();
      for (const background of [workers, intervals]) {
        background.forEach(unref);
        background.clear();
      }
      noteModules();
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
    require: Object.assign(loader, { main: module }),
    module,
    exports: module.exports,
    __filename: PATH,
    __dirname: START_FOLDER,
    // Unless its cell also clears one, it goes on in the background, and the cell can end.
    setInterval: (...given) => {
      const interval = setInterval(...given);
      intervals.add(interval);
      return currentCell.waitsForIntervals ? interval : interval.unref();
    },
    sandgate: {
      import: (specifier, options) => importFromWorkspace(specifier, null, options?.with),
      meta: { url: `file://${PATH}`, filename: PATH, dirname: START_FOLDER },
    },
  });
  process.exit = (code) => {
    endCell(Number(code ?? process.exitCode ?? 0));
    // An exception would run the code's `catch` blocks.
    debug.post("Runtime.terminateExecution");
    for (;;);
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
  return new Promise((resolve) => worker.once("message", () => resolve(worker)));
}

export async function serve(firstJob) {
  const { reallyExit } = process;
  debug.connect();
  provideGlobals();
  process.on("uncaughtException", fail);
  const interrupter = await startInterrupter();
  channel = new net.Socket({ fd: JOB_SOCKET });
  interrupter.unref();
  process.on("worker", (worker) => workers.add(worker));
  process.on("beforeExit", () => {
    channel.ref();
    currentCell.onIdle?.();
  });
  const send = (frame) => channel.write(`${JSON.stringify(frame)}\n`);
  if (firstJob.notebook_in) {
    reports = notebookReports(send);
  }
  createInterface({ input: channel })
    .on("line", (line) => runCell(JSON.parse(line), send))
    .on("close", () => reallyExit(0));
  runCell(firstJob, send);
}
