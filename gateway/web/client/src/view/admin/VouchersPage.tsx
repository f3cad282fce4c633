import { Plus, Ticket, Trash2 } from "lucide-preact";
import { issueVouchers, listVouchers, revokeVoucher, type Voucher } from "../../net/admin";
import { usePaged } from "../../state/loading";
import { formatExactMoney, formatTime } from "../../text/format";
import { t } from "../../text/i18n";
import { ExpiryField, readExpiry } from "../account/expiry";
import { readAmount, readCount } from "../account/typedNumbers";
import { Badge, Button, IconButton } from "../ui/controls";
import { confirmLoss, showDialog, showForm } from "../ui/dialogs";
import { AmountField, Field, type Fields } from "../ui/forms";
import { actionsColumn, Copyable, PagedTable, Section, type Column } from "../ui/layout";
import { Empty } from "../ui/states";
import { payOnce } from "./payOnce";

async function issue(field: Fields, isConfirmedRepeat: boolean) {
  const { data } = await issueVouchers({
    amount: readAmount(field("amount")),
    count: readCount(field("count")),
    note: field("note"),
    expires_at: readExpiry(field),
    confirm_repeat: isConfirmedRepeat,
  });
  const content = (
    <div class="stack">
      <p>{t("Copy the codes now. They will not be shown again.")}</p>
      <Copyable text={data.map((voucher) => voucher.code).join("\n")} />
    </div>
  );
  showDialog({ title: t("Voucher codes"), content });
}

function Status({ status }: Voucher) {
  const words = {
    open: t("Unused"),
    redeemed: t("Redeemed"),
    revoked: t("Revoked"),
    expired: t("Expired"),
  };
  return <Badge tone={status === "open" ? "good" : "plain"}>{words[status]}</Badge>;
}

const redeemerOf = (voucher: Voucher) =>
  [voucher.redeemer_user_name, voucher.redeemer_account_name].filter(Boolean).join(" · ") || null;

export function VouchersPage() {
  const vouchers = usePaged(listVouchers);
  const create = () =>
    showForm({
      title: t("New vouchers"),
      submit: t("Create"),
      onSubmit: (field) =>
        payOnce(
          t(
            "The same vouchers were made in the last 20 hours. If their codes were lost, revoke them.",
          ),
          (isConfirmedRepeat) => issue(field, isConfirmedRepeat),
        ),
      children: (
        <>
          <div class="field-grid">
            <AmountField name="amount" label={t("Amount")} />
            <Field name="count" type="number" label={t("How many")} initial="1" />
          </div>
          <Field name="note" label={t("Note")} isOptional />
          <ExpiryField />
        </>
      ),
    });
  const revoke = ({ id, hint }: Voucher) =>
    confirmLoss(
      hint ? t("Revoke {name}?", { name: `…${hint}` }) : t("Revoke this voucher?"),
      t("This cannot be undone."),
      () => revokeVoucher(id),
    );
  const columns: Column<Voucher>[] = [
    { title: t("Voucher code"), class: "nowrap", cell: ({ hint }) => hint && <code>…{hint}</code> },
    { title: t("Amount"), cell: (voucher) => formatExactMoney(voucher.amount) },
    { title: t("Status"), cell: Status },
    { title: t("Redeemed by"), cell: redeemerOf },
    { title: t("Note"), cell: (voucher) => voucher.note || null },
    { title: t("Created"), class: "nowrap", cell: (voucher) => formatTime(voucher.created_at) },
    {
      title: t("Expires"),
      class: "nowrap",
      cell: ({ expires_at }) => expires_at && formatTime(expires_at),
    },
    actionsColumn(
      (voucher) =>
        voucher.status === "open" && (
          <IconButton icon={Trash2} label={t("Revoke")} onClick={() => revoke(voucher)} />
        ),
    ),
  ];
  return (
    <Section
      title={t("Vouchers")}
      about={t("A voucher is a code that adds credit once, to the account of whoever redeems it.")}
      actions={
        <Button icon={Plus} onClick={create}>
          {t("New vouchers")}
        </Button>
      }
    >
      <PagedTable
        from={vouchers}
        columns={columns}
        empty={<Empty icon={Ticket} title={t("No vouchers yet")} />}
      />
    </Section>
  );
}
