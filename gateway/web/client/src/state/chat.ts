// One open conversation, and the message that is being written for it.
import { batch, computed, effect, signal } from "@preact/signals";
import * as api from "../net/conversations";
import type { Conversation, Rating, Turn } from "../net/conversations";
import { followTurn } from "../net/follow";
import { ApiError, type ServerEvent } from "../net/http";
import { applyEvent } from "./answer";
import { Approval, hasExcerpt } from "./approval";
import { listConversation, unlistConversation } from "./conversations";
import { loadDraft, saveDraft, type Draft } from "./drafts";
import { canRunCode, canSearch, usableModel } from "./models";
import { OutgoingPreview } from "./outgoing";
import {
  preferredModel,
  prefersCode,
  prefersPrivacy,
  prefersSearch,
  prefersTools,
} from "./preferences";
import { loadProjects, projectWithId } from "./projects";
import { navigate } from "./route";
import { refreshCredits, session } from "./session";
import { attempt } from "./toasts";
import { toolServers } from "./toolServers";
import { TurnTree, type TurnNode } from "./turns";
import { Uploads } from "./uploads";

type Message = Omit<api.NewTurn, "run_code" | "keep_data_in_sandbox">;
type Fetching = ReturnType<typeof api.getConversation>;

// Another page is being answered, or the reply to this one was lost on its way or at a proxy.
const mayHideATurn = (error: unknown) =>
  error instanceof ApiError &&
  (error.code === "conversation_busy" || error.status === 0 || error.status >= 500);

export class Chat {
  readonly conversation = signal<Conversation | null>(null);
  readonly loadError = signal<unknown>(null);
  readonly isLoading = signal(false);
  readonly isSending = signal(false);
  private readonly followedId = signal("");
  readonly isAnswering = computed(() => this.followedId.value !== "");
  readonly isConnected = signal(true);
  readonly isBusy = computed(() => this.isSending.value || this.isAnswering.value);

  readonly draft = signal("");
  readonly edit = signal<Draft["edit"]>(null);
  private readonly chosenModel = signal(preferredModel.peek());
  readonly model = computed(() => usableModel(this.chosenModel.value));
  readonly runsCode = signal(prefersCode.peek());
  /** The server's setting once the conversation exists. Change it with setKeepsData(). */
  readonly keepsData = signal(prefersPrivacy.peek());
  readonly approval = new Approval();
  readonly uploads = new Uploads(async () => (await this.created()).workspace);

  readonly outgoing = new OutgoingPreview();
  /** The person has asked to see what a private message would send. */
  readonly wantsOutgoing = signal(false);

  readonly turns = new TurnTree();
  readonly path = this.turns.path;
  private readonly closing = new AbortController();
  private creation: Promise<Conversation> | null = null;
  private mayBeStale = false;
  private privacyChange: Promise<void> | null = null;

  /** The attached tables whose rows the user can share, the newest first. */
  readonly tables = computed(() => {
    const earlier = this.path.value.flatMap((node) => node.turn.peek().prompt.attachments);
    const uploaded = this.uploads.items.value.filter((upload) => upload.status === "sent");
    const paths = [...earlier.map((file) => file.path), ...uploaded.map((upload) => upload.name)];
    return [...new Set(paths.filter(hasExcerpt).reverse())];
  });

  /** Without an id, the conversation is made, in any project, when something is first put into it. */
  constructor(
    public id: string | undefined,
    readonly projectId = "",
    fetching?: Fetching,
  ) {
    if (id) void this.load(fetching ?? api.getConversation(id));
    this.restoreDraft();
    const endings = [
      effect(() => {
        if (!this.id && projectWithId(projectId)?.keep_data_in_sandbox) this.keepsData.value = true;
      }),
      effect(() => void (this.isLoading.value || this.approval.keepOnly(this.tables.value))),
      effect(() => this.storeDraft()),
      effect(() => this.previewIfNeeded()),
    ];
    this.closing.signal.addEventListener("abort", () => endings.forEach((end) => end()));
    // Another tab or device may have gone on with the conversation.
    for (const event of ["focus", "online"]) {
      addEventListener(event, () => void this.refresh(), { signal: this.closing.signal });
    }
  }

  close() {
    this.closing.abort();
  }

  show(node: TurnNode) {
    this.turns.show(node);
    attempt(this.change({ version: this.turns.version }));
  }

  chooseModel(model: string) {
    preferredModel.value = this.chosenModel.value = model;
    if (this.id) attempt(this.change({ model }));
  }

  /** Whether code would run for a message to this model. */
  hasCode(model = this.model.value): boolean {
    return this.runsCode.value && canRunCode(model) && !session.value?.sandbox_problem;
  }

