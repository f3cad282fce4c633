import { Trash2 } from "lucide-preact";
import { useState } from "preact/hooks";
import * as api from "../../net/admin";
import type { Provider, ProviderTest } from "../../net/admin";
import { useAction, useLiveResource } from "../../state/loading";
import { loadModels } from "../../state/models";
import { attempt } from "../../state/toasts";
import { explainInFull } from "../../text/errors";
import { t, type Phrase } from "../../text/i18n";
import { Badge, Button, IconButton, type Tone } from "../ui/controls";
import { confirmLoss, showForm } from "../ui/dialogs";
import { Checkbox, Field } from "../ui/forms";
import { Section } from "../ui/layout";
import { Loaded, Notice, Problem } from "../ui/states";

const TITLES: Record<string, string> = {
  openai: "OpenAI",
  anthropic: "Anthropic",
  gemini: "Google Gemini",
  deepseek: "DeepSeek",
  openrouter: "OpenRouter",
};

const HEALTH: Record<Provider["health"], [Phrase, Tone]> = {
  ok: ["Healthy", "good"],
  degraded: ["Having trouble", "warn"],
  down: ["Down", "bad"],
  unconfigured: ["Not connected", "plain"],
};

const KEY_TROUBLE: Record<string, Phrase> = {
  rejected: "Rejected",
  no_quota: "Out of quota",
  rate_limited: "Rate limited",
};

interface Props {
  provider: Provider;
}

const refreshPicker = () => attempt(loadModels());

function ProviderKeys({ provider }: Props) {
  const sources = {
    environment: t("from the environment"),
    config: t("from the config file"),
    admin: t("set here"),
  };
  const remove = (id: string) =>
    confirmLoss(
      t("Remove this key?"),
      t("Without a key, this provider's models cannot be used."),
      () => api.removeProviderKey(provider.name, id).then(refreshPicker),
    );
  return provider.keys.map(({ id, hint, source, state }) => (
    <div class="provider-key">
      <code>…{hint}</code>
      <small>{sources[source]}</small>
      {KEY_TROUBLE[state] && <Badge tone="bad">{t(KEY_TROUBLE[state])}</Badge>}
      {source === "admin" && (
        <IconButton icon={Trash2} label={t("Delete")} onClick={() => remove(id)} />
      )}
    </div>
  ));
}

/** A test speaks only for the keys that it tried, and a success only until something fails. */
function Finding({ provider, test }: Props & { test: ProviderTest | null }) {
  const { configured, keys, health, last_error, last_error_code } = provider;
  if (!configured) return null;
  const idsOf = (all: { id: string | null }[]) => all.map(({ id }) => id).join();
  if (test && idsOf(test.keys) === idsOf(keys)) {
    const failed = test.keys.find(({ ok }) => !ok);
    if (failed) {
      return (
        <Notice tone="bad" title={t("The last test failed")}>
          {explainInFull({ code: failed.code, message: test.message })}
        </Notice>
      );
    }
    if (health === "ok") return <Notice tone="good">{t("The connection works.")}</Notice>;
  }
  if (health === "ok" || !last_error) return null;
  return (
    <Notice tone="warn">{explainInFull({ code: last_error_code, message: last_error })}</Notice>
  );
}

function ProviderCard({ provider }: Props) {
  const [test, setTest] = useState<ProviderTest | null>(null);
  const testing = useAction();
  const title = TITLES[provider.name] ?? provider.name;
  const [health, tone] = HEALTH[provider.health];
  const runTest = () => {
    setTest(null);
    testing.run(() => api.testProvider(provider.name).then(setTest));
  };
  const setKeys = () =>
    showForm({
      title,
      submit: t("Save and test"),
      onSubmit: async (field) => {
        const keys = field("keys")
          .split(/[\s,]+/)
          .filter(Boolean);
        await api.setProviderKeys(provider.name, keys, !field("untested"));
        refreshPicker();
        runTest();
      },
      children: (
        <>
          <Field
            name="keys"
            type="password"
            autocomplete="new-password"
            label={t("API key")}
            hint={t("It is stored encrypted. Separate several keys with commas.")}
          />
          <Checkbox name="untested" label={t("Save it even if the test fails")} />
        </>
      ),
    });
  return (
    <div class="card stack provider" role="group" aria-label={title}>
      <div class="provider-head">
        <div>
          <h3>{title}</h3>
          <small>{provider.base_url}</small>
        </div>
        <Badge tone={tone}>{t(health)}</Badge>
      </div>
      <ProviderKeys provider={provider} />
      <Finding provider={provider} test={test} />
      <Problem error={testing.error} />
      <div class="actions">
        <Button onClick={setKeys}>
          {provider.keys.some((key) => key.source === "admin") ? t("Replace key") : t("Add key")}
        </Button>
        {provider.configured && (
          <Button onClick={runTest}>{testing.isBusy ? t("Testing…") : t("Test")}</Button>
        )}
      </div>
    </div>
  );
}

export function ProvidersPage() {
  const providers = useLiveResource(api.listProviders);
  return (
    <Section
      title={t("Providers")}
      about={t("One key is enough to start. OpenRouter alone reaches every family of models.")}
    >
      <Loaded from={providers}>
        {(all) => (
          <div class="pair">
            {all.map((provider) => (
              <ProviderCard key={provider.name} provider={provider} />
            ))}
          </div>
        )}
      </Loaded>
    </Section>
  );
}
