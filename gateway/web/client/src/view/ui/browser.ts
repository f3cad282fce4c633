// The clipboard and downloads.
import { send } from "../../net/http";

export async function copyText(text: string) {
  if (isSecureContext) return navigator.clipboard.writeText(text);
  // A server on plain HTTP has no clipboard API.
  const fill = (event: ClipboardEvent) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill, { once: true });
  document.execCommand("copy");
}

function save(url: string, name: string) {
  Object.assign(document.createElement("a"), { href: url, download: name }).click();
}

export function saveText(name: string, text: string) {
  const url = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  save(url, name);
  URL.revokeObjectURL(url);
}

/** Asks first whether the file is there, or the browser would save the server's error as it. */
export async function saveFile(url: string, name: string) {
  await (await send("GET", url)).body?.cancel();
  save(url, name);
}
