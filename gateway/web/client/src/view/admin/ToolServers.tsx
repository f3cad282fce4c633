import { Plus, RefreshCw, Trash2 } from "lucide-preact";
import {
  deleteToolServer,
  listToolServers,
  saveToolServer,
  type ToolServer,
} from "../../net/toolServers";
import { useLiveResource } from "../../state/loading";
import { attempt } from "../../state/toasts";
import { t } from "../../text/i18n";
import { Button, IconButton } from "../ui/controls";
import { confirmLoss, showForm } from "../ui/dialogs";
import { Field } from "../ui/forms";
import { actionsColumn, Section, Table, type Column } from "../ui/layout";
import { Loaded } from "../ui/states";

function ServerFields() {
  return (
    <>
      <Field
        name="name"
        label={t("Name")}
        hint={t("Small letters, digits and hyphens.")}
        pattern="[a-z0-9\-]{1,24}"
      />
      <Field name="url" label={t("Address")} placeholder="https://example.com/mcp" />
      <Field
        name="header"
        type="password"
        label={t("Header")}
        hint={t("Such as Authorization: Bearer TOKEN. It is stored encrypted, and never shown.")}
        isOptional
      />
    </>
  );
}

const namesOf = ({ tools }: ToolServer, isReadOnly: boolean) =>
  tools.flatMap((tool) => (tool.read_only === isReadOnly ? [tool.name] : [])).join(", ") || "–";

export function ToolServers({ accountId }: { accountId: string }) {
  const servers = useLiveResource(() => listToolServers(accountId), [accountId]);
  const save = (name: string, url: string, header?: string) =>
    saveToolServer(accountId, name, url, header);
  const add = () =>
    showForm({
      title: t("Add an MCP server"),
      submit: t("Connect"),
      onSubmit: (field) => save(field("name"), field("url"), field("header")),
      children: <ServerFields />,
    });
  const remove = (name: string) =>
    confirmLoss(t("Remove {name}", { name }), t("Its tools can no longer be called."), () =>
      deleteToolServer(accountId, name),
    );
  const columns: Column<ToolServer>[] = [
    { title: t("Name"), cell: ({ name }) => name },
    { title: t("Address"), cell: ({ url }) => url },
    { title: t("Read-only tools"), cell: (server) => namesOf(server, true) },
    { title: t("Tools that need approval"), cell: (server) => namesOf(server, false) },
    actionsColumn(({ name, url = "" }) => (
      <>
        <IconButton
          icon={RefreshCw}
          label={t("Read its tools again")}
          onClick={() => attempt(save(name, url))}
        />
        <IconButton
          icon={Trash2}
          label={t("Remove {name}", { name })}
          onClick={() => remove(name)}
        />
      </>
    )),
  ];
  return (
    <Section
      title={t("MCP servers")}
      about={t("Everyone in this account can have the model call their tools.")}
      actions={
        <Button icon={Plus} onClick={add}>
          {t("Add an MCP server")}
        </Button>
      }
    >
      <Loaded from={servers}>
        {(rows) => rows.length > 0 && <Table rows={rows} columns={columns} />}
      </Loaded>
    </Section>
  );
}
