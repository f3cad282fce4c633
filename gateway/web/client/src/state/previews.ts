// Reads files for their previews, with secrets masked.
import {
  convert,
  maskSecrets,
  type Conversion,
  type FileSource,
  type Sheet,
} from "../net/previews";
import { readStart, type FileInfo, type StoredFile } from "../net/workspaces";
import { refreshCredits } from "./session";

const TEXT_BYTES = 256 << 10;
const WORKBOOK_BYTES = 1 << 20;
const REMEMBERED_CONVERSIONS = 8;

export const MOST_COLUMNS = 50;

export interface Table {
  sheets: Sheet[];
  /** Only the sandbox can show all its values: it is large or old, or was never calculated. */
  needsConversion: boolean;
  isCut?: boolean;
}

/** Null if it is not UTF-8 text. */
export async function readText({ url }: FileSource) {
  const bytes = await readStart(url, TEXT_BYTES + 1);
  const isCut = bytes.length > TEXT_BYTES;
  let text: string;
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(bytes, { stream: isCut });
  } catch {
    return null;
  }
  if (text.includes("\0")) return null;
  const masked = await maskSecrets(text);
  // The last line may end in half a secret, which is not recognised.
  const end = masked.lastIndexOf("\n") + 1 || masked.length >> 1;
  return { text: isCut ? masked.slice(0, end) : masked, isCut };
}

/** One request masks all cells: they are joined with NUL, which no secret can hold. */
async function maskSheets(sheets: Sheet[]): Promise<Sheet[]> {
  const texts = sheets.flatMap(({ name, rows }) => [name, ...rows.flat()]);
  const joined = texts.map((text) => text.replaceAll("\0", "")).join("\0");
  const masked = (await maskSecrets(joined)).split("\0").values();
  const next = () => masked.next().value ?? "";
  return sheets.map(({ rows }) => ({ name: next(), rows: rows.map((row) => row.map(next)) }));
}

/** It has a row and a column more than asked for, if there are more. Null if it is not UTF-8. */
export async function readDelimited(source: FileSource, rows: number): Promise<Table | null> {
  const [{ delimitedRows }, start] = await Promise.all([
    import("../text/tables"),
    readText(source),
  ]);
  if (!start) return null;
  // Parsing splits a secret that holds a separator, and restores one whose quotes were doubled. So
  // the text is masked both before and after it.
  const cells = delimitedRows(start.text, rows + 1).map((row) => row.slice(0, MOST_COLUMNS + 1));
  const sheets = await maskSheets([{ name: "", rows: cells }]);
  return { sheets, needsConversion: false, isCut: start.isCut };
}

export async function readWorkbook(
  source: FileSource,
  file: FileInfo,
  rows: number,
): Promise<Table> {
  const unread = { sheets: [], needsConversion: true };
  if (!/\.xls[xm]$/i.test(file.path) || file.size > WORKBOOK_BYTES) return unread;
  const [{ workbookSheets }, bytes] = await Promise.all([
    import("../text/workbooks"),
    readStart(source.url, WORKBOOK_BYTES),
  ]);
  const read = await workbookSheets(bytes, rows + 1, MOST_COLUMNS + 1).catch(() => null);
  if (!read) return unread;
  return { sheets: await maskSheets(read.sheets), needsConversion: read.lacksValues };
}

const conversions = new Map<string, Promise<Conversion>>();

/** A conversion is charged, so the last few are remembered, if their file cannot have changed. */
export function converted(source: FileSource, file: FileInfo | StoredFile): Promise<Conversion> {
  const start = () => convert(source).finally(refreshCredits);
  const changed = "modified_at" in file ? file.modified_at : "";
  if (source.mayHaveChanged && !changed) return start();
  const key = `${source.url} ${changed} ${file.size}`;
  const conversion = conversions.get(key) ?? start();
  conversion.catch(() => conversions.delete(key));
  conversions.set(key, conversion);
  if (conversions.size > REMEMBERED_CONVERSIONS) conversions.delete([...conversions.keys()][0]!);
  return conversion;
}
