import { signal } from "@preact/signals";
import { listProjects, type Project } from "../net/projects";

export const projects = signal<Project[] | null>(null);

export async function loadProjects() {
  projects.value = (await listProjects()).data;
}

export const projectWithId = (id: string) => projects.value?.find((project) => project.id === id);
