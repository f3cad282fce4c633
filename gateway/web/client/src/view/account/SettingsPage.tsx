import { changePassword, connectSignOn } from "../../net/session";
import { theme, type Theme } from "../../state/preferences";
import { adoptSession, session } from "../../state/session";
import { attempt, notify } from "../../state/toasts";
import { t } from "../../text/i18n";
import { LanguageChoice, NewPasswordField } from "../shell/SignIn";
import { Button, Segments } from "../ui/controls";
import { Field, Form, type Fields } from "../ui/forms";
import { Section } from "../ui/layout";

async function savePassword(field: Fields, form: HTMLFormElement) {
  adoptSession(await changePassword(field("current"), field("password")));
  form.reset();
  notify(t("Your password was changed."));
}

export function SettingsPage() {
  const themes: [Theme, string][] = [
    ["system", t("System")],
    ["light", t("Light")],
    ["dark", t("Dark")],
  ];
  return (
    <>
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
