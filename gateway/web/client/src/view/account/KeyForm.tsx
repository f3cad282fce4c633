import type { KeySettings } from "../../net/account";
import { formatTags } from "../../text/format";
import { t } from "../../text/i18n";
import { showForm } from "../ui/dialogs";
import { Field, SelectField, type Fields } from "../ui/forms";
import { CapFields, readCap } from "./caps";
import { ExpiryField, readExpiry } from "./expiry";
import { readCount } from "./typedNumbers";

export interface KeyHolder {
  id: string;
  name: string;
}

function readSettings(field: Fields, before?: KeySettings): KeySettings {
  const count = (name: string) => readCount(field(name));
  const models = field("allowed_models")
    .split(/[\s,]+/)
    .filter(Boolean);
  return {
    name: field("name"),
    ...readCap(field),
    tags: field("tags") || null,
    allowed_models: models.length > 0 ? models : null,
    expires_at: readExpiry(field, before?.expires_at),
    requests_per_minute: count("requests_per_minute"),
    tokens_per_minute: count("tokens_per_minute"),
    concurrency: count("concurrency"),
    ...(field("user_id") && { user_id: field("user_id") }),
  };
}

function HolderField({ holders }: { holders: KeyHolder[] }) {
  const options = holders.map(({ id, name }): [string, string] => [id, name]);
  return (
    <SelectField
      name="user_id"
      label={t("Belongs to")}
      hint={t("Keys of the same user share files and secrets.")}
      options={[["", t("A new user of its own")], ...options]}
    />
  );
}

function KeyFields({ given, holders }: { given: Partial<KeySettings>; holders?: KeyHolder[] }) {
  const limit = (
    name: "requests_per_minute" | "tokens_per_minute" | "concurrency",
    label: string,
  ) => (
    <Field name={name} label={label} type="number" initial={String(given[name] ?? "")} isOptional />
  );
  return (
    <>
      <Field name="name" label={t("Name")} initial={given.name} />
      {holders && <HolderField holders={holders} />}
      <p class="muted">{t("Each limit is off while it is empty.")}</p>
      <div class="field-grid">
        <CapFields label={t("Spending cap")} given={given} />
        {limit("requests_per_minute", t("Requests per minute"))}
        {limit("tokens_per_minute", t("Tokens per minute"))}
        {limit("concurrency", t("Requests at once"))}
      </div>
      <ExpiryField given={given.expires_at} />
      <Field
        name="allowed_models"
        label={t("Allowed models")}
        placeholder="claude, openai/*"
        initial={given.allowed_models?.join(", ")}
        isOptional
      />
      <Field
        name="tags"
        label={t("Tags")}
        placeholder="project=apollo"
        initial={typeof given.tags === "object" ? formatTags(given.tags) : given.tags}
        isOptional
      />
    </>
  );
}

/** With `holders`, the form also asks whose key it is. */
export function showKeyForm(
  save: (settings: KeySettings) => Promise<void>,
  { before, holders }: { before?: KeySettings; holders?: KeyHolder[] },
) {
  showForm({
    title: before ? t("Edit limits") : t("New key"),
    submit: before ? t("Save") : t("Create"),
    onSubmit: (field) => save(readSettings(field, before)),
    children: <KeyFields given={before ?? {}} holders={holders} />,
  });
}
