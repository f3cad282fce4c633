import { Pause, Pencil, Play, Plus, Repeat, Scale, Trash2 } from "lucide-preact";
import * as api from "../../net/admin";
import type { Account } from "../../net/admin";
import { usePaged, useLiveResource } from "../../state/loading";
import { navigate } from "../../state/route";
import { refreshCredits, session } from "../../state/session";
import { attempt } from "../../state/toasts";
import { formatExactMoney, formatTime } from "../../text/format";
import { t } from "../../text/i18n";
import { distinctNames } from "../../text/names";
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
import { ToolServers } from "./ToolServers";
import { Users } from "./Users";

const pageOf = (account: Account) => `#/admin/accounts/${account.id}`;

function showTransfer(account: Account, kind: api.TransferKind) {
  const isTopUp = kind === "topups";
  const once = crypto.getRandomValues(new Uint32Array(4)).join("-");
  showForm({
    title: isTopUp ? t("Add credit to {name}", { name: account.name }) : t("Correct the balance"),
    submit: isTopUp ? t("Add credit") : t("Save"),
    onSubmit: async (field) => {
      const body = { amount: readAmount(field("amount")), reason: field("reason") };
      const warning = t("{name} already got {amount} for the same reason in the last 20 hours.", {
        name: account.name,
        amount: formatExactMoney(body.amount),
      });
      await payOnce(warning, (isConfirmedRepeat) =>
        // Also after a failure: the credit may have moved although its reply was lost.
        api
          .transfer(account.id, kind, body, isConfirmedRepeat ? once : undefined)
          .finally(refreshCredits),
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

function showEditor(account: Account) {
  showForm({
    title: t("Edit account"),
    submit: t("Save"),
    onSubmit: (field) =>
      api.changeAccount(account.id, {
        name: field("name"),
        low_balance: readAmount(field("low_balance")) || null,
      }),
    children: (
      <>
        <Field name="name" label={t("Name")} initial={account.name} />
        <AmountField
          name="low_balance"
          label={t("Low-balance alert")}
          hint={t("Below this amount, the server calls its webhook.")}
          initial={editableAmount(account.low_balance)}
          isOptional
        />
      </>
    ),
  });
}

async function showRecurringTopUp({ id }: Account) {
  const { amount, period } = await api.getRecurringTopUp(id);
  showForm({
    title: t("Recurring top-up"),
    submit: t("Save"),
    onSubmit: (field) =>
      api
        .setRecurringTopUp(id, {
          amount: readCap(field, "amount").spending_cap,
          period: field("cap_period"),
        })

        .then(refreshCredits),
    children: (
      <>
        <p class="muted">
          {t("It is paid once in each period, the first time now. Leave it empty for none.")}
        </p>
        <div class="field-grid">
          <CapFields
            name="amount"
            label={t("Amount")}
            given={{ spending_cap: amount, cap_period: period }}
            periods={["month", "day"]}
          />
        </div>
      </>
    ),
  });
}

function menuOf(account: Account): MenuItem[] {
  const { id, name } = account;
  const items = [
    { icon: Pencil, label: t("Edit account"), onChoose: () => showEditor(account) },
    {
      icon: Repeat,
      label: t("Recurring top-up"),
      onChoose: () => attempt(showRecurringTopUp(account)),
    },
    {
      icon: Scale,
      label: t("Correct the balance"),
      onChoose: () => showTransfer(account, "adjustments"),
    },
  ];
  // Admins must not lock themselves out.
  if (id === session.value?.account_id) return items;
  const isActive = account.status === "active";
  const resume = () => attempt(api.setSuspended(id, false));
  const suspend = () =>
    confirmLoss(
      t("Suspend {name}?", { name }),
      t(
        "Until it is resumed, its keys stop working and its people cannot sign in, admins included.",
      ),
      () => api.setSuspended(id, true),
    );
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
      onChoose: isActive ? suspend : resume,
    },
    { icon: Trash2, label: t("Delete"), onChoose: remove, isDangerous: true },
  ];
}

const statusOf = (account: Account) => (account.status === "active" ? t("Active") : t("Suspended"));

function AccountDetails({ account }: { account: Account }) {
  const actions = (
    <>
      <Button kind="primary" icon={Plus} onClick={() => showTransfer(account, "topups")}>
        {t("Add credit")}
      </Button>
      <Menu label={t("Account options")} items={menuOf(account)} />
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
      <Users account={account} />
      <Keys
        calls={api.keysOf(account.id)}
        change={api.changeKey}
        listUsers={() => api.allUsers(account.id)}
        isSuspended={account.status === "suspended"}
      />
      <AllowedHosts accountId={account.id} />
      <ToolServers accountId={account.id} />
      <Payments account={account.id} />
      <Ledger path={api.ledgerOf(account.id)} />
    </>
  );
}

function OneAccount({ id }: { id: string }) {
  const account = useLiveResource(() => api.getAccount(id));
  return <Loaded from={account}>{(value) => <AccountDetails account={value} />}</Loaded>;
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
  const nameOf = distinctNames(accounts.value ?? []);
  const columns: Column<Account>[] = [
    { title: t("Name"), cell: (account) => <a href={pageOf(account)}>{nameOf(account)}</a> },
    {
      title: t("Status"),
      cell: (account) => (
        <Badge tone={account.status === "active" ? "good" : "warn"}>{statusOf(account)}</Badge>
      ),
    },
    { title: t("Created"), class: "nowrap", cell: (account) => formatTime(account.created_at) },
    { title: t("Balance"), class: "right", cell: (account) => formatExactMoney(account.balance) },
    actionsColumn((account) => (
      <Button
        kind="quiet"
        icon={Plus}
        onClick={() => showTransfer({ ...account, name: nameOf(account) }, "topups")}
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
