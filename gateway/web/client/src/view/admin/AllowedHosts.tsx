import { getHosts, setHosts } from "../../net/admin";
import { useLiveResource } from "../../state/loading";
import { notify } from "../../state/toasts";
import { t } from "../../text/i18n";
import { Form, TextField, type Fields } from "../ui/forms";
import { Section } from "../ui/layout";
import { Loaded } from "../ui/states";

export function AllowedHosts({ accountId }: { accountId: string }) {
  const hosts = useLiveResource(() => getHosts(accountId));
  async function save(field: Fields) {
    await setHosts(
      accountId,
      field("hosts")
        .split(/[\s,]+/)
        .filter(Boolean),
    );
    notify(t("Saved."));
  }
  return (
    <Section
      title={t("Allowed hosts")}
      about={t("Code in the sandbox can reach these, and nothing else.")}
    >
      <Loaded from={hosts}>
        {(list) => (
          <div class="card">
            <Form submit={t("Save")} onSubmit={save}>
              <TextField
                key={list.join()}
                name="hosts"
                label={t("One host per line")}
                placeholder={"api.example.com\n*.example.org"}
                initial={list.join("\n")}
                isOptional
              />
            </Form>
          </div>
        )}
      </Loaded>
    </Section>
  );
}
