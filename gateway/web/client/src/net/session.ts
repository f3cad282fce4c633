import { call, get } from "./http";

export interface Session {
  user_id: string;
  username: string;
  is_admin: boolean;
  is_manager: boolean;
  has_password: boolean;
  can_connect_sign_on: boolean;
  account_id: string;
  account_name: string;
  csrf_token: string;
  sandbox_problem: string | null;
}

export interface LinkInfo {
  name: string;
  is_admin: boolean;
  username: string | null;
}

export interface Allowance {
  spending_cap: string | null;
  cap_period: string;
  spent: string;
  left: string | null;
  resets_at: string | null;
}

export interface SignInOptions {
  passwords: boolean;
  sign_up: boolean;
  single_sign_on: { label: string } | null;
}

export interface Credits {
  balance: string;
  held: string;
  available: string;
  owed?: string;
  allowance?: Allowance;
}

export const getSession = () => get<Session>("/web/session");
export const getCredits = () => get<Credits>("/v1/credits");
export const openSession = (username: string, password: string) =>
  call<Session>("POST", "/web/session", { username, password });
export const closeSession = () => call("DELETE", "/web/session");
export const changePassword = (current: string, password: string) =>
  call<Session>("POST", "/web/password", { current_password: current, password });
export const inspectLink = (token: string) =>
  call<LinkInfo>("POST", "/web/links/inspect", { token });
export const redeemLink = (token: string, username: string, password: string) =>
  call<Session>("POST", "/web/links/redeem", { token, username, password });
export const getSignInOptions = () => get<SignInOptions>("/web/sign-in-options");
export const signUp = (username: string, password: string) =>
  call<Session>("POST", "/web/sign-up", { username, password });
export const connectSignOn = () => call<{ url: string }>("POST", "/web/oidc/connect");
