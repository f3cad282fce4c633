// Tells lists of files that this page has changed a workspace.
import { useEffect } from "preact/hooks";

const listeners = new Set<() => void>();

export const noteFileChange = () => listeners.forEach((listener) => listener());

/** Also calls `reload` when the tab gets the focus, since another may have changed files. */
export function useFileChanges(reload: () => void) {
  useEffect(() => {
    listeners.add(reload);
    addEventListener("focus", reload);
    return () => {
      listeners.delete(reload);
      removeEventListener("focus", reload);
    };
  }, []);
}
