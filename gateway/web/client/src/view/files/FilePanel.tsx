// The conversation's files beside it, or in its place on a narrow screen.
import { useComputed, type Signal } from "@preact/signals";
import { ArrowLeft, FolderOpen, X } from "lucide-preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { fileUrl, listFiles } from "../../net/workspaces";
import type { Chat } from "../../state/chat";
import { usePaged } from "../../state/loading";
import { attempt } from "../../state/toasts";
import { formatSize } from "../../text/format";
import { t } from "../../text/i18n";
import { Button, IconButton } from "../ui/controls";
import { Empty, Loaded } from "../ui/states";
import { DownloadButton } from "./Download";
import { FileName } from "./FileName";
import { nameOf } from "./names";
import type { PanelContent } from "./opening";
import { Viewer } from "./Viewer";

function FileList({ chat, workspace }: { chat: Chat; workspace: string }) {
  const files = usePaged((after) => listFiles(workspace, after), [workspace]);
  const finishedRuns = useComputed(() => {
    const last = chat.path.value.at(-1)?.turn.value;
    const runs = last?.answer.parts.filter((part) => part.type === "execution" && part.result);
    return runs?.length ? `${last?.id} ${runs.length}` : "";
  }).value;
  useEffect(() => void (files.value && files.reload()), [finishedRuns]);
  const { loadMore } = files;
  return (
    <div class="stack">
      <Loaded from={files}>
        {(all) =>
          all.length === 0 ? (
            <Empty icon={FolderOpen} title={t("No files yet")}>
              {t("Files that you attach, and files that code makes, are kept here.")}
            </Empty>
          ) : (
            <ul class="file-list">
              {all.map((file) => (
                <li key={nameOf(file)}>
                  <FileName {...{ workspace, file }} among={all} />
                  <small>{formatSize(file.size)}</small>
                  <DownloadButton
                    url={fileUrl(workspace, file.path, file.raw_path)}
                    path={nameOf(file)}
                  />
                </li>
              ))}
            </ul>
          )
        }
      </Loaded>
      {loadMore && (
        <Button kind="quiet" onClick={() => attempt(loadMore())}>
          {t("Show more")}
        </Button>
      )}
      <a href={`#/account/files/${encodeURIComponent(workspace)}`}>{t("Manage these files")}</a>
    </div>
  );
}

// Read while the panel is not yet drawn: on a narrow screen it hides what has the focus.
function useReturningFocus(content: PanelContent) {
  const heading = useRef<HTMLHeadingElement>(null);
  const opener = useRef<HTMLElement | null>(null);
  const focused = document.activeElement;
  if (focused instanceof HTMLElement && focused.closest(".chat")) opener.current = focused;
  useLayoutEffect(() => heading.current?.focus(), [content]);
  useEffect(() => () => void requestAnimationFrame(() => opener.current?.focus()), []);
  return heading;
}

export function FilePanel({ chat, content }: { chat: Chat; content: Signal<PanelContent> }) {
  const shown = content.value === "list" ? null : content.value;
  const heading = useReturningFocus(content.value);
  const close = () => (content.value = null);
  return (
    <section
      class={`file-panel ${shown ? "of-one" : ""}`}
      aria-label={t("Files of this conversation")}
      onKeyDown={(event) => event.key === "Escape" && close()}
    >
      <div class="file-panel-head">
        {shown && (
          <IconButton
            icon={ArrowLeft}
            label={t("All files")}
            onClick={() => (content.value = "list")}
          />
        )}
        <h2 ref={heading} tabIndex={-1}>
          <bdi>{shown ? nameOf(shown.file) : t("Files")}</bdi>
        </h2>
        <IconButton icon={X} label={t("Close")} onClick={close} />
      </div>
      <div class="file-panel-body">
        {shown ? (
          <Viewer key={shown} {...shown} />
        ) : (
          <FileList chat={chat} workspace={chat.conversation.value!.workspace} />
        )}
      </div>
    </section>
  );
}
