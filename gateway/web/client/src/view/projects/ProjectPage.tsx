import { Folder, SquarePen, Trash2 } from "lucide-preact";
import { listConversations, type Conversation } from "../../net/conversations";
import { changeProject, deleteProject, type Project } from "../../net/projects";
import { usePaged } from "../../state/loading";
import { loadProjects, projects, projectWithId } from "../../state/projects";
import { navigate } from "../../state/route";
import { notify } from "../../state/toasts";
import { formatTime } from "../../text/format";
import { t } from "../../text/i18n";
import { TopBar } from "../shell/TopBar";
import { Button } from "../ui/controls";
import { confirmLoss } from "../ui/dialogs";
import { Field, Form, TextField, type Fields } from "../ui/forms";
import { PagedTable, Section, type Column } from "../ui/layout";
import { Notice, Waiting } from "../ui/states";
import { LONGEST_NAME } from "./ProjectLinks";

function Conversations({ project }: { project: Project }) {
  const list = usePaged((after) => listConversations({ project_id: project.id, after }));
  const columns: Column<Conversation>[] = [
    {
      title: t("Title"),
      cell: ({ id, title }) => <a href={`#/chat/${id}`}>{title || t("New chat")}</a>,
    },
    { title: t("Last message"), cell: ({ updated_at }) => formatTime(updated_at) },
  ];
  const actions = (
    <>
      <a class="button" href={`#/account/files/${project.workspace}`}>
        <Folder /> {t("The project's files")}
      </a>
      <a class="button primary" href={`#/new/${project.id}`}>
        <SquarePen /> {t("New chat in this project")}
      </a>
    </>
  );
  return (
    <Section
      title={t("Conversations")}
      about={t("They share the project's files and instructions.")}
      actions={actions}
    >
      <PagedTable from={list} columns={columns} />
    </Section>
  );
}

function Settings({ project: { id, name, instructions } }: { project: Project }) {
  async function save(field: Fields) {
    await changeProject(id, { name: field("name"), instructions: field("instructions") });
    await loadProjects();
    notify(t("Saved."));
  }
  const remove = () =>
    confirmLoss(
      t("Delete this project?"),
      t("Its instructions will be gone. Its conversations and files stay."),
      async () => {
        await deleteProject(id);
        navigate("#/", "replace");
        await loadProjects();
      },
    );
  const actions = (
    <Button icon={Trash2} onClick={remove}>
      {t("Delete")}
    </Button>
  );
  return (
    <Section title={t("Settings")} actions={actions}>
      <div class="card">
        <Form submit={t("Save")} onSubmit={save}>
          <Field name="name" label={t("Name")} initial={name} maxLength={LONGEST_NAME} />
          <TextField
            name="instructions"
            label={t("Instructions")}
            initial={instructions}
            isOptional
          />
        </Form>
      </div>
    </Section>
  );
}

export function ProjectPage({ id }: { id: string }) {
  const project = projectWithId(id);
  const absence = projects.value ? (
    <Notice>{t("This project does not exist, or it was deleted.")}</Notice>
  ) : (
    <Waiting />
  );
  return (
    <>
      <TopBar title={project?.name ?? t("Project")} />
      <div class="page">
        {project ? [<Conversations project={project} />, <Settings project={project} />] : absence}
      </div>
    </>
  );
}
