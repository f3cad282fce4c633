import { Pause, Pencil, Play, Plus, Repeat, Scale, Trash2 } from "lucide-preact";
import * as api from "../../net/admin";
import type { Account } from "../../net/admin";
import { membersOf } from "../../net/team";
import { usePaged, useResource } from "../../state/loading";
import { navigate } from "../../state/route";
import { refreshCredits, session } from "../../state/session";
import { attempt } from "../../state/toasts";
import { formatMoney, formatTime } from "../../text/format";
import { t } from "../../text/i18n";
import { CapFields, readCap } from "../account/caps";
import { Payments } from "../account/CreditPage";
import { Keys } from "../account/Keys";
import { Ledger } from "../account/Ledger";
import { editableAmount, readAmount } from "../account/typedNumbers";
import { BalanceFigure } from "../account/UsagePage";
import { Badge, Button } from "../ui/controls";
import { confirmLoss, showForm } from "../ui/dialogs";
import { AmountField, Field } from "../ui/forms";
import { actionsColumn, Figure, PagedTable, Section, type Column } from "../ui/layout";
import { Menu, type MenuItem } from "../ui/Menu";
import { Loaded } from "../ui/states";
import { AllowedHosts } from "./AllowedHosts";
import { payOnce } from "./payOnce";
import { Users } from "./Users";

const pageOf = (account: Account) => `#/admin/accounts/${account.id}`;

function showTransfer(account: Account, kind: api.TransferKind, onDone: () => void) {
  const isTopUp = kind === "topups";
  const once = crypto.getRandomValues(new Uint32Array(4)).join("-");
  const refresh = () => {
    refreshCredits();
    onDone();
  };
  showForm({
    title: isTopUp ? t("Add credit to {name}", { name: account.name }) : t("Correct the balance"),
    submit: isTopUp ? t("Add credit") : t("Save"),
    onSubmit: async (field) => {
      const body = { amount: readAmount(field("amount")), reason: field("reason") };
      const warning = t("{name} already got {amount} for the same reason in the last 20 hours.", {
        name: account.name,
        amount: formatMoney(body.amount),
      });
      await payOnce(warning, (isConfirmedRepeat) =>
        // Also after a failure: the credit may have moved although its reply was lost.
        api.transfer(account.id, kind, body, isConfirmedRepeat ? once : undefined).finally(refresh),
      );
    },
    children: (
      <>
        <AmountField
          name="amount"
          label={t("Amount")}
          inputMode={isTopUp ? "decimal" : undefined}
          hint={
            isTopUp ? t("In US dollars, such as 25.00.") : t("A negative amount takes credit away.")
          }
        />
        <Field name="reason" label={t("Reason")} isOptional={isTopUp} />
      </>
    ),
  });
}

function showEditor(account: Account, onDone: () => void) {
  showForm({
    title: t("Edit account"),
    submit: t("Save"),
    onSubmit: (field) =>
      api
        .changeAccount(account.id, {
          name: field("name"),
          low_balance: readAmount(field("low")) || null,
        })
        .then(onDone),
    children: (
      <>
        <Field name="name" label={t("Name")} initial={account.name} />
        <AmountField
          name="low"
          label={t("Low-balance alert")}
          hint={t("Below this amount, the server calls its webhook.")}
          initial={editableAmount(account.low_balance)}
          isOptional
        />
      </>
    ),
  });
}

async function showRecurringTopUp({ id }: Account, onDone: () => void) {
  const { amount, period } = await api.getRecurringTopUp(id);
  showForm({
    title: t("Recurring top-up"),
    submit: t("Save"),
    onSubmit: (field) =>
      api
        .setRecurringTopUp(id, { amount: readCap(field).spending_cap, period: field("cap_period") })
        .then(onDone)
        .then(refreshCredits),
    children: (
      <>
        <p class="muted">
          {t("It is paid once in each period, the first time now. Leave it empty for none.")}
        </p>
        <div class="field-grid">
          <CapFields
            label={t("Amount")}
            given={{ spending_cap: amount, cap_period: period }}
            periods={["month", "day"]}
          />
        </div>
      </>
    ),
  });
}

