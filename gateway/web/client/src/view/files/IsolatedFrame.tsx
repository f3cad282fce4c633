import { useLayoutEffect, useRef } from "preact/hooks";
import { isolatedFrame } from "./isolation";

interface Props {
  html: string;
  title: string;
  runsScripts?: boolean;
}

export function IsolatedFrame({ html, title, runsScripts }: Props) {
  const holder = useRef<HTMLDivElement>(null);
  useLayoutEffect(
    () => holder.current!.replaceChildren(isolatedFrame(html, title, runsScripts)),
    [html, runsScripts],
  );
  return <div ref={holder} class="isolated" />;
}
