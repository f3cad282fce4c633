import { Folder, LogOut, Search, Settings, SlidersHorizontal, SquarePen, X } from "lucide-preact";
import { useEffect, useRef } from "preact/hooks";
import type { Conversation } from "../../net/conversations";
import {
  conversations,
  isSearching,
  loadConversations,
  nextPage,
  searchWords,
} from "../../state/conversations";
import { route } from "../../state/route";
import { session, signOut } from "../../state/session";
import { attempt } from "../../state/toasts";
import { t, type Phrase } from "../../text/i18n";
import { ProjectLinks } from "../projects/ProjectLinks";
import { Button, IconButton } from "../ui/controls";
import { isDrawerOpen } from "./TopBar";

const TYPING_PAUSE_MS = 200;
const DAY_MS = 86_400_000;

function ageOf({ updated_at }: Conversation): Phrase {
  const days = (new Date().setHours(0, 0, 0, 0) - Date.parse(updated_at)) / DAY_MS;
  if (days <= 0) return "Today";
  if (days <= 1) return "Yesterday";
  return days <= 7 ? "Last 7 days" : "Earlier";
}

function History() {
  const words = searchWords.value;
  useEffect(() => {
    const timer = setTimeout(() => attempt(loadConversations()), words ? TYPING_PAUSE_MS : 0);
    return () => clearTimeout(timer);
  }, [words]);
  const list = conversations.value;
  const more = nextPage.value;
  return (
    <div class="history">
      {!words && <ProjectLinks />}
      {list?.length === 0 && !more && (
        <p>
          {words ? t("Nothing matches your search.") : t("Your conversations will appear here.")}
        </p>
      )}
      {list?.flatMap((item, at) => [
        (at === 0 || ageOf(list[at - 1]!) !== ageOf(item)) && <h2 key={at}>{t(ageOf(item))}</h2>,
        <a
          key={item.id}
          href={`#/chat/${item.id}`}
          aria-current={route.value[1] === item.id && "page"}
        >
          <bdi>{item.title || t("New chat")}</bdi>
        </a>,
      ])}
      {isSearching.value && <p role="status">{t("Searching older conversations…")}</p>}
      {more && !isSearching.value && (
        <Button kind="quiet" onClick={() => attempt(loadConversations(more))}>
          {t("Show more")}
        </Button>
      )}
    </div>
  );
}

function Footer() {
  const user = session.value!;
  const [area, page] = route.value;
  const isFiles = area === "account" && page === "files";
  return (
    <div class="sidebar-footer">
      <a href="#/account/files" aria-current={isFiles && "page"}>
        <Folder /> {t("Files")}
      </a>
      <a href="#/account/usage" aria-current={area === "account" && !isFiles && "page"}>
        <Settings /> {t("Account")}
      </a>
      {user.is_admin && (
        <a href="#/admin/spend" aria-current={area === "admin" && "page"}>
          <SlidersHorizontal /> {t("Admin")}
        </a>
      )}
      <div class="whoami">
        <span class="avatar" aria-hidden="true">
          {[...user.username][0]}
        </span>
        <bdi>{user.username}</bdi>
        <IconButton icon={LogOut} label={t("Sign out")} onClick={() => attempt(signOut())} />
      </div>
    </div>
  );
}

export function Sidebar() {
  const isOpen = isDrawerOpen.value;
  const close = () => (isDrawerOpen.value = false);
  const newChat = useRef<HTMLAnchorElement>(null);
  useEffect(() => {
    if (isOpen) newChat.current?.focus();
  }, [isOpen]);
  return (
    <>
      <nav
        class={`sidebar ${isOpen ? "open" : ""}`}
        aria-label={t("Conversations and pages")}
        onClick={(event) => (event.target as Element).closest("a") && close()}
        onKeyDown={(event) => event.key === "Escape" && close()}
      >
        <div class="brand">
          <span class="logo" />
          <span>Sandgate</span>
          <IconButton class="when-narrow" icon={X} label={t("Close")} onClick={close} />
        </div>
        <a ref={newChat} class="button" href="#/">
          <SquarePen /> {t("New chat")}
        </a>
        <label class="search">
          <Search />
          <input
            type="search"
            aria-label={t("Search conversations")}
            placeholder={t("Search")}
            value={searchWords.value}
            onInput={(event) => (searchWords.value = event.currentTarget.value)}
          />
        </label>
        <History />
        <Footer />
      </nav>
      {isOpen && <div class="scrim when-narrow" onClick={close} />}
    </>
  );
}
