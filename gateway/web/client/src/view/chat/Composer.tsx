import { ArrowUp, Paperclip, Square } from "lucide-preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import type { Chat } from "../../state/chat";
import { session } from "../../state/session";
import { attempt } from "../../state/toasts";
import { t } from "../../text/i18n";
import { IconButton } from "../ui/controls";
import { chooseFiles } from "../ui/DropZone";
import { ApprovalBar } from "./Approval";
import { UploadChips } from "./FileChip";
import { OutgoingText, ProjectNotice, UnreadWarning } from "./Outgoing";
import { PrivacyLine } from "./Privacy";
import { Switches } from "./Switches";

// Every screenshot on a clipboard has the same name.
function withOwnName(file: File): File {
  if (file.name !== "image.png") return file;
  const time = new Date().toISOString().replace(/\D/g, "");
  return new File([file], `image-${time}.png`, { type: file.type });
}

function MessageBox({ chat, onSend }: { chat: Chat; onSend: () => void }) {
  const box = useRef<HTMLTextAreaElement>(null);
  const hasKeyboard = matchMedia("(pointer: fine)").matches;
  useEffect(() => {
    if (hasKeyboard) box.current?.focus();
  }, []);
  useLayoutEffect(() => {
    const { style } = box.current!;
    style.height = "auto";
    style.height = `${box.current!.scrollHeight}px`;
  }, [chat.draft.value]);

  function onKeyDown(event: KeyboardEvent) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || !hasKeyboard) return;
    event.preventDefault();
    onSend();
  }
  function onPaste(event: ClipboardEvent) {
    const { files, types } = event.clipboardData!;
    // Cells copied from a spreadsheet come with a picture of themselves; the text is what is meant.
    if (files.length === 0 || (types.includes("text/plain") && types.includes("text/html"))) return;
    event.preventDefault();
    void chat.uploads.add([...files].map(withOwnName));
  }
  return (
    <textarea
      ref={box}
      rows={1}
      dir="auto"
      aria-label={t("Message")}
      placeholder={t("Ask anything, or drop in a file")}
      value={chat.draft.value}
      onInput={(event) => (chat.draft.value = event.currentTarget.value)}
      {...{ onKeyDown, onPaste }}
    />
  );
}

// It takes the place of Send, so the second half of a double click lands on it.
function StopButton({ chat }: { chat: Chat }) {
  return (
    <button
      type="button"
      class="icon-button send stop"
      aria-label={t("Stop")}
      title={t("Stop")}
      onClick={(event) => event.detail > 1 || attempt(chat.stop())}
    >
      <Square />
    </button>
  );
}

export function Composer({ chat }: { chat: Chat }) {
  const { uploads } = chat;
  const hasApproval = chat.keepsData.value && chat.approval.lines.value.length > 0;
  const hasContent =
    chat.draft.value.trim() !== "" || uploads.items.value.length > 0 || hasApproval;
  const canSend =
    hasContent &&
    !chat.isBusy.value &&
    !uploads.isBusy.value &&
    !uploads.hasFailed.value &&
    !chat.outgoing.isLoading;
  const send = () => canSend && attempt(chat.sendDraft());
  const attach = () => chooseFiles((files) => void uploads.add(files));
  return (
    <>
      <UnreadWarning chat={chat} />
      <ProjectNotice chat={chat} />
      <div class="composer">
        <UploadChips uploads={uploads} />
        {!session.value?.sandbox_problem && <ApprovalBar chat={chat} />}
        <OutgoingText chat={chat} />
        <MessageBox chat={chat} onSend={send} />
        <div class="composer-tools">
          <IconButton icon={Paperclip} label={t("Attach files")} onClick={attach} />
          <Switches chat={chat} />
          {chat.isAnswering.value ? (
            <StopButton chat={chat} />
          ) : (
            <IconButton
              class="send"
              icon={ArrowUp}
              label={t("Send")}
              disabled={!canSend}
              onClick={send}
            />
          )}
        </div>
      </div>
      <PrivacyLine keepsData={chat.keepsData.value} runsCode={chat.hasCode()} />
    </>
  );
}
