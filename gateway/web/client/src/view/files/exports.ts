// Gathers the pictures and files that an export holds, and saves it. Loaded with the first export.
import { copyUrl, type Execution, type Turn } from "../../net/conversations";
import { ApiError } from "../../net/http";
import { LARGEST_PREVIEWED } from "../../net/previews";
import { fileUrl, readStart } from "../../net/workspaces";
import { copyAmong } from "../../state/copies";
import { base64Of } from "../../text/base64";
import { toMarkdown, type Picture, type Pictures } from "../../text/export";
import { t } from "../../text/i18n";
import { toNotebook, type Inputs } from "../../text/notebook";
import { figureOf, titleOf } from "../../text/results";
import { saveText } from "../ui/browser";
import { imageType } from "./kinds";

const MOST_BYTES = 64 << 20;

type Read = (url: string) => Promise<string | null>;

/** Reads files as base64. It gives null for one that is gone, or for which an export has no room. */
function boundedReader(): Read {
  let room = MOST_BYTES;
  return async (url) => {
    const most = Math.min(room, LARGEST_PREVIEWED);
    const bytes = await readStart(url, most + 1).catch((error: unknown) => {
      if (error instanceof ApiError && error.status === 404) return null;
      throw error;
    });
    if (!bytes || bytes.length > most) return null;
    room -= bytes.length;
    return base64Of(bytes);
  };
}

const executionsOf = (turns: Turn[]): Execution[] =>
  turns.flatMap((turn) => turn.answer.parts.filter((part) => part.type === "execution"));

async function chartsOf(conversationId: string, turns: Turn[], read: Read): Promise<Pictures> {
  const pictures: Pictures = new Map();
  for (const execution of executionsOf(turns)) {
    const charts: Picture[] = [];
    for (const { id, path } of execution.charts ?? []) {
      const base64 = await read(copyUrl(conversationId, id));
      if (base64) charts.push({ name: path, mime: imageType(path), base64 });
    }
    pictures.set(execution, charts);
  }
  return pictures;
}

export async function saveMarkdown(title: string, conversationId: string, turns: Turn[]) {
  const pictures = await chartsOf(conversationId, turns, boundedReader());
  for (const [{ result }, charts] of pictures) {
    for (const figure of result?.results?.flatMap((each) => figureOf(each) ?? []) ?? []) {
      const base64 = await (await import("./plotly")).pictureOf(figure);
      const name = titleOf(figure) || t("Interactive chart");
      if (base64) charts.push({ name, mime: "image/png", base64 });
    }
  }
  saveText(`${title}.md`, toMarkdown(title, turns, pictures));
}

export async function saveNotebook(title: string, conversationId: string, turns: Turn[]) {
  const read = boundedReader();
  const inputs: Inputs = new Map();
  for (const turn of turns) {
    const { attachments, kept, workspace } = turn.prompt;
    const files = [];
    for (const { path } of attachments) {
      const copy = copyAmong(kept, path);
      const url = copy ? copyUrl(conversationId, copy.id) : fileUrl(workspace, path);
      files.push({ path, base64: await read(url) });
    }
    inputs.set(turn, files);
  }
  const pictures = await chartsOf(conversationId, turns, read);
  saveText(`${title}.ipynb`, toNotebook(title, turns, pictures, inputs));
}
