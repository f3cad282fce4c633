const ID_TAIL = 6;

interface Named {
  id: string;
  name: string;
}

/** Names each of `all`. Those that share a name get the end of their id after it. */
export function distinctNames(all: Named[]): (one: Named) => string {
  const counts = new Map<string, number>();
  for (const { name } of all) counts.set(name, (counts.get(name) ?? 0) + 1);
  return ({ id, name }) => (counts.get(name)! > 1 ? `${name} (…${id.slice(-ID_TAIL)})` : name);
}
