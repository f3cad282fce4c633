import type { ComponentChildren } from "preact";
import type { Resource } from "../../state/loading";
import { formatMoney } from "../../text/format";
import { t } from "../../text/i18n";
import { Button } from "../ui/controls";
import { Loaded, Notice } from "../ui/states";
import { explainFileError } from "./errors";

export function Previewed<T>(props: {
  from: Resource<T>;
  children: (value: T) => ComponentChildren;
}) {
  const { error, reload } = props.from;
  if (!error) return <Loaded {...props} />;
  return (
    <Notice tone="bad" actions={<Button onClick={reload}>{t("Try again")}</Button>}>
      {explainFileError(error)}
    </Notice>
  );
}

export function ConversionCost({ cost }: { cost: string }) {
  return (
    <small title={t("Exactly {amount} credits", { amount: cost })}>
      {t("The sandbox made this preview for {amount}.", { amount: formatMoney(cost) })}
    </small>
  );
}
