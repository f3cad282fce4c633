import {
  Braces,
  FileDown,
  Folder,
  FolderCog,
  FolderOpen,
  NotebookText,
  Pencil,
  Trash2,
} from "lucide-preact";
import { getConversation } from "../../net/conversations";
import { isNamed, listWorkspaces } from "../../net/workspaces";
import type { Chat } from "../../state/chat";
import { useResource } from "../../state/loading";
import { attempt } from "../../state/toasts";
import { t } from "../../text/i18n";
import { checkWorkspaceName } from "../files/names";
import { moveToProject } from "../projects/moveToProject";
import { saveText } from "../ui/browser";
import { confirmLoss, showForm } from "../ui/dialogs";
import { Field } from "../ui/forms";
import { Menu, type MenuItem } from "../ui/Menu";

const LONGEST_TITLE = 100;

function WorkspaceField({ initial }: { initial: string }) {
  const workspaces = useResource(listWorkspaces).value ?? [];
  return (
    <>
      <Field
        name="workspace"
        label={t("Workspace name")}
        hint={t(
          "Conversations that use one name share its files. Leave it empty for files that belong to this conversation alone.",
        )}
        list="workspace-names"
        initial={initial}
        isOptional
      />
      <datalist id="workspace-names">
        {workspaces
          .filter(({ name }) => isNamed(name))
          .map(({ name }) => (
            <option value={name} />
          ))}
      </datalist>
    </>
  );
}

export function chooseWorkspace(chat: Chat) {
  const current = chat.conversation.value?.workspace ?? "";
  showForm({
    title: t("Choose a workspace"),
    submit: t("Save"),
    async onSubmit(field) {
      const workspace = field("workspace").trim();
      if (workspace) checkWorkspaceName(workspace);
      await chat.change({ workspace });
    },
    children: <WorkspaceField initial={isNamed(current) ? current : ""} />,
  });
}

function rename(chat: Chat, title: string) {
  showForm({
    title: t("Rename"),
    submit: t("Save"),
    onSubmit: (field) => chat.change({ title: field("title") }),
    children: <Field name="title" label={t("Title")} initial={title} maxLength={LONGEST_TITLE} />,
  });
}

function itemsOf(chat: Chat, showFiles: () => void): MenuItem[] {
  const conversation = chat.conversation.value;
  const workspace = {
    icon: FolderCog,
    label: t("Choose a workspace"),
    onChoose: () => chooseWorkspace(chat),
  };
  if (!conversation) return [workspace];

  const name = conversation.title || t("New chat");
  const save = async (form: "saveMarkdown" | "saveNotebook") => {
    const turns = chat.path.value.map((node) => node.turn.value);
    await (await import("../files/exports"))[form](name, conversation.id, turns);
  };
  const saveJson = async () =>
    saveText(`${name}.json`, JSON.stringify(await getConversation(conversation.id), null, 2));
  const remove = () =>
    confirmLoss(
      t("Delete this conversation?"),
      t("Its messages and its own files will be gone for good. Named workspaces stay."),
      () => chat.delete(),
    );
  return [
    { icon: Pencil, label: t("Rename"), onChoose: () => rename(chat, conversation.title) },
    { icon: Folder, label: t("Show files"), onChoose: showFiles },
    workspace,
    { icon: FolderOpen, label: t("Move to a project"), onChoose: () => moveToProject(chat) },
    {
      icon: FileDown,
      label: t("Export as Markdown"),
      onChoose: () => attempt(save("saveMarkdown")),
    },
    {
      icon: NotebookText,
      label: t("Export as a notebook"),
      onChoose: () => attempt(save("saveNotebook")),
    },
    { icon: Braces, label: t("Export as JSON"), onChoose: () => attempt(saveJson()) },
    { icon: Trash2, label: t("Delete"), onChoose: remove, isDangerous: true },
  ];
}

export function ChatMenu({ chat, onShowFiles }: { chat: Chat; onShowFiles: () => void }) {
  return <Menu label={t("Conversation options")} items={itemsOf(chat, onShowFiles)} />;
}
