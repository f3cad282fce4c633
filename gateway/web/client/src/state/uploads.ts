import { computed, signal } from "@preact/signals";
import { ApiError, noteChange } from "../net/http";
import { deleteFile, namesStartingWith, uploadNewFile } from "../net/workspaces";
import { explain } from "../text/errors";
import { t } from "../text/i18n";
import { notify } from "./toasts";

// A name can be taken between looking for a free one and storing the file.
const MOST_ATTEMPTS = 5;
const MOST_ATTACHMENTS = 20;

let unsent = 0;
addEventListener("beforeunload", (event) => unsent > 0 && event.preventDefault());

export interface Upload {
  /** Once it is sent, the name under which it was stored. */
  name: string;
  size: number;
  progress: number;
  status: "sending" | "sent" | "failed";
  cancel: AbortController;
}

/** `name` itself, or else the first of "a (2).csv", "a (3).csv" and so on that is not taken. */
async function freeName(workspace: string, name: string): Promise<string> {
  const ending = /(?<=[^/])(\.tar)?\.[^./]+$/.exec(name)?.[0] ?? "";
  const stem = name.slice(0, name.length - ending.length);
  // An accent can be spelt in two ways, which look the same.
  const stems = [...new Set([stem, stem.normalize("NFD")])];
  const names = await Promise.all(stems.map((each) => namesStartingWith(workspace, each)));
  const taken = new Set(names.flat().map((each) => each.normalize()));
  let free = name;
  for (let number = 2; taken.has(free); number++) free = `${stem} (${number})${ending}`;
  return free;
}

/** Sends files one after another, because a workspace has one writer at a time. It replaces none. */
export class Uploads {
  readonly items = signal<Upload[]>([]);
  readonly isBusy = computed(() => this.items.value.some((item) => item.status === "sending"));
  readonly hasFailed = computed(() => this.items.value.some((item) => item.status === "failed"));
  private queue = Promise.resolve();
  /** The file that each upload made. */
  private readonly made = new WeakMap<AbortController, { workspace: string; name: string }>();

  /** With `onSent` the files belong to no message, so their number is free. */
  constructor(
    private readonly workspace: () => Promise<string>,
    private readonly onSent?: (upload: Upload) => void,
  ) {}

  add(chosen: Iterable<File>): Promise<void> {
    const files = [...chosen];
    const isRetried = (item: Upload) =>
      item.status === "failed" && files.some((file) => file.name === item.name);
    const others = this.items.value.filter((item) => !isRetried(item));
    const count = others.length + files.length;
    if (!this.onSent && count > MOST_ATTACHMENTS) {
      const words = t(
        "A message can have {most} files, and this would make {count}. Choose fewer, or attach a zip.",
        { most: MOST_ATTACHMENTS, count },
      );
      notify(words, "problem");
      return this.queue;
    }
    const added = files.map((file): Upload => {
      const cancel = new AbortController();
      unsent++;
      this.queue = this.queue.then(() => this.send(file, cancel)).finally(() => unsent--);
      return { name: file.name, size: file.size, progress: 0, status: "sending", cancel };
    });
    this.items.value = [...others, ...added];
    return this.queue.then(noteChange);
  }

  /** Lists files that are in `workspace` already, as if they had just been sent. */
  restore(files: { name: string; size: number }[], workspace: string) {
    const listed = this.items.value;
    const restored = files
      .filter(({ name }) => !listed.some((item) => item.name === name))
      .map(({ name, size }): Upload => {
        const cancel = new AbortController();
        this.made.set(cancel, { workspace, name });
        return { name, size, progress: 1, status: "sent", cancel };
      });
    this.items.value = [...restored, ...listed];
  }

  /** Takes it off the list, and leaves its file in the workspace. */
  keep(upload: Upload) {
    this.items.value = this.items.value.filter((item) => item.cancel !== upload.cancel);
  }

  /** Takes it off the list, and the file that it made out of the workspace. */
  discard(upload: Upload) {
    // Once all is sent, only the reply tells whether there is a file to delete.
    if (upload.progress < 1) upload.cancel.abort();
    this.keep(upload);
    this.queue = this.queue
      .then(async () => {
        const made = this.made.get(upload.cancel);
        this.made.delete(upload.cancel);
        if (made) await deleteFile(made.workspace, made.name);
      })
      .catch((error: unknown) => notify(`${upload.name}: ${explain(error)}`, "problem"));
  }

  /** Resolves when the workspace holds what the list shows. */
  settled(): Promise<void> {
    return this.queue;
  }

  private update(cancel: AbortController, change: Partial<Upload>) {
    this.items.value = this.items.value.map((item) =>
      item.cancel === cancel ? { ...item, ...change } : item,
    );
  }

  /** Returns the name that the file got. */
  private async store(workspace: string, file: File, cancel: AbortController): Promise<string> {
    const onProgress = (progress: number) => this.update(cancel, { progress });
    for (let attempt = 1; ; attempt++) {
      const name = await freeName(workspace, file.name.normalize());
      try {
        await uploadNewFile(workspace, name, file, onProgress, cancel.signal);
        return name;
      } catch (error) {
        const wasTaken = error instanceof ApiError && error.code === "file_exists";
        if (!wasTaken || attempt === MOST_ATTEMPTS) throw error;
      }
    }
  }

  private async send(file: File, cancel: AbortController) {
    try {
      const workspace = await this.workspace();
      const name = await this.store(workspace, file, cancel);
      this.made.set(cancel, { workspace, name });
      this.update(cancel, { name, status: "sent" });
      this.onSent?.({ name, size: file.size, progress: 1, status: "sent", cancel });
      if (name !== file.name.normalize()) {
        const names = { name: file.name, other: name };
        notify(t("{name} was already there, so the new file is called {other}.", names));
      }
    } catch (error) {
      if (cancel.signal.aborted) return;
      this.update(cancel, { status: "failed" });
      notify(`${file.name}: ${explain(error)}`, "problem");
    }
  }
}
