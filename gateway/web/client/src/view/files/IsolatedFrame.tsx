import { useLayoutEffect, useRef } from "preact/hooks";
import { isolatedFrame } from "./isolation";

export function IsolatedFrame({ html, title }: { html: string; title: string }) {
  const holder = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => holder.current!.replaceChildren(isolatedFrame(html, title)), [html]);
  return <div ref={holder} class="isolated" />;
}
