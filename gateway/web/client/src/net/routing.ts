import { call, get } from "./http";

export type Tier = "light" | "standard" | "strong" | "top";

export interface Routing {
  baseline: string;
  tasks: Record<string, { families: string[]; chosen_by: "evidence" | "table" }>;
  /** The model that the table gives each task and tier right now. */
  current: Record<string, Record<Tier, string | null>>;
  media: { families: string[] };
  long_context: { above_tokens: number; families: string[] };
}

export interface RouteTrial {
  task: string;
  difficulty: number;
  model: string;
  fallbacks: string[];
  reason: string;
}

export interface Prospect {
  model: string;
  effort: string | null;
  quality: number;
  quality_before_learning: number;
  cost: number;
  evidence: string;
  judged: number;
  /** The modes that would choose it. */
  chosen_by: string[];
}

export interface Traffic {
  task: string;
  model: string;
  requests: number;
  cost: string;
  estimated_baseline_cost: string;
}

export interface Evaluation {
  name: string;
  task: string;
  model: string;
  prompts: number;
  failed: number;
  cost: string;
}

export interface Evidence {
  days: number;
  tasks: Record<string, Prospect[]>;
  traffic: Traffic[];
  evaluations: Evaluation[];
}

export interface Preferences {
  excluded_vendors: string[];
  explore: boolean;
}

const of = (account: string) => `/admin/accounts/${encodeURIComponent(account)}/routing`;

export const getRouting = () => get<Routing>("/admin/routing");
export const getEvidence = (account: string) =>
  get<Evidence>("/admin/routing/evidence", { account });
export const tryRoute = (text: string, model: string, account: string) =>
  call<RouteTrial>("POST", "/admin/routing/try", { text, model, account });
export const getPreferences = (account: string) => get<Preferences>(of(account));
export const setPreferences = (account: string, preferences: Preferences) =>
  call("PATCH", of(account), preferences);
