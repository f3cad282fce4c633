// Choices that this browser remembers. None of them holds anything that the user wrote.
import { effect, signal } from "@preact/signals";
import { loadLanguage, type Language } from "../text/i18n";

function remembered<T>(name: string, fallback: T) {
  const key = `sandgate.${name}`;
  const preference = signal(fallback);
  try {
    preference.value = (JSON.parse(localStorage.getItem(key) ?? "null") as T | null) ?? fallback;
    effect(() => localStorage.setItem(key, JSON.stringify(preference.value)));
  } catch {
    // Storage is blocked, so the choice lasts for this visit.
  }
  return preference;
}

export type Theme = "system" | "light" | "dark";

export const theme = remembered<Theme>("theme", "system");
export const language = remembered<Language>(
  "language",
  navigator.language.startsWith("es") ? "es" : "en",
);
export const preferredModel = remembered("model", "auto");
export const prefersCode = remembered("run_code", true);
export const prefersSearch = remembered("web_search", false);
export const prefersTools = remembered("tools", true);
export const prefersPrivacy = remembered("keep_data_in_sandbox", false);

export async function applyPreferences() {
  const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
  const applyTheme = () => {
    const system = systemIsDark.matches ? "dark" : "light";
    document.documentElement.dataset["theme"] = theme.value === "system" ? system : theme.value;
  };
  systemIsDark.addEventListener("change", applyTheme);
  effect(applyTheme);
  await loadLanguage(language.value);
  effect(() => void loadLanguage(language.value));
}
