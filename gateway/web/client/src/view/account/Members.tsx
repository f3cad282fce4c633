// The people of an account, for its managers and for admins.
import { Gauge, Trash2, Users } from "lucide-preact";
import type { ComponentChildren } from "preact";
import type { Account } from "../../net/admin";
import { get } from "../../net/http";
import { ownMembers, type Cap, type Invited, type Member, type MemberCalls } from "../../net/team";
import { usePaged, useLiveResource } from "../../state/loading";
import { refreshCredits, session } from "../../state/session";
import { attempt } from "../../state/toasts";
import { formatExactMoney } from "../../text/format";
import { t } from "../../text/i18n";
import { Badge, Button, CopyButton, IconButton } from "../ui/controls";
import { confirmLoss, showDialog, showForm } from "../ui/dialogs";
import { Field, TextField } from "../ui/forms";
import { actionsColumn, Copyable, PagedTable, Section, Table, type Column } from "../ui/layout";
import { Loaded } from "../ui/states";
import { CapFields, describeCap, readCap } from "./caps";

/** The user that an account is made with, until a person joins through it. */
const isUnclaimed = ({ id, name }: Member, account: Account) =>
  id === account.default_user_id && name === "default";

function nameOf(member: Member, account: Account) {
  if (member.id === session.value!.user_id) return `${member.name} (${t("You")})`;
  if (!isUnclaimed(member, account)) return member.name;
  return (
    <div>
      {member.name}
      <small>{t("Whoever joins through this row gives it their name.")}</small>
    </div>
  );
}

function roleOf({ is_admin, is_manager }: Member): string {
  if (is_admin) return t("Admin");
  return is_manager ? t("Manager") : t("Member");
}

function showAllowanceForm(title: string, given: Cap, save: (cap: Cap) => Promise<unknown>) {
  showForm({
    title,
    submit: t("Save"),
    onSubmit: (field) => save(readCap(field)),
    children: (
      <>
        <p class="muted">
          {t("It covers the chat and all of a person's keys. Leave it empty for no limit.")}
        </p>
        <div class="field-grid">
          <CapFields label={t("Allowance")} given={given} />
        </div>
      </>
    ),
  });
}

function showInvited(people: Invited[]) {
  const linkOf = ({ url }: Invited) => url && `${location.origin}/${new URL(url).hash}`;
  const wayIn = (person: Invited) => {
    const link = linkOf(person);
    if (link) return <Copyable text={link} />;
    return person.is_new ? t("Uses single sign-on") : t("Already a member");
  };
  const all = people.filter(linkOf).map((person) => `${person.name}\t${linkOf(person)}`);
  const columns: Column<Invited>[] = [
    { title: t("Name"), cell: (person) => person.name },
    { title: t("Sign-in link"), cell: wayIn },
  ];
  const content = (
    <div class="stack">
      {all.length > 0 && (
        <p class="with-icon">
          {t(
            "Send each person their link. It works once, for three days. This copies all of them:",
          )}
          <CopyButton text={all.join("\n")} />
        </p>
      )}
      <Table rows={people} columns={columns} />
    </div>
  );
  showDialog({ title: t("Invitations"), content, isWide: true });
}

function showInviter(calls: MemberCalls) {
  showForm({
    title: t("Invite from a list"),
    submit: t("Invite"),
    onSubmit: async (field, form) => {
      const file = new FormData(form).get("file") as File;
      if (file.name && field("list").trim())
        throw new Error(t("Paste a list or choose a file, but not both."));
      const invited = await calls.invite(file.name ? file : new Blob([field("list")]));
      showInvited(invited);
    },
    children: (
      <>
        <TextField
          name="list"
          label={t("Email addresses")}
          placeholder="ada@example.com, grace@example.com"
          isOptional
        />
        <Field
          name="file"
          type="file"
          label={t("Or a CSV file")}
          hint={t("Its columns are email and, if you want, role, allowance and period.")}
          isOptional
        />
      </>
    ),
  });
}

interface MembersProps {
  account: Account;
  calls: MemberCalls;
  /** What only an admin can do, for the account and for each person. */
  forAdmin?: { actions: ComponentChildren; rowActions: (member: Member) => ComponentChildren };
}

export function Members({ account, calls, forAdmin }: MembersProps) {
  const members = usePaged(calls.list);
  const myId = session.value!.user_id;
  const defaults = {
    spending_cap: account.member_spending_cap,
    cap_period: account.member_cap_period,
  };
  const editDefaults = () =>
    showAllowanceForm(t("Allowance of new members"), defaults, (cap) =>
      calls.setDefaults({
        member_spending_cap: cap.spending_cap,
        member_cap_period: cap.cap_period,
      }),
    );
  const editAllowance = (member: Member) =>
    showAllowanceForm(t("Allowance of {name}", { name: member.name }), member, (cap) =>
      calls.change(member.id, cap).then(refreshCredits),
    );
  const remove = ({ id, name }: Member) =>
    confirmLoss(
      t("Delete {name}?", { name }),
      t("Their keys, conversations and files will be gone for good."),
      () => calls.remove(id),
    );
  const rowActions = (member: Member) =>
    (forAdmin || (!member.is_admin && member.id !== myId)) && (
      <>
        {!member.is_admin && (
          <Button
            kind="quiet"
            onClick={() => attempt(calls.change(member.id, { is_manager: !member.is_manager }))}
          >
            {member.is_manager ? t("Make member") : t("Make manager")}
          </Button>
        )}
        {forAdmin?.rowActions(member)}
        <IconButton
          icon={Gauge}
          label={t("Set the allowance")}
          onClick={() => editAllowance(member)}
        />
        <IconButton
          icon={Trash2}
          label={t("Delete")}
          disabled={isUnclaimed(member, account) || member.id === myId}
          onClick={() => remove(member)}
        />
      </>
    );
  const columns: Column<Member>[] = [
    { title: t("Name"), cell: (member) => nameOf(member, account) },
    { title: t("Role"), cell: (member) => <Badge>{roleOf(member)}</Badge> },
    { title: t("Allowance"), cell: describeCap },
    { title: t("Charged"), class: "right", cell: (member) => formatExactMoney(member.spent) },
    actionsColumn(rowActions),
  ];
  const actions = (
    <>
      <Button icon={Gauge} onClick={editDefaults}>
        {t("New members: {allowance}", { allowance: describeCap(defaults) })}
      </Button>
      <Button icon={Users} onClick={() => showInviter(calls)}>
        {t("Invite from a list")}
      </Button>
      {forAdmin?.actions}
    </>
  );
  return (
    <Section
      title={t("People")}
      about={t(
        "Members see their own usage. Managers see everyone's, invite people and set allowances.",
      )}
      actions={actions}
    >
      <PagedTable from={members} columns={columns} />
    </Section>
  );
}

export function MembersPage() {
  const own = useLiveResource(() => get<Account>("/v1/account"));
  return (
    <Loaded from={own}>{(account) => <Members account={account} calls={ownMembers} />}</Loaded>
  );
}
