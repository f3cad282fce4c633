// Files, and code that runs on them.
import {
  ApiError,
  call,
  credentials,
  get,
  getAll,
  networkError,
  readEvents,
  refusal,
  send,
  type Page,
} from "./http";

export interface FileInfo {
  path: string;
  size: number;
  mime: string;
  /** The bytes of a path that is not UTF-8, percent-encoded. */
  raw_path?: string;
}

export interface StoredFile extends FileInfo {
  modified_at: string;
}

export interface Workspace {
  name: string;
  bytes: number;
  updated_at: string;
}

/** What a notebook would show, by media type, and the file that holds it, if one does. */
export interface RichResult {
  data: Record<string, unknown>;
  file: string | null;
}

export interface ExecutionResult {
  status: string;
  exit_code: number;
  stdout: string;
  stderr: string;
  truncated: boolean;
  files: FileInfo[];
  /** Absent in turns of the first release. */
  results?: RichResult[];
  duration_ms: number;
  cost: string;
}

/** The id of the conversation that a workspace belongs to, if it does. */
export function conversationOf(workspace: string): string | undefined {
  const suffix = /^chat-([0-9A-Za-z]{24})$/.exec(workspace)?.[1];
  return suffix && `conv_${suffix}`;
}

export const isNamed = (workspace: string) => workspace !== "" && !conversationOf(workspace);

const LONGEST_NAME_BYTES = 128;

/** As the server has it. It cannot be asked, since a browser takes "." and ".." out of an address. */
export const isWorkspaceName = (name: string) =>
  /^(?!\.\.?$)[^/\p{Cc}]+$/u.test(name) &&
  new TextEncoder().encode(name).length <= LONGEST_NAME_BYTES;

const at = (workspace: string) => `/v1/workspaces/${encodeURIComponent(workspace)}`;

export function fileUrl(workspace: string, path: string, rawPath?: string) {
  const url = `${at(workspace)}/files/${path.split("/").map(encodeURIComponent).join("/")}`;
  return rawPath ? `${url}?raw_path=${rawPath}` : url;
}
export const exportUrl = (workspace: string) => `${at(workspace)}/export`;
export const listWorkspaces = () => getAll<Workspace>("/v1/workspaces");
export const deleteWorkspace = (workspace: string) => call("DELETE", at(workspace));
export const listFiles = (workspace: string, after?: string) =>
  get<Page<StoredFile>>(`${at(workspace)}/files`, { limit: 200, after });
export async function namesStartingWith(workspace: string, prefix: string) {
  const query = { prefix, folders: "true", limit: 10_000 };
  return (await getAll<StoredFile>(`${at(workspace)}/files`, query)).map((file) => file.path);
}
export const deleteFile = (workspace: string, path: string, rawPath?: string) =>
  call("DELETE", fileUrl(workspace, path, rawPath));

/** The titles of all conversations, by the name of their own workspace. */
export async function conversationTitles() {
  const all = await getAll<{ own_workspace: string; title: string }>("/web/conversations");
  return new Map(all.map((each) => [each.own_workspace, each.title]));
}

/**
 * Fails with `file_exists` if the name is taken. It uses XMLHttpRequest, because fetch does not
 * tell how far an upload is.
 */
export function uploadNewFile(
  workspace: string,
  name: string,
  file: File,
  onProgress: (fraction: number) => void,
  signal: AbortSignal,
): Promise<void> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const request = new XMLHttpRequest();
    request.open("PUT", fileUrl(workspace, name));
    request.setRequestHeader("If-None-Match", "*");
    request.setRequestHeader("X-CSRF-Token", credentials.csrfToken);
    request.upload.onprogress = ({ loaded, total }) => onProgress(total ? loaded / total : 0);
    request.onerror = request.onabort = () => reject(networkError());
    request.onload = () =>
      request.status === 200 ? resolve() : reject(refusal(request.status, request.responseText));
    signal.addEventListener("abort", () => request.abort());
    request.send(file);
  });
}

export async function readStart(url: string, mostBytes: number) {
  const reader = (await send("GET", url)).body!.getReader();
  const start = new Uint8Array(mostBytes);
  let size = 0;
  while (size < mostBytes) {
    const { done, value } = await reader.read();
    if (done) break;
    const piece = value.subarray(0, mostBytes - size);
    start.set(piece, size);
    size += piece.length;
  }
  await reader.cancel();
  return start.subarray(0, size);
}

// The model may have asked for a long run, and a person can stop theirs. The server's limit holds.
const RUN_BY_HAND_S = 600;

export async function runCode(
  program: { language: string; code: string; packages: string[] },
  place: { workspace: string; conversation: string },
  onOutput: (text: string) => void,
  signal: AbortSignal,
): Promise<ExecutionResult> {
  const response = await send("POST", "/v1/executions", {
    body: { ...program, ...place, timeout_s: RUN_BY_HAND_S, stream: true },
    signal,
  });
  let result: ExecutionResult | undefined;
  await readEvents(response, ({ name, data }) => {
    if (name === "output") onOutput((data as { text: string }).text);
    if (name === "result") result = data as ExecutionResult;
    if (name === "error") throw new ApiError(500, "", (data as { error: Error }).error.message);
  });
  if (!result) throw networkError();
  return result;
}
