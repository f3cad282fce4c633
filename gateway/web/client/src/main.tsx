import { render } from "preact";
import { openChat } from "./state/chat";
import { applyPreferences } from "./state/preferences";
import { route } from "./state/route";
import { restoreSession, session, takeEndOfSession } from "./state/session";
import { notify } from "./state/toasts";
import { t } from "./text/i18n";
import { App } from "./view/shell/App";

await Promise.all([applyPreferences(), restoreSession()]);
// The conversation is fetched while the rest of the page is drawn.
if (session.value && route.value[0] === "chat") openChat(route.value[1]);
render(<App />, document.getElementById("app")!);
if (takeEndOfSession()) {
  notify(
    t("Your sign-in has ended. Sign in again, and what you were writing will be there."),
    "problem",
  );
}
