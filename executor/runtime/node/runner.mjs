// Waits for a job, runs its code as CommonJS or as an ES module, and prints the last expression.
// The cells of a session go to session.mjs.
import fs from "node:fs";
import { createRequire } from "node:module";
import vm from "node:vm";
import {
  FILE_NAME,
  FILE_URL,
  JOB_SOCKET,
  PATH,
  START_FOLDER,
  importFromWorkspace,
  prepareCell,
  print,
  report,
} from "./common.mjs";

const READ_BYTES = 65536;
const COMMONJS_NAMES = ["require", "module", "exports", "__filename", "__dirname"];
const LAST_VALUE = "sandgateLastValue";
const MAX_SPLITS = 60;
const UNSETTLED_AWAIT = 13;
// A declaration, an assignment, or what may only be the rest of the statement before it.
const NOT_A_VALUE = /^(\{|(async\s+)?function\b|class\b|let\b|import\s|[\w$.[\]]+\s*[-+*/]?=[^=>])/;
const MAY_CONTINUE = /^[([`+\-/]/;

const commonJs = {
  compile: (source) =>
    vm.compileFunction(source, COMMONJS_NAMES, {
      filename: FILE_NAME,
      importModuleDynamically: importFromWorkspace,
    }),
  keepValue: (expression) => `;return (${expression}\n)`,
  async run(compiled) {
    const module = { id: ".", filename: PATH, exports: {} };
    const require = Object.assign(createRequire(PATH), { main: module });
    return compiled.call(module.exports, require, module, module.exports, PATH, START_FOLDER);
  },
};

const esModule = {
  compile: (source) =>
    new vm.SourceTextModule(source, {
      identifier: FILE_NAME,
      importModuleDynamically: importFromWorkspace,
      initializeImportMeta: (meta) =>
        Object.assign(meta, { url: FILE_URL, filename: PATH, dirname: START_FOLDER }),
    }),
  keepValue: (expression) => `;export const ${LAST_VALUE} = (${expression}\n)`,
  async run(compiled) {
    globalThis.require = createRequire(PATH);
    await compiled.link(linkImport);
    await compiled.evaluate();
    return compiled.namespace[LAST_VALUE];
  },
};

async function linkImport(specifier, referrer, extra) {
  const exported = await importFromWorkspace(specifier, referrer, extra.attributes ?? extra.assert);
  const names = Object.keys(exported);
  return new vm.SyntheticModule(names, function () {
    names.forEach((name) => this.setExport(name, exported[name]));
  });
}

function tryCompile(format, source) {
  try {
    return format.compile(source);
  } catch {
    return undefined;
  }
}

// Finds the last statement without a parser: both sides of the right split compile on their own.
function keepingLastValue(format, source) {
  const body = source.replace(/(\n\s*\/\/.*|\s)+$/, "").replace(/;[ \t]*(\/\/.*)?$/, "");
  const starts = [0, ...Array.from(body.matchAll(/[;\n]/g), (match) => match.index + 1)];
  for (const start of starts.slice(-MAX_SPLITS).reverse()) {
    const [head, tail] = [body.slice(0, start), body.slice(start)];
    const statement = tail.trimStart();
    const mayContinue = MAY_CONTINUE.test(statement) && !/(^|;)\s*$/.test(head);
    if (mayContinue || !tryCompile(format, head) || !tryCompile(format, tail)) {
      continue;
    }
    return NOT_A_VALUE.test(statement)
      ? undefined
      : tryCompile(format, head + format.keepValue(tail));
  }
  return undefined;
}

// V8 gives the line of a syntax error only for scripts, so a module is checked by a second Node.
async function explainSyntaxError(source) {
  const { spawnSync } = await import("node:child_process");
  const check = spawnSync(process.execPath, ["--input-type=module", "--check"], {
    input: source,
    encoding: "utf8",
  });
  const explanation = check.stderr.split("\n    at ")[0].replace("[stdin]", FILE_NAME);
  process.stderr.write(`${explanation}\n`);
  process.exit(1);
}

function fail(error) {
  report(error);
  process.exit(1);
}

async function run(source) {
  for (const format of [commonJs, esModule]) {
    const whole = tryCompile(format, source);
    if (whole) {
      return print(await format.run(keepingLastValue(format, source) ?? whole));
    }
  }
  return explainSyntaxError(source);
}

function awaitJob() {
  // Node warns once about the first use of vm's modules.
  const { emitWarning } = process;
  process.emitWarning = () => {};
  esModule.compile("");
  process.emitWarning = emitWarning;
  // Output that waits in Node's own buffer would be lost at process.exit() or at a limit.
  process.stdout._handle.setBlocking(true);
  process.stderr._handle.setBlocking(true);

  fs.writeSync(JOB_SOCKET, ".");
  const pieces = [];
  do {
    const buffer = Buffer.allocUnsafe(READ_BYTES);
    pieces.push(buffer.subarray(0, fs.readSync(JOB_SOCKET, buffer)));
  } while (pieces.at(-1).length > 0 && pieces.at(-1).at(-1) !== "\n".charCodeAt(0));
  return JSON.parse(Buffer.concat(pieces));
}

function runLast(job) {
  fs.closeSync(JOB_SOCKET);
  process.once("exit", prepareCell(job.environment));
  let hasSettled = false;
  process.once("beforeExit", () => {
    if (!hasSettled) {
      console.error("sandgate: the code awaits a promise that nothing will settle.");
      process.exitCode ??= UNSETTLED_AWAIT;
    }
  });
  run(job.code).then(() => (hasSettled = true), fail);
}

const job = awaitJob();
process.chdir(job.notebook_in ?? START_FOLDER);
process.execArgv = [];
process.argv[1] = PATH;
if (job.stay) {
  (await import("./session.mjs")).serve(job);
} else {
  runLast(job);
}
