import { signal } from "@preact/signals";
import { ApiError, credentials } from "../net/http";
import { closeSession, getCredits, getSession, type Credits, type Session } from "../net/session";
import { forgetDrafts } from "./drafts";

export const session = signal<Session | null>(null);
export const credits = signal<Credits | null>(null);
/** Why the last sign-in could not be picked up, unless it had simply ended. */
export const sessionProblem = signal<unknown>(null);

// Loading the page anew is the sure way to leave nothing of one user in memory for the next.
function startOver(hash: string, state: { hasEnded: true } | null = null) {
  history.replaceState(state, "", hash);
  location.reload();
}

credentials.onSignedOut = () => {
  if (session.value) startOver(location.hash, { hasEnded: true });
};

/** Whether the page was loaded anew because its sign-in had ended. It says so once. */
export function takeEndOfSession(): boolean {
  const hasEnded = (history.state as { hasEnded?: true } | null)?.hasEnded ?? false;
  history.replaceState(null, "");
  return hasEnded;
}

export function adoptSession(next: Session) {
  if (session.value && session.value.user_id !== next.user_id) return startOver("#/");
  credentials.csrfToken = next.csrf_token;
  session.value = next;
  refreshCredits();
}

export async function restoreSession() {
  try {
    adoptSession(await getSession());
  } catch (error) {
    if (!(error instanceof ApiError && error.status === 401)) sessionProblem.value = error;
  }
}

export async function signOut() {
  await closeSession();
  forgetDrafts();
  startOver("#/");
}

export function refreshCredits() {
  // On failure the last known balance stays in view.
  getCredits().then(
    (latest) => (credits.value = latest),
    () => {},
  );
}

// Meanwhile, keys may have spent, an admin topped up, or another tab signed in.
addEventListener("focus", () => {
  if (session.value) void restoreSession();
});
