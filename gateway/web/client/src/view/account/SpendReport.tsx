import { ChartColumn } from "lucide-preact";
import { useState } from "preact/hooks";
import { sumUsage, type UsageGroup } from "../../net/account";
import { useResource } from "../../state/loading";
import { session } from "../../state/session";
import { lastDays, MOST_SERIES, roundCeiling, sum, toSeries, type Series } from "../../state/usage";
import { formatCompact, formatDay, formatMoney, formatNumber } from "../../text/format";
import { t } from "../../text/i18n";
import { Segments } from "../ui/controls";
import { Field, Form } from "../ui/forms";
import { CsvLink, Figure, Section, Table, type Column } from "../ui/layout";
import { Empty, Loaded } from "../ui/states";

const PERIODS = [7, 30, 90];
type Choice = "model" | "account" | "user" | "tag";
type Grouping = Exclude<Choice, "tag"> | `tag:${string}`;

function nameIn(group: UsageGroup, by: Grouping): string {
  if (by === "model") return group.model;
  if (by === "account" || by === "user") return group[`${by}_name`];
  return group[by] ?? t("Without this tag");
}

function titleOf(by: Grouping): string {
  const titles: Record<string, string> = {
    model: t("Model"),
    account: t("Account"),
    user: t("Name"),
  };
  return titles[by] ?? by.slice("tag:".length);
}

// The smaller series share the last colour.
const colourOf = (rank: number) => `series-${Math.min(rank + 1, MOST_SERIES)}`;

function Bars({ days, series }: { days: string[]; series: Series[] }) {
  const costsOn = (day: string) => series.map((one) => one.costByDay.get(day) ?? 0);
  const top = roundCeiling(Math.max(...days.map((day) => sum(costsOn(day)))));
  const bar = (day: string) =>
    costsOn(day).map(
      (cost, rank) =>
        cost > 0 && <span class={colourOf(rank)} style={{ height: `${(100 * cost) / top}%` }} />,
    );
  return (
    <div class="card bars" role="img" aria-label={t("Spending per day")}>
      <div class="bars-scale">
        {[top, top / 2, 0].map((mark) => (
          <span>{formatMoney(mark)}</span>
        ))}
      </div>
      <div class="bars-plot">
        {days.map((day) => (
          <div title={`${formatDay(day)}: ${formatMoney(sum(costsOn(day)))}`}>{bar(day)}</div>
        ))}
      </div>
      <div class="bars-days">
        {[0, Math.floor(days.length / 2), -1].map((at) => (
          <span>{formatDay(days.at(at)!)}</span>
        ))}
      </div>
    </div>
  );
}

function Report({ groups, days, by }: { groups: UsageGroup[]; days: string[]; by: Grouping }) {
  if (groups.length === 0) {
    return <Empty icon={ChartColumn} title={t("Nothing was spent in this period")} />;
  }
  const series = toSeries(groups, (group) => nameIn(group, by));
  const legend = (one: Series) => (
    <span class="with-icon">
      <span class={`swatch ${colourOf(series.indexOf(one))}`} />
      {one.name}
    </span>
  );
  const columns: Column<Series>[] = [
    { title: titleOf(by), cell: legend },
    { title: t("Charges"), class: "right", cell: (one) => formatNumber(one.charges) },
    { title: t("Tokens"), class: "right", cell: (one) => formatCompact(one.tokens) },
    { title: t("Cost"), class: "right", cell: (one) => formatMoney(one.cost) },
  ];
  const baseline = sum(groups.map((group) => Number(group.estimated_baseline_cost)));
  return (
    <>
      <div class="figures">
        <Figure label={t("Spent")} value={formatMoney(sum(series.map((one) => one.cost)))} />
        <Figure label={t("On the strongest model (estimate)")} value={formatMoney(baseline)} />
        <Figure label={t("Tokens")} value={formatCompact(sum(series.map((one) => one.tokens)))} />
      </div>
      <Bars days={days} series={series} />
      <Table rows={series} columns={columns} />
    </>
  );
}

export function SpendReport({ path, hasAccounts }: { path: string; hasAccounts?: boolean }) {
  const [period, setPeriod] = useState(30);
  const [choice, setChoice] = useState<Choice>("model");
  const [tag, setTag] = useState("project");
  const by: Grouping = choice === "tag" ? `tag:${tag}` : choice;
  const days = lastDays(period);
  const usage = useResource(() => sumUsage(path, days[0]!, by), [period, by]);
  const groupings: [Choice, string][] = [["model", t("By model")]];
  if (hasAccounts) groupings.push(["account", t("By account")]);
  if (session.value?.is_manager) groupings.push(["user", t("By person")]);
  groupings.push(["tag", t("By tag")]);
  const periods = PERIODS.map((count): [number, string] => [count, t("{count} days", { count })]);
  const actions = (
    <>
      <Segments label={t("Grouping")} value={choice} options={groupings} onChange={setChoice} />
      <Segments label={t("Period")} value={period} options={periods} onChange={setPeriod} />
      <CsvLink path={path} query={{ from: days[0], group_by: `day,${by}` }} />
    </>
  );
  return (
    <Section
      title={t("Spending")}
      about={
        hasAccounts ? undefined : t("Members see their own usage, and managers see everyone's.")
      }
      actions={actions}
    >
      {choice === "tag" && (
        <div class="card one-line narrow">
          <Form
            submit={t("Show")}
            onSubmit={(field) => Promise.resolve(setTag(field("tag").trim().toLowerCase()))}
          >
            <Field name="tag" label={t("Name of the tag")} initial={tag} />
          </Form>
        </div>
      )}
      <Loaded from={usage}>{(groups) => <Report {...{ groups, days, by }} />}</Loaded>
    </Section>
  );
}
