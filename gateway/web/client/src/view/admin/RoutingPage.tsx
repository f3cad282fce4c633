import { useState } from "preact/hooks";
import { getAll } from "../../net/http";
import {
  getEvidence,
  getRouting,
  tryRoute,
  type RouteTrial,
  type Routing,
  type Tier,
} from "../../net/routing";
import { useLiveResource } from "../../state/loading";
import { modelName } from "../../state/models";
import { formatCompact, formatNumber } from "../../text/format";
import { t, type Phrase } from "../../text/i18n";
import { Form, SelectField, TextField, type Fields } from "../ui/forms";
import { Section, Table, type Column } from "../ui/layout";
import { Loaded, Notice } from "../ui/states";
import { Choices, Evaluations, Prospects } from "./routing/Evidence";
import { Preferences } from "./routing/Preferences";

const MODES = ["auto", "auto-cheap", "auto-best"];
const TIERS: [Tier, Phrase][] = [
  ["light", "Easy"],
  ["standard", "Medium"],
  ["strong", "Hard"],
  ["top", "Hardest"],
];

function Verdict({ model, reason, task, difficulty, fallbacks }: RouteTrial) {
  const level = formatNumber(difficulty, { style: "percent" });
  return (
    <Notice tone="good" title={model}>
      {reason}
      <small>
        {t("Task: {task}. Difficulty: {level}.", { task, level })}{" "}
        {fallbacks.length > 0 && t("Fallbacks: {models}.", { models: fallbacks.join(", ") })}
      </small>
    </Notice>
  );
}

function Trial({ accountId }: { accountId: string }) {
  const [trial, setTrial] = useState<RouteTrial | null>(null);
  async function ask(field: Fields) {
    setTrial(null);
    setTrial(await tryRoute(field("text"), field("model"), accountId));
  }
  return (
    <Section
      title={t("Try a prompt")}
      about={t("See which model Auto would pick. It is free and calls no provider.")}
    >
      <div class="card trial">
        <Form submit={t("Pick a model")} onSubmit={ask}>
          <TextField name="text" label={t("Prompt")} />
          <SelectField
            name="model"
            label={t("Mode")}
            options={MODES.map((id) => [id, modelName(id)])}
          />
        </Form>
      </div>
      {trial && <Verdict {...trial} />}
    </Section>
  );
}

function RoutingTable({ tasks, current, media, long_context }: Routing) {
  const columns: Column<string>[] = [
    {
      title: t("Task"),
      cell: (task) => (
        <div>
          <div>{task}</div>
          <small>{tasks[task]?.families.join(" › ")}</small>
        </div>
      ),
    },
    ...TIERS.map(([tier, title]) => ({
      title: t(title),
      cell: (task: string) => modelName(current[task]?.[tier] ?? "–"),
    })),
  ];
  return (
    <>
      <Table rows={Object.keys(tasks)} columns={columns} />
      <small>
        {t("Images and PDFs go to {media}. Prompts of over {size} tokens go to {long}.", {
          media: media.families.join(" › "),
          size: formatCompact(long_context.above_tokens),
          long: long_context.families.join(" › "),
        })}
      </small>
    </>
  );
}

function AccountChoice({ onChoose }: { onChoose: (id: string) => void }) {
  const accounts = useLiveResource(() => getAll<{ id: string; name: string }>("/admin/accounts"));
  const options = (accounts.value ?? []).map(({ id, name }): [string, string] => [id, name]);
  return (
    <div class="narrow" onChange={({ target }) => onChoose((target as HTMLSelectElement).value)}>
      <SelectField
        name="account"
        label={t("Account")}
        hint={t("Each account learns from its own answers alone.")}
        options={[["", t("All accounts")], ...options]}
      />
    </div>
  );
}

export function RoutingPage() {
  const [accountId, setAccountId] = useState("");
  const all = useLiveResource(
    () => Promise.all([getRouting(), getEvidence(accountId)]),
    [accountId],
  );
  return (
    <>
      <AccountChoice onChoose={setAccountId} />
      <Loaded from={all}>
        {([routing, evidence]) => (
          <>
            <Prospects evidence={evidence} routing={routing} />
            <Choices evidence={evidence} routing={routing} />
            {accountId && <Preferences accountId={accountId} />}
            <Trial accountId={accountId} />
            <Evaluations rows={evidence.evaluations} />
            <Section
              title={t("Routing table")}
              about={t(
                "It serves images, PDFs, very long prompts, and the tasks that you set under [routing] in the config file.",
              )}
            >
              <RoutingTable {...routing} />
            </Section>
          </>
        )}
      </Loaded>
    </>
  );
}
