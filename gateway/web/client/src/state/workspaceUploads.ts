// The Files page's uploads. They live here so that they go on while other pages are shown.
import { t } from "../text/i18n";
import { notify } from "./toasts";
import { Uploads } from "./uploads";

const byWorkspace = new Map<string, Uploads>();

export function uploadsTo(workspace: string): Uploads {
  const uploads: Uploads =
    byWorkspace.get(workspace) ??
    new Uploads(
      () => Promise.resolve(workspace),
      (sent) => {
        uploads.keep(sent);
        if (uploads.items.value.length === 0) notify(t("The upload is complete."));
      },
    );
  byWorkspace.set(workspace, uploads);
  return uploads;
}