function menuOf(account: Account, reload: () => void): MenuItem[] {
  const { id, name } = account;
  const items = [
    { icon: Pencil, label: t("Edit account"), onChoose: () => showEditor(account, reload) },
    {
      icon: Repeat,
      label: t("Recurring top-up"),
      onChoose: () => attempt(showRecurringTopUp(account, reload)),
    },
    {
      icon: Scale,
      label: t("Correct the balance"),
      onChoose: () => showTransfer(account, "adjustments", reload),
    },
  ];
  // Admins must not lock themselves out.
  if (id === session.value?.account_id) return items;
  const isActive = account.status === "active";
  const toggle = () => attempt(api.setSuspended(id, isActive).then(reload));
  const remove = () =>
    confirmLoss(
      t("Delete {name}?", { name }),
      t("Its balance, users, keys, conversations and files will be gone for good."),
      () => api.deleteAccount(id).then(() => navigate("#/admin/accounts", "replace")),
    );
  return [
    ...items,
    {
      icon: isActive ? Pause : Play,
      label: isActive ? t("Suspend") : t("Resume"),
      onChoose: toggle,
    },
    { icon: Trash2, label: t("Delete"), onChoose: remove, isDangerous: true },
  ];
}

const statusOf = (account: Account) => (account.status === "active" ? t("Active") : t("Suspended"));

function AccountDetails({ account, reload }: { account: Account; reload: () => void }) {
  const users = usePaged(membersOf(account.id).list);
  const actions = (
    <>
      <Button kind="primary" icon={Plus} onClick={() => showTransfer(account, "topups", reload)}>
        {t("Add credit")}
      </Button>
      <Menu label={t("Account options")} items={menuOf(account, reload)} />
    </>
  );
  return (
    <>
      <Section title={account.name} actions={actions}>
        <div class="pair">
          <BalanceFigure {...account} />
          <Figure label={t("Status")} value={statusOf(account)} note={account.id} />
        </div>
      </Section>
      <Users account={account} reloadAccount={reload} members={users} />
      <Keys
        calls={api.keysOf(account.id)}
        change={api.changeKey}
        listUsers={() => api.allUsers(account.id)}
        onIssued={users.reload}
      />
      <AllowedHosts accountId={account.id} />
      <Payments account={account.id} />
      <Ledger path={api.ledgerOf(account.id)} balance={account.balance} />
    </>
  );
}

function OneAccount({ id }: { id: string }) {
  const account = useResource(() => api.getAccount(id));
  return (
    <Loaded from={account}>
      {(value) => <AccountDetails account={value} reload={account.reload} />}
    </Loaded>
  );
}

function showCreator() {
  showForm({
    title: t("New account"),
    submit: t("Create"),
    onSubmit: async (field) => navigate(pageOf(await api.createAccount(field("name")))),
    children: <Field name="name" label={t("Name")} />,
  });
}

function AccountList() {
  const accounts = usePaged(api.listAccounts);
  const columns: Column<Account>[] = [
    { title: t("Name"), cell: (account) => <a href={pageOf(account)}>{account.name}</a> },
    {
      title: t("Status"),
      cell: (account) => (
        <Badge tone={account.status === "active" ? "good" : "warn"}>{statusOf(account)}</Badge>
      ),
    },
    { title: t("Created"), class: "nowrap", cell: (account) => formatTime(account.created_at) },
    { title: t("Balance"), class: "right", cell: (account) => formatMoney(account.balance) },
    actionsColumn((account) => (
      <Button
        kind="quiet"
        icon={Plus}
        onClick={() => showTransfer(account, "topups", accounts.reload)}
      >
        {t("Add credit")}
      </Button>
    )),
  ];
  return (
    <Section
      title={t("Accounts")}
      about={t(
        "An account is one balance, shared by its users and keys. Open one to invite people.",
      )}
      actions={
        <Button icon={Plus} onClick={showCreator}>
          {t("New account")}
        </Button>
      }
    >
      <PagedTable from={accounts} columns={columns} />
    </Section>
  );
}

export function AccountsPage({ item }: { item: string }) {
  return item ? <OneAccount id={item} /> : <AccountList />;
}
