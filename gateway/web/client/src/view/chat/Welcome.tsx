import { Calculator, ChartColumn, FileText, Play, Sheet, type LucideIcon } from "lucide-preact";
import type { Chat } from "../../state/chat";
import { hasNoProvider } from "../../state/models";
import { projectWithId } from "../../state/projects";
import { session } from "../../state/session";
import { attempt } from "../../state/toasts";
import { t, type Phrase } from "../../text/i18n";
import { Button } from "../ui/controls";
import { chooseFiles } from "../ui/DropZone";

interface Idea {
  icon: LucideIcon;
  title: Phrase;
  prompt: Phrase;
  needsFile?: boolean;
}

const IDEAS: Idea[] = [
  {
    icon: Sheet,
    title: "Explore a spreadsheet",
    prompt: "Summarise this table and chart what stands out.",
    needsFile: true,
  },
  {
    icon: FileText,
    title: "Write a report",
    prompt: "Turn this data into a one-page PDF report with a chart.",
    needsFile: true,
  },
  {
    icon: Calculator,
    title: "Work something out",
    prompt: "Compare a 20-year and a 30-year loan of 200,000 at 4%.",
  },
  {
    icon: ChartColumn,
    title: "Draw a chart",
    prompt: "Chart the hours of daylight in Madrid and Oslo over a year.",
  },
];

function Ideas({ chat }: { chat: Chat }) {
  function use(idea: Idea) {
    chat.draft.value = t(idea.prompt);
    document.querySelector<HTMLElement>(".composer textarea")?.focus();
    if (idea.needsFile && chat.uploads.items.value.length === 0) {
      chooseFiles((files) => void chat.uploads.add(files));
    }
  }
  return (
    <div class="ideas">
      {IDEAS.map((idea) => (
        <button onClick={() => use(idea)}>
          <idea.icon />
          <strong>{t(idea.title)}</strong>
          <span>{t(idea.prompt)}</span>
        </button>
      ))}
    </div>
  );
}

function FirstSteps({ chat }: { chat: Chat }) {
  const isAdmin = session.value?.is_admin;
  function tryDemo() {
    chat.draft.value ||= t("Show me a chart.");
    attempt(chat.sendDraft());
  }
  return (
    <>
      <h2>{t("No model is connected yet")}</h2>
      <p>
        {isAdmin
          ? t("Add a key from Anthropic, OpenAI, Google, DeepSeek or OpenRouter.")
          : t("Ask an admin to add a provider.")}{" "}
        {t("Meanwhile, the demo shows code running in the sandbox. It is not a language model.")}
      </p>
      <div class="actions">
        {isAdmin && (
          <a class="button primary" href="#/admin/providers">
            {t("Add a provider")}
          </a>
        )}
        <Button icon={Play} onClick={tryDemo} disabled={chat.isBusy.value}>
          {t("Try the demo")}
        </Button>
      </div>
    </>
  );
}

export function Welcome({ chat }: { chat: Chat }) {
  const project = projectWithId(chat.conversation.value?.project_id ?? chat.projectId);
  return (
    <div class="welcome">
      <div class="column">
        <span class="logo large" />
        {hasNoProvider.value ? (
          <FirstSteps chat={chat} />
        ) : (
          <>
            <h2>{project?.name ?? t("What shall we work on?")}</h2>
            <p>
              {t(
                "Ask in your own words. Any code runs in a sandbox, and you see what each answer costs.",
              )}
            </p>
            <Ideas chat={chat} />
          </>
        )}
      </div>
    </div>
  );
}
