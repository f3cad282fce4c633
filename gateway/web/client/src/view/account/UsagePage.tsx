import { useEffect } from "preact/hooks";
import { OWN_LEDGER, OWN_USAGE, redeemVoucher } from "../../net/account";
import type { Allowance, Credits } from "../../net/session";
import { credits, refreshCredits } from "../../state/session";
import { notify } from "../../state/toasts";
import { formatMoney, formatTime } from "../../text/format";
import { t } from "../../text/i18n";
import { Field, Form, type Fields } from "../ui/forms";
import { Figure } from "../ui/layout";
import { describeCap } from "./caps";
import { Ledger } from "./Ledger";
import { SpendReport } from "./SpendReport";

async function redeem(field: Fields, form: HTMLFormElement) {
  const { amount } = await redeemVoucher(field("code").trim());
  form.reset();
  refreshCredits();
  notify(t("{amount} was added.", { amount: formatMoney(amount) }));
}

export function BalanceFigure({ balance, held, owed = "0" }: Credits) {
  if (Number(owed) > 0) {
    const debt = t(
      "{amount} is owed for a payment that was taken back. New credit repays it first.",
      { amount: formatMoney(owed) },
    );
    return <Figure label={t("Balance")} value={formatMoney(balance)} note={debt} />;
  }
  const note =
    Number(held) > 0
      ? t("{amount} is set aside for running requests.", { amount: formatMoney(held) })
      : t("Prepaid: nobody can spend more than this.");
  return <Figure label={t("Balance")} value={formatMoney(balance)} note={note} />;
}

function AllowanceFigure(allowance: Allowance) {
  const { left, resets_at } = allowance;
  const renewal = resets_at
    ? ` ${t("It starts again on {time}.", { time: formatTime(resets_at) })}`
    : "";
  return (
    <Figure
      label={t("Left of your allowance")}
      value={formatMoney(left ?? 0)}
      note={`${describeCap(allowance)}.${renewal}`}
    />
  );
}

export function UsagePage() {
  useEffect(refreshCredits, []);
  return (
    <>
      <div class="pair">
        {credits.value && <BalanceFigure {...credits.value} />}
        {credits.value?.allowance && <AllowanceFigure {...credits.value.allowance} />}
        <div class="card one-line">
          <Form submit={t("Redeem")} onSubmit={redeem}>
            <Field name="code" label={t("Voucher code")} />
          </Form>
        </div>
      </div>
      <SpendReport path={OWN_USAGE} />
      <Ledger path={OWN_LEDGER} balance={credits.value?.balance} />
    </>
  );
}
