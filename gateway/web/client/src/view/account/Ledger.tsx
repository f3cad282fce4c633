import { ReceiptText } from "lucide-preact";
import { listEntries, type Entry } from "../../net/account";
import { toAmount, toNanos } from "../../state/amounts";
import { usePaged } from "../../state/loading";
import { exactMoneyFormat, formatUtcTime } from "../../text/format";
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
  image: "Image",
  transcription: "Transcription",
  speech: "Speech",
  moderation: "Moderation",
  write_off: "Written off",
  others: "Other members' activity",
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

// The reasons that the server writes itself. Any other is an admin's own text.
const REASONS: Phrase[] = [
  "starting credit",
  "account deleted",
  "For signing up",
  "Bought by card",
  "The daily top-up",
  "The monthly top-up",
  "The model's price has become known",
  "A dispute was won, or a refund failed",
  "A card payment was refunded or disputed",
  "Credit of a reversed payment was already spent",
];

function detailsOf({ model, reason }: Entry): string | null {
  const phrase = REASONS.find((known) => known === reason);
  return [model, phrase ? t(phrase) : reason].filter(Boolean).join(" · ") || null;
}

/** A member does not get the others' entries. One row stands for each run of them. */
function withGaps(entries: Entry[]): Entry[] {
  return entries.flatMap((entry, at) => {
    const before = toNanos(entry.balance) - toNanos(entry.amount);
    const older = entries[at + 1];
    const gap = older ? before - toNanos(older.balance) : 0n;
    if (gap === 0n) return [entry];
    const blank = { id: "", created_at: "", model: null, reason: null, owed: null };
    return [entry, { ...blank, kind: "others", amount: toAmount(gap), balance: toAmount(before) }];
  });
}

export function Ledger({ path }: { path: string }) {
  const entries = usePaged((after) => listEntries(path, after), [path]);
  const rows = entries.value && withGaps(entries.value);
  const format = exactMoneyFormat(
    (rows ?? []).flatMap(({ amount, balance, owed }) => [amount, balance, owed ?? "0"]),
  );
  function amountOf({ amount, owed }: Entry) {
    if (owed) return `(${format(owed)})`;
    return Number(amount) > 0 ? <span class="good">+{format(amount)}</span> : format(amount);
  }
  const columns: Column<Entry>[] = [
    {
      title: t("When"),
      class: "nowrap",
      cell: ({ created_at }) => (created_at ? formatUtcTime(created_at) : null),
    },
    { title: t("What"), class: "nowrap", cell: kindOf },
    { title: t("Details"), cell: detailsOf },
    { title: t("Amount"), class: "right", cell: amountOf },
    { title: t("Balance"), class: "right", cell: (entry) => format(entry.balance) },
  ];
  const empty = <Empty icon={ReceiptText} title={t("No activity yet")} />;
  return (
    <Section title={t("Activity")} actions={<CsvLink path={path} />}>
      <PagedTable from={{ ...entries, value: rows }} columns={columns} empty={empty} />
    </Section>
  );
}
