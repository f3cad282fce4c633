// Requests to the gateway, with the sign-in cookie and its CSRF token.
import { signal } from "@preact/signals";
import { createParser } from "eventsource-parser";

/** A status of 0 means that the server was not reached. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
    /** The request's field that is at fault, if one is. */
    readonly field = "",
  ) {
    super(message);
  }
}

export interface Page<T> {
  data: T[];
  has_more?: boolean;
  next?: string | null;
}

export interface RequestOptions {
  body?: unknown;
  /** Sent as it is, in place of JSON. */
  raw?: Blob;
  headers?: Record<string, string>;
  signal?: AbortSignal;
}

export const credentials = { csrfToken: "", onSignedOut: () => {} };

const GATHER_MS = 50;
let gathering: ReturnType<typeof setTimeout> | undefined;

/** Rises when what the page has loaded may be out of date. */
export const revision = signal(0);

/** Changes that follow each other closely count as one. */
export function noteChange() {
  gathering ??= setTimeout(() => {
    gathering = undefined;
    revision.value++;
  }, GATHER_MS);
}

// While the reader was away, other tabs, people and programs went on.
addEventListener("focus", noteChange);
addEventListener("online", noteChange);
document.addEventListener("visibilitychange", () => document.hidden || noteChange());

export const networkError = () => new ApiError(0, "network", "The server cannot be reached.");

export function refusal(status: number, body: string): ApiError {
  let error: { code?: string; message?: string; param?: string } | undefined;
  try {
    error = (JSON.parse(body) as { error?: typeof error }).error;
  } catch {
    // A proxy's own error page.
  }
  if (status === 401 && error?.code !== "wrong_password") credentials.onSignedOut();
  return new ApiError(status, error?.code ?? "", error?.message ?? "", error?.param ?? "");
}

const textOf = (response: Response) => response.text().catch(() => Promise.reject(networkError()));

export async function send(method: string, path: string, options: RequestOptions = {}) {
  const hasBody = options.body !== undefined;
  const response = await fetch(path, {
    method,
    body: hasBody ? JSON.stringify(options.body) : (options.raw ?? null),
    signal: options.signal ?? null,
    headers: {
      "X-CSRF-Token": credentials.csrfToken,
      ...(hasBody && { "Content-Type": "application/json" }),
      ...options.headers,
    },
  }).catch(() => undefined);
  // Also after a failure: only the reply may have been lost, or the view was out of date.
  if (method !== "GET" && method !== "HEAD") noteChange();
  if (!response) throw networkError();
  if (!response.ok) throw refusal(response.status, await textOf(response));
  return response;
}

export async function call<T = void>(
  method: string,
  path: string,
  body?: unknown,
  headers: Record<string, string> = {},
): Promise<T> {
  const text = await textOf(await send(method, path, { body, headers }));
  return (text ? JSON.parse(text) : undefined) as T;
}

export type Query = Record<string, string | number | undefined>;

export function withQuery(path: string, query: Query): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== "");
  const text = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return text ? `${path}?${text}` : path;
}

export const get = <T>(path: string, query: Query = {}) => call<T>("GET", withQuery(path, query));

export async function getAll<T>(path: string, query: Query = {}): Promise<T[]> {
  const items: T[] = [];
  let after: string | undefined;
  do {
    const page = await get<Page<T>>(path, { limit: 200, ...query, after });
    items.push(...page.data);
    after = page.next ?? undefined;
  } while (after);
  return items;
}

export interface ServerEvent {
  name: string;
  number: number;
  data: unknown;
}

/** Resolves when the stream ends. `onActivity` also hears of keep-alives. */
export async function readEvents(
  response: Response,
  onEvent: (event: ServerEvent) => void,
  onActivity?: () => void,
) {
  const parser = createParser({
    onEvent: ({ event, id, data }) =>
      onEvent({ name: event ?? "", number: Number(id ?? 0), data: JSON.parse(data) }),
  });
  const reader = response.body!.pipeThrough(new TextDecoderStream()).getReader();
  for (;;) {
    const { done, value } = await reader.read().catch(() => Promise.reject(networkError()));
    if (done) return;
    onActivity?.();
    parser.feed(value);
  }
}
