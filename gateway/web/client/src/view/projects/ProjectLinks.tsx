import { FolderOpen, FolderPlus } from "lucide-preact";
import { createProject } from "../../net/projects";
import { loadProjects, projects } from "../../state/projects";
import { navigate, route } from "../../state/route";
import { t } from "../../text/i18n";
import { isDrawerOpen } from "../shell/TopBar";
import { showForm } from "../ui/dialogs";
import { Field, type Fields } from "../ui/forms";

export const LONGEST_NAME = 100;

async function create(field: Fields) {
  const { id } = await createProject({ name: field("name") });
  await loadProjects();
  navigate(`#/project/${id}`);
}

function askForName() {
  isDrawerOpen.value = false;
  showForm({
    title: t("New project"),
    submit: t("Create"),
    onSubmit: create,
    children: <Field name="name" label={t("Name")} maxLength={LONGEST_NAME} />,
  });
}

export function ProjectLinks() {
  return (
    <div class="projects">
      {projects.value?.map(({ id, name }) => (
        <a key={id} href={`#/project/${id}`} aria-current={route.value[1] === id && "page"}>
          <FolderOpen />
          <bdi>{name}</bdi>
        </a>
      ))}
      <button onClick={askForName}>
        <FolderPlus /> {t("New project")}
      </button>
    </div>
  );
}
