import { useEffect } from "preact/hooks";
import { OWN_LEDGER, OWN_USAGE, redeemVoucher } from "../../net/account";
import { revision } from "../../net/http";
import type { Allowance, Credits } from "../../net/session";
import { credits, refreshCredits } from "../../state/session";
import { notify } from "../../state/toasts";
import { formatExactMoney, formatTime } from "../../text/format";
import { t } from "../../text/i18n";
import { Field, Form, type Fields } from "../ui/forms";
import { Figure } from "../ui/layout";
import { describeCap } from "./caps";
import { Ledger } from "./Ledger";
import { SpendReport } from "./SpendReport";

async function redeem(field: Fields, form: HTMLFormElement) {
  const { amount } = await redeemVoucher(field("code").trim());
  form.reset();
  notify(t("{amount} was added.", { amount: formatExactMoney(amount) }));
}

export function BalanceFigure({ balance, held, owed = "0" }: Credits) {
  if (Number(owed) > 0) {
    const debt = t(
      "{amount} is owed for a payment that was taken back. New credit repays it first.",
      { amount: formatExactMoney(owed) },
    );
    return <Figure label={t("Balance")} value={formatExactMoney(balance)} note={debt} />;
  }
  const note =
    Number(held) > 0
      ? t("{amount} is set aside for running requests.", { amount: formatExactMoney(held) })
      : t("Prepaid: nobody can spend more than this.");
  return <Figure label={t("Balance")} value={formatExactMoney(balance)} note={note} />;
}

function AllowanceFigure(allowance: Allowance) {
  const { left, resets_at } = allowance;
  const renewal = resets_at
    ? ` ${t("It starts again on {time}.", { time: formatTime(resets_at) })}`
    : "";
  return (
    <Figure
      label={t("Left of your allowance")}
      value={formatExactMoney(left ?? "0")}
      note={`${describeCap(allowance)}.${renewal}`}
    />
  );
}

export function UsagePage() {
  useEffect(refreshCredits, [revision.value]);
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
      <Ledger path={OWN_LEDGER} />
    </>
  );
}
