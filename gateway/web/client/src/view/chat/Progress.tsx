// Which model is being waited for, for how long, and which ones gave no answer.
import { useEffect, useState } from "preact/hooks";
import type { Answer } from "../../net/conversations";
import type { Chat } from "../../state/chat";
import { modelName } from "../../state/models";
import { attempt } from "../../state/toasts";
import type { TurnNode } from "../../state/turns";
import { t } from "../../text/i18n";
import { Button } from "../ui/controls";
import { pickModel } from "./ModelPicker";

const SAY_AFTER_S = 2;
const OFFER_AFTER_S = 10;

export function Fallbacks({ answer: { attempts = [] } }: { answer: Answer }) {
  return attempts.map(
    ({ model, stands_in }, at) =>
      stands_in && (
        <p class="step">
          {t("{first} gave no answer, so {next} was asked.", {
            first: modelName(attempts[at - 1]!.model),
            next: modelName(model),
          })}
        </p>
      ),
  );
}

/** The seconds since the answer last grew, or since it was asked for. */
function useSilence(node: TurnNode): number {
  const { answer, created_at } = node.turn.value;
  const last = answer.parts.at(-1);
  const [seconds, setSeconds] = useState(0);
  useEffect(() => {
    const since = last ? Date.now() : Math.min(Date.now(), Date.parse(created_at));
    const count = () => setSeconds(Math.floor((Date.now() - since) / 1000));
    const timer = setInterval(count, 1000);
    count();
    return () => clearInterval(timer);
  }, [last]);
  return seconds;
}

export function Progress({ chat, node }: { chat: Chat; node: TurnNode }) {
  const { answer, prompt } = node.turn.value;
  const seconds = useSilence(node);
  const last = answer.parts.at(-1);
  const isAtOtherWork =
    (last?.type === "execution" && !last.result) ||
    (last?.type === "tool" && ["waiting", "running"].includes(last.status)) ||
    (last?.type === "summary" && last.text === undefined);
  const model = answer.attempts?.at(-1)?.model;
  const askInstead = (other: string) =>
    attempt(chat.stop().then(() => chat.resend(node, { model: other })));
  if (isAtOtherWork || !model || seconds < SAY_AFTER_S) return <div class="pulse" />;
  return (
    <div class="step progress">
      <div class="pulse" />
      {t("Waiting for {model}: {seconds} s", { model: modelName(model), seconds })}
      {seconds >= OFFER_AFTER_S && (
        <Button onClick={() => pickModel(prompt.model, askInstead)}>
          {t("Ask another model")}
        </Button>
      )}
    </div>
  );
}
