// An expiry is chosen as a day, and lasts through that day where the reader is.
import { t } from "../../text/i18n";
import { Field, type Fields } from "../ui/forms";

const MINUTE_MS = 60_000;

function localDayOf(time?: string | null): string {
  if (!time) return "";
  const date = new Date(time);
  return new Date(date.getTime() - date.getTimezoneOffset() * MINUTE_MS).toISOString().slice(0, 10);
}

/** The field shows only the day, so an untouched one keeps the time that it had `before`. */
export function readExpiry(field: Fields, before?: string | null): string | null {
  const day = field("expires_at");
  if (!day) return null;
  return before && day === localDayOf(before) ? before : new Date(`${day}T23:59:59`).toISOString();
}

export function ExpiryField({ given }: { given?: string | null }) {
  return (
    <Field
      name="expires_at"
      type="date"
      max="2999-12-31"
      label={t("Expires")}
      hint={t("It works through that day, in your time zone.")}
      initial={localDayOf(given)}
      isOptional
    />
  );
}
