import { locale } from "./i18n";

// Making a formatter costs far more than using one, and long conversations need hundreds.
const formatters = new Map<string, Intl.NumberFormat>();

export function formatNumber(
  value: number | `${number}`,
  options: Intl.NumberFormatOptions = {},
): string {
  const key = locale() + JSON.stringify(options);
  if (!formatters.has(key)) formatters.set(key, new Intl.NumberFormat(locale(), options));
  return formatters.get(key)!.format(value);
}

const DOLLARS = { style: "currency", currency: "USD", currencyDisplay: "narrowSymbol" } as const;

/** At a glance: cents, or two significant digits for less than that shows. */
export function formatMoney(amount: string | number): string {
  const value = Number(amount);
  const isSmall = value !== 0 && Math.abs(value) < 0.1;
  const digits = isSmall ? Math.min(9, 1 - Math.floor(Math.log10(Math.abs(value)))) : 2;
  return formatNumber(value, { ...DOLLARS, maximumFractionDigits: digits });
}

/** A format that rounds none of these decimal amounts, and lines up their decimal points. */
export function exactMoneyFormat(amounts: string[]): (amount: string) => string {
  const decimalsOf = (amount: string) => /\.(\d*?)0*$/.exec(amount)?.[1]?.length ?? 0;
  const digits = amounts.reduce((most, amount) => Math.max(most, decimalsOf(amount)), 2);
  const options = { ...DOLLARS, minimumFractionDigits: digits, maximumFractionDigits: digits };
  return (amount) => formatNumber(amount as `${number}`, options);
}

/** For figures that a reader may add up or compare. */
export const formatExactMoney = (amount: string) => exactMoneyFormat([amount])(amount);

export function formatSize(bytes: number): string {
  const units = ["B", "kB", "MB", "GB"];
  const step = Math.min(units.length - 1, Math.floor(Math.log10(Math.max(1, bytes)) / 3));
  return `${formatNumber(bytes / 1000 ** step, { maximumFractionDigits: 1 })} ${units[step]}`;
}

export const formatDuration = (ms: number) =>
  ms < 1000 ? `${Math.round(ms)} ms` : `${formatNumber(ms / 1000, { maximumFractionDigits: 1 })} s`;

export const formatCompact = (value: number) =>
  formatNumber(value, { notation: "compact", maximumSignificantDigits: 3 });

const timeIn = (timeZone?: string) => (time: string) =>
  new Date(time).toLocaleString(locale(), {
    year: "numeric",
    month: "short",
    day: "numeric",
    hour: "numeric",
    minute: "2-digit",
    timeZone,
    timeZoneName: "short",
  });

/** In the reader's time zone, which it names. */
export const formatTime = timeIn();

/** For charges and logs: the server sums and filters them by the days of UTC. */
export const formatUtcTime = timeIn("UTC");

/** For "2026-01-31", a day in UTC. */
export const formatDay = (day: string) =>
  new Date(day).toLocaleDateString(locale(), { month: "short", day: "numeric", timeZone: "UTC" });

export const formatTags = (tags: Record<string, string> | null) =>
  Object.entries(tags ?? {})
    .map(([name, value]) => `${name}=${value}`)
    .join(", ");
