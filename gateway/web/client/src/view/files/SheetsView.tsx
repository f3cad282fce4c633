import { useState } from "preact/hooks";
import { useResource } from "../../state/loading";
import {
  converted,
  MOST_COLUMNS,
  readDelimited,
  readWorkbook,
  type Table,
} from "../../state/previews";
import { t } from "../../text/i18n";
import { Segments } from "../ui/controls";
import { Notice } from "../ui/states";
import { Cells } from "./Cells";
import { kindOf } from "./kinds";
import type { ShownFile } from "./opening";
import { ConversionCost, Previewed } from "./Previewed";

const MOST_ROWS = 200;

async function read({ file, source }: ShownFile): Promise<(Table & { cost?: string }) | null> {
  if (kindOf(file.path) === "delimited") return readDelimited(source, MOST_ROWS);
  const table = await readWorkbook(source, file, MOST_ROWS);
  return table.needsConversion ? { ...table, ...(await converted(source, file)) } : table;
}

export function SheetsView(shown: ShownFile) {
  const [at, setAt] = useState(0);
  return (
    <Previewed from={useResource(() => read(shown))}>
      {(table) => {
        if (!table)
          return <Notice>{t("This file is not UTF-8 text, so it has no preview.")}</Notice>;
        const rows = table.sheets[at]?.rows ?? [];
        const isCut =
          table.isCut || rows.length > MOST_ROWS || rows.some((row) => row.length > MOST_COLUMNS);
        const options = table.sheets.map(({ name }, index): [number, string] => [index, name]);
        return (
          <>
            {table.cost && <ConversionCost cost={table.cost} />}
            {options.length > 1 && (
              <Segments label={t("Sheets")} value={at} options={options} onChange={setAt} />
            )}
            {rows.length > 0 ? (
              <Cells rows={rows.slice(0, MOST_ROWS)} />
            ) : (
              <p>{t("There are no rows.")}</p>
            )}
            {isCut && (
              <small>{t("Only the start is shown. Download the file for the rest.")}</small>
            )}
          </>
        );
      }}
    </Previewed>
  );
}
