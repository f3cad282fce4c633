// The request log: one's own or a manager's account's, and for admins all of it.
import { ScrollText } from "lucide-preact";
import { useState } from "preact/hooks";
import { get, type Page, type Query } from "../../net/http";
import type { Attempt, LoggedRequest } from "../../net/team";
import { usePaged, useLiveResource } from "../../state/loading";
import { navigate, route } from "../../state/route";
import { session } from "../../state/session";
import { explainInFull } from "../../text/errors";
import {
  formatDuration,
  formatExactMoney,
  formatNumber,
  formatTags,
  formatUtcTime,
} from "../../text/format";
import { t } from "../../text/i18n";
import { Badge } from "../ui/controls";
import { Checkbox, Field, Form, type Fields } from "../ui/forms";
import { CsvLink, PagedTable, Section, Table, type Column } from "../ui/layout";
import { Empty, Loaded, Notice } from "../ui/states";

const pageOf = (id: string) => `#/${route.value[0]}/requests/${encodeURIComponent(id)}`;

function Outcome({ status, error_code }: LoggedRequest) {
  return <Badge tone={error_code ? "bad" : "good"}>{`${status} ${error_code ?? ""}`.trim()}</Badge>;
}

function factsOf(request: LoggedRequest): [string, string | null][] {
  const { first_token_ms, input_tokens, output_tokens } = request;
  return [
    [t("When"), formatUtcTime(request.created_at)],
    [t("Who"), [request.user_name, request.account_name].filter(Boolean).join(", ")],
    [t("Key"), request.key_name],
    [t("Model"), request.model ?? request.requested_model],
    [t("Why this model"), request.route_reason],
    [t("First token"), first_token_ms === null ? null : formatDuration(first_token_ms)],
    [t("Duration"), formatDuration(request.duration_ms)],
    [
      t("Tokens"),
      t("{input} in, {output} out", {
        input: formatNumber(input_tokens),
        output: formatNumber(output_tokens),
      }),
    ],
    [t("Cost"), formatExactMoney(request.cost)],
    [t("Tags"), formatTags(request.tags)],
  ];
}

function Details({ request }: { request: LoggedRequest }) {
  const duration = {
    title: t("Duration"),
    cell: (step: { duration_ms: number }) => formatDuration(step.duration_ms),
  };
  const attemptColumns: Column<Attempt>[] = [
    { title: t("Model"), cell: (attempt) => attempt.model },
    { title: t("Status"), cell: (attempt) => attempt.status },
    {
      title: t("Details"),
      cell: ({ error, error_code }) => error && explainInFull({ code: error_code, message: error }),
    },
    duration,
  ];
  const runColumns: Column<LoggedRequest["executions"][number]>[] = [
    { title: t("Language"), cell: (run) => run.language },
    { title: t("Status"), cell: (run) => run.status },
    duration,
    { title: t("Cost"), class: "right", cell: (run) => formatExactMoney(run.cost) },
  ];
  const factColumns: Column<[string, string | null]>[] = [
    { title: t("What"), class: "nowrap", cell: ([name]) => name },
    { title: t("Details"), cell: ([, value]) => value },
  ];
  return (
    <>
      <Section title={request.route} about={request.request_id} actions={<Outcome {...request} />}>
        {request.error && (
          <Notice tone="bad">
            {explainInFull({
              status: request.status,
              code: request.error_code,
              message: request.error,
            })}
          </Notice>
        )}
        <Table rows={factsOf(request).filter(([, value]) => value)} columns={factColumns} />
      </Section>
      {request.attempts.length > 0 && (
        <Section title={t("Calls to providers")}>
          <Table rows={request.attempts} columns={attemptColumns} />
        </Section>
      )}
      {request.executions.length > 0 && (
        <Section title={t("Code runs")}>
          <Table rows={request.executions} columns={runColumns} />
        </Section>
      )}
    </>
  );
}

function OneRequest({ path }: { path: string }) {
  const request = useLiveResource(() => get<LoggedRequest>(path));
  return <Loaded from={request}>{(value) => <Details request={value} />}</Loaded>;
}

function Search({ path }: { path: string }) {
  const [filter, setFilter] = useState<Query>({});
  const requests = usePaged(
    (after) => get<Page<LoggedRequest>>(path, { ...filter, limit: 25, after }),
    [filter],
  );
  function search(field: Fields) {
    const typed = (name: string) => field(name).trim();
    if (typed("id")) navigate(pageOf(typed("id")));
    else
      setFilter({
        user_id: typed("person"),
        model: typed("model"),
        error_code: typed("error"),
        failed: field("failed") && "true",
      });
    requests.reload();
    return Promise.resolve();
  }
  const columns: Column<LoggedRequest>[] = [
    {
      title: t("When"),
      class: "nowrap",
      cell: (request) => (
        <a href={pageOf(request.request_id)}>{formatUtcTime(request.created_at)}</a>
      ),
    },
    { title: t("Who"), cell: (request) => request.user_name },
    { title: t("Model"), cell: (request) => request.model ?? request.route },
    { title: t("Status"), cell: Outcome },
    { title: t("Cost"), class: "right", cell: (request) => formatExactMoney(request.cost) },
  ];
  return (
    <Section
      title={t("Requests")}
      about={t("What happened to each request. Prompts and answers are not in this log.")}
      actions={<CsvLink path={path} query={filter} />}
    >
      <div class="card">
        <Form submit={t("Search")} onSubmit={search}>
          <div class="field-grid">
            <Field name="id" label={t("Request id")} placeholder="req_…" isOptional />
            {session.value?.is_manager && (
              <Field name="person" label={t("Name or email")} isOptional />
            )}
            <Field name="model" label={t("Model")} placeholder="openai/gpt-5" isOptional />
            <Field name="error" label={t("Error code")} placeholder="provider_error" isOptional />
          </div>
          <Checkbox name="failed" label={t("Only those that failed")} />
        </Form>
      </div>
      <PagedTable
        from={requests}
        columns={columns}
        empty={<Empty icon={ScrollText} title={t("No request matches")} />}
      />
    </Section>
  );
}

export function RequestsPage({ item }: { item: string }) {
  const path = route.value[0] === "admin" ? "/admin/requests" : "/v1/requests";
  return item ? (
    <OneRequest path={`${path}/${encodeURIComponent(item)}`} />
  ) : (
    <Search path={path} />
  );
}
