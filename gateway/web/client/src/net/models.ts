import { get, type Page } from "./http";

export interface Model {
  id: string;
  owned_by: string;
  kind: "chat" | "embedding" | "image" | "transcription" | "speech" | "moderation";
  /** In credits per million tokens. The gateway's own names have none. */
  pricing: { input: string; output: string } | null;
  context_length?: number;
  capabilities?: { tools: boolean; vision: boolean; reasoning: boolean; web_search: boolean };
  deprecated?: boolean;
}

export const listModels = async () => (await get<Page<Model>>("/v1/models")).data;
