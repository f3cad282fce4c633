// Under an answer: what can be done with it, and its receipt.
import {
  ChevronLeft,
  ChevronRight,
  RefreshCw,
  ShieldCheck,
  Shuffle,
  ThumbsDown,
  ThumbsUp,
} from "lucide-preact";
import { useState } from "preact/hooks";
import type { Prompt, Route, Turn } from "../../net/conversations";
import { textOf } from "../../state/answer";
import type { Chat } from "../../state/chat";
import { modelName, usableModel } from "../../state/models";
import { attempt } from "../../state/toasts";
import type { TurnNode } from "../../state/turns";
import { formatMoney } from "../../text/format";
import { t, type Phrase } from "../../text/i18n";
import { plainReason } from "../../text/tasks";
import { CopyButton, IconButton } from "../ui/controls";
import { pickModel } from "./ModelPicker";

interface Props {
  chat: Chat;
  node: TurnNode;
}

function Versions({ chat, node }: Props) {
  const versions = chat.turns.versionsOf(node);
  const at = versions.indexOf(node);
  const step = (to: TurnNode | undefined) => ({
    disabled: !to,
    onClick: () => to && chat.show(to),
  });
  if (versions.length < 2) return null;
  return (
    <span class="versions">
      <IconButton icon={ChevronLeft} label={t("Previous version")} {...step(versions[at - 1])} />
      {`${at + 1} / ${versions.length}`}
      <IconButton icon={ChevronRight} label={t("Next version")} {...step(versions[at + 1])} />
    </span>
  );
}

const THUMBS = [
  ["good", ThumbsUp, "Good answer"],
  ["bad", ThumbsDown, "Bad answer"],
] as const;

function Thumbs({ chat, node }: Props) {
  return THUMBS.map(([rating, Icon, label]) => (
    <button
      class="icon-button thumb"
      aria-label={t(label)}
      title={t(label)}
      aria-pressed={node.turn.value.rating === rating}
      onClick={() => attempt(chat.rate(node, rating))}
    >
      <Icon />
    </button>
  ));
}

function Reason({ task, reason, effort }: Route) {
  const [isDetailed, setDetailed] = useState(false);
  if (!task) return <span>{t("You chose this model.")}</span>;
  return (
    <span>
      <button class="reason" aria-expanded={isDetailed} onClick={() => setDetailed(!isDetailed)}>
        {plainReason(task)}
      </button>
      {isDetailed && ` (${reason}${effort ? `; effort ${effort}` : ""})`}
    </span>
  );
}

function whatLeft({ approved_lines, released_output }: Prompt): Phrase {
  if (released_output) return "Only the output that you shared left the sandbox";
  if (!approved_lines) return "Private, except for column names";
  return approved_lines.length > 0
    ? "Only the rows that you approved left the sandbox"
    : "Data stayed in the sandbox";
}

function Receipt({ turn: { prompt, answer, status } }: { turn: Turn }) {
  const { route, cost } = answer;
  return (
    <p class="receipt">
      {route && <strong title={route.model}>{modelName(route.model)}</strong>}
      {cost && (
        <span class="cost" title={t("Exactly {amount} credits", { amount: cost })}>
          {(answer.cost_is_estimate || status === "interrupted") && "≈ "}
          {formatMoney(cost)}
        </span>
      )}
      {answer.search_cost && (
        <span>
          {t("of which web searches ({count}): {cost}", {
            count: answer.searches ?? 0,
            cost: formatMoney(answer.search_cost),
          })}
        </span>
      )}
      {prompt.keep_data_in_sandbox && (
        <span>
          <ShieldCheck /> {t(whatLeft(prompt))}
        </span>
      )}
      {route && <Reason {...route} />}
    </p>
  );
}

export function AnswerFooter({ chat, node, turn }: Props & { turn: Turn }) {
  const tryWith = (model: string) => attempt(chat.resend(node, { model, again_of: node.id }));
  return (
    <div class="answer-footer">
      <div class="answer-actions">
        <Versions chat={chat} node={node} />
        <CopyButton text={textOf(turn.answer)} label={t("Copy answer")} />
        {turn.answer.route && <Thumbs chat={chat} node={node} />}
        <IconButton
          icon={RefreshCw}
          label={t("Answer again")}
          onClick={() => tryWith(usableModel(turn.prompt.model))}
        />
        <IconButton
          icon={Shuffle}
          label={t("Answer with another model")}
          onClick={() => pickModel(turn.prompt.model, tryWith)}
        />
      </div>
      <Receipt turn={turn} />
    </div>
  );
}
