import { signal } from "@preact/signals";
import { Menu, Wallet } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { credits } from "../../state/session";
import { formatMoney } from "../../text/format";
import { t } from "../../text/i18n";
import { IconButton } from "../ui/controls";

const LOW_BALANCE = 0.25;

/** On a narrow screen, the sidebar slides over the page. */
export const isDrawerOpen = signal(false);

function Balance() {
  if (!credits.value) return null;
  const left = credits.value.allowance?.left;
  const isAllowance = typeof left === "string" && Number(left) < Number(credits.value.balance);
  const balance = isAllowance ? left : credits.value.balance;
  const amount = formatMoney(balance);
  return (
    <a
      class={`balance ${Number(balance) < LOW_BALANCE ? "low" : ""}`}
      href="#/account/usage"
      aria-label={t(isAllowance ? "Left of your allowance: {amount}" : "Balance: {amount}", {
        amount,
      })}
      title={t("Exactly {amount} credits", { amount: balance })}
    >
      <Wallet />
      {amount}
    </a>
  );
}

export function TopBar(props: { title: string; isChat?: boolean; children?: ComponentChildren }) {
  useEffect(() => void (document.title = `${props.title} · Sandgate`), [props.title]);
  return (
    <header class={`top-bar ${props.isChat ? "of-chat" : ""}`}>
      <IconButton
        class="when-narrow"
        icon={Menu}
        label={t("Open the menu")}
        onClick={() => (isDrawerOpen.value = true)}
      />
      <h1>{props.title}</h1>
      {props.children}
      <Balance />
    </header>
  );
}
