import { isWorkspaceName, type FileInfo } from "../../net/workspaces";
import { t } from "../../text/i18n";

/** Bytes that are not UTF-8 stay escaped, so that two such names can be told apart. */
export const nameOf = ({ path, raw_path }: FileInfo) =>
  raw_path?.replace(/%[2-7][\dA-F]/gi, decodeURIComponent) ?? path;

export const workspaceNameRule = () =>
  t("A workspace's name cannot be empty, very long, “.” or “..”, or hold a slash.");

export function checkWorkspaceName(name: string) {
  if (!isWorkspaceName(name)) throw new Error(workspaceNameRule());
}
