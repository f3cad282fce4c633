import { Calculator } from "lucide-preact";
import { useState } from "preact/hooks";
import type { Conversion, FileSource } from "../../net/previews";
import type { FileInfo } from "../../net/workspaces";
import { useAction, useResource } from "../../state/loading";
import { converted, readDelimited, readWorkbook } from "../../state/previews";
import { t } from "../../text/i18n";
import { Cells } from "../files/Cells";
import { explainFileError } from "../files/errors";
import { kindOf } from "../files/kinds";
import { ConversionCost } from "../files/Previewed";
import { useSeen } from "../files/useSeen";
import { Button } from "../ui/controls";
import { FileLink } from "./FileChip";

const SHOWN_ROWS = 6;
const WITH_HEADER = SHOWN_ROWS + 1;

/** Reads the file once it scrolls into view, which is free. One that cannot be read is just a link. */
export function TablePreview({ source, file }: { source: FileSource; file: FileInfo }) {
  const { ref, isSeen } = useSeen();
  const { value: table } = useResource(async () => {
    if (!isSeen) return undefined;
    const isWorkbook = kindOf(file.path) === "workbook";
    return isWorkbook
      ? readWorkbook(source, file, WITH_HEADER)
      : readDelimited(source, WITH_HEADER);
  }, [isSeen, source.url]);
  const [conversion, setConversion] = useState<Conversion>();
  const calculation = useAction();
  const calculate = () => calculation.run(() => converted(source, file).then(setConversion));
  const rows = (conversion ?? table)?.sheets?.[0]?.rows ?? [];
  return (
    <div ref={ref} class="table-preview">
      <div class="table-preview-head">
        <FileLink source={source} file={file} />
        {rows.length > WITH_HEADER && (
          <small>{t("First {count} rows", { count: SHOWN_ROWS })}</small>
        )}
      </div>
      {table === null && (
        <p class="muted">{t("This file is not UTF-8 text, so it has no preview.")}</p>
      )}
      {rows.length > 0 && <Cells rows={rows.slice(0, WITH_HEADER)} />}
      {rows.length > 0 && table?.needsConversion && (
        <div class="table-preview-foot" role="status" aria-busy={calculation.isBusy}>
          {conversion ? (
            <ConversionCost cost={conversion.cost} />
          ) : (
            <>
              <small>
                {calculation.error
                  ? explainFileError(calculation.error)
                  : t("Its formulas have no values yet. Calculating them is a short, charged run.")}
              </small>
              <Button icon={Calculator} onClick={calculate}>
                {calculation.isBusy ? t("Calculating…") : t("Calculate")}
              </Button>
            </>
          )}
        </div>
      )}
    </div>
  );
}
