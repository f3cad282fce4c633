"""Does what `npm ARGUMENT...` should, for the commands that install.

Outside a project, packages join the workspace's packages. In a project, the installer builds its
node_modules from the dependencies alone, and the real npm then runs the scripts, in this sandbox.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, NoReturn

from sandgate_runner.installs import gateway

INSTALLING = ("install", "i", "add", "ci")
REMOVING = ("uninstall", "remove", "rm")
SECTIONS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
SENT_FIELDS = (*SECTIONS, "name", "version", "peerDependenciesMeta", "overrides")
SAVING_FLAGS = {
    "--save-dev": "-D",
    "--save-exact": "-E",
    "--save-optional": "-O",
    "--save-prod": "-P",
}
RESOLVING_FLAGS = {"--legacy-peer-deps": "--legacy-peer", "--force": "-f"}
FLAGS_WITH_VALUES = ("--omit", "--include", "--loglevel", "--cache")


def parse(arguments: list[str]) -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(prog="npm", add_help=False, allow_abbrev=False)
    for flag, short in (SAVING_FLAGS | RESOLVING_FLAGS).items():
        parser.add_argument(
            flag, short, dest="flags", action="append_const", const=flag, default=[]
        )
    for flag in FLAGS_WITH_VALUES:
        parser.add_argument(
            flag, dest="kept", action="append", default=[], type=f"{flag}={{}}".format
        )
    parser.add_argument("--global", "-g", dest="is_global", action="store_true")
    parser.add_argument("--no-save", action="store_true")
    parser.add_argument("--offline", action="store_true")
    parser.add_argument("--registry")
    parser.add_argument("--prefix", "-C", default=".")
    parser.add_argument("--workspace", "-w")
    parser.add_argument("words", nargs="*")
    options, others = parser.parse_known_intermixed_args(arguments)
    return options, others + options.kept


def become_npm(arguments: list[str]) -> NoReturn:
    real_path = os.environ["PATH"].replace("/sandgate/bin:", "")
    os.execv(shutil.which("npm", path=real_path) or "/usr/bin/npm", ["npm", *arguments])


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_text(encoding="utf-8-sig"))) if path.exists() else {}
    except (ValueError, TypeError) as error:
        sys.exit(f"npm error {path} is not a JSON object: {error}")


def write_json(path: Path, value: dict[str, Any]) -> None:
    path.write_text(json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def members_of(root: Path) -> list[str]:
    """The folders of the project's packages, its own first."""
    patterns = read_json(root / "package.json").get("workspaces", [])
    patterns = patterns.get("packages", []) if isinstance(patterns, dict) else patterns
    found = {file.parent for each in patterns for file in root.glob(f"{each}/package.json")}
    members = (folder.relative_to(root) for folder in found - {root})
    return ["", *sorted(str(member) for member in members if "node_modules" not in member.parts)]


def find_project(start: Path) -> tuple[Path, str] | None:
    """Its top folder, and the member that `start` is in."""
    folders = [path for path in (start, *start.parents) if (path / "package.json").is_file()]
    for root in folders[1:]:
        if (member := str(folders[0].relative_to(root))) in members_of(root):
            return root, member
    return (folders[0], "") if folders else None


