"""What clients attach to files. Workspaces keep no extended attributes, so it lies in a file."""

import json
import os

from sandgate_envd.calls import HOME

STORE = f"{HOME}/.e2b-metadata.json"

Table = dict[str, dict[str, str]]


def load() -> Table:
    try:
        with open(STORE) as file:
            return dict(json.load(file))
    except (OSError, ValueError, TypeError):
        return {}


def store(table: Table) -> None:
    with open(f"{STORE}.new", "w") as file:
        json.dump(table, file)
    os.replace(f"{STORE}.new", STORE)


def attach(path: str, values: dict[str, str]) -> None:
    table = load()
    if table.pop(path, {}) != values:
        store(table | {path: values} if values else table)


def follow(path: str, destination: str | None) -> None:
    """After `path` was moved there, or removed."""
    table = load()
    kept = {name: values for name, values in table.items() if name != destination}
    for name in [name for name in kept if f"{name}/".startswith(f"{path}/")]:
        values = kept.pop(name)
        if destination:
            kept[destination + name.removeprefix(path)] = values
    if kept != table:
        store(kept)
