import { ScrollText } from "lucide-preact";
import { useState } from "preact/hooks";
import { AUDIT, listAudit, type AuditEvent } from "../../net/admin";
import type { Query } from "../../net/http";
import { usePaged } from "../../state/loading";
import { actionOf, ACTIONS, actorOf, detailsOf, targetOf } from "../../text/audit";
import { formatUtcTime } from "../../text/format";
import { t } from "../../text/i18n";
import { Field, Form, SelectField, type Fields } from "../ui/forms";
import { CsvLink, PagedTable, Section, type Column } from "../ui/layout";
import { Empty } from "../ui/states";

const LAST_DAY = "2999-12-31";

function TwoLines({ main, note }: { main: string; note: string }) {
  return (
    <div>
      {main}
      <small>{note}</small>
    </div>
  );
}

function Filter({ onChange }: { onChange: (filter: Query) => void }) {
  const actions = Object.entries(ACTIONS).map(([id, phrase]): [string, string] => [id, t(phrase)]);
  function apply(field: Fields) {
    const [from, to] = [field("from"), field("to")];
    if (to && to < from) throw new Error(t("The last day is before the first."));
    onChange({ name: field("name").trim(), action: field("action"), from, to });
    return Promise.resolve();
  }
  return (
    <div class="card">
      <Form submit={t("Search")} onSubmit={apply}>
        <div class="field-grid">
          <Field name="name" label={t("Person, account or key")} isOptional />
          <SelectField
            name="action"
            label={t("What")}
            options={[["", t("Everything")], ...actions]}
          />
          <Field name="from" type="date" max={LAST_DAY} label={t("First day")} isOptional />
          <Field name="to" type="date" max={LAST_DAY} label={t("Last day")} isOptional />
        </div>
      </Form>
    </div>
  );
}

export function AuditPage() {
  const [filter, setFilter] = useState<Query>({});
  const events = usePaged((after) => listAudit(filter, after), [filter]);
  const columns: Column<AuditEvent>[] = [
    { title: t("When"), class: "nowrap", cell: (event) => formatUtcTime(event.created_at) },
    { title: t("Who"), cell: actorOf },
    {
      title: t("What"),
      class: "nowrap",
      cell: (event) => <TwoLines main={actionOf(event)} note={event.action} />,
    },
    {
      title: t("Details"),
      cell: (event) => <TwoLines main={targetOf(event)} note={detailsOf(event)} />,
    },
  ];
  return (
    <Section
      title={t("Audit log")}
      about={`${t("Every change that an admin made, the newest first.")} ${t("Days and times are in UTC.")}`}
      actions={<CsvLink path={AUDIT} query={filter} />}
    >
      <Filter onChange={setFilter} />
      <PagedTable
        from={events}
        columns={columns}
        empty={<Empty icon={ScrollText} title={t("No event matches")} />}
      />
    </Section>
  );
}
