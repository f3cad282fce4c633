// Hooks that tie a component to data on the server.
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { ApiError, revision, type Page } from "../net/http";

export interface Resource<T> {
  value: T | undefined;
  error: unknown;
  reload: () => void;
}

const mayPass = (error: unknown) =>
  error instanceof ApiError && (error.status === 0 || error.status === 429 || error.status >= 500);

function useLoad<T>(load: () => Promise<T>, inputs: unknown[], version: number): Resource<T> {
  const key = JSON.stringify(inputs);
  const [state, setState] = useState<{ key: string; value?: T; error?: unknown }>({ key });
  const [round, setRound] = useState(0);
  useEffect(() => {
    let isCurrent = true;
    // A passing failure leaves the old value in view, and so keeps what was typed beside it.
    const fail = (error: unknown) =>
      setState((last) => ({ ...(last.key === key && mayPass(error) && last), key, error }));
    load().then(
      (value) => isCurrent && setState({ key, value }),
      (error: unknown) => isCurrent && fail(error),
    );
    return () => void (isCurrent = false);
  }, [key, round, version]);
  const { value, error } = state.key === key ? state : { value: undefined, error: undefined };
  return { value, error, reload: () => setRound((last) => last + 1) };
}

/** Loads once for the same `inputs`, as work that is slow or charged must. */
export const useResource = <T>(load: () => Promise<T>, inputs: unknown[] = []) =>
  useLoad(load, inputs, 0);

/**
 * Also loads again after any change that this page makes, and when the reader comes back to it.
 * The old value stays in view meanwhile. `load` must only read, or it would never rest.
 */
export const useLiveResource = <T>(load: () => Promise<T>, inputs: unknown[] = []) =>
  useLoad(load, inputs, revision.value);

export interface Paged<T> extends Resource<T[]> {
  loadMore: (() => Promise<void>) | undefined;
}

/** A live list. When it loads again, it keeps as many pages as the reader had opened. */
export function usePaged<T>(
  load: (after?: string) => Promise<Page<T>>,
  inputs: unknown[] = [],
): Paged<T> {
  const opened = useMemo(() => ({ count: 1 }), [JSON.stringify(inputs)]);
  const loaded = useLiveResource(async () => {
    const pages = [await load()];
    for (let next; pages.length < opened.count && (next = pages.at(-1)!.next);) {
      pages.push(await load(next));
    }
    return pages;
  }, inputs);
  const [longer, setLonger] = useState<{ of?: Page<T>[]; pages: Page<T>[] }>({ pages: [] });
  if (!loaded.value) return { ...loaded, value: undefined, loadMore: undefined };
  const pages = longer.of === loaded.value ? longer.pages : loaded.value;
  const next = pages.at(-1)!.next;
  async function loadMore() {
    opened.count = pages.length + 1;
    setLonger({ of: loaded.value, pages: [...pages, await load(next!)] });
  }
  return {
    ...loaded,
    value: pages.flatMap((page) => page.data),
    loadMore: next ? loadMore : undefined,
  };
}

/** Runs one piece of work at a time, and keeps its failure. */
export function useAction() {
  const [state, setState] = useState<{ isBusy: boolean; error?: unknown }>({ isBusy: false });
  const isRunning = useRef(false);
  async function perform(work: () => Promise<unknown>) {
    if (isRunning.current) return;
    isRunning.current = true;
    setState({ isBusy: true });
    try {
      await work();
      setState({ isBusy: false });
    } catch (error) {
      setState({ isBusy: false, error });
    }
    isRunning.current = false;
  }
  return { ...state, run: (work: () => Promise<unknown>) => void perform(work) };
}
