import { LockKeyhole, Pencil, Plus, Trash2 } from "lucide-preact";
import { ApiError } from "../../net/http";
import {
  addSecret,
  deleteSecret,
  listSecrets,
  replaceSecret,
  type Secret,
  type SecretContent,
} from "../../net/secrets";
import { usePaged } from "../../state/loading";
import { formatTime } from "../../text/format";
import { t } from "../../text/i18n";
import { Button, IconButton } from "../ui/controls";
import { confirmLoss, showForm } from "../ui/dialogs";
import { Field, SecretField } from "../ui/forms";
import { actionsColumn, PagedTable, Section, type Column } from "../ui/layout";
import { Empty } from "../ui/states";

const SHORTEST_VALUE = 8;

/** A token is often copied with a line break that is no part of it. Several lines stay whole. */
const asPasted = (text: string) => /^\n*([^\n]*)\n*$/.exec(text)?.[1] ?? text;

/** People paste the address from an API's manual, of which only the host counts. */
const hostsIn = (text: string) =>
  text
    .split(/[\s,;]+/)
    .filter(Boolean)
    .map((entry) => /^https?:\/\/([^/?#]+)/i.exec(entry)?.[1] ?? entry);

export function SecretsPage() {
  const secrets = usePaged(listSecrets);
  async function add(name: string, content: SecretContent) {
    try {
      await addSecret(name, content);
    } catch (error) {
      if (!(error instanceof ApiError && error.code === "secret_exists")) throw error;
      confirmLoss(
        t("Replace {name}?", { name }),
        t("A secret with this name exists. Its value will be gone for good."),
        () => replaceSecret(name, content),
      );
    }
  }
  const edit = (name?: string, hosts: string[] = []) =>
    showForm({
      title: name ?? t("New secret"),
      submit: t("Save"),
      onSubmit: (field) => {
        const content = { value: asPasted(field("value")), hosts: hostsIn(field("hosts")) };
        return name ? replaceSecret(name, content) : add(field("name").trim(), content);
      },
      children: (
        <>
          <Field
            name="hosts"
            label={t("Hosts")}
            placeholder="api.example.com"
            hint={t(
              "The value is sent to these hosts only, and code never sees it. Without hosts, code can read it.",
            )}
            initial={hosts.join(", ")}
            isOptional
          />
          {!name && <Field name="name" label={t("Name")} placeholder="WEATHER_API_KEY" />}
          <SecretField
            name="value"
            label={t("Value")}
            hint={t("At least {count} characters.", { count: SHORTEST_VALUE })}
            minLength={SHORTEST_VALUE}
          />
        </>
      ),
    });
  const remove = (name: string) =>
    confirmLoss(t("Delete {name}?", { name }), t("This cannot be undone."), () =>
      deleteSecret(name),
    );
  const columns: Column<Secret>[] = [
    { title: t("Name"), cell: ({ name }) => <code>{name}</code> },
    { title: t("Hosts"), cell: ({ hosts }) => hosts.join(", ") || t("None: code can read it") },
    { title: t("Changed"), cell: (secret) => formatTime(secret.updated_at) },
    actionsColumn(({ name, hosts }) => (
      <>
        <IconButton icon={Pencil} label={t("Replace")} onClick={() => edit(name, hosts)} />
        <IconButton icon={Trash2} label={t("Delete")} onClick={() => remove(name)} />
      </>
    )),
  ];
  return (
    <Section
      title={t("Secrets")}
      about={t(
        "Passwords and tokens for your code, as environment variables. Models learn only their names.",
      )}
      actions={
        <Button icon={Plus} onClick={() => edit()}>
          {t("New secret")}
        </Button>
      }
    >
      <PagedTable
        from={secrets}
        columns={columns}
        empty={<Empty icon={LockKeyhole} title={t("No secrets yet")} />}
      />
    </Section>
  );
}
