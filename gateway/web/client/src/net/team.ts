// Members and their allowances, card payments, and the request log.
import { call, get, send, type Page } from "./http";
import type { Allowance } from "./session";

export interface Member extends Allowance {
  id: string;
  name: string;
  is_admin: boolean;
  is_manager: boolean;
}

export interface Cap {
  spending_cap: string | null;
  cap_period: string | null;
}

export interface Invited {
  name: string;
  is_new: boolean;
  url: string | null;
}

export interface MemberDefaults {
  member_spending_cap: string | null;
  member_cap_period: string | null;
}

/** The calls on an account's people. A manager's and an admin's differ in their paths. */
function membersAt(paths: { account: string; list: string; item: string; invitations: string }) {
  return {
    list: (after?: string) => get<Page<Member>>(paths.list, { after }),
    change: (id: string, change: Cap | { is_manager: boolean }) =>
      call("PATCH", `${paths.item}/${id}`, change),
    remove: (id: string) => call("DELETE", `${paths.item}/${id}`),
    setDefaults: (defaults: MemberDefaults) => call("PATCH", paths.account, defaults),
    invite: async (list: Blob) =>
      ((await (await send("POST", paths.invitations, { raw: list })).json()) as Page<Invited>).data,
  };
}

export type MemberCalls = ReturnType<typeof membersAt>;

export const ownMembers = membersAt({
  account: "/v1/account",
  list: "/v1/members",
  item: "/v1/members",
  invitations: "/v1/invitations",
});

export function membersOf(id: string) {
  const account = `/admin/accounts/${id}`;
  return membersAt({
    account,
    list: `${account}/users`,
    item: "/admin/users",
    invitations: `${account}/invitations`,
  });
}

export interface Payment {
  id: string;
  created_at: string;
  amount: string;
  status: "open" | "paid" | "expired" | "failed" | "mismatch";
  taken_back: string;
  receipt_url: string | null;
}

export interface ShopTerms {
  enabled: boolean;
  min_amount: string;
  max_amount: string;
}

export const getShopTerms = () => get<ShopTerms>("/v1/credits/checkout");
export const beginCheckout = (amount: string) =>
  call<{ url: string }>("POST", "/v1/credits/checkout", { amount });
export const getPayment = (id: string) => get<Payment>(`/v1/payments/${encodeURIComponent(id)}`);
/** With `account`, as an admin. */
export const listPayments = (after?: string, account?: string) =>
  get<Page<Payment>>(account ? "/admin/payments" : "/v1/payments", { limit: 15, after, account });

export interface Attempt {
  model: string;
  status: number | null;
  duration_ms: number;
  error_code: string | null;
  error: string | null;
}

export interface LoggedRequest {
  request_id: string;
  created_at: string;
  route: string;
  status: number;
  error_code: string | null;
  error: string | null;
  account_name: string | null;
  user_name: string | null;
  key_name: string | null;
  model: string | null;
  requested_model: string | null;
  route_reason: string | null;
  duration_ms: number;
  first_token_ms: number | null;
  input_tokens: number;
  output_tokens: number;
  cost: string;
  tags: Record<string, string> | null;
  attempts: Attempt[];
  executions: { language: string; status: string; duration_ms: number; cost: string }[];
}
