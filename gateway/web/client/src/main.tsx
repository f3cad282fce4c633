import { render } from "preact";
import { getConversation } from "./net/conversations";
import { openChat } from "./state/chat";
import { applyPreferences } from "./state/preferences";
import { route } from "./state/route";
import { restoreSession, session, takeEndOfSession } from "./state/session";
import { notify } from "./state/toasts";
import { t } from "./text/i18n";
import { App } from "./view/shell/App";

const [area, id] = route.value;
// Asked for beside the session, to save a round trip. The chat shows a failure, if it opens.
const fetching = area === "chat" && id ? getConversation(id) : undefined;
fetching?.catch(() => undefined);
await Promise.all([applyPreferences(), restoreSession()]);
if (session.value && fetching) openChat(id, "", fetching);
render(<App />, document.getElementById("app")!);
if (takeEndOfSession()) {
  notify(
    t("Your sign-in has ended. Sign in again, and what you were writing will be there."),
    "problem",
  );
}
