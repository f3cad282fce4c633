// The router's task types, in plain words.
import { t, type Phrase } from "./i18n";

const TASKS: Record<string, Phrase> = {
  code: "coding",
  code_review: "code review",
  reasoning: "reasoning",
  data_analysis: "data analysis",
  writing: "writing",
  knowledge: "a knowledge question",
  simple: "a simple task",
};

export function taskName(task: string): string {
  const phrase = TASKS[task];
  return phrase ? t(phrase) : task;
}

export const plainReason = (task: string) => t("Picked for {task}", { task: taskName(task) });
