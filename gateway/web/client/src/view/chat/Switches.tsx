// What the next answer may use.
import { Globe, Plug, ShieldCheck, SquareTerminal, type LucideIcon } from "lucide-preact";
import type { Chat } from "../../state/chat";
import { canRunCode, canSearch } from "../../state/models";
import { prefersCode, prefersSearch, prefersTools } from "../../state/preferences";
import { session } from "../../state/session";
import { attempt } from "../../state/toasts";
import { toolServers } from "../../state/toolServers";
import { t } from "../../text/i18n";

interface SwitchProps {
  icon: LucideIcon;
  label: string;
  shortLabel: string;
  isOn: boolean;
  onChange: (isOn: boolean) => void;
  disabled: boolean;
}

function Switch({ icon: Icon, label, shortLabel, isOn, onChange, disabled }: SwitchProps) {
  return (
    <button
      type="button"
      class="switch"
      role="switch"
      aria-label={label}
      aria-checked={isOn}
      disabled={disabled}
      onClick={() => onChange(!isOn)}
    >
      <Icon />
      <span class="when-wide">{label}</span>
      <span class="when-narrow">{shortLabel}</span>
      <span class="switch-track" />
    </button>
  );
}

export function Switches({ chat }: { chat: Chat }) {
  const keepsData = chat.keepsData.value;
  const maySearch = !keepsData && canSearch(chat.model.value);
  const mayUseTools = !keepsData && chat.hasCode();
  return (
    <div class="switches">
      <Switch
        icon={SquareTerminal}
        label={t("Run code")}
        shortLabel={t("Code")}
        isOn={chat.hasCode()}
        onChange={(isOn) => (prefersCode.value = chat.runsCode.value = isOn)}
        disabled={Boolean(session.value?.sandbox_problem) || !canRunCode(chat.model.value)}
      />
      <Switch
        icon={Globe}
        label={t("Web search")}
        shortLabel={t("Web")}
        isOn={maySearch && prefersSearch.value}
        onChange={(isOn) => (prefersSearch.value = isOn)}
        disabled={!maySearch}
      />
      {toolServers.value.length > 0 && (
        <Switch
          icon={Plug}
          label={t("Tools")}
          shortLabel={t("Tools")}
          isOn={mayUseTools && prefersTools.value}
          onChange={(isOn) => (prefersTools.value = isOn)}
          disabled={!mayUseTools}
        />
      )}
      <Switch
        icon={ShieldCheck}
        label={t("Keep my data in the sandbox")}
        shortLabel={t("Private data")}
        isOn={keepsData}
        onChange={(isOn) => attempt(chat.setKeepsData(isOn))}
        // An answer ends as it began, so the switch must not promise anything else.
        disabled={chat.isBusy.value}
      />
    </div>
  );
}
