// The first cells of a workbook, as a spreadsheet shows them. Loaded with the first preview.
import { convertBinary, type Workbook } from "@borgar/xlsx-convert";
import { strFromU8, strToU8, unzipSync, zipSync } from "fflate";
import { format, isDateFormat } from "numfmt";
import type { Sheet } from "../net/previews";

const MOST_UNPACKED_BYTES = 8 << 20;
const MOST_SHEETS = 20;
const DAYS_FROM_1900_TO_1904 = 1462;

type Cell = Workbook["sheets"][number]["cells"][string];

// Unpacked here first, because the reader sets no bound on the size.
function boundedCopy(bytes: Uint8Array): ArrayBuffer {
  let unpacked = 0;
  const parts = unzipSync(bytes, {
    filter({ name, originalSize }) {
      if (!/\.(xml|rels)$/.test(name)) return false;
      unpacked += originalSize;
      if (unpacked > MOST_UNPACKED_BYTES) throw new RangeError("The workbook is too large.");
      return true;
    },
  });
  // It would also visit each cell in the range of an array formula, which can be billions.
  for (const [name, xml] of Object.entries(parts)) {
    parts[name] = strToU8(
      strFromU8(xml).replace(/(<(\w+:)?f\s[^<>]*?\bt=)["']array["']/g, '$1"normal"'),
    );
  }
  return zipSync(parts, { level: 0 }).slice().buffer;
}

/** Libraries that write workbooks calculate nothing. They store no value, or 0. */
const lacksValue = (book: Workbook, { f, v }: Cell) =>
  f !== undefined &&
  ((v ?? null) === null || (v === 0 && book.calculationProperties?.fullCalcOnLoad));

function textOf(book: Workbook, cell: Cell): string {
  if (lacksValue(book, cell)) return `=${cell.f}`;
  const pattern = book.styles?.[cell.s ?? 0]?.numberFormat ?? "General";
  const isFrom1904 = book.calculationProperties?.epoch === 1904 && isDateFormat(pattern);
  const value = typeof cell.v === "number" && isFrom1904 ? cell.v + DAYS_FROM_1900_TO_1904 : cell.v;
  if (typeof value === "string") return value;
  return format(pattern, value ?? "", { throws: false, nbsp: false }).trim();
}

const columnOf = (letters: string) =>
  [...letters].reduce((column, letter) => column * 26 + parseInt(letter, 36) - 9, 0) - 1;

/** Blank rows are left out. A formula without a value is given as it was written. */
export async function workbookSheets(bytes: Uint8Array, mostRows: number, mostColumns: number) {
  const book = await convertBinary(boundedCopy(bytes), "file.xlsx", { cellFormulas: true });
  const visible = book.sheets.filter((sheet) => !sheet.hidden).slice(0, MOST_SHEETS);
  const sheets = visible.map(({ name, cells }): Sheet => {
    const rows = new Map<string, string[]>();
    for (const [address, cell] of Object.entries(cells)) {
      const [, letters = "", number = ""] = /^([A-Z]+)(\d+)$/.exec(address) ?? [];
      const column = columnOf(letters);
      if (column >= mostColumns || (rows.size === mostRows && !rows.has(number))) continue;
      const text = textOf(book, cell);
      if (text) rows.set(number, Object.assign(rows.get(number) ?? [], { [column]: text }));
    }
    return { name, rows: [...rows.values()].map((row) => Array.from(row, (text) => text ?? "")) };
  });
  const lacksValues = visible.some(({ cells }) =>
    Object.values(cells).some((cell) => lacksValue(book, cell)),
  );
  return { sheets, lacksValues };
}
