import { CircleAlert, FileText, Image, Sheet, X } from "lucide-preact";
import { useContext } from "preact/hooks";
import type { FileSource } from "../../net/previews";
import type { FileInfo } from "../../net/workspaces";
import type { Upload, Uploads } from "../../state/uploads";
import { formatSize } from "../../text/format";
import { t } from "../../text/i18n";
import { DownloadButton } from "../files/Download";
import { kindOf } from "../files/kinds";
import { PreviewContext } from "../files/opening";
import { IconButton } from "../ui/controls";
import { confirmLoss } from "../ui/dialogs";
import { PlaceContext, sourceOf } from "./place";

type Named = Pick<FileInfo, "path">;

export const isImage = ({ path }: Named) => kindOf(path) === "image";
export const isTable = ({ path }: Named) => ["delimited", "workbook"].includes(kindOf(path));

export function FileIcon(file: Named) {
  if (isImage(file)) return <Image />;
  return isTable(file) ? <Sheet /> : <FileText />;
}

export function CurrentVersion() {
  const title = t("No copy was kept, so this opens the file as it is now.");
  return <small title={title}>({t("current version")})</small>;
}

export function FileLink({ source, file }: { source: FileSource; file: FileInfo }) {
  const place = useContext(PlaceContext);
  const preview = useContext(PreviewContext);
  const neighbour = (path: string) => sourceOf(place, path, place.copyOf(path));
  return (
    <span class="chip file-chip">
      <button type="button" onClick={() => preview({ file, source, neighbour })}>
        <FileIcon path={file.path} />
        <bdi>{file.path}</bdi>
        {source.mayHaveChanged ? <CurrentVersion /> : <small>{formatSize(file.size)}</small>}
      </button>
      <DownloadButton url={source.url} path={file.path} />
    </span>
  );
}

function remove(uploads: Uploads, upload: Upload) {
  if (upload.status !== "sent") return uploads.discard(upload);
  confirmLoss(
    t("Remove {name}?", { name: upload.name }),
    t("It will be deleted from the workspace too."),
    () => Promise.resolve(uploads.discard(upload)),
  );
}

export function UploadChips({ uploads }: { uploads: Uploads }) {
  if (uploads.items.value.length === 0) return null;
  return (
    <ul class="chips">
      {uploads.items.value.map((upload) => (
        <li key={upload.cancel} class={`chip ${upload.status}`}>
          {upload.status === "failed" ? <CircleAlert /> : <FileIcon path={upload.name} />}
          <bdi>{upload.name}</bdi>
          {upload.status === "sending" ? (
            <progress value={upload.progress} aria-label={t("Uploading")} />
          ) : (
            <small>
              {upload.status === "failed" ? t("Not uploaded") : formatSize(upload.size)}
            </small>
          )}
          <IconButton
            icon={X}
            label={t("Remove {name}", { name: upload.name })}
            onClick={() => remove(uploads, upload)}
          />
        </li>
      ))}
    </ul>
  );
}
