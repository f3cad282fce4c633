import { ApiError } from "../../net/http";
import { explain } from "../../text/errors";
import { t } from "../../text/i18n";

export function explainFileError(error: unknown): string {
  const code = error instanceof ApiError ? error.code : "";
  if (code === "file_not_found") return t("This file is no longer there.");
  if (code === "file_too_large") return t("This file is too large for a preview.");
  if (code !== "not_converted") return explain(error);
  return t(
    "This file could not be converted. It may be damaged, locked or too complex, or the server may lack LibreOffice or poppler.",
  );
}
