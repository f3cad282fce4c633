import { Play, Square } from "lucide-preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";
import { useRerun } from "../../state/rerun";
import { t } from "../../text/i18n";
import { Button } from "../ui/controls";
import { Problem } from "../ui/states";
import { ExecutionFiles } from "./ExecutionFiles";
import { ExecutionOutput, ExecutionStatus } from "./ExecutionStatus";
import { PlaceContext } from "./place";

const MOST_ROWS = 24;

interface Props {
  code: string;
  language: string;
  packages: string[];
  onClose: () => void;
}

export function CodeEditor({ code: original, language, packages, onClose }: Props) {
  const [code, setCode] = useState(original);
  const { workspace, conversationId } = useContext(PlaceContext);
  const { rerun, start, stop } = useRerun(workspace, conversationId);
  const editor = useRef<HTMLTextAreaElement>(null);
  useEffect(() => editor.current?.focus(), []);
  const run = () => rerun?.isRunning || void start({ language, code, packages });
  return (
    <>
      <div class="execution editing">
        <textarea
          ref={editor}
          class="source"
          aria-label={t("Code")}
          rows={Math.min(MOST_ROWS, code.split("\n").length + 1)}
          spellcheck={false}
          autocapitalize="off"
          value={code}
          onInput={(event) => setCode(event.currentTarget.value)}
          onKeyDown={(event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && run()}
        />
        <div class="execution-head">
          {rerun && !rerun.error ? (
            <ExecutionStatus execution={rerun.execution} isLive={rerun.isRunning} />
          ) : (
            <span class="execution-status muted">{t("The model does not see this run.")}</span>
          )}
          <Button kind="quiet" onClick={onClose}>
            {t("Close")}
          </Button>
          <Button
            kind="primary"
            icon={rerun?.isRunning ? Square : Play}
            onClick={rerun?.isRunning ? stop : run}
          >
            {rerun?.isRunning ? t("Stop") : t("Run")}
          </Button>
        </div>
        {rerun && <ExecutionOutput execution={rerun.execution} />}
      </div>
      <Problem error={rerun?.error} />
      {rerun && <ExecutionFiles execution={rerun.execution} version={rerun.number} />}
    </>
  );
}
