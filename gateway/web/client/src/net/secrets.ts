// The values that a user's code gets as environment variables.
import { call, get, type Page } from "./http";

export interface Secret {
  name: string;
  hosts: string[];
  updated_at: string;
}

export interface SecretContent {
  value: string;
  hosts: string[];
}

const at = (name: string) => `/v1/secrets/${encodeURIComponent(name)}`;

export const listSecrets = () => get<Page<Secret>>("/v1/secrets");
/** Fails with the code `secret_exists` if the name is in use. */
export const addSecret = (name: string, content: SecretContent) =>
  call("PUT", at(name), content, { "If-None-Match": "*" });
export const replaceSecret = (name: string, content: SecretContent) =>
  call("PUT", at(name), content);
export const deleteSecret = (name: string) => call("DELETE", at(name));
