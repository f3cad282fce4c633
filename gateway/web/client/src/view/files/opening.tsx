// Where a click on a file shows it: in a dialog, unless the page has a panel for that.
import { createContext } from "preact";
import type { FileSource } from "../../net/previews";
import type { FileInfo } from "../../net/workspaces";
import { showDialog } from "../ui/dialogs";
import { Later } from "./Later";
import { nameOf } from "./names";

export interface ShownFile {
  file: FileInfo;
  source: FileSource;
  /** Another file of the same time and place, such as a picture that a page names. */
  neighbour: (path: string) => FileSource;
}

export type PanelContent = ShownFile | "list" | null;

function showInDialog(shown: ShownFile) {
  const content = (
    <Later load={() => import("./Viewer")}>{({ Viewer }) => <Viewer {...shown} />}</Later>
  );
  showDialog({ title: nameOf(shown.file), content });
}

export const PreviewContext = createContext(showInDialog);
