// Turns the server's sums into what a chart needs.
import type { UsageGroup } from "../net/account";
import { toNanos } from "./amounts";

const DAY_MS = 86_400_000;
export const MOST_SERIES = 6;

/** Its amounts are in billionths. */
export interface Series {
  id: string;
  name: string;
  charged: bigint;
  refunded: bigint;
  charges: number;
  tokens: number;
  /** A refund counts on the day on which it was made. */
  spentByDay: Map<string, bigint>;
}

export const spentOf = ({ charged, refunded }: Series) => charged - refunded;

/** The last `count` days in UTC, as "2026-01-31", the oldest first. */
export const lastDays = (count: number) =>
  Array.from({ length: count }, (_, at) =>
    new Date(Date.now() - (count - 1 - at) * DAY_MS).toISOString().slice(0, 10),
  );

export const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);

/** One for each id, the most costly first. */
export function toSeries(
  groups: UsageGroup[],
  identify: (group: UsageGroup) => Pick<Series, "id" | "name">,
): Series[] {
  const byId = new Map<string, Series>();
  for (const group of groups) {
    const { id, name } = identify(group);
    const series: Series = byId.get(id) ?? {
      id,
      name,
      charged: 0n,
      refunded: 0n,
      charges: 0,
      tokens: 0,
      spentByDay: new Map(),
    };
    const [charged, refunded] = [toNanos(group.cost), toNanos(group.refunded)];
    series.charged += charged;
    series.refunded += refunded;
    series.charges += group.charges;
    series.tokens += group.input_tokens + group.output_tokens;
    series.spentByDay.set(group.day, (series.spentByDay.get(group.day) ?? 0n) + charged - refunded);
    byId.set(id, series);
  }
  return [...byId.values()].sort((a, b) => Number(spentOf(b) - spentOf(a)));
}

/** The least of 1, 2, 4, 6, 8 and 10 times a power of ten that reaches `value`. */
export function roundCeiling(value: number): number {
  if (value <= 0) return 1;
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([1, 2, 4, 6, 8].find((step) => step * unit >= value) ?? 10);
}