  /** The switch moves at once, and moves back if the server does not take the change. */
  async setKeepsData(isOn: boolean) {
    prefersPrivacy.value = this.keepsData.value = isOn;
    if (!this.id && !this.creation && !this.projectId) return;
    const saving = Promise.resolve(this.privacyChange).then(() =>
      this.change({ keep_data_in_sandbox: isOn }),
    );
    const settled: Promise<void> = saving
      .catch(() => undefined)
      .then(() => {
        if (this.privacyChange !== settled) return;
        this.privacyChange = null;
        this.keepsData.value = this.conversation.value?.keep_data_in_sandbox ?? isOn;
      });
    this.privacyChange = settled;
    await saving;
    if (this.conversation.value?.project_id) await loadProjects();
  }

  async sendDraft() {
    const sent = this.uploads.items.value;
    const message = this.draftMessage(this.draft.value);
    if (!(await this.ask(message, this.keepsData.value))) return;
    const { text } = message;
    batch(() => {
      this.approval.lines.value = [];
      this.wantsOutgoing.value = false;
      if (this.draft.value.startsWith(text)) this.draft.value = this.draft.value.slice(text.length);
      sent.forEach((upload) => this.uploads.keep(upload));
    });
  }

  /** Sends the model an output that it was not shown. */
  async release(output: string) {
    const message = { parent_id: this.turns.leafId.value, text: "", attachments: [] };
    await this.ask({ ...message, model: this.model.value, released_output: output }, true);
  }

  /** Another version of the turn: by default the same message, to the chat's model. */
  async resend(node: TurnNode, change: Partial<Pick<Message, "text" | "model" | "again_of">> = {}) {
    const { prompt } = node.turn.value;
    const message = {
      parent_id: node.parentId,
      text: prompt.text,
      attachments: prompt.attachments.map((file) => file.path),
      model: this.model.value,
      approved_lines: prompt.approved_lines ?? [],
      released_output: prompt.released_output,
      ...change,
    };
    await this.ask(message, prompt.keep_data_in_sandbox || this.keepsData.value);
  }

  async rate(node: TurnNode, rating: Rating) {
    await api.rateTurn(this.id!, node.id, rating);
    node.turn.value = { ...node.turn.value, rating };
  }

  async stop() {
    if (this.id) await api.stopAnswer(this.id);
  }

  async change(change: api.Settings) {
    this.adopt(await api.changeConversation((await this.created()).id, change));
  }

  async delete() {
    if (!this.id) return;
    await api.deleteConversation(this.id);
    this.close();
    saveDraft(this.draftPlace, null);
    unlistConversation(this.id);
    navigate("#/", "replace");
  }

  private get draftPlace(): string {
    return `${session.peek()?.user_id}.${this.id ?? this.projectId}`;
  }

  private restoreDraft() {
    const draft = loadDraft(this.draftPlace);
    if (!draft) return;
    this.draft.value = draft.text;
    this.edit.value = draft.edit;
    this.approval.lines.value = draft.approved;
    this.uploads.restore(draft.files, draft.workspace);
    if (draft.keepsData) this.keepsData.value = true;
  }

  private storeDraft() {
    const sent = this.uploads.items.value.filter((upload) => upload.status === "sent");
    const draft = {
      text: this.draft.value,
      keepsData: this.keepsData.value,
      workspace: this.conversation.value?.workspace ?? loadDraft(this.draftPlace)?.workspace ?? "",
      files: sent.map(({ name, size }) => ({ name, size })),
      approved: this.approval.lines.value,
      edit: this.edit.value,
    };
    const isEmpty = !draft.text && !draft.edit && sent.length + draft.approved.length === 0;
    saveDraft(this.draftPlace, isEmpty ? null : draft);
  }

  private draftMessage(text: string): Message {
    const approved = this.keepsData.value ? this.approval.lines.value : [];
    return {
      parent_id: this.turns.leafId.value,
      text,
      attachments: this.uploads.items.value.map((upload) => upload.name),
      model: this.model.value,
      approved_lines: approved.map((line) => line.text),
    };
  }

  private withSwitches(message: Message, keepsData: boolean): api.NewTurn {
    return {
      ...message,
      run_code: this.runsCode.value && canRunCode(message.model),
      keep_data_in_sandbox: keepsData,
      web_search: prefersSearch.value && canSearch(message.model),
      tool_servers: prefersTools.value ? toolServers.value : [],
    };
  }

