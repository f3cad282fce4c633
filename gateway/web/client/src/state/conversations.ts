// The list in the sidebar.
import { signal } from "@preact/signals";
import { listConversations, type Conversation } from "../net/conversations";

export const conversations = signal<Conversation[] | null>(null);
export const nextPage = signal<string | null>(null);
export const searchWords = signal("");

/** A search is still reading older conversations. */
export const isSearching = signal(false);

const ENOUGH_MATCHES = 20;
let latestLoad = 0;

/** The server searches a bounded number of conversations at a time, so this asks until it has some. */
export async function loadConversations(after?: string) {
  const load = ++latestLoad;
  const search = searchWords.peek();
  const earlier = after ? (conversations.peek() ?? []) : [];
  const found: Conversation[] = [];
  try {
    do {
      const page = await listConversations({ search, after });
      if (load !== latestLoad) return;
      found.push(...page.data);
      after = page.next ?? undefined;
      conversations.value = [...earlier, ...found];
      nextPage.value = after ?? null;
      isSearching.value = after !== undefined && found.length < ENOUGH_MATCHES;
    } while (isSearching.peek());
  } finally {
    if (load === latestLoad) isSearching.value = false;
  }
}

export function unlistConversation(id: string) {
  conversations.value = (conversations.value ?? []).filter((other) => other.id !== id);
}

export function listConversation(changed: Conversation) {
  const others = (conversations.value ?? []).filter((other) => other.id !== changed.id);
  conversations.value = [changed, ...others].sort((a, b) =>
    b.updated_at.localeCompare(a.updated_at),
  );
}
