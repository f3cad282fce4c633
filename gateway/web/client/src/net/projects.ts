import { call, get } from "./http";

export interface Project {
  id: string;
  name: string;
  instructions: string;
  workspace: string;
  keep_data_in_sandbox: boolean;
}

type Editable = Partial<Pick<Project, "name" | "instructions">>;

const ROOT = "/web/projects";
const at = (id: string) => `${ROOT}/${encodeURIComponent(id)}`;

export const listProjects = () => get<{ data: Project[]; personal_instructions: string }>(ROOT);
export const createProject = (project: Editable) => call<Project>("POST", ROOT, project);
export const changeProject = (id: string, change: Editable) => call("PATCH", at(id), change);
export const deleteProject = (id: string) => call("DELETE", at(id));
export const setPersonalInstructions = (instructions: string) =>
  call("PUT", "/web/instructions", { instructions });
