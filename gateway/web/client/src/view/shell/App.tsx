import { X } from "lucide-preact";
import { useEffect } from "preact/hooks";
import { openChat } from "../../state/chat";
import { useResource } from "../../state/loading";
import { loadModels } from "../../state/models";
import { loadProjects } from "../../state/projects";
import { route } from "../../state/route";
import { session } from "../../state/session";
import { attempt, dismiss, toasts } from "../../state/toasts";
import { loadToolServers } from "../../state/toolServers";
import { t } from "../../text/i18n";
import { ChatPage } from "../chat/ChatPage";
import { IconButton } from "../ui/controls";
import { DialogHost } from "../ui/dialogs";
import { Problem, Waiting } from "../ui/states";
import { Sidebar } from "./Sidebar";
import { Join, SignIn, SignOnFailed, SignUp } from "./SignIn";
import { isDrawerOpen } from "./TopBar";

function Toasts() {
  return (
    <div class="toasts" role="status">
      {toasts.value.map((toast) => (
        <div key={toast.text} class={`toast ${toast.kind}`}>
          <span>{toast.text}</span>
          <IconButton icon={X} label={t("Dismiss")} onClick={() => dismiss(toast)} />
        </div>
      ))}
    </div>
  );
}

// These pages are loaded when first opened. After an upgrade the old names are gone, hence reload.
function LaterPages() {
  const { value: pages, error } = useResource(() => import("./Pages"));
  if (error) return <Problem error={{ code: "network" }} retry={() => location.reload()} />;
  return pages ? <pages.Pages /> : <Waiting />;
}

function Content() {
  const [area, id] = route.value;
  if (area === "account" || area === "admin" || area === "project") return <LaterPages />;
  const chat = area === "chat" ? openChat(id) : openChat(undefined, area === "new" ? id : "");
  return <ChatPage key={chat} chat={chat} />;
}

function Shell() {
  // An admin may add a provider or a server at any time, on this page or elsewhere.
  const isInChat = !["account", "admin"].includes(route.value[0] ?? "");
  useEffect(() => {
    const load = () => Promise.all([loadModels(), loadToolServers(), loadProjects()]);
    const reload = () => void load().catch(() => undefined);
    attempt(load());
    addEventListener("focus", reload);
    return () => removeEventListener("focus", reload);
  }, [isInChat]);
  const skip = () => document.querySelector<HTMLElement>(".composer textarea, .page a")?.focus();
  return (
    <div class="shell">
      <button class="skip-link button" onClick={skip}>
        {t("Skip to the content")}
      </button>
      <Sidebar />
      <main inert={isDrawerOpen.value}>
        <Content />
      </main>
    </div>
  );
}

function Place() {
  const [area, detail = ""] = route.value;
  if (area === "join") return <Join token={detail} />;
  if (area === "sign-on-failed") return <SignOnFailed code={detail} />;
  if (session.value) return <Shell />;
  return area === "sign-up" ? <SignUp /> : <SignIn />;
}

export function App() {
  return (
    <>
      <Place />
      <DialogHost />
      <Toasts />
    </>
  );
}
