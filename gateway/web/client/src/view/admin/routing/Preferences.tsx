import { getPreferences, setPreferences } from "../../../net/routing";
import { useResource } from "../../../state/loading";
import { notify } from "../../../state/toasts";
import { t } from "../../../text/i18n";
import { Field, Form, SelectField, type Fields } from "../../ui/forms";
import { Section } from "../../ui/layout";
import { Loaded } from "../../ui/states";

export function Preferences({ accountId }: { accountId: string }) {
  const stored = useResource(() => getPreferences(accountId), [accountId]);
  async function save(field: Fields) {
    await setPreferences(accountId, {
      excluded_vendors: field("excluded_vendors")
        .split(/[\s,;]+/)
        .filter(Boolean),
      explore: field("explore") === "yes",
    });
    notify(t("Saved."));
  }
  return (
    <Section title={t("This account's wishes")}>
      <Loaded from={stored}>
        {({ excluded_vendors, explore }) => (
          <div class="card">
            <Form submit={t("Save")} onSubmit={save}>
              <Field
                name="excluded_vendors"
                label={t("Vendors that Auto must not use")}
                placeholder="deepseek, x-ai"
                initial={excluded_vendors.join(", ")}
                isOptional
              />
              <SelectField
                name="explore"
                label={t("Try another model now and then")}
                initial={explore ? "yes" : "no"}
                options={[
                  ["yes", t("Yes")],
                  ["no", t("No")],
                ]}
              />
            </Form>
          </div>
        )}
      </Loaded>
    </Section>
  );
}
