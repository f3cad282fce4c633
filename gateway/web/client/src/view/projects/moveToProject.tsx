import type { Chat } from "../../state/chat";
import { projects } from "../../state/projects";
import { t } from "../../text/i18n";
import { showForm } from "../ui/dialogs";
import { SelectField, type Fields } from "../ui/forms";

export function moveToProject(chat: Chat) {
  const options = (projects.value ?? []).map(({ id, name }): [string, string] => [id, name]);
  const present = chat.conversation.value?.project_id ?? "";
  async function move(field: Fields) {
    const project_id = field("project_id");
    if (project_id === present) return;
    await chat.change(project_id ? { project_id } : { project_id, workspace: "" });
  }
  showForm({
    title: t("Move to a project"),
    submit: t("Save"),
    onSubmit: move,
    children: (
      <SelectField
        name="project_id"
        label={t("Project")}
        hint={t(
          "This conversation's own files are copied into the project. When it leaves a project, that project's files stay behind.",
        )}
        initial={present}
        options={[["", t("No project")], ...options]}
      />
    ),
  });
}
