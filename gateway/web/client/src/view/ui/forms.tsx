import type { ComponentChildren, TargetedSubmitEvent } from "preact";
import { useId } from "preact/hooks";
import { ApiError } from "../../net/http";
import { useAction } from "../../state/loading";
import { aboutField, explain } from "../../text/errors";
import { t } from "../../text/i18n";
import { Button } from "./controls";
import { Problem } from "./states";

/** Gives the text of the field with this name; empty for a box that is not ticked. */
export type Fields = (name: string) => string;

export interface FormProps {
  submit: string;
  isDangerous?: boolean;
  onSubmit: (field: Fields, form: HTMLFormElement) => Promise<unknown>;
  onCancel?: () => void;
  children: ComponentChildren;
}

type Control = HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement;

const controlsOf = (form: HTMLFormElement) => [
  ...form.querySelectorAll<Control>("input, textarea, select"),
];
const labelOf = (control: Control) => control.labels?.[0]?.textContent ?? control.ariaLabel ?? "";

/** The browser would say it in its own language, which need not be the page's. */
function problemOf(control: Control): string {
  const { valueMissing, tooShort, badInput } = control.validity;
  if (valueMissing && !badInput) return t("is required");
  if (!tooShort) return t("is not valid");
  return t("needs at least {least} characters", { least: control.getAttribute("minlength")! });
}

/** The API's name can say more than the form's, as in "member_spending_cap" or "hosts[2]". */
function controlFor(form: HTMLFormElement, apiField: string): Control | undefined {
  const field = apiField.replace(/[[.].*/, "");
  const controls = controlsOf(form).filter(({ name }) => name);
  return (
    controls.find(({ name }) => name === field) ??
    controls.find(({ name }) => field.endsWith(`_${name}`))
  );
}

function blame(control: Control, explanation: string): Error {
  control.setAttribute("aria-invalid", "true");
  control.focus();
  return new Error(explanation);
}

async function checkAndSubmit(form: HTMLFormElement, onSubmit: FormProps["onSubmit"]) {
  const controls = controlsOf(form);
  for (const control of controls) control.removeAttribute("aria-invalid");
  const invalid = controls.find((control) => !control.checkValidity());
  if (invalid) throw blame(invalid, aboutField(labelOf(invalid), problemOf(invalid)));
  const data = new FormData(form);
  try {
    await onSubmit((name) => (data.get(name) as string | null) ?? "", form);
  } catch (error) {
    const refused = error instanceof ApiError && controlFor(form, error.field);
    throw refused ? blame(refused, explain(error, labelOf(refused))) : error;
  }
}

/** What was typed stays when it is refused, and the field at fault gets the focus. */
export function Form({ submit, isDangerous, onSubmit, onCancel, children }: FormProps) {
  const action = useAction();
  function send(event: TargetedSubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    const form = event.currentTarget;
    action.run(() => checkAndSubmit(form, onSubmit));
  }
  return (
    <form class="form" noValidate onSubmit={send}>
      {children}
      <Problem error={action.error} />
      <div class="actions">
        {onCancel && <Button onClick={onCancel}>{t("Cancel")}</Button>}
        <button class={`button ${isDangerous ? "danger" : "primary"}`} aria-busy={action.isBusy}>
          {submit}
        </button>
      </div>
    </form>
  );
}

interface FieldProps {
  name: string;
  label: string;
  hint?: string;
  initial?: string;
  isOptional?: boolean;
}

interface InputProps extends FieldProps {
  type?: "password" | "date" | "number" | "file";
  placeholder?: string;
  autocomplete?: string;
  inputMode?: "decimal";
  minLength?: number;
  maxLength?: number;
  pattern?: string;
  max?: string;
  list?: string;
}

interface ControlAttributes {
  id: string;
  name: string;
  required: boolean;
  "aria-describedby": string | undefined;
}

function Labelled(props: FieldProps & { control: (own: ControlAttributes) => ComponentChildren }) {
  const id = useId();
  const hintId = props.hint ? `${id}-hint` : undefined;
  const required = !props.isOptional;
  return (
    <div class="field">
      <label for={id}>{props.label}</label>
      {props.control({ id, name: props.name, required, "aria-describedby": hintId })}
      {props.hint && <small id={hintId}>{props.hint}</small>}
    </div>
  );
}

export function Field({ name, label, hint, initial, isOptional, ...rest }: InputProps) {
  // Preact types <input> as one union member per `type`, which a variable cannot pick.
  const attributes = { autocomplete: "off", ...rest } as object;
  return (
    <Labelled
      {...{ name, label, hint, isOptional }}
      control={(own) => <input {...own} {...attributes} defaultValue={initial} />}
    />
  );
}

export function TextField(props: FieldProps & { placeholder?: string }) {
  const { placeholder, initial } = props;
  return (
    <Labelled
      {...props}
      control={(own) => <textarea {...own} {...{ placeholder }} rows={3} defaultValue={initial} />}
    />
  );
}

/** Hides its text as a password field does, but keeps line breaks, which a PEM key needs. */
export function SecretField(props: FieldProps & { minLength: number }) {
  const control = (own: ControlAttributes) => (
    <textarea
      {...own}
      rows={3}
      minLength={props.minLength}
      autocomplete="off"
      autocapitalize="off"
      autocorrect="off"
      spellcheck={false}
      style={{ "-webkit-text-security": "disc" }}
    />
  );
  return <Labelled {...props} control={control} />;
}

export function SelectField(props: FieldProps & { options: [string, string][] }) {
  const options = props.options.map(([value, text]) => (
    <option value={value} selected={value === props.initial}>
      {text}
    </option>
  ));
  return <Labelled {...props} isOptional control={(own) => <select {...own}>{options}</select>} />;
}

export function Checkbox({ name, label }: FieldProps) {
  return (
    <label class="checkbox">
      <input type="checkbox" name={name} />
      {label}
    </label>
  );
}

export const AmountField = (props: InputProps) => <Field inputMode="decimal" {...props} />;
