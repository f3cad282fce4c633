// The English text is the key. Only keys of the Spanish table compile, so it is always complete.
import { signal } from "@preact/signals";
import type { spanish } from "./spanish";

export type Language = "en" | "es";
export type Phrase = keyof typeof spanish;

const active = signal<{ language: Language; phrases?: Record<Phrase, string> }>({ language: "en" });

export async function loadLanguage(language: Language) {
  active.value =
    language === "es" ? { language, phrases: (await import("./spanish")).spanish } : { language };
  document.documentElement.lang = language;
}

export const isEnglish = () => active.value.language === "en";

/** The browser's own variety of the language, for numbers and dates. */
export function locale(): string {
  const { language } = active.value;
  const regional = new RegExp(`^${language}-[A-Z]{2}$`);
  return navigator.languages.find((tag) => regional.test(tag)) ?? language;
}

export function t(phrase: Phrase, values: Record<string, string | number> = {}): string {
  const text = active.value.phrases?.[phrase] ?? phrase;
  return text.replace(/\{(\w+)\}/g, (mark, name: string) => String(values[name] ?? mark));
}
