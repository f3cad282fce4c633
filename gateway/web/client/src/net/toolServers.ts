import { call, get, type Page } from "./http";

export interface ToolServer {
  name: string;
  tools: { name: string; description: string; read_only: boolean }[];
  /** Only admins get it. */
  url?: string;
}

const of = (account: string) => `/admin/accounts/${encodeURIComponent(account)}/mcp-servers`;

export const listOwnToolServers = async () => (await get<Page<ToolServer>>("/v1/mcp-servers")).data;
export const listToolServers = async (account: string) =>
  (await get<Page<ToolServer>>(of(account))).data;
/** Without a header, the stored one is kept. */
export const saveToolServer = (account: string, name: string, url: string, header?: string) =>
  call("PUT", `${of(account)}/${encodeURIComponent(name)}`, { url, header });
export const deleteToolServer = (account: string, name: string) =>
  call("DELETE", `${of(account)}/${encodeURIComponent(name)}`);
