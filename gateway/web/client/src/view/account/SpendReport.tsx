import { ChartColumn } from "lucide-preact";
import { useState } from "preact/hooks";
import { sumUsage, type UsageGroup } from "../../net/account";
import { sumNanos, toAmount, toNanos } from "../../state/amounts";
import { useLiveResource } from "../../state/loading";
import { session } from "../../state/session";
import {
  lastDays,
  MOST_SERIES,
  roundCeiling,
  spentOf,
  sum,
  toSeries,
  type Series,
} from "../../state/usage";
import {
  exactMoneyFormat,
  formatCompact,
  formatExactMoney,
  formatDay,
  formatMoney,
  formatNumber,
} from "../../text/format";
import { t } from "../../text/i18n";
import { distinctNames } from "../../text/names";
import { Segments } from "../ui/controls";
import { Field, Form } from "../ui/forms";
import { CsvLink, Figure, Section, Table, type Column } from "../ui/layout";
import { Empty, Loaded } from "../ui/states";

const PERIODS = [7, 30, 90];
type Choice = "model" | "account" | "user" | "tag";
type Grouping = Exclude<Choice, "tag"> | `tag:${string}`;

function identify(group: UsageGroup, by: Grouping): Pick<Series, "id" | "name"> {
  if (by === "model") return { id: group.model, name: group.model };
  if (by === "account") return { id: group.account_id, name: group.account_name };
  if (by === "user") {
    const name = [group.user_name, group.account_name].filter(Boolean).join(" · ");
    return { id: group.user_id || group.account_id, name };
  }
  return { id: group[by] ?? "", name: group[by] ?? t("Without this tag") };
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
  const spentOn = (day: string) => series.map((one) => one.spentByDay.get(day) ?? 0n);
  const costsOn = (day: string) =>
    spentOn(day).map((spent) => Math.max(0, Number(toAmount(spent))));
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
          <div title={`${formatDay(day)}: ${formatExactMoney(toAmount(sumNanos(spentOn(day))))}`}>
            {bar(day)}
          </div>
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
  const series = toSeries(groups, (group) => identify(group, by));
  const nameOf = distinctNames(series);
  const format = exactMoneyFormat(
    series.flatMap((one) => [one.charged, one.refunded].map(toAmount)),
  );
  const amounts: [string, (one: Series) => bigint][] = [[t("Spent"), spentOf]];
  if (series.some((one) => one.refunded > 0)) {
    amounts.unshift([t("Charged"), (one) => one.charged], [t("Refunded"), (one) => one.refunded]);
  }
  const legend = (one: Series) => (
    <span class="with-icon">
      <span class={`swatch ${colourOf(series.indexOf(one))}`} />
      {nameOf(one)}
    </span>
  );
  const columns: Column<Series>[] = [
    { title: titleOf(by), cell: legend },
    { title: t("Charges"), class: "right", cell: (one) => formatNumber(one.charges) },
    { title: t("Tokens"), class: "right", cell: (one) => formatCompact(one.tokens) },
    ...amounts.map(([title, of]): Column<Series> => ({
      title,
      class: "right",
      cell: (one) => format(toAmount(of(one))),
    })),
  ];
  const baseline = sumNanos(groups.map((group) => toNanos(group.estimated_baseline_cost)));
  return (
    <>
      <div class="figures">
        {amounts.map(([label, of]) => (
          <Figure key={label} label={label} value={format(toAmount(sumNanos(series.map(of))))} />
        ))}
        <Figure
          label={t("On the strongest model (estimate)")}
          value={formatMoney(toAmount(baseline))}
        />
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
  // People of different accounts can have one name.
  const columns = by === "user" && hasAccounts ? "user,account" : by;
  const usage = useLiveResource(() => sumUsage(path, days[0]!, columns), [days[0], by]);
  const groupings: [Choice, string][] = [["model", t("By model")]];
  if (hasAccounts) groupings.push(["account", t("By account")]);
  if (session.value?.is_manager) groupings.push(["user", t("By person")]);
  groupings.push(["tag", t("By tag")]);
  const periods = PERIODS.map((count): [number, string] => [count, t("{count} days", { count })]);
  const actions = (
    <>
      <Segments label={t("Grouping")} value={choice} options={groupings} onChange={setChoice} />
      <Segments label={t("Period")} value={period} options={periods} onChange={setPeriod} />
      <CsvLink path={path} query={{ from: days[0], group_by: `day,${columns}` }} />
    </>
  );
  return (
    <Section
      title={t("Spending")}
      about={
        hasAccounts
          ? t("Days and times are in UTC.")
          : `${t("Members see their own usage, and managers see everyone's.")} ${t("Days and times are in UTC.")}`
      }
      actions={actions}
    >
      {choice === "tag" && (
        <div class="card one-line narrow">
          <Form
            submit={t("Show")}
            onSubmit={(field) => Promise.resolve(setTag(field("tag").trim().toLowerCase()))}
          >
            <Field name="tag" label={t("Name of the tag")} initial={tag} pattern="\s*[\w.\-]+\s*" />
          </Form>
        </div>
      )}
      <Loaded from={usage}>{(groups) => <Report {...{ groups, days, by }} />}</Loaded>
    </Section>
  );
}
