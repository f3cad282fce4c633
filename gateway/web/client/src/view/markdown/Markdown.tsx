// Markdown becomes elements directly and never HTML text, so markup in an answer stays text.
import type { MarkedToken, Token, Tokens } from "marked";
import { h, type ComponentChildren } from "preact";
import { useContext, useEffect, useMemo, useRef, useState } from "preact/hooks";
import { t } from "../../text/i18n";
import { CurrentVersion } from "../chat/FileChip";
import { PlaceContext, sourceOf } from "../chat/place";
import { RunnableCode } from "../chat/RunnableCode";
import { DownloadLink } from "../files/Download";
import { lex, type MathToken } from "./lexer";
import { decodeEntities } from "./sanitize";

const WEB_ADDRESS = /^(https?:\/\/|mailto:)/i;
const WORKSPACE_PREFIX = /^(sandbox:|file:\/\/)?(\/workspace\/|\/mnt\/data\/|\.\/)|^sandbox:\/?/;
const DEEPEST_NESTING = 40;

/** The file of the workspace that a link means, if it cannot mean anything else. */
function workspacePath(href: string): string | undefined {
  try {
    const path = decodeURIComponent(href.replace(WORKSPACE_PREFIX, ""));
    const isPlain = path.split("/").every((part) => !["", ".", ".."].includes(part));
    return isPlain && !/^#|:/.test(path) ? path : undefined;
  } catch {
    return undefined;
  }
}

function Link({ href, children }: { href: string; children: ComponentChildren }) {
  const place = useContext(PlaceContext);
  if (WEB_ADDRESS.test(href)) {
    return (
      <a href={href} title={href} target="_blank" rel="noopener noreferrer">
        {children}
      </a>
    );
  }
  const path = workspacePath(href);
  if (!path) return <>{children}</>;
  const source = sourceOf(place, path, place.copyOf(path));
  return (
    <>
      <DownloadLink url={source.url} path={path}>
        {children}
      </DownloadLink>
      {source.mayHaveChanged && (
        <>
          {" "}
          <CurrentVersion />
        </>
      )}
    </>
  );
}

// Loading a remote image would tell its host whatever the answer put in the address.
function Image({ href, text }: { href: string; text: string }) {
  const place = useContext(PlaceContext);
  const [isBroken, setBroken] = useState(false);
  const path = workspacePath(href);
  if (path && place.shownCharts.includes(path)) return null;
  if (!path || isBroken) return <Link href={href}>{`${t("Image")}: ${text || href}`}</Link>;
  const { url } = sourceOf(place, path, place.copyOf(path));
  return <img src={url} alt={text} onError={() => setBroken(true)} />;
}

function Formula({ text, isDisplay }: { text: string; isDisplay: boolean }) {
  const element = useRef<HTMLSpanElement>(null);
  useEffect(() => {
    element.current!.textContent = text;
    void import("./typeset").then(({ typeset }) => {
      if (element.current) typeset(text, element.current, isDisplay);
    });
  }, [text, isDisplay]);
  return <span ref={element} class={isDisplay ? "formula display" : "formula"} />;
}

type Render = (tokens: Token[] | undefined) => ComponentChildren;

function table({ header, rows }: Tokens.Table, inner: Render) {
  const cells = (tag: "th" | "td", row: Tokens.TableCell[]) =>
    row.map((cell) => h(tag, { class: cell.align ?? undefined }, inner(cell.tokens)));
  return (
    <div class="table-frame" tabIndex={0}>
      <table>
        <thead>
          <tr>{cells("th", header)}</tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr>{cells("td", row)}</tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function list({ ordered, items }: Tokens.List, inner: Render) {
  const numbers = items.map((item) => (ordered ? parseInt(item.raw) : undefined));
  // "1." on every line is Markdown's way to ask for counting.
  const counts = numbers.every((number) => number === 1);
  const rows = items.map((item, at) => (
    <li class={item.task ? "task" : undefined} value={counts ? undefined : numbers[at]}>
      {inner(item.tokens)}
    </li>
  ));
  return ordered ? <ol start={numbers[0]}>{rows}</ol> : <ul>{rows}</ul>;
}

function render(token: MarkedToken | MathToken, depth: number): ComponentChildren {
  if (depth > DEEPEST_NESTING) return token.raw;
  const inner: Render = (tokens) => tokens?.map((child) => render(child as MarkedToken, depth + 1));
  switch (token.type) {
    case "paragraph":
      return <p>{inner(token.tokens)}</p>;
    case "heading":
      return h(`h${Math.min(6, token.depth + 1)}`, {}, inner(token.tokens));
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return h(token.type, {}, inner(token.tokens));
    case "br":
    case "hr":
      return h(token.type, {});
    case "text":
      return token.tokens ? inner(token.tokens) : decodeEntities(token.text);
    case "escape":
      return token.text;
    case "codespan":
      return <code>{token.text}</code>;
    case "code":
      return <RunnableCode code={token.text} language={token.lang?.split(/\s/)[0] ?? ""} />;
    case "list":
      return list(token, inner);
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "table":
      return table(token, inner);
    case "link":
      return <Link href={token.href}>{inner(token.tokens)}</Link>;
    case "image":
      return <Image key={token.href} href={token.href} text={token.text} />;
    case "math":
      return <Formula text={token.text} isDisplay={token.isDisplay} />;
    case "html":
      if (/^<br\s*\/?>$/i.test(token.raw)) return <br />;
      return token.block ? <p class="verbatim">{token.raw.trimEnd()}</p> : token.raw;
    default:
      return null;
  }
}

// While text streams in, only the last block changes.
function Block({ token }: { token: Token }) {
  return <>{useMemo(() => render(token as MarkedToken, 0), [token.raw])}</>;
}

export function Markdown({ text }: { text: string }) {
  const tokens = useMemo(() => lex(text), [text]);
  return (
    <div class="prose">
      {tokens.map((token) => (
        <Block token={token} />
      ))}
    </div>
  );
}
