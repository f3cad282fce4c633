// Sums an answer's events, as the server does for the stored copy.
import type { Answer, Execution, Part, Route, Turn } from "../net/conversations";
import type { ServerEvent } from "../net/http";

function addToParts(parts: Part[], { name, data }: ServerEvent): Part[] {
  const last = parts.at(-1);
  const withLast = (part: Part) => [...parts.slice(0, -1), part];
  const { text } = data as { text: string };
  switch (name) {
    case "text":
    case "reasoning":
    case "briefing":
      return last?.type === name
        ? withLast({ type: name, text: last.text + text })
        : [...parts, { type: name, text }];
    case "execution":
      return [...parts, { ...(data as Execution), type: "execution", output: "" }];
    case "output":
      return last?.type === "execution" ? withLast({ ...last, output: last.output + text }) : parts;
    case "part":
      return [...parts, data as Part];
    case "result":
    case "change":
      return last ? withLast({ ...last, ...(data as object) }) : parts;
    default:
      return parts;
  }
}

export function applyEvent(turn: Turn, event: ServerEvent): Turn {
  if (event.name === "done" || event.name === "snapshot") return event.data as Turn;
  // A replay starts from nothing, whatever part of the answer was loaded before.
  const answer: Answer = event.number === 1 ? { parts: [] } : turn.answer;
  if (event.name === "route") return { ...turn, answer: { ...answer, route: event.data as Route } };
  if (event.name === "note") return { ...turn, answer: { ...answer, ...(event.data as object) } };
  return { ...turn, answer: { ...answer, parts: addToParts(answer.parts, event) } };
}

export const textOf = (answer: Answer) =>
  answer.parts.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n\n");