  // The approved rows are left out, since they are on show anyway and each look may be charged.
  private previewIfNeeded() {
    const keepsData = this.keepsData.value;
    const message = { ...this.draftMessage(""), approved_lines: [] };
    const { uploads } = this;
    const isReady = !uploads.isBusy.value && !uploads.hasFailed.value && !this.isLoading.value;
    const hasFilesAtRisk = message.attachments.length > 0 && (keepsData || !this.hasCode());
    const isNeeded = isReady && (hasFilesAtRisk || (keepsData && this.wantsOutgoing.value));
    const key = JSON.stringify([message.attachments, keepsData, this.hasCode()]);
    this.outgoing.follow(isNeeded ? key : "", async () => {
      await this.privacyChange;
      return api.previewTurn((await this.created()).id, this.withSwitches(message, keepsData));
    });
  }

  private async load(fetching: Fetching) {
    this.isLoading.value = true;
    try {
      const { turns, ...conversation } = await fetching;
      batch(() => {
        this.conversation.value = conversation;
        this.keepsData.value = conversation.keep_data_in_sandbox;
        this.append(turns);
        if (turns.at(-1)?.status !== "running") this.turns.showVersion(conversation.version);
        this.chosenModel.value =
          conversation.model || (turns.at(-1)?.prompt.model ?? this.chosenModel.value);
      });
    } catch (error) {
      this.loadError.value = error;
    }
    this.isLoading.value = false;
  }

  /** Picks up turns that this page has not heard of, and returns them. */
  private async refresh(): Promise<Turn[]> {
    if (!this.id || this.isLoading.value) return [];
    this.mayBeStale = true;
    const newestId = this.turns.newestId;
    const latest = await api.getConversation(this.id).catch(() => null);
    if (!latest) return [];
    this.mayBeStale = false;
    const { turns, ...conversation } = latest;
    const news = turns.slice(turns.findIndex((turn) => turn.id === newestId) + 1);
    this.adopt(conversation);
    this.append(news);
    return news;
  }

  private created(): Promise<Conversation> {
    if (this.conversation.value) return Promise.resolve(this.conversation.value);
    this.creation ??= api
      .createConversation({
        keep_data_in_sandbox: this.keepsData.value,
        project_id: this.projectId,
      })
      .then((conversation) => {
        saveDraft(this.draftPlace, null);
        this.id = conversation.id;
        this.adopt(conversation);
        if (!this.closing.signal.aborted) navigate(`#/chat/${conversation.id}`, "replace");
        return conversation;
      })
      .finally(() => (this.creation = null));
    return this.creation;
  }

  private adopt(conversation: Conversation) {
    this.conversation.value = conversation;
    if (!this.privacyChange) this.keepsData.value = conversation.keep_data_in_sandbox;
    listConversation(conversation);
  }

  /** False if the page was behind: it then shows what is new, and the message is not sent. */
  private async ask(message: Message, keepsData: boolean): Promise<boolean> {
    const isThisMessage = (turn: Turn) =>
      turn.parent_id === message.parent_id && turn.prompt.text === message.text;
    this.isSending.value = true;
    try {
      const news = this.mayBeStale ? await this.refresh() : [];
      if (news.length > 0) return news.some(isThisMessage);
      await Promise.all([this.uploads.settled(), this.privacyChange]);
      const { id, model } = await this.created();
      // So that a message to another model does not pass for the chat's choice after a reload.
      if (!model) await this.change({ model: this.model.value });
      const reply = await api.addTurn(id, this.withSwitches(message, keepsData));
      this.adopt(reply.conversation);
      this.append([reply.turn]);
      return true;
    } catch (error) {
      if (mayHideATurn(error) && (await this.refresh()).some(isThisMessage)) return true;
      throw error;
    } finally {
      this.isSending.value = false;
    }
  }

  private append(turns: Turn[]) {
    const last = this.turns.append(turns).at(-1);
    if (last?.turn.value.status === "running") attempt(this.follow(last));
  }

  private async follow(node: TurnNode) {
    let latest = node.turn.value;
    let frame = 0;
    const draw = () => {
      frame = 0;
      node.turn.value = latest;
    };
    const onEvent = (event: ServerEvent) => {
      latest = applyEvent(latest, event);
      frame ||= requestAnimationFrame(draw);
      if (event.name === "result" || event.name === "done") refreshCredits();
    };
    this.followedId.value = node.id;
    try {
      await followTurn(this.id!, node.id, {
        signal: this.closing.signal,
        onEvent,
        onConnection: (isUp) => (this.isConnected.value = isUp),
      });
    } finally {
      draw();
      if (this.followedId.value === node.id) this.followedId.value = "";
    }
  }
}

let current: Chat | null = null;

/** The chat for this route. It stays open while other pages are shown. */
export function openChat(id: string | undefined, projectId = "", fetching?: Fetching): Chat {
  const isOther = current?.id !== id || (!id && current?.projectId !== projectId);
  if (!current || isOther || current.loadError.peek()) {
    current?.close();
    current = new Chat(id, projectId, fetching);
  }
  return current;
}
