// The pieces of the account and admin pages.
import { Download } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { withQuery, type Query } from "../../net/http";
import { useAction, type Paged } from "../../state/loading";
import { t } from "../../text/i18n";
import { DownloadLink } from "../files/Download";
import { Button, CopyButton } from "./controls";
import { Loaded, Problem } from "./states";

interface SectionProps {
  title: string;
  about?: string;
  actions?: ComponentChildren;
  children: ComponentChildren;
}

export function Section({ title, about, actions, children }: SectionProps) {
  return (
    <section class="section">
      <div class="section-head">
        <div>
          <h2>{title}</h2>
          {about && <p>{about}</p>}
        </div>
        {actions && <div class="actions">{actions}</div>}
      </div>
      {children}
    </section>
  );
}

export function Figure({ label, value, note }: { label: string; value: string; note?: string }) {
  return (
    <div class="card figure">
      <small>{label}</small>
      <strong>{value}</strong>
      {note && <small>{note}</small>}
    </div>
  );
}

export function Copyable({ text }: { text: string }) {
  return (
    <div class="copyable">
      <code>{text}</code>
      <CopyButton text={text} />
    </div>
  );
}

export function CsvLink({ path, query = {} }: { path: string; query?: Query }) {
  return (
    <DownloadLink
      class="button"
      url={withQuery(path, { ...query, format: "csv" })}
      path={`${path}.csv`}
    >
      <Download /> CSV
    </DownloadLink>
  );
}

export interface Column<T> {
  title: string;
  cell: (row: T) => ComponentChildren;
  class?: "right" | "row-actions" | "nowrap";
}

/** On a narrow screen each row becomes a card, with the columns' titles beside the values. */
export function Table<T>({ rows, columns }: { rows: T[]; columns: Column<T>[] }) {
  return (
    <div class="table-frame records" tabIndex={0}>
      <table>
        <thead>
          <tr>
            {columns.map(({ title, class: name }) => (
              <th class={name}>
                <span class={name === "row-actions" ? "visually-hidden" : ""}>{title}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr>
              {columns.map((column) => (
                <td class={column.class} data-title={column.title}>
                  {column.cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export const actionsColumn = <T,>(cell: Column<T>["cell"]): Column<T> => ({
  title: t("Actions"),
  class: "row-actions",
  cell,
});

export function PagedTable<T>(props: {
  from: Paged<T>;
  columns: Column<T>[];
  empty?: ComponentChildren;
}) {
  const action = useAction();
  const { loadMore } = props.from;
  return (
    <>
      <Loaded from={props.from}>
        {(rows) => (rows.length > 0 ? <Table rows={rows} columns={props.columns} /> : props.empty)}
      </Loaded>
      <Problem error={action.error} />
      {loadMore && (
        <Button kind="quiet" onClick={() => action.run(loadMore)}>
          {t("Show more")}
        </Button>
      )}
    </>
  );
}
