// The steps of an answer other than text and code: a summary, a search, a tool's call.
import { Globe, Plug } from "lucide-preact";
import { decideCall } from "../../net/conversations";
import type { SearchPart, Source, SummaryPart, ToolPart } from "../../net/conversations";
import { useAction } from "../../state/loading";
import { formatMoney } from "../../text/format";
import { t, type Phrase } from "../../text/i18n";
import { Markdown } from "../markdown/Markdown";
import { Button } from "../ui/controls";
import { Problem, Spinner } from "../ui/states";
import { Folded } from "./Folded";

export function SummaryStep({ part, isLive }: { part: SummaryPart; isLive: boolean }) {
  if (part.text === undefined) {
    return isLive ? (
      <p class="step">
        <Spinner /> {t("Summarising the earlier messages…")}
      </p>
    ) : null;
  }
  const cost = formatMoney(part.cost ?? 0);
  return (
    <Folded title={t("The earlier messages were summarised for the model ({cost})", { cost })}>
      <Markdown text={part.text} />
    </Folded>
  );
}

export function SearchStep({ part }: { part: SearchPart }) {
  return (
    <p class="step">
      <Globe /> {t("Searched the web")}
      {part.queries.length > 0 && <bdi>{part.queries.join(" · ")}</bdi>}
    </p>
  );
}

export function Sources({ sources }: { sources: Source[] }) {
  const hostOf = (url: string) => url.split("/")[2];
  return (
    <ol class="sources" aria-label={t("Sources")}>
      {sources.map(({ url, title }) => (
        <li>
          <a href={url} title={url} target="_blank" rel="noopener noreferrer">
            <bdi>{title || url}</bdi>
          </a>{" "}
          <small>{hostOf(url)}</small>
        </li>
      ))}
    </ol>
  );
}

const STATUS_OF_CALL: Record<ToolPart["status"], Phrase> = {
  waiting: "This call can change something. Allow it?",
  running: "Calling…",
  done: "Done",
  failed: "The call failed",
  declined: "You declined this call",
  unanswered: "Not called, since it was not allowed in time",
};

interface ToolProps {
  part: ToolPart;
  isLive: boolean;
  conversationId: string;
  turnId: string;
}

export function ToolStep({ part, isLive, conversationId, turnId }: ToolProps) {
  const action = useAction();
  const decide = (allow: boolean) =>
    action.run(() => decideCall(conversationId, turnId, part.id, allow));
  const isWaiting = isLive && part.status === "waiting";
  const isCutOff = !isLive && ["waiting", "running"].includes(part.status);
  const given = (
    <pre class="briefing" tabIndex={0}>
      {JSON.stringify(part.arguments, null, 2)}
    </pre>
  );
  return (
    <div class="tool-call">
      <p class="step" role={isWaiting ? "alert" : undefined}>
        <Plug />
        <strong>{`${part.server}: ${part.name}`}</strong>
        {t(isCutOff ? "Stopped" : STATUS_OF_CALL[part.status])}
      </p>
      {isWaiting ? (
        <>
          {given}
          <Problem error={action.error} />
          <div class="actions">
            <Button kind="primary" onClick={() => decide(true)}>
              {t("Allow")}
            </Button>
            <Button onClick={() => decide(false)}>{t("Decline")}</Button>
          </div>
        </>
      ) : (
        <Folded title={t("Details")}>
          {given}
          {part.output && (
            <pre class="briefing" tabIndex={0}>
              {part.output}
            </pre>
          )}
        </Folded>
      )}
    </div>
  );
}
