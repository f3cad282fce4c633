// What the model would be told with the next message, as the server works it out.
import { signal } from "@preact/signals";
import type { Outgoing } from "../net/conversations";
import { refreshCredits } from "./session";

export class OutgoingPreview {
  /** Null while it is not asked for. With neither member, it is on its way. */
  readonly state = signal<{ value?: Outgoing; error?: unknown } | null>(null);
  private key = "";

  /** Looking into a table is a charged run, so one key is asked about once. An empty one clears. */
  follow(key: string, load: () => Promise<Outgoing>) {
    if (key === this.key) return;
    this.key = key;
    this.state.value = key ? {} : null;
    if (!key) return;
    load()
      .then(
        (value) => key === this.key && (this.state.value = { value }),
        (error: unknown) => key === this.key && (this.state.value = { error }),
      )
      .finally(refreshCredits);
  }

  get isLoading(): boolean {
    const state = this.state.value;
    return state !== null && !state.value && !state.error;
  }
}
