import type { ExecutionResult, FileInfo } from "./workspaces";
import { call, get, send, type Page } from "./http";

export interface Conversation {
  id: string;
  title: string;
  workspace: string;
  own_workspace: string;
  keep_data_in_sandbox: boolean;
  updated_at: string;
  /** Each of these three may be empty. */
  project_id: string;
  model: string;
  version: string;
}

export type Settings = Partial<Omit<Conversation, "id" | "own_workspace" | "updated_at">>;

/** A file as a turn was given it or made it. */
export interface KeptCopy {
  id: string;
  path: string;
}

export interface PromptOptions {
  model: string;
  run_code: boolean;
  keep_data_in_sandbox: boolean;
  /** Absent in turns of the first release, which sent column names without asking. */
  approved_lines?: string[];
  released_output?: string;
  web_search?: boolean;
  tool_servers?: string[];
}

export interface Prompt extends PromptOptions {
  text: string;
  workspace: string;
  attachments: FileInfo[];
  kept?: KeptCopy[];
}

export interface Route {
  model: string;
  task: string | null;
  difficulty: number | null;
  effort?: string | null;
  reason: string;
  fallbacks: string[];
}

export interface TextPart {
  type: "text" | "reasoning" | "briefing";
  text: string;
}

export interface Execution {
  language: string;
  code: string;
  packages: string[];
  output: string;
  result?: ExecutionResult;
  kept?: KeptCopy[];
  charts?: KeptCopy[];
}

export interface SearchPart {
  type: "search";
  queries: string[];
}

export interface ToolPart {
  type: "tool";
  id: string;
  server: string;
  name: string;
  arguments: object;
  status: "waiting" | "running" | "done" | "failed" | "declined" | "unanswered";
  output?: string;
}

/** It has no text until it is written. */
export interface SummaryPart {
  type: "summary";
  text?: string;
  cost?: string;
}

export type Part =
  TextPart | SearchPart | ToolPart | SummaryPart | (Execution & { type: "execution" });

export interface Source {
  url: string;
  title: string;
}

export type Rating = "good" | "bad";

export interface Answer {
  parts: Part[];
  route?: Route | null;
  attempts?: { model: string; stands_in: boolean }[];
  sources?: Source[];
  searches?: number;
  search_cost?: string;
  cost?: string;
  cost_is_estimate?: boolean;
  limit_reached?: string;
  error?: { status: number; code: string; message: string; request_id?: string };
}

export interface Turn {
  id: string;
  parent_id: string;
  status: "running" | "done" | "stopped" | "failed" | "interrupted";
  created_at: string;
  rating: Rating | "";
  prompt: Prompt;
  answer: Answer;
}

export interface NewTurn extends PromptOptions {
  parent_id: string;
  text: string;
  attachments: string[];
  /** The turn whose answer was not good enough. */
  again_of?: string;
}

/** What the model would be told beside the text of a message. */
export interface Outgoing {
  briefing: string;
  instructions: string;
  /** Attached files that it could neither see nor open. */
  unread: string[];
}

const ROOT = "/web/conversations";
const at = (id: string) => `${ROOT}/${encodeURIComponent(id)}`;

export const listConversations = (query: {
  search?: string;
  project_id?: string;
  after?: string;
}) => get<Page<Conversation>>(ROOT, query);
export const createConversation = (settings: Settings) =>
  call<Conversation>("POST", ROOT, settings);
export const getConversation = (id: string) => get<Conversation & { turns: Turn[] }>(at(id));
export const changeConversation = (id: string, change: Settings) =>
  call<Conversation>("PATCH", at(id), change);
export const deleteConversation = (id: string) => call("DELETE", at(id));
export const addTurn = (id: string, turn: NewTurn) =>
  call<{ conversation: Conversation; turn: Turn }>("POST", `${at(id)}/turns`, turn);
export const previewTurn = (id: string, turn: NewTurn) =>
  call<Outgoing>("POST", `${at(id)}/preview`, turn);
export const rateTurn = (id: string, turnId: string, rating: Rating) =>
  call("POST", `${at(id)}/turns/${turnId}/rating`, { rating });
export const decideCall = (id: string, turnId: string, callId: string, allow: boolean) =>
  call("POST", `${at(id)}/turns/${turnId}/decision`, { call_id: callId, allow });
export const stopAnswer = (id: string) => call("POST", `${at(id)}/stop`);
export const openEvents = (id: string, turnId: string, after: number, signal: AbortSignal) =>
  send("GET", `${at(id)}/turns/${turnId}/events?after=${after}`, { signal });
export const chartUrl = (id: string, chartId: string) => `${at(id)}/charts/${chartId}`;
export const copyUrl = (id: string, copyId: string) => `${at(id)}/files/${copyId}`;
export const readExcerpt = (id: string, path: string) =>
  call<{ lines: string[] }>("POST", `${at(id)}/excerpts`, { path });
