// The audit log's events in words.
import type { AuditEvent } from "../net/admin";
import { formatExactMoney, formatTags, formatUtcTime } from "./format";
import { t, type Phrase } from "./i18n";

export const ACTIONS: Record<string, Phrase> = {
  "account.create": "Account created",
  "account.sign_up": "Signed up",
  "account.update": "Account changed",
  "account.suspend": "Account suspended",
  "account.resume": "Account resumed",
  "account.delete": "Account deleted",
  "account.hosts": "Allowed hosts",
  "account.routing": "Wishes for Auto",
  "mcp_server.set": "MCP server set",
  "mcp_server.remove": "MCP server removed",
  "user.create": "Person added",
  "user.update": "Person changed",
  "user.delete": "Person deleted",
  "key.issue": "Key made",
  "key.update": "Key changed",
  "key.rotate": "Key replaced",
  "key.revoke": "Key revoked",
  "admin_key.issue": "Admin key made",
  "credit.topup": "Top-up",
  "credit.adjust": "Adjustment",
  "credit.refund": "Refund",
  "credit.recurring_topup": "Recurring top-up",
  "voucher.issue": "Voucher made",
  "voucher.revoke": "Voucher revoked",
  "provider_key.set": "Provider's key set",
  "provider_key.remove": "Provider's key removed",
  "model.set": "Model set",
  "model.reset": "Model reset",
  "sign_in_link.issue": "Sign-in link made",
  "sign_in_link.redeem": "Sign-in link used",
  "sign_on.connect": "Single sign-on connected",
};

const ACTORS: Record<string, Phrase> = {
  "admin-key": "The admin key",
  cli: "The command line",
  server: "The server",
  "single-sign-on": "Single sign-on",
};

const PERIODS: Record<string, Phrase> = { day: "per day", month: "per month", lifetime: "in all" };
const period = (id: string) => (PERIODS[id] ? t(PERIODS[id]) : id);

/** A detail's label, and how its value is shown if it is a text. */
const DETAILS: Record<string, [Phrase, ((value: string) => string)?]> = {
  name: ["Name"],
  reason: ["Reason"],
  note: ["Note"],
  amount: ["Amount", formatExactMoney],
  starting_credit: ["Starting credit", formatExactMoney],
  written_off: ["Written off", formatExactMoney],
  low_balance: ["Low-balance alert", formatExactMoney],
  spending_cap: ["Spending cap", formatExactMoney],
  member_spending_cap: ["Allowance of new members", formatExactMoney],
  period: ["Period", period],
  cap_period: ["Period", period],
  member_cap_period: ["Period", period],
  expires_at: ["Expires", formatUtcTime],
  is_admin: ["Admin"],
  is_manager: ["Manager"],
  allowed_models: ["Allowed models"],
  requests_per_minute: ["Requests per minute"],
  tokens_per_minute: ["Tokens per minute"],
  concurrency: ["Requests at once"],
  tags: ["Tags"],
  hosts: ["Hosts"],
  count: ["How many"],
  input: ["Input"],
  output: ["Output"],
  cache_read: ["Cached input"],
  context: ["Context"],
};

// The event's action and names already say these.
const SAID = /_id$|^revoked_with$|^status$/;

export const actionOf = ({ action }: AuditEvent) => (ACTIONS[action] ? t(ACTIONS[action]) : action);

export function actorOf({ actor, actor_name, actor_key_name }: AuditEvent): string {
  if (!actor_name) return ACTORS[actor] ? t(ACTORS[actor]) : actor;
  return actor_key_name
    ? `${actor_name}, ${t("with the key {name}", { name: actor_key_name })}`
    : actor_name;
}

/** From the narrowest to the widest, as in "laptop · ada · research". */
export function targetOf(event: AuditEvent): string {
  const { action, target, target_name, user_name, account_name } = event;
  if (action.startsWith("voucher.")) return target_name ? `…${target_name}` : target;
  if (target.startsWith("acct_")) return account_name ?? target;
  return [target_name ?? target, user_name, account_name].filter(Boolean).join(" · ");
}

function textOf(value: unknown): string {
  if (typeof value === "string") return value;
  return Array.isArray(value) ? value.join(", ") : JSON.stringify(value);
}

export function detailsOf({ details, target_name }: AuditEvent): string {
  const all = details ?? {};
  const isTelling = ([name, value]: [string, unknown]) =>
    (value === 0 || Boolean(value)) &&
    !SAID.test(name) &&
    !(name === "name" && value === target_name) &&
    !(name.endsWith("cap_period") && !all[name.replace("cap_period", "spending_cap")]);
  const describe = ([name, value]: [string, unknown]) => {
    const [phrase, format = String] = DETAILS[name] ?? [];
    const label = phrase ? t(phrase) : name;
    if (value === true) return label;
    const text = name === "tags" ? formatTags(value as Record<string, string>) : textOf(value);
    return text && `${label}: ${format(text)}`;
  };
  const facts = Object.entries(all).filter(isTelling).map(describe);
  if (all.is_manager === false && !all.is_admin) facts.unshift(t("Member"));
  return facts.filter(Boolean).join(" · ");
}
