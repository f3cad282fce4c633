// Puts an error into the page's language: by its code, else by its field, else by its status.
import { BY_STATUS, FIELD_RULES, REWORDED, TRANSLATED } from "./errorPhrases";
import { isEnglish, t, type Phrase } from "./i18n";

/** As an ApiError has it, and as an answer stores it. */
interface Refusal {
  status?: number;
  code?: string | null;
  message?: string | null;
}

const phraseFor = (phrases: Record<string, Phrase>, code: Refusal["code"]) =>
  code && Object.hasOwn(phrases, code) ? phrases[code] : undefined;

/** The API puts its field names in backticks, which would mean nothing to a reader. */
const inPlainWords = (message: string) =>
  message.replace(/`(\w+)`/g, (_, name: string) => name.replaceAll("_", " "));

export const aboutField = (label: string, problem: string) =>
  t("“{label}” {problem}.", { label, problem });

function fieldProblem(message: string): string {
  const problem = message.replace(/^`[^`]*` /, "").replace(/\.$/, "");
  if (isEnglish()) return inPlainWords(problem);
  for (const rule of FIELD_RULES) {
    const found = new RegExp(`^${rule.replace(/\{(\w+)\}/g, "(?<$1>\\S+)")}$`).exec(problem);
    if (found) return t(rule, found.groups);
  }
  return t("is not valid");
}

function faultyLines({ code, message }: Refusal): string {
  const found = code === "invalid_file" && message?.match(/(?<=(?:^|on )line )\d+/gm);
  return found ? ` ${t("Check these lines: {lines}.", { lines: found.join(", ") })}` : "";
}

/** `label` is what the form calls the field that the server found at fault. */
export function explain(error: unknown, label?: string): string {
  if (error instanceof Error && !("status" in error)) {
    // The page throws a plain Error with a phrase of its own. Other kinds are the browser's.
    return error.name === "Error" ? error.message : t("Something went wrong.");
  }
  const refusal = (error ?? {}) as Refusal;
  const { status = 0, code, message } = refusal;
  const reworded = phraseFor(REWORDED, code);
  if (reworded) return t(reworded);
  const translated = phraseFor(TRANSLATED, code);
  if (label && !translated) return aboutField(label, fieldProblem(message ?? ""));
  if (isEnglish() && message) return inPlainWords(message);
  return t(translated ?? BY_STATUS[status] ?? "Something went wrong.") + faultyLines(refusal);
}

/** For logs and diagnoses, where English readers get the server's very words. */
export const explainInFull = (refusal: Refusal) =>
  isEnglish() && refusal.message ? refusal.message : explain(refusal);
