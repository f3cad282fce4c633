import { Download } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { notify } from "../../state/toasts";
import { t } from "../../text/i18n";
import { baseName } from "../chat/place";
import { saveFile } from "../ui/browser";
import { explainFileError } from "./errors";

interface Props {
  url: string;
  path: string;
}

interface LinkProps extends Props {
  class?: string;
  label?: string;
  children: ComponentChildren;
}

/** A download that fails gives a message, and no file. */
export function DownloadLink({ url, path, label, ...rest }: LinkProps) {
  const name = baseName(path);
  function start(event: MouseEvent) {
    event.preventDefault();
    saveFile(url, name).catch((error) => notify(`${name}: ${explainFileError(error)}`, "problem"));
  }
  return (
    <a href={url} download={name} aria-label={label} title={label} onClick={start} {...rest} />
  );
}

export function DownloadButton({ url, path }: Props) {
  const label = t("Download {name}", { name: path });
  return (
    <DownloadLink class="icon-button" {...{ url, path, label }}>
      <Download />
    </DownloadLink>
  );
}
