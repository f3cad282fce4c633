// Buying credit by card. Stripe sends people back to #/account/credit/PAYMENT.
import { useEffect } from "preact/hooks";
import {
  beginCheckout,
  getPayment,
  getShopTerms,
  listPayments,
  type Payment,
  type ShopTerms,
} from "../../net/team";
import { usePaged, useLiveResource } from "../../state/loading";
import { credits, refreshCredits } from "../../state/session";
import { formatExactMoney, formatUtcTime } from "../../text/format";
import { t, type Phrase } from "../../text/i18n";
import { AmountField, Form, type Fields } from "../ui/forms";
import { PagedTable, Section, type Column } from "../ui/layout";
import { Loaded, Notice, Problem } from "../ui/states";
import { readAmount } from "./typedNumbers";
import { BalanceFigure } from "./UsagePage";

const LOOK_AGAIN_MS = 1500;
const RECEIPT_WAIT_MS = 3_600_000;
const STATUSES: Record<Payment["status"], Phrase> = {
  open: "Not paid yet",
  paid: "Paid",
  expired: "Never paid",
  failed: "The payment failed",
  mismatch: "Another amount was paid. Ask an admin.",
};

function Receipt({ receipt_url }: Payment) {
  return (
    receipt_url && (
      <a href={receipt_url} target="_blank" rel="noreferrer">
        {t("Receipt")}
      </a>
    )
  );
}

function statusOf({ status, taken_back }: Payment): string {
  return Number(taken_back) > 0
    ? t("{amount} was refunded or disputed", { amount: formatExactMoney(taken_back) })
    : t(STATUSES[status]);
}

/** With `account`, as an admin. It loads again when `version` changes. */
export function Payments({ account, version }: { account?: string; version?: unknown }) {
  const payments = usePaged((after) => listPayments(after, account), [version]);
  if (!payments.value?.length && !payments.error) return null;
  const columns: Column<Payment>[] = [
    { title: t("When"), class: "nowrap", cell: (payment) => formatUtcTime(payment.created_at) },
    { title: t("Status"), cell: statusOf },
    { title: t("Receipt"), cell: Receipt },
    { title: t("Amount"), class: "right", cell: (payment) => formatExactMoney(payment.amount) },
  ];
  return (
    <Section title={t("Card payments")}>
      <PagedTable from={payments} columns={columns} />
    </Section>
  );
}

function Outcome({ payment }: { payment: Payment }) {
  if (payment.status === "open") {
    return (
      <Notice>
        {t(
          "Stripe has not confirmed the payment yet. The credit is added when it does, also if you leave.",
        )}
      </Notice>
    );
  }
  if (payment.status !== "paid") return <Notice tone="bad">{statusOf(payment)}</Notice>;
  return (
    <Notice
      tone="good"
      title={t("{amount} was added.", { amount: formatExactMoney(payment.amount) })}
    >
      <Receipt {...payment} />
    </Notice>
  );
}

function Buy({ enabled, min_amount, max_amount }: ShopTerms) {
  if (!enabled)
    return (
      <Notice>{t("Credit cannot be bought on this server. Ask an admin for a top-up.")}</Notice>
    );
  const pay = async (field: Fields) =>
    location.assign((await beginCheckout(readAmount(field("amount")))).url);
  const range = { least: formatExactMoney(min_amount), most: formatExactMoney(max_amount) };
  return (
    <div class="card">
      <Form submit={t("Pay by card")} onSubmit={pay}>
        <AmountField
          name="amount"
          label={t("Amount")}
          hint={t("From {least} to {most}. You pay on Stripe's page.", range)}
        />
      </Form>
    </div>
  );
}

const isAwaited = ({ status, receipt_url, created_at }: Payment) =>
  status === "open" ||
  (status === "paid" && !receipt_url && Date.now() - Date.parse(created_at) < RECEIPT_WAIT_MS);

export function CreditPage({ item }: { item: string }) {
  const terms = useLiveResource(getShopTerms);
  const returned = useLiveResource(async () => (item ? getPayment(item) : null));
  const payment = returned.value;
  useEffect(refreshCredits, [payment?.status]);
  useEffect(() => {
    const timer =
      payment && isAwaited(payment) ? setTimeout(returned.reload, LOOK_AGAIN_MS) : undefined;
    return () => clearTimeout(timer);
  }, [payment]);
  return (
    <>
      <Problem error={returned.error} retry={returned.reload} />
      {payment && <Outcome payment={payment} />}
      <div class="pair">
        {credits.value && <BalanceFigure {...credits.value} />}
        <Loaded from={terms}>{(value) => <Buy {...value} />}</Loaded>
      </div>
      <Payments version={payment} />
    </>
  );
}
