import type { ComponentChildren, TargetedSubmitEvent } from "preact";
import { useId } from "preact/hooks";
import { useAction } from "../../state/loading";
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

/** What was typed stays when the server refuses it. */
export function Form({ submit, isDangerous, onSubmit, onCancel, children }: FormProps) {
  const action = useAction();
  function send(event: TargetedSubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    const form = event.currentTarget;
    const data = new FormData(form);
    action.run(() => onSubmit((name) => (data.get(name) as string | null) ?? "", form));
  }
  return (
    <form class="form" onSubmit={send}>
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
