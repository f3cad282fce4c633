// Exact arithmetic on the API's decimal amounts, in billionths of a dollar as the ledger keeps them.
const DECIMALS = 9;

export function toNanos(amount: string): bigint {
  const [whole = "", fraction = ""] = amount.split(".");
  return BigInt(whole + fraction.padEnd(DECIMALS, "0"));
}

export function toAmount(nanos: bigint): string {
  const digits = (nanos < 0 ? -nanos : nanos).toString().padStart(DECIMALS + 1, "0");
  return `${nanos < 0 ? "-" : ""}${digits.slice(0, -DECIMALS)}.${digits.slice(-DECIMALS)}`;
}

export const sumNanos = (values: bigint[]) => values.reduce((total, value) => total + value, 0n);
