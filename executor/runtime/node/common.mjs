// What the one-shot runner and the session's runner share.
import { EventEmitter } from "node:events";
import fs from "node:fs";
import { dirname } from "node:path";
import { inspect } from "node:util";

export const JOB_SOCKET = 3;
export const START_FOLDER = "/mnt/data";
export const PATH = `${START_FOLDER}/cell.js`;
export const FILE_URL = `file://${PATH}`;
export const FILE_NAME = "<cell>";
const PACKAGES_ADVICE =
  "sandgate: to install a package, run `npm install NAME` in Bash, or name it in the `packages` " +
  "field of the request. It stays with the workspace.";

export const changedAt = (path) => fs.statSync(path, { throwIfNoEntry: false })?.mtimeMs;

export async function importFromWorkspace(specifier, _, attributes) {
  let url = await import.meta.resolve(specifier, FILE_URL);
  if (url.startsWith(`file://${START_FOLDER}/`) && !/\/node_modules\/|[?#]/.test(url)) {
    url += `?${changedAt(new URL(url))}`; // A module is loaded once for each URL.
  }
  return import(url, attributes?.type ? { with: { ...attributes } } : undefined);
}

export const isWorthShowing = (value) =>
  value !== undefined && !(value instanceof EventEmitter) && typeof value?.hasRef !== "function";

export function print(value) {
  if (isWorthShowing(value)) {
    console.log(value);
  }
}

// Only earlier cells keep their numbers.
export function describeError(error, thisCell) {
  const isOurs = (line) => /^\s+at .*(\/sandgate\/node\/|node:(internal\/|inspector))/.test(line);
  const lines = inspect(error)
    .replaceAll(thisCell, FILE_NAME)
    .replace(/(file:\/\/)?\/sandgate\/node\/\w+\.mjs\n/g, `${FILE_NAME}\n`)
    .split("\n");
  const kept = lines.flatMap((line) => (isOurs(line) ? (line.match(/\{$/) ?? []) : line));
  return kept.join("\n");
}

export function report(error, thisCell = FILE_NAME) {
  console.error(describeError(error, thisCell));
  if (/MODULE_NOT_FOUND$/.test(error?.code)) {
    console.error(PACKAGES_ADVICE);
  }
}

// Returns what to do when the cell is over.
export function prepareCell(environment) {
  for (const [name, value] of Object.entries(environment)) {
    if (value === null) {
      delete process.env[name];
    } else {
      process.env[name] = value;
    }
  }
  const outputs = process.env.OUTPUT_DIR;
  if (!outputs) {
    return () => {};
  }
  fs.mkdirSync(outputs, { recursive: true });
  return () => {
    try {
      if (process.cwd() !== outputs) {
        [outputs, dirname(outputs)].forEach((folder) => fs.rmdirSync(folder));
      }
    } catch {
      // Only empty folders go.
    }
  };
}
