import { listProjects, setPersonalInstructions } from "../../net/projects";
import { changePassword, connectSignOn } from "../../net/session";
import { useResource } from "../../state/loading";
import { theme, type Theme } from "../../state/preferences";
import { adoptSession, session } from "../../state/session";
import { attempt, notify } from "../../state/toasts";
import { t } from "../../text/i18n";
import { LanguageChoice, NewPasswordField } from "../shell/SignIn";
import { Button, Segments } from "../ui/controls";
import { Field, Form, TextField, type Fields } from "../ui/forms";
import { Section } from "../ui/layout";
import { Loaded } from "../ui/states";

async function savePassword(field: Fields, form: HTMLFormElement) {
  adoptSession(await changePassword(field("current"), field("password")));
  form.reset();
  notify(t("Your password was changed."));
}

function PersonalInstructions() {
  const stored = useResource(listProjects);
  async function save(field: Fields) {
    await setPersonalInstructions(field("instructions"));
    notify(t("Saved."));
  }
  return (
    <Section
      title={t("Personal instructions")}
      about={t("The model gets them in each of your conversations, private ones too.")}
    >
      <Loaded from={stored}>
        {({ personal_instructions: initial }) => (
          <div class="card">
            <Form submit={t("Save")} onSubmit={save}>
              <TextField
                name="instructions"
                label={t("Instructions")}
                initial={initial}
                isOptional
              />
            </Form>
          </div>
        )}
      </Loaded>
    </Section>
  );
}

export function SettingsPage() {
  const themes: [Theme, string][] = [
    ["system", t("System")],
    ["light", t("Light")],
    ["dark", t("Dark")],
  ];
  return (
    <>
      <PersonalInstructions />
      <Section title={t("Appearance")}>
        <Segments
          label={t("Appearance")}
          value={theme.value}
          options={themes}
          onChange={(chosen) => (theme.value = chosen)}
        />
      </Section>
      <Section title={t("Language")}>
        <LanguageChoice />
      </Section>
      {session.value?.can_connect_sign_on && (
        <Section
          title={t("Single sign-on")}
          about={t("Connect it to keep your conversations when you sign in that way.")}
        >
          <div class="actions">
            <Button
              onClick={() => attempt(connectSignOn().then(({ url }) => location.assign(url)))}
            >
              {t("Connect")}
            </Button>
          </div>
        </Section>
      )}
      {session.value?.has_password && (
        <Section title={t("Password")} about={t("Changing it signs you out everywhere else.")}>
          <div class="card narrow">
            <Form submit={t("Change password")} onSubmit={savePassword}>
              <Field
                name="current"
                type="password"
                label={t("Current password")}
                autocomplete="current-password"
              />
              <NewPasswordField />
            </Form>
          </div>
        </Section>
      )}
    </>
  );
}
