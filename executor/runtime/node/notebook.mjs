// For E2B's clients, which take a value and an error as data, and not as output.
import { inspect } from "node:util";

import { describeError, isWorthShowing } from "./common.mjs";

function asJson(value) {
  try {
    const isPlain = Array.isArray(value) || value?.constructor === Object;
    return isPlain ? { "application/json": JSON.parse(JSON.stringify(value)) } : {};
  } catch {
    return {}; // It has a cycle or a BigInt.
  }
}

export const notebookReports = (send) => ({
  print(value) {
    if (isWorthShowing(value)) {
      const text = typeof value === "string" ? value : inspect(value);
      send({ type: "result", main: true, data: { "text/plain": text, ...asJson(value) } });
    }
  },
  report(error, thisCell) {
    const [name, value] = [String(error?.name ?? "Error"), String(error?.message ?? error)];
    send({ type: "error", name, value, traceback: describeError(error, thisCell) });
  },
});
