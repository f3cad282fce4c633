import { Marked, type Token, type TokenizerExtension, type Tokens } from "marked";

export interface MathToken {
  type: "math";
  raw: string;
  text: string;
  isDisplay: boolean;
}

const DISPLAY = /^\$\$([^]+?)\$\$|^\\\[([^]+?)\\\]/;
const PARENTHESES = /^\\\(([^]+?)\\\)/;
const DOLLARS = /^\$(?![\s$])([^$\n`]*?[^\s$\\`])\$/;
const SIGN_OF_MATHS = /[\\^_=+<>\n]/;
// What follows the second dollar in "$5-$10", "$A$1", "$HOME/$USER" and "$(pwd)/$(date)".
const NAME_OR_AMOUNT = /^(?!th\b)[\w{(]/;
// It breaks off, or it is a price and then words.
const NO_FORMULA = /[/:,;=(]$|[^^]-$|^\d[\d.,]* [a-z]{2,} /;

const math = (raw: string, text: string, isDisplay: boolean): MathToken => ({
  type: "math",
  raw,
  text: text.trim(),
  isDisplay,
});

/** "\[1\]" is a bracket that was escaped, and "$$ or $$$" are prices. */
function displayMath(source: string, isBlock: boolean): MathToken | undefined {
  const [raw, inDollars, inBrackets] = DISPLAY.exec(source) ?? [];
  const text = inDollars ?? inBrackets;
  if (!raw || !text) return undefined;
  const isAlone = isBlock && /^ *(\n|$)/.test(source.slice(raw.length));
  const isMaths = SIGN_OF_MATHS.test(text) || (inDollars && (isAlone || !/^[\s$]|\s$/.test(text)));
  return isMaths ? math(raw, text, true) : undefined;
}

function inlineMath(source: string, before: string): MathToken | undefined {
  const [enclosed, content] = PARENTHESES.exec(source) ?? [];
  if (enclosed && content) return math(enclosed, content, false);
  const [raw, text] = DOLLARS.exec(source) ?? [];
  if (!raw || !text || /[\w$]/.test(before) || NO_FORMULA.test(text)) return undefined;
  return NAME_OR_AMOUNT.test(source.slice(raw.length)) ? undefined : math(raw, text, false);
}

/** "A1*B1" and "2**3" are sums, "__init__" is a name, and "3~5" is a range. */
function plainSigns(source: string, before: string): Tokens.Escape | undefined {
  const product = /[\w)]/.test(before) ? /^\*(?=[\w($])|^\*\*(?=\d)/.exec(source) : null;
  const [raw] = product ?? /^__[a-z_]+__|^~(?!~)/.exec(source) ?? [];
  return raw ? { type: "escape", raw, text: raw } : undefined;
}

const extensions: TokenizerExtension[] = [
  { name: "math", level: "block", tokenizer: (source) => displayMath(source, true) },
  {
    name: "math",
    level: "inline",
    start: (source) => /\$|\\[([]/.exec(source)?.index,
    tokenizer(source, tokens) {
      const last = tokens.at(-1);
      const before = last?.type === "text" ? last.raw.slice(-1) : "";
      return displayMath(source, false) ?? inlineMath(source, before) ?? plainSigns(source, before);
    },
  },
];

const marked = new Marked({ gfm: true, extensions });

export function lex(text: string): Token[] {
  try {
    return marked.lexer(text);
  } catch {
    // Nested deeper than the stack.
    return [{ type: "html", raw: text, text, block: true, pre: false }];
  }
}
