// A limit on spending for a period, as a key or a person has one.
import type { Cap } from "../../net/team";
import { formatExactMoney } from "../../text/format";
import { t, type Phrase } from "../../text/i18n";
import { AmountField, SelectField, type Fields } from "../ui/forms";
import { editableAmount, readAmount } from "./typedNumbers";

const CAP_PERIODS: Record<string, Phrase> = {
  month: "per month",
  day: "per day",
  lifetime: "in all",
};

export const describeCap = ({ spending_cap, cap_period }: Cap) =>
  spending_cap
    ? `${formatExactMoney(spending_cap)} ${t(CAP_PERIODS[cap_period ?? ""] ?? "in all")}`
    : t("No limit");

export function readCap(field: Fields, name = "spending_cap"): Cap {
  const cap = readAmount(field(name)) || null;
  return { spending_cap: cap, cap_period: cap && field("cap_period") };
}

export function CapFields(props: {
  name?: string;
  label: string;
  given: Partial<Cap>;
  periods?: string[];
}) {
  const { name = "spending_cap", label, given, periods = Object.keys(CAP_PERIODS) } = props;
  return (
    <>
      <AmountField
        name={name}
        label={label}
        initial={editableAmount(given.spending_cap)}
        isOptional
      />
      <SelectField
        name="cap_period"
        label={t("Period")}
        options={periods.map((id) => [id, t(CAP_PERIODS[id]!)])}
        initial={(given.spending_cap && given.cap_period) || "month"}
      />
    </>
  );
}
