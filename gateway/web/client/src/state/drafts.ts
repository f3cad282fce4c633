// What has been typed or attached and not sent. The tab's own storage outlasts a reload and a lost
// sign-in, and ends with the tab or on signing out.
import type { ApprovedLine } from "./approval";

export interface Draft {
  text: string;
  keepsData: boolean;
  workspace: string;
  files: { name: string; size: number }[];
  approved: ApprovedLine[];
  /** An earlier message that is being rewritten. */
  edit: { turnId: string; text: string } | null;
}

const PREFIX = "sandgate.draft.";
// It also holds them where storage is blocked or full, for as long as the page lives.
const inMemory = new Map<string, string>();

export function loadDraft(place: string): Draft | null {
  try {
    const text = inMemory.get(place) ?? sessionStorage.getItem(PREFIX + place);
    return JSON.parse(text ?? "null") as Draft | null;
  } catch {
    return null;
  }
}

export function saveDraft(place: string, draft: Draft | null) {
  const text = JSON.stringify(draft);
  inMemory.set(place, text);
  try {
    sessionStorage.removeItem(PREFIX + place);
    if (draft) sessionStorage.setItem(PREFIX + place, text);
  } catch {
    // The copy in memory has to do.
  }
}

export function forgetDrafts() {
  try {
    sessionStorage.clear();
  } catch {
    // Storage is blocked, so it has none.
  }
}
