import { ReceiptText } from "lucide-preact";
import { listEntries, type Entry } from "../../net/account";
import { usePaged } from "../../state/loading";
import { formatMoney, formatTime } from "../../text/format";
import { t, type Phrase } from "../../text/i18n";
import { CsvLink, PagedTable, Section, type Column } from "../ui/layout";
import { Empty } from "../ui/states";

const KINDS: Record<string, Phrase> = {
  topup: "Top-up",
  voucher: "Voucher",
  adjustment: "Adjustment",
  refund: "Refund",
  chat: "Answer",
  embedding: "Embedding",
  execution: "Code run",
  shortfall: "Paid by the operator",
  payment: "Card payment",
  payment_reversal: "Payment taken back",
  payment_reinstated: "Payment given back",
  debt: "Owed",
  repayment: "Debt repaid",
};

function kindOf({ kind }: Entry): string {
  const phrase = KINDS[kind];
  return phrase ? t(phrase) : kind;
}

function Amount({ amount, owed }: Entry) {
  if (owed) return <>({formatMoney(owed)})</>;
  return Number(amount) > 0 ? (
    <span class="good">+{formatMoney(amount)}</span>
  ) : (
    <>{formatMoney(amount)}</>
  );
}

/** It loads again when `balance` changes. */
export function Ledger({ path, balance }: { path: string; balance: string | undefined }) {
  const entries = usePaged((after) => listEntries(path, after), [path, balance]);
  const columns: Column<Entry>[] = [
    { title: t("When"), class: "nowrap", cell: (entry) => formatTime(entry.created_at) },
    { title: t("What"), class: "nowrap", cell: kindOf },
    { title: t("Details"), cell: (entry) => entry.model ?? entry.reason },
    { title: t("Amount"), class: "right", cell: Amount },
    { title: t("Balance"), class: "right", cell: (entry) => formatMoney(entry.balance) },
  ];
  const empty = <Empty icon={ReceiptText} title={t("No activity yet")} />;
  return (
    <Section title={t("Activity")} actions={<CsvLink path={path} />}>
      <PagedTable from={entries} columns={columns} empty={empty} />
    </Section>
  );
}
