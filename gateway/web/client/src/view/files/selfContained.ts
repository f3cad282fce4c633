// A generated page can load nothing, so what it commonly asks for is put into it.
import { readMaskedHtml } from "../../net/previews";
import { readStart } from "../../net/workspaces";
import { base64Of } from "../../text/base64";
import { imageType, kindOf } from "./kinds";
import type { ShownFile } from "./opening";

const MOST_PICTURES = 20;
const LARGEST_PICTURE = 4 << 20;
const PICTURE = /(<img\b[^<>]{0,500}?\ssrc=["'])([^"':]{1,1024})(?=["'])/gi;
const PLOTLYS_SCRIPT =
  /<script[^<>]{0,200}src=["']https:\/\/cdn\.plot\.ly\/plotly-[^<>]{1,400}><\/script>/i;

async function pictureAt(address: string, { file, neighbour }: ShownFile): Promise<string> {
  const page = `file:///${file.path.split("/").map(encodeURIComponent).join("/")}`;
  const { pathname } = new URL(address.replace(/^\/(mnt\/data|workspace)\//, "/"), page);
  const path = decodeURIComponent(pathname.slice(1));
  if (kindOf(path) !== "image" || path.split("/").includes("..")) return address;
  const bytes = await readStart(neighbour(path).url, LARGEST_PICTURE + 1);
  if (bytes.length > LARGEST_PICTURE) return address;
  return `data:${imageType(path)};base64,${await base64Of(bytes)}`;
}

export async function selfContained(shown: ShownFile): Promise<string> {
  const html = await readMaskedHtml(shown.source);
  const pictures = new Map<string, string>();
  for (const [, , address = ""] of [...html.matchAll(PICTURE)].slice(0, MOST_PICTURES)) {
    pictures.set(address, await pictureAt(address, shown).catch(() => address));
  }
  let places = MOST_PICTURES;
  const filled = html.replace(PICTURE, (all, start: string, address: string) =>
    places-- > 0 ? start + pictures.get(address) : all,
  );
  if (!PLOTLYS_SCRIPT.test(filled)) return filled;
  const { plotlyScript } = await import("./plotly");
  return filled.replace(PLOTLYS_SCRIPT, () => plotlyScript);
}
