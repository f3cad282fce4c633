// A conversation as a Jupyter notebook that runs outside the sandbox.
import type { Execution, Turn } from "../net/conversations";
import type { ExecutionResult } from "../net/workspaces";
import {
  executionText,
  proseOf,
  questionOf,
  receiptOf,
  type Picture,
  type Pictures,
} from "./export";
import { t } from "./i18n";
import { figureOf, plainOutput, tableOf } from "./results";

/** The attached files that each turn brings, in base64, or null for one that could not be read. */
export type Inputs = Map<Turn, { path: string; base64: string | null }[]>;

const SANDBOX_FOLDER = /(?<![\w./}-])\/(mnt\/data|workspace)(?![\w.-])/g;
const FIRST_LINES: Record<string, string> = { bash: "%%bash\n", node: "%%script node\n" };

const markdown = (source: string) =>
  source ? [{ cell_type: "markdown", metadata: {}, source }] : [];

const code = (source: string, metadata = {}, outputs: object[] = []) => ({
  cell_type: "code",
  execution_count: null,
  metadata,
  source,
  outputs,
});

function inputCells(path: string, base64: string | null): object[] {
  if (base64 === null) {
    return markdown(t("Put {name} beside this notebook. It is not included.", { name: path }));
  }
  const source = `import base64 as _base64, pathlib as _pathlib
_file = _pathlib.Path(${JSON.stringify(path)})
if not _file.exists():
    _file.parent.mkdir(parents=True, exist_ok=True)
    _file.write_bytes(_base64.b64decode("${base64}"))`;
  return [code(source, { jupyter: { source_hidden: true } })];
}

function outputsOf(result: ExecutionResult, pictures: Picture[]): object[] {
  const streams = Object.entries({ stdout: plainOutput(result), stderr: result.stderr })
    .filter(([, text]) => text)
    .map(([name, text]) => ({ output_type: "stream", name, text }));
  const rich = (result.results ?? []).filter((each) => tableOf(each) ?? figureOf(each));
  // A notebook holds SVG as text, and other pictures in base64.
  const decode = (base64: string) =>
    new TextDecoder().decode(Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0)));
  const drawn = pictures.map(({ name, mime, base64 }) => ({
    "text/plain": name,
    [mime]: mime === "image/svg+xml" ? decode(base64) : base64,
  }));
  const displays = [...rich.map((each) => each.data), ...drawn];
  return [
    ...streams,
    ...displays.map((data) => ({ output_type: "display_data", data, metadata: {} })),
  ];
}

function installCells({ language, packages }: Execution): object[] {
  if (packages.length === 0) return [];
  const quoted = packages.map((name) => `"${name.replace(/["$`\\\s]/g, "")}"`).join(" ");
  return [code(`${language === "node" ? "!npm" : "%pip"} install ${quoted}`)];
}

function executionCells(execution: Execution, pictures: Pictures): object[] {
  const { language, result } = execution;
  // Code that never ended, or met a limit, could keep the rest of the notebook from running.
  if (result?.status !== "ok" && result?.status !== "error") {
    return markdown(executionText(execution, pictures));
  }
  const source = (FIRST_LINES[language] ?? "") + execution.code.replace(SANDBOX_FOLDER, ".");
  // Later cells may use what a failed one had done by then.
  const metadata = result.status === "error" ? { tags: ["raises-exception"] } : {};
  const outputs = outputsOf(result, pictures.get(execution) ?? []);
  return [...installCells(execution), code(source, metadata, outputs)];
}

export function toNotebook(title: string, turns: Turn[], pictures: Pictures, inputs: Inputs) {
  const about = t(
    "This code was written by a model and ran in a sandbox. Read it before you run it elsewhere. It needs the libraries that it imports, and writes the attached files into the notebook's folder.",
  );
  const cells = [
    ...markdown(`# ${title}\n\n${about}`),
    ...turns.flatMap((turn) => [
      ...markdown(questionOf(turn)),
      ...(inputs.get(turn) ?? []).flatMap(({ path, base64 }) => inputCells(path, base64)),
      ...turn.answer.parts.flatMap((part) =>
        part.type === "execution" ? executionCells(part, pictures) : markdown(proseOf(part)),
      ),
      ...markdown(receiptOf(turn)),
    ]),
  ];
  const notebook = {
    nbformat: 4,
    nbformat_minor: 5,
    metadata: {
      kernelspec: { name: "python3", display_name: "Python 3", language: "python" },
      language_info: { name: "python" },
    },
    cells: cells.map((cell, at) => ({ id: `cell-${at}`, ...cell })),
  };
  return JSON.stringify(notebook, null, 1);
}
