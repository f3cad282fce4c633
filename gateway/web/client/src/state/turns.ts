// A conversation's turns. Each is its own signal, so a stream redraws that turn alone.
import { computed, signal, type Signal } from "@preact/signals";
import type { Turn } from "../net/conversations";

/** Turns form a tree: an edit or another try is a sibling of the turn that it stands in for. */
export interface TurnNode {
  id: string;
  parentId: string;
  turn: Signal<Turn>;
}

export class TurnTree {
  private readonly nodes = signal<TurnNode[]>([]);
  readonly leafId = signal("");

  /** The turns on show, the oldest first. */
  readonly path = computed(() => {
    const byId = new Map(this.nodes.value.map((node) => [node.id, node]));
    const path: TurnNode[] = [];
    for (let node = byId.get(this.leafId.value); node; node = byId.get(node.parentId)) {
      path.push(node);
    }
    return path.reverse();
  });

  /** Names what is on show. The name holds only until another turn is added. */
  get version(): string {
    return `${this.leafId.peek()} ${this.newestId}`;
  }

  get newestId(): string {
    return this.nodes.peek().at(-1)?.id ?? "";
  }

  showVersion(version: string) {
    const [leafId = "", newestId] = version.split(" ");
    if (newestId === this.newestId && this.has(leafId)) this.leafId.value = leafId;
  }

  has(id: string): boolean {
    return this.nodes.peek().some((node) => node.id === id);
  }

  versionsOf(node: TurnNode): TurnNode[] {
    return this.nodes.peek().filter((other) => other.parentId === node.parentId);
  }

  /** Shows this turn and the newest line that follows from it. */
  show(node: TurnNode) {
    const descendants = new Set([node.id]);
    for (const other of this.nodes.value) {
      if (descendants.has(other.parentId)) descendants.add(other.id);
    }
    this.leafId.value = [...descendants].at(-1)!;
  }

  /** This turn and those before it, the newest first. */
  *lineTo(node: TurnNode): Generator<Turn> {
    const path = this.path.peek();
    for (let at = path.indexOf(node); at >= 0; at--) yield path[at]!.turn.peek();
  }

  /** Adds those that are new, and shows the last of them. Returns them. */
  append(turns: Turn[]): TurnNode[] {
    const known = new Set(this.nodes.peek().map((node) => node.id));
    const added = turns
      .filter((turn) => !known.has(turn.id))
      .map((turn) => ({ id: turn.id, parentId: turn.parent_id, turn: signal(turn) }));
    if (added.length > 0) {
      this.nodes.value = [...this.nodes.peek(), ...added];
      this.leafId.value = this.newestId;
    }
    return added;
  }
}
