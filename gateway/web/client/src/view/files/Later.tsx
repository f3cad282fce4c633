import type { ComponentChildren } from "preact";
import { useResource } from "../../state/loading";
import { Problem } from "../ui/states";

interface Props<T> {
  load: () => Promise<T>;
  children: (module: T) => ComponentChildren;
}

/** Draws with a module that is loaded on first use. After an upgrade its name is gone, hence reload. */
export function Later<T>({ load, children }: Props<T>) {
  const { value, error } = useResource(load);
  if (error) return <Problem error={{ code: "network" }} retry={() => location.reload()} />;
  return value ? <>{children(value)}</> : null;
}
