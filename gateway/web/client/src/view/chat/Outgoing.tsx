// Tells the person, before they send, what the model will and will not get.
import { ChevronRight } from "lucide-preact";
import type { Chat } from "../../state/chat";
import { t } from "../../text/i18n";
import { Notice, Problem, Spinner } from "../ui/states";

export function UnreadWarning({ chat }: { chat: Chat }) {
  const unread = chat.outgoing.state.value?.value?.unread ?? [];
  if (unread.length === 0) return null;
  return (
    <Notice tone="warn">
      {t("Without code, the model gets only the name of {files}, and not what is in it.", {
        files: unread.join(", "),
      })}
    </Notice>
  );
}

export function ProjectNotice({ chat }: { chat: Chat }) {
  if (!(chat.conversation.value?.project_id ?? chat.projectId)) return null;
  if (!chat.hasCode()) {
    return (
      <Notice tone="warn">{t("Without code, the model cannot read the project's files.")}</Notice>
    );
  }
  if (!chat.keepsData.value) return null;
  return (
    <p class="privacy-line">
      {t(
        "The switch turns on for the whole project. The model is not told the names of its files, so name the one you mean.",
      )}
    </p>
  );
}

/** It opens by itself when files are attached. */
export function OutgoingText({ chat }: { chat: Chat }) {
  if (!chat.keepsData.value) return null;
  const state = chat.outgoing.state.value;
  const { instructions, briefing } = state?.value ?? {};
  return (
    <details
      class="folded outgoing"
      open={state !== null}
      onToggle={(event) => (chat.wantsOutgoing.value = event.currentTarget.open)}
    >
      <summary>
        <ChevronRight />
        {t("What will be sent with your message")}
      </summary>
      {chat.outgoing.isLoading && <Spinner />}
      <Problem error={state?.error} />
      {state?.value && (
        <pre class="briefing" tabIndex={0}>
          {[instructions, briefing].filter(Boolean).join("\n\n")}
        </pre>
      )}
    </details>
  );
}
