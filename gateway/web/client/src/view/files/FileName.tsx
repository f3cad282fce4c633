import { useContext } from "preact/hooks";
import type { StoredFile } from "../../net/workspaces";
import { t } from "../../text/i18n";
import { FileIcon } from "../chat/FileChip";
import { currentSource } from "../chat/place";
import { Badge } from "../ui/controls";
import { nameOf } from "./names";
import { PreviewContext } from "./opening";

interface Props {
  workspace: string;
  file: StoredFile;
  among: StoredFile[] | undefined;
}

/** A file in a workspace's list. A click shows it. */
export function FileName({ workspace, file, among }: Props) {
  const preview = useContext(PreviewContext);
  const source = currentSource(workspace, file.path, file.raw_path);
  const neighbour = (path: string) => currentSource(workspace, path);
  const composed = file.path.normalize();
  const hasTwin = composed !== file.path && among?.some((other) => other.path === composed);
  return (
    <button type="button" class="file-name" onClick={() => preview({ file, source, neighbour })}>
      <FileIcon path={file.path} />
      <bdi>{nameOf(file)}</bdi>
      {hasTwin && <Badge>{t("separate accents")}</Badge>}
    </button>
  );
}
