// Waiting, emptiness and failure.
import { CircleAlert, Info, LoaderCircle, type LucideIcon } from "lucide-preact";
import type { ComponentChildren } from "preact";
import type { Resource } from "../../state/loading";
import { explain } from "../../text/errors";
import { t } from "../../text/i18n";
import { Button, type Tone } from "./controls";

export const Spinner = () => <LoaderCircle class="spinner" />;

export function Waiting() {
  return (
    <div class="waiting" role="status" aria-label={t("Loading")}>
      <Spinner />
    </div>
  );
}

interface NoticeProps {
  tone?: Tone;
  title?: string;
  actions?: ComponentChildren;
  children: ComponentChildren;
}

export function Notice({ tone = "plain", title, actions, children }: NoticeProps) {
  return (
    <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      {tone === "bad" || tone === "warn" ? <CircleAlert /> : <Info />}
      <div>
        {title && <strong>{title}</strong>}
        <div>{children}</div>
        {actions && <div class="actions">{actions}</div>}
      </div>
    </div>
  );
}

export function Problem({ error, retry }: { error: unknown; retry?: () => void }) {
  if (!error) return null;
  return (
    <Notice tone="bad" actions={retry && <Button onClick={retry}>{t("Try again")}</Button>}>
      {explain(error)}
    </Notice>
  );
}

export function Empty(props: { icon: LucideIcon; title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <props.icon />
      <strong>{props.title}</strong>
      {props.children && <p>{props.children}</p>}
    </div>
  );
}

export function Loaded<T>(props: { from: Resource<T>; children: (value: T) => ComponentChildren }) {
  const { value, error, reload } = props.from;
  return (
    <>
      <Problem error={error} retry={reload} />
      {value === undefined ? !error && <Waiting /> : props.children(value)}
    </>
  );
}
