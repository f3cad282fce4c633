import { Link, UserPlus } from "lucide-preact";
import { createUser, issueLink, type Account } from "../../net/admin";
import { getSignInOptions } from "../../net/session";
import { membersOf, type Member } from "../../net/team";
import { useResource } from "../../state/loading";
import { attempt } from "../../state/toasts";
import { formatTime } from "../../text/format";
import { t } from "../../text/i18n";
import { Members } from "../account/Members";
import { Button } from "../ui/controls";
import { showDialog, showForm } from "../ui/dialogs";
import { Checkbox, Field } from "../ui/forms";
import { Copyable } from "../ui/layout";

async function showLink({ id, name }: Member) {
  const link = await issueLink(id);
  const content = (
    <div class="stack">
      <p>
        {t("Send this link to {name}, who then chooses a password. It works once, until {time}.", {
          name,
          time: formatTime(link.expires_at),
        })}
      </p>
      <Copyable text={location.origin + link.path} />
    </div>
  );
  showDialog({ title: t("Sign-in link"), content });
}

export function Users({ account }: { account: Account }) {
  const hasLinks = useResource(getSignInOptions).value?.passwords !== false;
  const invite = () =>
    showForm({
      title: t("Invite someone"),
      submit: t("Create link"),
      onSubmit: async (field) => {
        const user = await createUser(account.id, {
          name: field("name"),
          is_admin: field("admin") !== "",
          is_manager: field("manager") !== "",
        });
        await showLink(user);
      },
      children: (
        <>
          <Field name="name" label={t("Name or email")} />
          <Checkbox name="manager" label={t("Can see everyone's usage in this account")} />
          <Checkbox name="admin" label={t("Can administer this whole server")} />
        </>
      ),
    });
  const forAdmin = {
    actions: hasLinks && (
      <Button icon={UserPlus} onClick={invite}>
        {t("Invite someone")}
      </Button>
    ),
    rowActions: (member: Member) =>
      hasLinks && (
        <Button kind="quiet" icon={Link} onClick={() => attempt(showLink(member))}>
          {t("Sign-in link")}
        </Button>
      ),
  };
  return <Members account={account} calls={membersOf(account.id)} forAdmin={forAdmin} />;
}
