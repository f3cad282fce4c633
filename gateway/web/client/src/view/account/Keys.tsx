import { KeyRound, Pencil, Plus, RefreshCw, Trash2 } from "lucide-preact";
import { useState } from "preact/hooks";
import { ownKeys, type Key, type KeySettings } from "../../net/account";
import { usePaged } from "../../state/loading";
import { usableModel } from "../../state/models";
import { attempt } from "../../state/toasts";
import { formatCompact, formatExactMoney, formatTime } from "../../text/format";
import { t, type Phrase } from "../../text/i18n";
import { SNIPPETS } from "../../text/snippets";
import { CodeBlock } from "../markdown/Code";
import { Badge, Button, IconButton, Segments, type Tone } from "../ui/controls";
import { confirmLoss, showDialog } from "../ui/dialogs";
import { actionsColumn, Copyable, PagedTable, Section, type Column } from "../ui/layout";
import { Empty } from "../ui/states";
import { describeCap } from "./caps";
import { showKeyForm, type KeyHolder } from "./KeyForm";

function Snippets({ apiKey }: { apiKey: string }) {
  const [snippet, setSnippet] = useState(SNIPPETS[0]!);
  const options = SNIPPETS.map((each): [typeof each, string] => [each, each.title]);
  const code = snippet.write({ url: location.origin, key: apiKey, model: usableModel("auto") });
  return (
    <>
      <Segments label={t("Examples")} value={snippet} options={options} onChange={setSnippet} />
      <CodeBlock code={code} language={snippet.language} />
    </>
  );
}

function reveal({ key = "" }: Key) {
  const content = (
    <div class="stack">
      <p>{t("Copy it now. It will not be shown again.")}</p>
      <Copyable text={key} />
      <Snippets apiKey={key} />
    </div>
  );
  showDialog({ title: t("Your new key"), content, isWide: true });
}

function limitsOf(key: Key): string {
  const limits = [
    key.spending_cap && describeCap(key),
    key.requests_per_minute && t("{count} requests/min", { count: key.requests_per_minute }),
    key.tokens_per_minute &&
      t("{count} tokens/min", { count: formatCompact(key.tokens_per_minute) }),
    key.concurrency && t("{count} at once", { count: key.concurrency }),
    key.allowed_models?.join(", "),
    key.expires_at && t("until {time}", { time: formatTime(key.expires_at) }),
  ];
  return limits.filter(Boolean).join(" · ") || t("None");
}

function statusOf({ status, cap_reached }: Key, isSuspended?: boolean): [Phrase, Tone] {
  if (status !== "active") return [status === "revoked" ? "Revoked" : "Expired", "plain"];
  if (isSuspended) return ["Suspended", "warn"];
  return cap_reached ? ["Cap reached", "warn"] : ["Active", "good"];
}

function Charged({ spent, left, status }: Key) {
  return (
    <div>
      {formatExactMoney(spent)}
      {left && status === "active" && (
        <small>{t("{amount} left", { amount: formatExactMoney(left) })}</small>
      )}
    </div>
  );
}

interface Props {
  calls: typeof ownKeys;
  /** Only an admin can change a key's limits. */
  change?: (id: string, settings: KeySettings) => Promise<void>;
  /** Only an admin can choose whose key it is. */
  listUsers?: () => Promise<KeyHolder[]>;
  /** Whether their account is. */
  isSuspended?: boolean;
}

export function Keys({ calls, change, listUsers, isSuspended }: Props) {
  const keys = usePaged(calls.list);
  const issue = (settings: KeySettings) => calls.issue(settings).then(reveal);
  const create = async () => showKeyForm(issue, { holders: await listUsers?.() });
  const edit = (key: Key) => showKeyForm((settings) => change!(key.id, settings), { before: key });
  const warning = t("Programs that use it will stop working at once.");
  const rotate = ({ id, name }: Key) =>
    confirmLoss(t("Replace {name}?", { name }), warning, () => calls.rotate(id).then(reveal));
  const revoke = ({ id, name }: Key) =>
    confirmLoss(
      t("Revoke {name}?", { name }),
      `${warning} ${t("Keys that were made with it end too.")}`,
      () => calls.revoke(id),
    );
  const actions = (key: Key) => (
    <>
      {change && <IconButton icon={Pencil} label={t("Edit limits")} onClick={() => edit(key)} />}
      <IconButton icon={RefreshCw} label={t("Replace")} onClick={() => rotate(key)} />
      <IconButton icon={Trash2} label={t("Revoke")} onClick={() => revoke(key)} />
    </>
  );
  function badge(key: Key) {
    const [word, tone] = statusOf(key, isSuspended);
    return <Badge tone={tone}>{t(word)}</Badge>;
  }
  const columns: Column<Key>[] = [
    { title: t("Name"), cell: (key) => key.name },
    { title: t("Key"), class: "nowrap", cell: (key) => <code>{key.hint}</code> },
    { title: t("Status"), cell: badge },
    { title: t("Limits"), cell: limitsOf },
    { title: t("Charged"), class: "right", cell: Charged },
    actionsColumn((key) => key.status !== "revoked" && actions(key)),
  ];
  return (
    <Section
      title={t("API keys")}
      about={t("A key lets a program use the models and the sandbox, paid from this balance.")}
      actions={
        <Button icon={Plus} onClick={() => attempt(create())}>
          {t("New key")}
        </Button>
      }
    >
      <PagedTable
        from={keys}
        columns={columns}
        empty={<Empty icon={KeyRound} title={t("No keys yet")} />}
      />
    </Section>
  );
}

export function KeysPage() {
  return (
    <>
      <Keys calls={ownKeys} />
      <Section
        title={t("Examples")}
        about={t("Existing programs need only this address and a key.")}
      >
        <Snippets apiKey="YOUR_KEY" />
      </Section>
    </>
  );
}
