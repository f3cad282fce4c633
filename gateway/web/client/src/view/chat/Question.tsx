import { useComputed } from "@preact/signals";
import { Pencil } from "lucide-preact";
import { useContext } from "preact/hooks";
import type { Chat } from "../../state/chat";
import { copyAmong } from "../../state/copies";
import type { TurnNode } from "../../state/turns";
import { t } from "../../text/i18n";
import { CopyButton, IconButton } from "../ui/controls";
import { Form, TextField, type Fields } from "../ui/forms";
import { FileLink, isImage } from "./FileChip";
import { PlaceContext, sourceOf } from "./place";

interface Props {
  chat: Chat;
  node: TurnNode;
}

function Editor({ chat, node }: Props) {
  const close = () => void (chat.edit.value = null);
  const resend = (field: Fields) => chat.resend(node, { text: field("text") }).then(close);
  function keep({ target }: Event) {
    chat.edit.value = { turnId: node.id, text: (target as HTMLTextAreaElement).value };
  }
  return (
    <div class="question-editor" ref={focusText} onInput={keep}>
      <Form submit={t("Send again")} onSubmit={resend} onCancel={close}>
        <TextField name="text" label={t("Edit your message")} initial={chat.edit.peek()?.text} />
      </Form>
    </div>
  );
}

export function Question({ chat, node }: Props) {
  const { text, attachments, kept, released_output } = node.turn.peek().prompt;
  const place = useContext(PlaceContext);
  const source = (path: string) => sourceOf(place, path, copyAmong(kept, path));
  const isEditing = useComputed(() => chat.edit.value?.turnId === node.id);
  if (isEditing.value) return <Editor chat={chat} node={node} />;
  return (
    <div class="question">
      {attachments.length > 0 && (
        <div class="chips">
          {attachments.map((file) =>
            isImage(file) ? (
              <img src={source(file.path).url} alt={file.path} loading="lazy" />
            ) : (
              <FileLink source={source(file.path)} file={file} />
            ),
          )}
        </div>
      )}
      {released_output && <p class="muted">{t("You shared an output with the model.")}</p>}
      {text && (
        <div class="question-row">
          <div class="on-hover">
            <CopyButton text={text} />
            <IconButton
              icon={Pencil}
              label={t("Edit message")}
              onClick={() => (chat.edit.value = { turnId: node.id, text })}
            />
          </div>
          <p class="bubble" dir="auto">
            {text}
          </p>
        </div>
      )}
    </div>
  );
}

function focusText(editor: HTMLElement | null) {
  editor?.querySelector("textarea")?.focus();
}
