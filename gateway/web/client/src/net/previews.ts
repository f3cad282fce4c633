// What the server does for previews: it masks secrets, and has the sandbox convert documents.
import { call } from "./http";

export interface FileSource {
  url: string;
  /** How the server finds the file. */
  origin:
    | { workspace: string; path: string; raw_path?: string }
    | { conversation: string; copy: string; path: string };
  /** No copy was kept, so this is the workspace's file, which may have changed since. */
  mayHaveChanged: boolean;
}

export interface Sheet {
  name: string;
  rows: string[][];
}

export interface Conversion {
  cost: string;
  sheets?: Sheet[];
  /** A page that shows a secret has no image. */
  pages?: { text: string; image: string | null }[];
  page_count?: number;
}

export const LARGEST_PREVIEWED = 16 << 20;

export const maskSecrets = async (text: string) =>
  (await call<{ text: string }>("POST", "/web/mask", { text })).text;
export const readMaskedHtml = async ({ origin }: FileSource) =>
  (await call<{ html: string }>("POST", "/web/previews", origin)).html;
export const convert = ({ origin }: FileSource) =>
  call<Conversion>("POST", "/web/previews", origin);
