// A conversation as Markdown, and the pieces of that which a notebook has too.
import type { Execution, Part, Turn } from "../net/conversations";
import { explain } from "./errors";
import { formatMoney } from "./format";
import { t, type Phrase } from "./i18n";

export interface Picture {
  name: string;
  mime: string;
  base64: string;
}

export type Pictures = Map<Execution, Picture[]>;

const ENDINGS: Partial<Record<Turn["status"], Phrase>> = {
  running: "This answer was not finished when it was exported.",
  stopped: "You stopped this answer.",
  interrupted: "The server restarted before this answer was finished.",
};

const LIMITS: Record<string, Phrase> = {
  credit: "Not enough credit for this answer",
  cost: "This answer reached its cost limit.",
  rounds: "This answer reached its limit of code runs.",
  length: "This answer reached its length limit.",
  content_filter: "The provider's content filter cut this answer short.",
};

export const joinBlocks = (blocks: string[]) => blocks.filter(Boolean).join("\n\n");
const escaped = (text: string) => text.replace(/[\\`*_[\]<>$]/g, "\\$&").replace(/\s+/g, " ");
const listOf = (files: { path: string }[]) =>
  files.map(({ path }) => `- ${escaped(path)}`).join("\n");

export function fenced(text: string, language = ""): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}${language}\n${text.trimEnd()}\n${fence}`;
}

export const questionOf = ({ prompt, answer }: Turn) =>
  joinBlocks([
    `## ${t("You")}`,
    prompt.text,
    listOf(prompt.attachments),
    `## ${answer.route?.model ?? prompt.model}`,
  ]);

/** Empty for a part that is not the answer's text. */
export function proseOf(part: Part): string {
  return part.type === "text" ? part.text : "";
}

function endingOf({ status, answer }: Turn): string {
  if (answer.error) return `${t("The answer failed")}: ${explain(answer.error)}`;
  const phrase = ENDINGS[status] ?? LIMITS[answer.limit_reached ?? ""];
  return phrase ? t(phrase) : "";
}

/** The answer's sources, how it ended, unless it is whole, and what it cost. */
export function receiptOf(turn: Turn): string {
  const { cost, cost_is_estimate } = turn.answer;
  const ending = endingOf(turn);
  const links = (turn.answer.sources ?? [])
    .filter(({ url }) => !/[\s<>]/.test(url))
    .map(({ url, title }) => `- [${escaped(title || url)}](<${url}>)`);
  const amount = cost && `${cost_is_estimate ? "≈ " : ""}${formatMoney(cost)}`;
  const price = amount ? t("Cost: {amount}", { amount }) : t("Its cost is on the Usage page.");
  return joinBlocks([links.join("\n"), ending && `**${escaped(ending)}**`, price]);
}

function verdictOf({ result }: Execution): string {
  if (!result || result.status === "cancelled") return t("Stopped");
  if (result.status === "no_credit") return t("Not run: the credit ran out");
  if (result.status === "error") return t("This code failed.");
  if (result.status === "timeout") return t("Ran out of time");
  const limit = result.status.replaceAll("_", " ");
  return result.status === "ok" ? "" : t("Hit a limit: {limit}", { limit });
}

export function executionText(execution: Execution, pictures: Pictures): string {
  const { code, language, result } = execution;
  const output = result ? result.stdout + result.stderr : execution.output;
  const verdict = verdictOf(execution);
  return joinBlocks([
    fenced(code, language),
    output && fenced(output),
    verdict && `*${verdict}*`,
    ...(pictures.get(execution) ?? []).map(
      ({ name, mime, base64 }) => `![${escaped(name)}](data:${mime};base64,${base64})`,
    ),
    listOf(result?.files ?? []),
  ]);
}

export function toMarkdown(title: string, turns: Turn[], pictures: Pictures): string {
  const blocks = turns.flatMap((turn) => [
    questionOf(turn),
    ...turn.answer.parts.map((part) =>
      part.type === "execution" ? executionText(part, pictures) : proseOf(part),
    ),
    receiptOf(turn),
  ]);
  return `${joinBlocks([`# ${title}`, ...blocks])}\n`;
}
