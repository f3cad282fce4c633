// What `auto` expects of each model, and what it has chosen and saved.
import { useState } from "preact/hooks";
import type { Evaluation, Evidence, Prospect, Routing, Traffic } from "../../../net/routing";
import { modelName } from "../../../state/models";
import { formatMoney, formatNumber } from "../../../text/format";
import { t } from "../../../text/i18n";
import { taskName } from "../../../text/tasks";
import { Badge, Button, Segments } from "../../ui/controls";
import { Figure, Section, Table, type Column } from "../../ui/layout";
import { Notice } from "../../ui/states";
import { percent, QualityPlot } from "./QualityPlot";

const ROWS_AT_FIRST = 6;

function learned({ quality, quality_before_learning, judged }: Prospect): string {
  if (judged < 0.5 && quality === quality_before_learning) return "–";
  return t("Was {quality}. Answers judged: {count}.", {
    quality: percent(quality_before_learning),
    count: Math.round(judged),
  });
}

function ProspectTable({ prospects }: { prospects: Prospect[] }) {
  const [showsAll, setShowsAll] = useState(false);
  const columns: Column<Prospect>[] = [
    {
      title: t("Model"),
      cell: ({ model, effort, chosen_by, evidence }) => (
        <div>
          <div>
            {modelName(model)} {effort && `(${effort})`}{" "}
            {chosen_by.map((mode) => (
              <Badge tone="good">{mode}</Badge>
            ))}
          </div>
          <small lang="en">{evidence}</small>
        </div>
      ),
    },
    { title: t("Good answers"), class: "right", cell: ({ quality }) => percent(quality) },
    { title: t("Cost"), class: "right", cell: ({ cost }) => formatMoney(cost) },
    { title: t("Learned"), cell: learned },
  ];
  const rows = prospects.filter(
    (each, at) => showsAll || at < ROWS_AT_FIRST || each.chosen_by.length > 0 || each.judged >= 0.5,
  );
  return (
    <>
      <Table rows={rows} columns={columns} />
      {rows.length < prospects.length && (
        <Button kind="quiet" onClick={() => setShowsAll(true)}>
          {t("Show more")}
        </Button>
      )}
    </>
  );
}

export function Prospects({ evidence, routing }: { evidence: Evidence; routing: Routing }) {
  const [task, setTask] = useState("data_analysis");
  const prospects = evidence.tasks[task] ?? [];
  return (
    <Section
      title={t("Quality against cost")}
      about={t("Estimates for a prompt of medium difficulty. They are averages by task.")}
    >
      <div class="task-choice">
        <Segments
          label={t("Task")}
          value={task}
          options={Object.keys(evidence.tasks).map((id) => [id, taskName(id)])}
          onChange={setTask}
        />
      </div>
      {routing.tasks[task]?.chosen_by === "table" && (
        <Notice>{t("Your routing table decides this task, and not these estimates.")}</Notice>
      )}
      {prospects.length > 0 && (
        <>
          <div class="card">
            <QualityPlot prospects={prospects} />
          </div>
          <ProspectTable key={task} prospects={prospects} />
        </>
      )}
    </Section>
  );
}

export function Choices({ evidence, routing }: { evidence: Evidence; routing: Routing }) {
  const { traffic, days } = evidence;
  const total = (of: (row: Traffic) => string | number) =>
    traffic.reduce((sum, row) => sum + Number(of(row)), 0);
  const saving = (row: Traffic) => Number(row.estimated_baseline_cost) - Number(row.cost);
  const columns: Column<Traffic>[] = [
    { title: t("Task"), cell: ({ task }) => taskName(task) },
    { title: t("Model"), cell: ({ model }) => modelName(model) },
    { title: t("Requests"), class: "right", cell: ({ requests }) => formatNumber(requests) },
    { title: t("Cost"), class: "right", cell: ({ cost }) => formatMoney(cost) },
    { title: t("Estimated saving"), class: "right", cell: (row) => formatMoney(saving(row)) },
  ];
  return (
    <Section title={t("What Auto chose in the last {days} days", { days })}>
      <div class="figures">
        <Figure label={t("Requests")} value={formatNumber(total((row) => row.requests))} />
        <Figure label={t("Cost")} value={formatMoney(total((row) => row.cost))} />
        <Figure
          label={t("Estimated saving")}
          value={formatMoney(total(saving))}
          note={t("Against the same tokens at {model}", { model: modelName(routing.baseline) })}
        />
      </div>
      {traffic.length > 0 && <Table rows={traffic} columns={columns} />}
    </Section>
  );
}

export function Evaluations({ rows }: { rows: Evaluation[] }) {
  const columns: Column<Evaluation>[] = [
    { title: t("Name"), cell: ({ name }) => name },
    { title: t("Task"), cell: ({ task }) => taskName(task) },
    { title: t("Model"), cell: ({ model }) => modelName(model) },
    {
      title: t("Good answers"),
      class: "right",
      cell: ({ prompts, failed }) => `${prompts - failed} / ${prompts}`,
    },
    { title: t("Cost"), class: "right", cell: ({ cost }) => formatMoney(cost) },
  ];
  return (
    <Section
      title={t("Your own prompts")}
      about={t("Add results with the command sandgate route evaluate.")}
    >
      {rows.length > 0 && <Table rows={rows} columns={columns} />}
    </Section>
  );
}
