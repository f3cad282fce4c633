import { createContext } from "preact";
import { copyUrl, type KeptCopy } from "../../net/conversations";
import type { FileSource } from "../../net/previews";
import { fileUrl } from "../../net/workspaces";

/** Where the files of the turn being drawn are. */
export interface Place {
  conversationId: string;
  workspace: string;
  /** Paths of charts that the turn's executions already show. */
  shownCharts: string[];
  /** The copy of a file as it was at the end of the turn, if one was kept. */
  copyOf: (path: string) => KeptCopy | undefined;
}

export const PlaceContext = createContext<Place>({
  conversationId: "",
  workspace: "default",
  shownCharts: [],
  copyOf: () => undefined,
});

export const currentSource = (workspace: string, path: string, raw_path?: string): FileSource => ({
  url: fileUrl(workspace, path, raw_path),
  origin: { workspace, path, raw_path },
  mayHaveChanged: true,
});

export function sourceOf(place: Place, path: string, copy: KeptCopy | undefined): FileSource {
  if (!copy) return currentSource(place.workspace, path);
  return {
    url: copyUrl(place.conversationId, copy.id),
    origin: { conversation: place.conversationId, copy: copy.id, path },
    mayHaveChanged: false,
  };
}

export const baseName = (path: string) => path.slice(path.lastIndexOf("/") + 1);
