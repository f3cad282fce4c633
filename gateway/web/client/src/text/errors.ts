import { t, type Phrase } from "./i18n";

// The server speaks English. These are the errors that anyone may meet, in the page's language.
const PHRASES: Record<string, Phrase> = {
  network: "The server cannot be reached. Check your connection and try again.",
  wrong_password: "The username or password is wrong.",
  too_many_attempts: "Too many failed attempts. Try again in a few minutes.",
  sign_in_busy: "Too many people are signing in. Try again shortly.",
  username_taken: "That username is taken. Choose another.",
  link_expired: "This link has expired or was already used. Ask an admin for a new one.",
  bad_csrf_token: "You signed in again elsewhere. Reload this page.",
  conversation_busy: "This conversation is still answering. Wait for it, or stop it.",
  conversation_not_found: "This conversation does not exist, or it was deleted.",
  conversation_storage_full: "Your conversations have filled their space. Delete some to go on.",
  max_cost_too_low: "This could cost more than one answer may. Pick a cheaper model, or send less.",
  demo_needs_code: "The demo does nothing but run code. Switch code on to use it.",
  attachment_not_found: "An attached file is no longer in the workspace. Attach it again.",
  passwords_off: "This server takes no passwords. Use single sign-on.",
  sso_unavailable: "The identity provider cannot be reached. Try again in a few minutes.",
  sso_refused:
    "The identity provider did not confirm the sign-in. If it happens again, an admin finds the cause in the server's log.",
  sso_expired: "This sign-in took too long, or began in another browser.",
  sso_not_allowed: "You have no access to this server. Ask an admin to add your group.",
  sso_no_account: "The account for your group does not exist. Tell an admin.",
  sso_identity_taken: "That identity is already connected to another user.",
  account_suspended: "This account is suspended. Ask your administrator.",
  stripe_unavailable: "Stripe cannot be reached. Nothing was charged. Try again later.",
};

export function explain(error: unknown): string {
  const { code = "", message } = (error ?? {}) as { code?: string; message?: string };
  const phrase = Object.hasOwn(PHRASES, code) && PHRASES[code];
  return phrase ? t(phrase) : (message ?? t("Something went wrong."));
}