def entries_of_old_lock(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    entries = {}
    for name, entry in tree.get("dependencies", {}).items():
        path = f"{prefix}node_modules/{name}"
        entries[path] = entry | {"dependencies": entry.get("requires", {})}
        entries[path].pop("requires", None)
        entries |= entries_of_old_lock(entry, f"{path}/")
    return entries


def merge_lock(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """The installer's entries have no URLs, so those of unchanged packages are kept."""
    same = (
        path for path in new if path in old and old[path].get("version") == new[path].get("version")
    )
    return old | new | {path: old[path] for path in same}


def save_dependencies(path: Path, resolved: dict[str, Any], sent: dict[str, Any]) -> None:
    manifest = read_json(path)
    for section in SECTIONS:
        # What the installer was not given, such as a folder, stays as it is.
        kept = {
            n: v for n, v in manifest.get(section, {}).items() if n not in sent.get(section, {})
        }
        if merged := kept | resolved.get(section, {}):
            manifest[section] = dict(sorted(merged.items()))
        else:
            manifest.pop(section, None)
    write_json(path, manifest)


def copy_modules(root: Path, members: list[str], hidden_lock: dict[str, Any]) -> None:
    for number, member in enumerate(members):
        modules = root / member / "node_modules"
        if modules.is_symlink():
            modules.unlink()
        shutil.rmtree(modules, ignore_errors=True)
        if (delivered := Path(gateway.DELIVERY_FOLDER, str(number))).exists():
            shutil.copytree(delivered, modules, symlinks=True)
    # By this file npm knows that what is there needs no download.
    (root / "node_modules").mkdir(exist_ok=True)
    write_json(root / "node_modules/.package-lock.json", hidden_lock)


def install_project(root: Path, member: str, options: argparse.Namespace, rest: list[str]) -> None:
    command, *specs = options.words
    members = members_of(root)
    manifests = {each: read_json(root / each / "package.json") for each in members}
    if options.workspace:
        named = (each for each in members if manifests[each].get("name") == options.workspace)
        member = next(named, os.path.normpath(options.workspace))
    lock_path = root / "package-lock.json"
    lock = read_json(lock_path)
    if command == "ci" and not lock:
        sys.exit("npm error `npm ci` needs a package-lock.json. Run `npm install` instead.")
    entries = lock.get("packages") or entries_of_old_lock(lock)
    project = {
        "manifests": [
            [each, {field: value for field, value in manifest.items() if field in SENT_FIELDS}]
            for each, manifest in manifests.items()
        ],
        "lock": entries,
        "member": member,
        "flags": options.flags,
    }
    with gateway.delivery("project", [f"npm:{spec}" for spec in specs], project=project) as answer:
        copy_modules(root, members, answer["hidden_lock"])
    os.chdir(root)
    if specs and not options.no_save:
        save_dependencies(root / member / "package.json", answer["saved"], answer["sent"])
    if not options.no_save:
        packages = merge_lock(entries, answer["lock"])
        if packages != entries:
            write_json(lock_path, {"lockfileVersion": 3, "requires": True, "packages": packages})
    scripts_flags = [flag for flag in rest if flag.startswith("--ignore-scripts")]
    rebuilt = subprocess.run(["npm", "rebuild", *scripts_flags], stdout=subprocess.DEVNULL)
    if rebuilt.returncode != 0 or options.no_save:
        sys.exit(rebuilt.returncode)
    print(f"added {len(answer['hidden_lock']['packages'])} packages")
    # It links the project's own packages, and runs the project's own scripts.
    resolving = [flag for flag in options.flags if flag in RESOLVING_FLAGS]
    become_npm(["install", "--prefer-offline", "--no-audit", "--no-fund", *resolving, *rest])


def main() -> None:
    options, rest = parse(sys.argv[1:])
    command, *specs = options.words or [""]
    is_local = any(spec.startswith((".", "/")) or ":" in spec for spec in specs)
    if command not in INSTALLING + REMOVING or options.registry or options.offline or is_local:
        become_npm(sys.argv[1:])
    project = None if options.is_global else find_project(Path(options.prefix).resolve())
    if project and command in INSTALLING:
        install_project(*project, options, rest)
    elif project or not specs:
        become_npm([*sys.argv[1:], "--no-audit"])
    elif command in REMOVING:
        gateway.ask("add", [f"remove:npm:{spec}" for spec in specs])
    else:
        pins = gateway.ask("add", [f"npm:{spec}" for spec in specs])["pins"]["node"]
        print(f"The workspace now has {', '.join(pins)}")


if __name__ == "__main__":
    main()
