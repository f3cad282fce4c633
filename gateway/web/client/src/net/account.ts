// What users see and manage of their own.
import { call, get, getAll, type Page } from "./http";

export interface KeyLimits {
  spending_cap: string | null;
  cap_period: string | null;
  allowed_models: string[] | null;
  expires_at: string | null;
  requests_per_minute: number | null;
  tokens_per_minute: number | null;
  concurrency: number | null;
}

export interface KeySettings extends KeyLimits {
  name: string;
  /** An object when it is read, and "name=value,name=value" when it is written. */
  tags: Record<string, string> | string | null;
  /** An admin's new key gets a user of its own without this. */
  user_id?: string;
}

export interface Key extends KeySettings {
  id: string;
  hint: string;
  status: "active" | "revoked" | "expired";
  spent: string;
  /** Of its cap. */
  left: string | null;
  cap_reached: boolean;
  /** Only when it has just been made. */
  key?: string;
}

export interface Entry {
  id: string;
  created_at: string;
  kind: string;
  amount: string;
  balance: string;
  model: string | null;
  reason: string | null;
  owed: string | null;
}

export interface UsageGroup {
  day: string;
  model: string;
  account_id: string;
  account_name: string;
  user_id: string;
  user_name: string | null;
  [tag: `tag:${string}`]: string | null;
  charges: number;
  input_tokens: number;
  output_tokens: number;
  cost: string;
  refunded: string;
  estimated_baseline_cost: string;
}

/** The calls on a set of keys. A user's own and an admin's differ in their paths. */
export function keysAt(listPath: string, itemPath: string) {
  return {
    list: (after?: string) => get<Page<Key>>(listPath, { after }),
    issue: (settings: KeySettings) => call<Key>("POST", listPath, settings),
    rotate: (id: string) => call<Key>("POST", `${itemPath}/${id}/rotate`),
    revoke: (id: string) => call("DELETE", `${itemPath}/${id}`),
  };
}

export const ownKeys = keysAt("/v1/keys", "/v1/keys");
export const OWN_LEDGER = "/v1/ledger";
export const OWN_USAGE = "/v1/usage/summary";

export const listEntries = (path: string, after?: string) =>
  get<Page<Entry>>(path, { limit: 15, after });
export const sumUsage = (path: string, from: string, by: string) =>
  getAll<UsageGroup>(path, { from, group_by: `day,${by}`, limit: 1000 });
export const redeemVoucher = (code: string) => call<Entry>("POST", "/v1/vouchers/redeem", { code });
