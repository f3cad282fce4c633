// The first rows of a CSV file. Loaded with the first preview.
import Papa from "papaparse";

// The comma is last, because in files with another separator it marks decimals.
const SEPARATORS = ["\t", ";", "|", ","];
const ROWS_TO_JUDGE_BY = 50;
const EXCELS_HINT = /^sep=(.)\n/;
const DECIMAL = /^\s*[-+]?(\d+|\d{1,3}([. ]\d{3})+),\d+\s*[%€]?\s*$/;

const parse = (text: string, delimiter: string) =>
  Papa.parse<string[]>(text, { delimiter, skipEmptyLines: "greedy" }).data;

/** How many rows have the commonest number of cells, other than one. */
function agreement(rows: string[][]): number {
  const counts = new Map<number, number>();
  for (const { length } of rows) if (length > 1) counts.set(length, (counts.get(length) ?? 0) + 1);
  return Math.max(0, ...counts.values());
}

export function delimitedRows(written: string, count: number): string[][] {
  const text = written.replace(/\r\n?/g, "\n");
  const [hint, named] = EXCELS_HINT.exec(text) ?? [];
  if (hint && named) return parse(text.slice(hint.length), named).slice(0, count);
  const readings = SEPARATORS.map((separator) => {
    const rows = parse(text, separator);
    return { separator, rows, score: agreement(rows.slice(0, ROWS_TO_JUDGE_BY)) };
  });
  const best = readings.reduce((one, other) => (other.score > one.score ? other : one));
  const rows = best.rows.slice(0, count);
  const judged = best.rows.slice(0, ROWS_TO_JUDGE_BY);
  // Unless a row names two columns, "1234,56" is one number. Left whole, it is at least as written.
  const areDecimals = judged.every((row) => row.length === 1 || DECIMAL.test(row.join(",")));
  // One stray separator among many rows makes no second column.
  const isStray = judged[0]?.length === 1 && best.score * 3 < judged.length - 1;
  const isOneColumn = (best.separator === "," && areDecimals) || isStray || best.score === 0;
  return isOneColumn ? rows.map((row) => [row.join(best.separator)]) : rows;
}
