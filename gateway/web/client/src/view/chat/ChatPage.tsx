import { useSignal, type Signal } from "@preact/signals";
import { ChevronDown, Folder, PanelRight } from "lucide-preact";
import { useCallback } from "preact/hooks";
import { isNamed } from "../../net/workspaces";
import type { Chat } from "../../state/chat";
import { modelName } from "../../state/models";
import { credits, session } from "../../state/session";
import { isEnglish, t } from "../../text/i18n";
import { Later } from "../files/Later";
import { PreviewContext, type PanelContent, type ShownFile } from "../files/opening";
import { TopBar } from "../shell/TopBar";
import { Button, IconButton } from "../ui/controls";
import { DropZone } from "../ui/DropZone";
import { Notice, Problem, Waiting } from "../ui/states";
import { ChatMenu, chooseWorkspace } from "./ChatMenu";
import { Composer } from "./Composer";
import { TopUpLinks } from "./Ending";
import { pickModel } from "./ModelPicker";
import { Thread } from "./Thread";
import { Welcome } from "./Welcome";

interface PanelProps {
  chat: Chat;
  panel: Signal<PanelContent>;
}

function ChatBar({ chat, panel }: PanelProps) {
  const { title, workspace = "" } = chat.conversation.value ?? {};
  const model = chat.model.value;
  const choose = (id: string) => chat.chooseModel(id);
  return (
    <TopBar title={title || t("New chat")} isChat>
      {isNamed(workspace) && (
        <span class="when-wide">
          <Button kind="quiet" icon={Folder} onClick={() => chooseWorkspace(chat)}>
            {workspace}
          </Button>
        </span>
      )}
      <button
        class="button quiet model-button"
        aria-label={t("Model: {name}", { name: modelName(model) })}
        onClick={() => pickModel(model, choose)}
      >
        <span>{modelName(model)}</span>
        <ChevronDown />
      </button>
      {workspace && (
        <IconButton
          class="when-wide"
          icon={PanelRight}
          label={t("Files of this conversation")}
          onClick={() => (panel.value = panel.value ? null : "list")}
        />
      )}
      <ChatMenu chat={chat} onShowFiles={() => (panel.value = "list")} />
    </TopBar>
  );
}

function Warnings({ chat }: { chat: Chat }) {
  const sandboxProblem = session.value?.sandbox_problem;
  const isNew = chat.path.value.length === 0;
  return (
    <>
      {!chat.isConnected.value && (
        <Notice tone="warn">
          {t("The connection was lost. The answer goes on, and will show up here once it is back.")}
        </Notice>
      )}
      {isNew && Number(credits.value?.balance) === 0 && (
        <Notice tone="warn" title={t("You have no credit")} actions={<TopUpLinks />}>
          {t("Redeem a voucher, or ask an admin for a top-up.")}
        </Notice>
      )}
      {isNew && sandboxProblem && (
        <Notice title={t("Code cannot run on this server, but you can still chat")}>
          {isEnglish() && <small>{sandboxProblem}</small>}
        </Notice>
      )}
    </>
  );
}

// A screen reader hears that the answer is ready, and not each word as it arrives.
function Announcer({ chat }: { chat: Chat }) {
  const ready = chat.path.value.length > 0 ? t("The answer is ready.") : "";
  return (
    <p class="visually-hidden" role="status">
      {chat.isAnswering.value ? t("Answering…") : ready}
    </p>
  );
}

function Panel({ chat, panel }: PanelProps) {
  if (!panel.value) return null;
  return (
    <Later load={() => import("../files/FilePanel")}>
      {({ FilePanel }) => <FilePanel chat={chat} content={panel} />}
    </Later>
  );
}

export function ChatPage({ chat }: { chat: Chat }) {
  const panel = useSignal<PanelContent>(null);
  const preview = useCallback((shown: ShownFile) => void (panel.value = shown), []);
  if (chat.isLoading.value || chat.loadError.value) {
    return (
      <>
        <TopBar title={t("Chat")} />
        <div class="page">
          {chat.isLoading.value ? <Waiting /> : <Problem error={chat.loadError.value} />}
        </div>
      </>
    );
  }
  return (
    <div class="beside-files">
      <PreviewContext.Provider value={preview}>
        <DropZone class="chat" onFiles={(files) => void chat.uploads.add(files)}>
          <ChatBar chat={chat} panel={panel} />
          {chat.path.value.length > 0 ? <Thread chat={chat} /> : <Welcome chat={chat} />}
          <div class="dock column">
            <Warnings chat={chat} />
            <Composer chat={chat} />
          </div>
          <Announcer chat={chat} />
        </DropZone>
        <Panel chat={chat} panel={panel} />
      </PreviewContext.Provider>
    </div>
  );
}
