import { ALL_USAGE, listShortfalls, SHORTFALLS, type Shortfall } from "../../net/admin";
import { usePaged } from "../../state/loading";
import { formatMoney, formatUtcTime } from "../../text/format";
import { t } from "../../text/i18n";
import { SpendReport } from "../account/SpendReport";
import { CsvLink, PagedTable, Section, type Column } from "../ui/layout";

function Shortfalls() {
  const shortfalls = usePaged(listShortfalls);
  if (!shortfalls.value?.length && !shortfalls.error) return null;
  const columns: Column<Shortfall>[] = [
    { title: t("When"), class: "nowrap", cell: (each) => formatUtcTime(each.created_at) },
    { title: t("Account"), cell: (each) => each.account_name },
    { title: t("Model"), cell: (each) => each.model },
    { title: t("Amount"), class: "right", cell: (each) => formatMoney(each.shortfall) },
  ];
  return (
    <Section
      title={t("Shortfalls")}
      about={t("These calls cost more than was set aside for them. You pay the difference.")}
      actions={<CsvLink path={SHORTFALLS} />}
    >
      <PagedTable from={shortfalls} columns={columns} />
    </Section>
  );
}

export function SpendPage() {
  return (
    <>
      <SpendReport path={ALL_USAGE} hasAccounts />
      <Shortfalls />
    </>
  );
}
