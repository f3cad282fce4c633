import type { ComponentChildren } from "preact";
import {
  getSignInOptions,
  inspectLink,
  openSession,
  redeemLink,
  signUp,
  type LinkInfo,
} from "../../net/session";
import { useResource } from "../../state/loading";
import { language } from "../../state/preferences";
import { navigate } from "../../state/route";
import { adoptSession, sessionProblem, signOut } from "../../state/session";
import { attempt } from "../../state/toasts";
import { t, type Language } from "../../text/i18n";
import { Button, Segments } from "../ui/controls";
import { Field, Form, type Fields } from "../ui/forms";
import { Loaded, Problem, Waiting } from "../ui/states";

const SHORTEST_PASSWORD = 10;

export function LanguageChoice() {
  return (
    <Segments<Language>
      label={t("Language")}
      value={language.value}
      options={[
        ["en", "English"],
        ["es", "Español"],
      ]}
      onChange={(chosen) => (language.value = chosen)}
    />
  );
}

export function NewPasswordField() {
  return (
    <Field
      name="password"
      type="password"
      label={t("New password")}
      hint={t("At least {count} characters.", { count: SHORTEST_PASSWORD })}
      minLength={SHORTEST_PASSWORD}
      autocomplete="new-password"
    />
  );
}

function UsernameField({ initial }: { initial?: string }) {
  return (
    <Field
      name="username"
      label={t("Username or email")}
      autocomplete="username"
      initial={initial}
    />
  );
}

function Door({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <main class="door">
      <div class="door-card stack">
        <span class="logo large" />
        <h1>{title}</h1>
        {children}
      </div>
      <LanguageChoice />
    </main>
  );
}

function PasswordSignIn() {
  const signIn = async (field: Fields) =>
    adoptSession(await openSession(field("username"), field("password")));
  return (
    <>
      <Form submit={t("Sign in")} onSubmit={signIn}>
        <UsernameField />
        <Field
          name="password"
          type="password"
          label={t("Password")}
          autocomplete="current-password"
        />
      </Form>
      <details class="help">
        <summary>{t("First time here, or forgot your password?")}</summary>
        <p>
          {t("Ask an admin for a sign-in link. If you run this server, this command prints one:")}
        </p>
        <code>sandgate admin sign-in-link</code>
      </details>
    </>
  );
}

export function SignIn() {
  const options = useResource(getSignInOptions);
  // The session may still be open, as during a suspension, so a sign-in form would mislead.
  if (sessionProblem.value) {
    return (
      <Door title={t("Sandgate cannot be opened right now")}>
        <Problem error={sessionProblem.value} />
        <Button onClick={() => location.reload()}>{t("Try again")}</Button>
        <Button onClick={() => attempt(signOut())}>{t("Sign out")}</Button>
      </Door>
    );
  }
  return (
    <Door title={t("Sign in to Sandgate")}>
      <Loaded from={options}>
        {({ passwords, sign_up, single_sign_on }) => (
          <>
            {single_sign_on && (
              <a class="button primary" href="/web/oidc/start">
                {single_sign_on.label
                  ? t("Continue with {name}", { name: single_sign_on.label })
                  : t("Continue with single sign-on")}
              </a>
            )}
            {passwords && <PasswordSignIn />}
            {sign_up && <a href="#/sign-up">{t("Create an account")}</a>}
          </>
        )}
      </Loaded>
    </Door>
  );
}

export function SignUp() {
  async function create(field: Fields) {
    adoptSession(await signUp(field("username"), field("password")));
    navigate("#/", "replace");
  }
  return (
    <Door title={t("Create an account")}>
      <Form submit={t("Continue")} onSubmit={create}>
        <UsernameField />
        <NewPasswordField />
      </Form>
      <a href="#/">{t("Sign in")}</a>
    </Door>
  );
}

export function SignOnFailed({ code }: { code: string }) {
  return (
    <Door title={t("Single sign-on did not work")}>
      <Problem error={{ code }} />
      <a class="button" href="#/">
        {t("Try again")}
      </a>
    </Door>
  );
}

function greeting(link: LinkInfo): string {
  if (link.username) return t("Choose a new password");
  return link.is_admin ? t("Set up your admin sign-in") : t("Welcome to Sandgate");
}

export function Join({ token }: { token: string }) {
  const { value: link, error } = useResource(() => inspectLink(token), [token]);
  async function join(field: Fields) {
    adoptSession(await redeemLink(token, field("username"), field("password")));
    navigate("#/", "replace");
  }
  if (error) {
    return (
      <Door title={t("This link does not work")}>
        <Problem error={error} />
        <a class="button" href="#/">
          {t("Sign in")}
        </a>
      </Door>
    );
  }
  if (!link) return <Waiting />;
  return (
    <Door title={greeting(link)}>
      <Form submit={t("Continue")} onSubmit={join}>
        <UsernameField initial={link.username ?? link.name} />
        <NewPasswordField />
      </Form>
    </Door>
  );
}
