import { useLayoutEffect, useRef } from "preact/hooks";
import { tableNodes } from "../markdown/sanitize";

/** A data frame that code showed. Only its cells' text and spans are kept. */
export function ResultTable({ html }: { html: string }) {
  const frame = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => frame.current!.replaceChildren(tableNodes(html) ?? ""), [html]);
  return <div ref={frame} class="table-frame cells result-table" tabIndex={0} />;
}
