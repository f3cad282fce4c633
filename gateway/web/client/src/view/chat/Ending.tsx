// Says why an answer ended early, and what to do about it.
import type { Turn } from "../../net/conversations";
import { credits, session } from "../../state/session";
import { explain } from "../../text/errors";
import { formatTime } from "../../text/format";
import { t, type Phrase } from "../../text/i18n";
import { Button } from "../ui/controls";
import { Notice } from "../ui/states";

const LIMITS: Record<string, Phrase> = {
  cost: "This answer reached its cost limit. Ask the model to go on if you need more.",
  rounds: "This answer reached its limit of code runs. Ask the model to go on if you need more.",
  length: "This answer reached its length limit. Ask the model to go on if you need more.",
  content_filter: "The provider's content filter cut this answer short.",
};

export function TopUpLinks() {
  const user = session.value!;
  return (
    <>
      {user.is_admin && (
        <a class="button primary" href={`#/admin/accounts/${user.account_id}`}>
          {t("Add credit")}
        </a>
      )}
      {user.is_manager && (
        <a class="button" href="#/account/credit">
          {t("Buy credit")}
        </a>
      )}
      <a class="button" href="#/account/usage">
        {t("Redeem a voucher")}
      </a>
    </>
  );
}

export function Ending({ turn, retry }: { turn: Turn; retry: () => void }) {
  const { status, answer } = turn;
  const again = <Button onClick={retry}>{t("Try again")}</Button>;
  const isRefusedForCredit =
    answer.error?.status === 402 && answer.error.code !== "max_cost_too_low";
  const { allowance, balance } = credits.value ?? {};
  const isCutByAllowance =
    answer.limit_reached === "credit" && allowance && Number(allowance.left) < Number(balance);
  if (answer.error?.code === "allowance_reached" || isCutByAllowance) {
    const renewal = allowance?.resets_at;
    return (
      <Notice tone="warn" title={t("You have reached your allowance")} actions={again}>
        {t("Ask a manager of your account to raise it, or pick a cheaper model.")}{" "}
        {renewal && t("It starts again on {time}.", { time: formatTime(renewal) })}
      </Notice>
    );
  }
  if (isRefusedForCredit || answer.limit_reached === "credit") {
    const actions = [<TopUpLinks />, again];
    return (
      <Notice tone="warn" title={t("Not enough credit for this answer")} actions={actions}>
        {t("Redeem a voucher, ask an admin for a top-up, or pick a cheaper model.")}
      </Notice>
    );
  }
  if (answer.error) {
    return (
      <Notice tone="bad" title={t("The answer failed")} actions={again}>
        {explain(answer.error)}
        {answer.error.request_id && (
          <small>
            {t("Request id")}: {answer.error.request_id}
          </small>
        )}
      </Notice>
    );
  }
  if (status === "interrupted") {
    return (
      <Notice tone="warn" actions={again}>
        {t("The server restarted before this answer was finished.")}
      </Notice>
    );
  }
  if (status === "stopped") return <p class="muted">{t("You stopped this answer.")}</p>;
  const limit = LIMITS[answer.limit_reached ?? ""];
  return limit ? <Notice>{t(limit)}</Notice> : null;
}
