import { computed, signal } from "@preact/signals";
import { listModels, type Model } from "../net/models";
import { t, type Phrase } from "../text/i18n";

/** The gateway's own names: what to call each, and what it does. */
export const OWN_MODELS: Record<string, [Phrase, Phrase] | undefined> = {
  auto: ["Auto", "Picks a fitting model for each question"],
  "auto-cheap": ["Auto: thrifty", "Leans towards cheaper models"],
  "auto-best": ["Auto: best", "Leans towards the strongest models"],
  demo: ["Demo", "Not a language model: it runs the code in your message"],
};

export const models = signal<Model[] | null>(null);
export const hasNoProvider = computed(
  () => models.value?.every(({ id }) => id === "demo") ?? false,
);

export async function loadModels() {
  models.value = (await listModels()).filter((model) => model.kind === "chat");
}

export function modelName(id: string): string {
  const own = OWN_MODELS[id];
  return own ? t(own[0]) : id.slice(id.indexOf("/") + 1);
}

export const canRunCode = (id: string) =>
  models.value?.find((model) => model.id === id)?.capabilities?.tools ?? true;

export const canSearch = (id: string) =>
  id !== "demo" &&
  (id in OWN_MODELS
    ? (models.value ?? [])
    : (models.value ?? []).filter((model) => model.id === id)
  ).some((model) => model.capabilities?.web_search);

/** The chosen model, or the first on offer once that one is gone. */
export function usableModel(chosen: string): string {
  const offered = models.value ?? [];
  return offered.some(({ id }) => id === chosen) ? chosen : (offered[0]?.id ?? chosen);
}
