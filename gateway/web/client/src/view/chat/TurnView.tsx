import { Send } from "lucide-preact";
import { useMemo } from "preact/hooks";
import type { Execution, Part } from "../../net/conversations";
import type { Chat } from "../../state/chat";
import { lastCopy } from "../../state/copies";
import { attempt } from "../../state/toasts";
import type { TurnNode } from "../../state/turns";
import { t } from "../../text/i18n";
import { Markdown } from "../markdown/Markdown";
import { Button } from "../ui/controls";
import { AnswerFooter } from "./AnswerFooter";
import { Ending } from "./Ending";
import { ExecutionCard } from "./ExecutionCard";
import { Folded } from "./Folded";
import { PlaceContext } from "./place";
import { Fallbacks, Progress } from "./Progress";
import { Question } from "./Question";
import { SearchStep, Sources, SummaryStep, ToolStep } from "./Steps";

interface Props {
  chat: Chat;
  node: TurnNode;
}

/** It sends exactly the text that the card above it shows. */
function Release({ chat, execution: { result } }: { chat: Chat; execution: Execution }) {
  const output = result ? result.stdout + result.stderr : "";
  if (!output.trim()) return null;
  return (
    <div class="actions release">
      <Button
        icon={Send}
        disabled={chat.isBusy.value}
        onClick={() => attempt(chat.release(output))}
      >
        {t("Share this output with the model")}
      </Button>
    </div>
  );
}

function PartView({ chat, node, part, isLive }: Props & { part: Part; isLive: boolean }) {
  switch (part.type) {
    case "execution":
      return (
        <>
          <ExecutionCard execution={part} isLive={isLive} />
          {node.turn.peek().prompt.keep_data_in_sandbox && <Release chat={chat} execution={part} />}
        </>
      );
    case "summary":
      return <SummaryStep part={part} isLive={isLive} />;
    case "search":
      return <SearchStep part={part} />;
    case "tool":
      return <ToolStep part={part} isLive={isLive} conversationId={chat.id!} turnId={node.id} />;
    case "text":
      return <Markdown text={part.text} />;
    case "reasoning":
      return (
        <Folded title={isLive ? t("Thinking…") : t("Reasoning")}>
          <Markdown text={part.text} />
        </Folded>
      );
    case "briefing":
      return (
        <Folded title={t("What the model was told about your files")}>
          <pre class="briefing">{part.text}</pre>
        </Folded>
      );
  }
}

export function TurnView({ chat, node }: Props) {
  const turn = node.turn.value;
  const { parts } = turn.answer;
  const isRunning = turn.status === "running";
  const shownCharts = parts.flatMap((part) =>
    part.type === "execution" ? (part.charts ?? []).map((chart) => chart.path) : [],
  );
  const results = parts.filter((part) => part.type === "execution" && part.result).length;
  const place = useMemo(
    () => ({
      conversationId: chat.id!,
      workspace: turn.prompt.workspace,
      shownCharts,
      copyOf: (path: string) => lastCopy(chat.turns.lineTo(node), path),
    }),
    [results],
  );
  return (
    <article class="turn" id={node.id} aria-busy={isRunning}>
      <PlaceContext.Provider value={place}>
        <Question chat={chat} node={node} />
        <div class="answer">
          {parts.map((part, at) => (
            <PartView
              chat={chat}
              node={node}
              part={part}
              isLive={isRunning && at === parts.length - 1}
            />
          ))}
          {turn.answer.sources && <Sources sources={turn.answer.sources} />}
          <Fallbacks answer={turn.answer} />
          {isRunning && <Progress chat={chat} node={node} />}
          {!isRunning && <Ending turn={turn} retry={() => attempt(chat.resend(node))} />}
          {!isRunning && <AnswerFooter chat={chat} node={node} turn={turn} />}
        </div>
      </PlaceContext.Provider>
    </article>
  );
}
