import { Pencil, Plus, RefreshCw, Undo2 } from "lucide-preact";
import { useState } from "preact/hooks";
import * as api from "../../net/catalogue";
import type { Catalogue, CatalogueModel } from "../../net/catalogue";
import { useAction, useLiveResource } from "../../state/loading";
import { loadModels } from "../../state/models";
import { attempt } from "../../state/toasts";
import { formatCompact, formatExactMoney, formatTime } from "../../text/format";
import { isEnglish, t, type Phrase } from "../../text/i18n";
import { editableAmount, readAmount, readCount } from "../account/typedNumbers";
import { Button, IconButton } from "../ui/controls";
import { confirmLoss, showForm } from "../ui/dialogs";
import { AmountField, Field, type Fields } from "../ui/forms";
import { actionsColumn, Section, Table, type Column } from "../ui/layout";
import { Loaded, Notice, Problem } from "../ui/states";

const SOURCES: Record<CatalogueModel["source"], Phrase> = {
  built_in: "built in",
  feed: "from the price feed",
  admin: "set here",
  config: "from the config file",
};

function typedFields(field: Fields, model: Partial<CatalogueModel>): api.ModelFields {
  const fields: api.ModelFields = { ...model.admin_fields };
  for (const price of ["input", "output", "cache_read"]) {
    const amount = readAmount(field(price));
    fields[price] = amount ? Number(amount) : undefined;
  }
  const context = readCount(field("context"));
  if (context !== null && context !== model.context) fields.context = context;
  return fields;
}

const refreshPicker = () => attempt(loadModels());

function editModel(model: Partial<CatalogueModel>) {
  const cached = model.admin_fields?.cache_read;
  showForm({
    title: model.id ?? t("Add a model"),
    submit: t("Save"),
    onSubmit: (field) =>
      api.setModel(model.id ?? field("id").trim(), typedFields(field, model)).then(refreshPicker),
    children: (
      <>
        {!model.id && <Field name="id" label={t("Model")} placeholder="anthropic/claude-opus-6" />}
        <small>{t("Prices are the provider's, in US dollars per million tokens.")}</small>
        <div class="field-grid">
          <AmountField name="input" label={t("Input")} initial={editableAmount(model.input)} />
          <AmountField name="output" label={t("Output")} initial={editableAmount(model.output)} />
          <AmountField
            name="cache_read"
            label={t("Cached input")}
            initial={typeof cached === "number" ? editableAmount(String(cached)) : ""}
            isOptional
          />
          <Field
            name="context"
            label={t("Context, in tokens")}
            initial={String(model.context ?? "")}
            isOptional
          />
        </div>
      </>
    ),
  });
}

interface Props {
  catalogue: Catalogue;
}

function Freshness({ catalogue }: Props) {
  const { refreshes, refreshed_at, problem, unpriced } = catalogue;
  return (
    <>
      {problem && (
        <Notice tone="bad" title={t("The last refresh changed nothing")}>
          {isEnglish() ? (
            problem
          ) : (
            <details>
              <summary>{t("The server's message, in English")}</summary>
              <span lang="en">{problem}</span>
            </details>
          )}
        </Notice>
      )}
      {unpriced.map(({ id, charges }) => (
        <Notice key={id} tone="warn" title={id}>
          {t(
            "Calls charged at its family's highest price: {charges}. A price refunds the excess.",
            {
              charges,
            },
          )}
          <Button onClick={() => editModel({ id })}>{t("Set its price")}</Button>
        </Notice>
      ))}
      <small>
        {refreshed_at && t("Last refreshed: {time}.", { time: formatTime(refreshed_at) })}{" "}
        {!refreshes && t("The daily refresh is turned off.")}
      </small>
    </>
  );
}

function ModelTable({ catalogue }: Props) {
  const [search, setSearch] = useState("");
  const reset = ({ id }: CatalogueModel) =>
    confirmLoss(t("Reset {name}?", { name: id }), t("What was set here for it is removed."), () =>
      api.resetModel(id).then(refreshPicker),
    );
  const columns: Column<CatalogueModel>[] = [
    { title: t("Model"), cell: (model) => model.id },
    { title: t("Input"), class: "right", cell: (model) => formatExactMoney(model.input) },
    { title: t("Output"), class: "right", cell: (model) => formatExactMoney(model.output) },
    { title: t("Context"), class: "right", cell: (model) => formatCompact(model.context) },
    { title: t("Prices"), cell: (model) => t(SOURCES[model.source]) },
    actionsColumn((model) => (
      <>
        {model.source !== "config" && (
          <IconButton icon={Pencil} label={t("Edit")} onClick={() => editModel(model)} />
        )}
        {model.admin_fields && (
          <IconButton icon={Undo2} label={t("Reset")} onClick={() => reset(model)} />
        )}
      </>
    )),
  ];
  const wanted = search.trim().toLowerCase();
  const rows = catalogue.data.filter(
    (model) =>
      (model.is_configured || model.admin_fields) && model.id.toLowerCase().includes(wanted),
  );
  return (
    <>
      <div class="field">
        <input
          type="search"
          aria-label={t("Search models")}
          placeholder={t("Search models")}
          onInput={(event) => setSearch(event.currentTarget.value)}
        />
      </div>
      <Table rows={rows} columns={columns} />
    </>
  );
}

export function ModelsPage() {
  const catalogue = useLiveResource(api.getCatalogue);
  const refreshing = useAction();
  const refresh = () => refreshing.run(() => api.refreshCatalogue().then(refreshPicker));
  return (
    <Section
      title={t("Models")}
      about={t("The models of the connected providers. A price that you set outlasts a refresh.")}
      actions={
        <>
          <Button icon={RefreshCw} onClick={refresh}>
            {t("Refresh now")}
          </Button>
          <Button icon={Plus} onClick={() => editModel({})}>
            {t("Add a model")}
          </Button>
        </>
      }
    >
      <Problem error={refreshing.error} />
      <Loaded from={catalogue}>
        {(loaded) => (
          <>
            <Freshness catalogue={loaded} />
            <ModelTable catalogue={loaded} />
          </>
        )}
      </Loaded>
    </Section>
  );
}
