// The account and admin pages: #/AREA/PAGE/ITEM.
import type { FunctionComponent } from "preact";
import { route } from "../../state/route";
import { session } from "../../state/session";
import { t, type Phrase } from "../../text/i18n";
import { CreditPage } from "../account/CreditPage";
import { FilesPage } from "../account/FilesPage";
import { KeysPage } from "../account/Keys";
import { MembersPage } from "../account/Members";
import { RequestsPage } from "../account/RequestsPage";
import { SecretsPage } from "../account/SecretsPage";
import { SettingsPage } from "../account/SettingsPage";
import { UsagePage } from "../account/UsagePage";
import { AccountsPage } from "../admin/AccountsPage";
import { AuditPage } from "../admin/AuditPage";
import { ModelsPage } from "../admin/ModelsPage";
import { ProvidersPage } from "../admin/ProvidersPage";
import { RoutingPage } from "../admin/RoutingPage";
import { SpendPage } from "../admin/SpendPage";
import { VouchersPage } from "../admin/VouchersPage";
import { ProjectPage } from "../projects/ProjectPage";
import { Notice } from "../ui/states";
import { TopBar } from "./TopBar";

interface Tab {
  id: string;
  title: Phrase;
  Page: FunctionComponent<{ item: string }>;
  isForManagers?: boolean;
}

const ACCOUNT_TABS: Tab[] = [
  { id: "usage", title: "Usage", Page: UsagePage },
  { id: "credit", title: "Buy credit", Page: CreditPage },
  { id: "members", title: "People", Page: MembersPage, isForManagers: true },
  { id: "requests", title: "Requests", Page: RequestsPage },
  { id: "files", title: "Files", Page: FilesPage },
  { id: "keys", title: "API keys", Page: KeysPage },
  { id: "secrets", title: "Secrets", Page: SecretsPage },
  { id: "settings", title: "Settings", Page: SettingsPage },
];

const ADMIN_TABS: Tab[] = [
  { id: "spend", title: "Spending", Page: SpendPage },
  { id: "accounts", title: "Accounts", Page: AccountsPage },
  { id: "requests", title: "Requests", Page: RequestsPage },
  { id: "vouchers", title: "Vouchers", Page: VouchersPage },
  { id: "providers", title: "Providers", Page: ProvidersPage },
  { id: "models", title: "Models", Page: ModelsPage },
  { id: "routing", title: "Routing", Page: RoutingPage },
  { id: "audit", title: "Audit log", Page: AuditPage },
];

const bringIntoView = (tab: Element | null) =>
  tab?.scrollIntoView({ inline: "center", block: "nearest" });

export function Pages() {
  const [area, page, item = ""] = route.value;
  if (area === "project") return <ProjectPage key={page} id={page ?? ""} />;
  const isAdminArea = area === "admin";
  const title = isAdminArea ? t("Admin") : t("Account");
  const tabs = (isAdminArea ? ADMIN_TABS : ACCOUNT_TABS).filter(
    (tab) => !tab.isForManagers || session.value?.is_manager,
  );
  const current = tabs.find((tab) => tab.id === page) ?? tabs[0]!;
  const isAllowed = !isAdminArea || session.value?.is_admin;
  return (
    <>
      <TopBar title={title} />
      <div class="page" key={route.value.join("/")}>
        {isAllowed ? (
          <>
            <nav class="tabs" aria-label={title}>
              {tabs.map((tab) => (
                <a
                  href={`#/${area}/${tab.id}`}
                  aria-current={tab === current && "page"}
                  ref={tab === current ? bringIntoView : undefined}
                >
                  {t(tab.title)}
                </a>
              ))}
            </nav>
            <current.Page item={item} />
          </>
        ) : (
          <Notice>{t("These pages are for admins.")}</Notice>
        )}
      </div>
    </>
  );
}
