import { keysAt, type KeySettings } from "./account";
import { call, get, getAll, type Page, type Query } from "./http";
import type { Credits } from "./session";
import type { Member, MemberDefaults } from "./team";

export interface Account extends Credits, MemberDefaults {
  id: string;
  name: string;
  status: "active" | "suspended";
  low_balance: string | null;
  default_user_id: string;
  created_at: string;
}

export interface Shortfall {
  created_at: string;
  account_name: string;
  model: string;
  shortfall: string;
}

export interface Voucher {
  id: string;
  /** The end of the code. */
  hint: string | null;
  redeemer_account_name: string | null;
  redeemer_user_name: string | null;
  amount: string;
  status: "open" | "redeemed" | "revoked" | "expired";
  note: string;
  expires_at: string | null;
  created_at: string;
  /** Only when it has just been made. */
  code?: string;
}

export interface AuditEvent {
  created_at: string;
  actor: string;
  action: string;
  target: string;
  details: Record<string, unknown> | null;
  actor_name: string | null;
  actor_key_name: string | null;
  target_name: string | null;
  /** Whose key the target is. */
  user_name: string | null;
  account_name: string | null;
}

export interface Provider {
  name: string;
  base_url: string;
  configured: boolean;
  health: "ok" | "degraded" | "down" | "unconfigured";
  last_error: string | null;
  last_error_code: string | null;
  keys: { id: string; source: "environment" | "config" | "admin"; hint: string; state: string }[];
}

export interface ProviderTest {
  ok: boolean;
  message: string;
  keys: { id: string | null; ok: boolean; code: string | null }[];
}

const ACCOUNTS = "/admin/accounts";
const at = (account: string) => `${ACCOUNTS}/${encodeURIComponent(account)}`;

export const ALL_USAGE = "/admin/usage";
export const SHORTFALLS = "/admin/shortfalls";
export const listShortfalls = (after?: string) =>
  get<Page<Shortfall>>(SHORTFALLS, { limit: 15, after });
export const ledgerOf = (account: string) => `${at(account)}/ledger`;
export const keysOf = (account: string) => keysAt(`${at(account)}/keys`, "/admin/keys");
export const changeKey = (id: string, settings: KeySettings) =>
  call("PATCH", `/admin/keys/${id}`, settings);

export const listAccounts = (after?: string) => get<Page<Account>>(ACCOUNTS, { after });
export const createAccount = (name: string) => call<Account>("POST", ACCOUNTS, { name });
export const getAccount = (id: string) => get<Account>(at(id));
export const changeAccount = (id: string, change: Pick<Account, "name" | "low_balance">) =>
  call("PATCH", at(id), change);
export const setSuspended = (id: string, isSuspended: boolean) =>
  call("POST", `${at(id)}/${isSuspended ? "suspend" : "resume"}`);
export const deleteAccount = (id: string) => call("DELETE", at(id));

export type TransferKind = "topups" | "adjustments";

/** Without `once`, the server refuses a transfer just like a recent one. Each `once` pays one. */
export const transfer = (
  id: string,
  kind: TransferKind,
  body: { amount: string; reason: string },
  once?: string,
) => call("POST", `${at(id)}/${kind}`, body, once ? { "Idempotency-Key": once } : {});

export interface RecurringTopUp {
  amount: string | null;
  period: string;
}

export const getRecurringTopUp = (id: string) => get<RecurringTopUp>(`${at(id)}/recurring-topup`);
export const setRecurringTopUp = (id: string, topUp: RecurringTopUp) =>
  call("POST", `${at(id)}/recurring-topup`, topUp);

export const allUsers = (account: string) =>
  getAll<Member>(`${at(account)}/users`, { limit: 1000 });
export const createUser = (
  account: string,
  user: Pick<Member, "name" | "is_admin" | "is_manager">,
) => call<Member>("POST", `${at(account)}/users`, user);
export const issueLink = (id: string) =>
  call<{ path: string; expires_at: string }>("POST", `/admin/users/${id}/sign-in-link`);

export const listVouchers = (after?: string) => get<Page<Voucher>>("/admin/vouchers", { after });
export const issueVouchers = (
  order: Pick<Voucher, "amount" | "note" | "expires_at"> & {
    count: number | null;
    confirm_repeat: boolean;
  },
) => call<Page<Voucher>>("POST", "/admin/vouchers", order);
export const revokeVoucher = (id: string) => call("DELETE", `/admin/vouchers/${id}`);

export const AUDIT = "/admin/audit";
export const listAudit = (filter: Query, after?: string) =>
  get<Page<AuditEvent>>(AUDIT, { ...filter, after });

const providerPath = (name: string) => `/admin/providers/${encodeURIComponent(name)}`;
export const listProviders = async () => (await get<Page<Provider>>("/admin/providers")).data;
/** With `testsFirst`, the old keys stay unless each new one works. */
export const setProviderKeys = (name: string, keys: string[], testsFirst: boolean) =>
  call("PUT", `${providerPath(name)}/keys`, { keys, test_first: testsFirst });
export const removeProviderKey = (name: string, id: string) =>
  call("DELETE", `${providerPath(name)}/keys/${id}`);
export const testProvider = (name: string) =>
  call<ProviderTest>("POST", `${providerPath(name)}/test`);

export const getHosts = async (account: string) =>
  (await get<{ hosts: string[] }>(`${at(account)}/hosts`)).hosts;
export const setHosts = (account: string, hosts: string[]) =>
  call("PUT", `${at(account)}/hosts`, { hosts });
