import { render } from "preact";
import { applyPreferences } from "./state/preferences";
import { restoreSession, takeEndOfSession } from "./state/session";
import { notify } from "./state/toasts";
import { t } from "./text/i18n";
import { App } from "./view/shell/App";

await Promise.all([applyPreferences(), restoreSession()]);
render(<App />, document.getElementById("app")!);
if (takeEndOfSession()) {
  notify(
    t("Your sign-in has ended. Sign in again, and what you were writing will be there."),
    "problem",
  );
}
