import {
  Download,
  Folder,
  FolderOpen,
  FolderUp,
  MessageSquare,
  Plus,
  Trash2,
  Upload,
} from "lucide-preact";
import * as api from "../../net/workspaces";
import type { StoredFile, Workspace } from "../../net/workspaces";
import { usePaged, useResource } from "../../state/loading";
import { navigate } from "../../state/route";
import { uploadsTo } from "../../state/workspaceUploads";
import { formatSize, formatTime } from "../../text/format";
import { t } from "../../text/i18n";
import { UploadChips } from "../chat/FileChip";
import { DownloadButton, DownloadLink } from "../files/Download";
import { FileName } from "../files/FileName";
import { checkWorkspaceName, nameOf, workspaceNameRule } from "../files/names";
import { Button, IconButton } from "../ui/controls";
import { confirmLoss, showForm } from "../ui/dialogs";
import { chooseFiles, DropZone } from "../ui/DropZone";
import { Field } from "../ui/forms";
import { actionsColumn, PagedTable, Section, type Column } from "../ui/layout";
import { Empty, Notice } from "../ui/states";

const pageOf = (workspace: string) => `#/account/files/${encodeURIComponent(workspace)}`;

/** The sidebar's list will not do: it has only the newest conversations, or those of a search. */
function useTitles() {
  const titles = useResource(api.conversationTitles).value;
  // A program may give its workspace a name that looks like a conversation's.
  const conversationOf = (workspace: string) =>
    titles?.has(workspace) === false ? undefined : api.conversationOf(workspace);
  const titleOf = (workspace: string) =>
    conversationOf(workspace) ? titles?.get(workspace) || t("A conversation's files") : workspace;
  return { conversationOf, titleOf };
}

function startWorkspace() {
  showForm({
    title: t("New workspace"),
    submit: t("Continue"),
    onSubmit(field) {
      const name = field("name").trim();
      checkWorkspaceName(name);
      return Promise.resolve(navigate(pageOf(name)));
    },
    children: <Field name="name" label={t("Workspace name")} />,
  });
}

function WorkspaceList() {
  const workspaces = usePaged(async () => ({
    data: (await api.listWorkspaces()).sort((a, b) => b.updated_at.localeCompare(a.updated_at)),
  }));
  const { conversationOf, titleOf } = useTitles();
  const remove = (name: string) =>
    confirmLoss(
      t("Delete {name}?", { name: titleOf(name) }),
      t("All its files will be gone for good."),
      () => api.deleteWorkspace(name).then(workspaces.reload),
    );
  const link = ({ name }: Workspace) => (
    <a class="with-icon" href={pageOf(name)}>
      {conversationOf(name) ? <MessageSquare /> : <Folder />}
      <bdi>{titleOf(name)}</bdi>
    </a>
  );
  const columns: Column<Workspace>[] = [
    { title: t("Name"), cell: link },
    { title: t("Changed"), class: "nowrap", cell: (each) => formatTime(each.updated_at) },
    { title: t("Size"), class: "right", cell: (each) => formatSize(each.bytes) },
    actionsColumn(({ name }) => (
      <IconButton icon={Trash2} label={t("Delete")} onClick={() => remove(name)} />
    )),
  ];
  const empty = (
    <Empty icon={FolderOpen} title={t("No files yet")}>
      {t("Files that you attach, and files that code makes, are kept here.")}
    </Empty>
  );
  return (
    <Section
      title={t("Workspaces")}
      about={t(
        "Each conversation has its own files. A named workspace can serve several, and the API.",
      )}
      actions={
        <Button icon={Plus} onClick={startWorkspace}>
          {t("New workspace")}
        </Button>
      }
    >
      <PagedTable from={workspaces} columns={columns} empty={empty} />
    </Section>
  );
}

function FileList({ workspace }: { workspace: string }) {
  const files = usePaged((after) => api.listFiles(workspace, after));
  const { conversationOf, titleOf } = useTitles();
  const uploads = uploadsTo(workspace);
  const onFiles = (chosen: File[]) => void uploads.add(chosen);
  const remove = (file: StoredFile) =>
    confirmLoss(t("Delete {name}?", { name: nameOf(file) }), t("This cannot be undone."), () =>
      api.deleteFile(workspace, file.path, file.raw_path).then(files.reload),
    );
  const columns: Column<StoredFile>[] = [
    { title: t("Name"), cell: (file) => <FileName {...{ workspace, file }} among={files.value} /> },
    { title: t("Changed"), class: "nowrap", cell: (file) => formatTime(file.modified_at) },
    { title: t("Size"), class: "right", cell: (file) => formatSize(file.size) },
    actionsColumn((file) => (
      <>
        <DownloadButton
          url={api.fileUrl(workspace, file.path, file.raw_path)}
          path={nameOf(file)}
        />
        <IconButton icon={Trash2} label={t("Delete")} onClick={() => remove(file)} />
      </>
    )),
  ];
  const conversation = conversationOf(workspace);
  const actions = (
    <>
      {conversation && (
        <a class="button" href={`#/chat/${conversation}`}>
          <MessageSquare /> {t("Chat")}
        </a>
      )}
      <DownloadLink class="button" url={api.exportUrl(workspace)} path={`${workspace}.zip`}>
        <Download /> ZIP
      </DownloadLink>
      <Button icon={FolderUp} onClick={() => chooseFiles(onFiles, "folder")}>
        {t("Upload a folder")}
      </Button>
      <Button kind="primary" icon={Upload} onClick={() => chooseFiles(onFiles)}>
        {t("Upload")}
      </Button>
    </>
  );
  const empty = (
    <Empty icon={FolderOpen} title={t("No files yet")}>
      {t("Drop files here")}
    </Empty>
  );
  return (
    <DropZone class="" onFiles={onFiles}>
      <Section title={titleOf(workspace)} actions={actions}>
        <UploadChips uploads={uploads} />
        <PagedTable from={files} columns={columns} empty={empty} />
      </Section>
    </DropZone>
  );
}

export function FilesPage({ item }: { item: string }) {
  if (!item) return <WorkspaceList />;
  if (!api.isWorkspaceName(item)) return <Notice tone="bad">{workspaceNameRule()}</Notice>;
  return <FileList workspace={item} />;
}
