import { signal } from "@preact/signals";
import { listOwnToolServers } from "../net/toolServers";

/** The names of the account's MCP servers. */
export const toolServers = signal<string[]>([]);

export async function loadToolServers() {
  toolServers.value = (await listOwnToolServers()).map((server) => server.name);
}
