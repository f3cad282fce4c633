// Turns a cell, which may be written as a module, into a script with the same line numbers.
import vm from "node:vm";

// A later cell can declare a name again only with the same word, so `const` at the top becomes `let`.
const WORDS_TO_REWRITE = /(?<![\w$.])(import|export)\b|(?<=^(?:\S.*; ?)?)const\b/gm;
const STATIC_IMPORT =
  /^import\s*(?:([\w$\s,*]*(?:\{[^}]*\})?)\s*from\s*)?(["'][^"'\n]+["'])(?:\s*(?:with|assert)\s*(\{[^}]*\}))?/;
const ASSIGNMENT = /(^|[;\n])\s*[\w$.[\]]+\s*[-+*/]?=[^=>][^;\n]*;?\s*$/;
const ENDS_IN_BLOCK = /\n\}\s*$/;

function compiles(source) {
  try {
    new vm.SourceTextModule(source);
    return true;
  } catch {
    return false;
  }
}

// Without a parser: a stray character breaks code, but not a string or a comment. In code that is
// broken anyway, only the imports must go, or they would be reported instead of the fault.
function thoseInCode(source, positions) {
  const isSound = positions.length > 0 && compiles(source);
  return positions.filter((at) =>
    isSound
      ? !compiles(`${source.slice(0, at)}@${source.slice(at)}`)
      : at === 0 || source[at - 1] === "\n",
  );
}

function declareImport([whole, names = "", specifier, attributes]) {
  const load = `await sandgate.import(${specifier}${attributes ? `, { with: ${attributes} }` : ""})`;
  const [, first, everything, listed] = names
    .trim()
    .match(/^([\w$]+)?\s*,?\s*(?:\*\s*as\s+([\w$]+))?(?:\{([^}]*)\})?/);
  const declarations = [
    first && `{ default: ${first} } = ${load}`,
    everything && `${everything} = ${load}`,
    listed && `{ ${listed.replace(/\/\/.*/g, "").replace(/\s+as\s+/g, ": ")} } = ${load}`,
  ].filter(Boolean);
  const statement = declarations.length > 0 ? `let ${declarations.join(", ")}` : `void ${load}`;
  return `${statement.replaceAll("\n", " ")};${whole.replace(/[^\n]/g, "")}`;
}

function rewrite(text) {
  const statement = text.match(STATIC_IMPORT);
  if (statement) {
    return declareImport(statement) + text.slice(statement[0].length);
  }
  return text
    .replace(/^import(?=\s*\()/, "sandgate.import")
    .replace(/^import\.meta\b/, "sandgate.meta")
    .replace(/^export\s+(default\s+|(?=const|let|var|class|function|async|\{))/, "")
    .replace(/^const\b/, "let  ");
}

export function toScript(source) {
  let script = source;
  const words = Array.from(source.matchAll(WORDS_TO_REWRITE), (match) => match.index);
  for (const at of thoseInCode(source, words).reverse()) {
    script = script.slice(0, at) + rewrite(script.slice(at));
  }
  return { script, endsInValue: !ASSIGNMENT.test(source) && !ENDS_IN_BLOCK.test(source) };
}
