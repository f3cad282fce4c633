import { CircleCheck, CircleSlash, CircleX } from "lucide-preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Execution } from "../../net/conversations";
import { formatDuration, formatMoney } from "../../text/format";
import { t } from "../../text/i18n";
import { plainOutput } from "../../text/results";
import { Spinner } from "../ui/states";

const LANGUAGE_NAMES: Record<string, string> = { python: "Python", node: "Node.js", bash: "Bash" };

function Stopwatch() {
  const [seconds, setSeconds] = useState(0);
  useEffect(() => {
    const start = Date.now();
    const timer = setInterval(() => setSeconds(Math.round((Date.now() - start) / 1000)), 1000);
    return () => clearInterval(timer);
  }, []);
  return <>{seconds > 0 && `${seconds} s`}</>;
}

function verdict({ language: id, result }: Execution, isLive: boolean) {
  const language = LANGUAGE_NAMES[id] ?? id;
  if (!result && isLive) return [<Spinner />, t("Running {language}…", { language })];
  if (!result || result.status === "cancelled") return [<CircleSlash />, t("Stopped")];
  if (result.status === "no_credit") return [<CircleSlash />, t("Not run: the credit ran out")];
  if (result.status === "ok")
    return [<CircleCheck class="good" />, t("Ran {language}", { language })];
  const reasons: Record<string, string> = {
    error: t("{language} failed", { language }),
    timeout: t("Ran out of time"),
  };
  const limit = t("Hit a limit: {limit}", { limit: result.status.replaceAll("_", " ") });
  return [<CircleX class="bad" />, reasons[result.status] ?? limit];
}

export function ExecutionStatus({ execution, isLive }: { execution: Execution; isLive: boolean }) {
  const [icon, words] = verdict(execution, isLive);
  const { result } = execution;
  return (
    <span class="execution-status">
      {icon}
      <strong>{words}</strong>
      <span class="muted">
        {result &&
          result.status !== "no_credit" &&
          `${formatDuration(result.duration_ms)} · ${formatMoney(result.cost)}`}
        {!result && isLive && <Stopwatch />}
      </span>
    </span>
  );
}

export function ExecutionOutput({ execution: { output, result } }: { execution: Execution }) {
  const element = useRef<HTMLPreElement>(null);
  useLayoutEffect(() => {
    if (!result) element.current?.scrollTo(0, element.current.scrollHeight);
  }, [output]);
  const text = result ? plainOutput(result) : output;
  if (!text && !result?.stderr) return null;
  return (
    <pre ref={element} class="output" tabIndex={0}>
      {text}
      {result?.stderr && <span class="stderr">{result.stderr}</span>}
      {result?.truncated && (
        <span class="muted">{`\n${t("The middle of this output was left out.")}`}</span>
      )}
    </pre>
  );
}
