"""The installer's work with npm. It runs no scripts, and takes nothing but registry packages."""

import json
import re
import subprocess
from pathlib import Path
from typing import Any

import registry
from registry import SCRATCH, TREE, ToolError

PROJECT = SCRATCH / "project"
# A URL can hold a credential, and the other fields only make the lock longer.
UNKEPT_LOCK_FIELDS = ("resolved", "funding", "license", "deprecated")
SECTIONS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
PLAIN_LOCK_FIELDS = (
    "integrity dev optional devOptional peer peerDependenciesMeta os cpu libc engines bin "
    "hasInstallScript inBundle bundleDependencies"
)
PROJECT_FLAGS = "--save-dev --save-exact --save-optional --save-prod --legacy-peer-deps --force"
PART = r"[\w@][\w.@+-]*"
NAME = re.compile(rf"(@{PART}/)?{PART}", re.ASCII)
PATH = re.compile(rf"{PART}(/{PART})*", re.ASCII)
# A version, a range or a tag. npm would take anything else for a file, a URL or a repository.
RANGE = re.compile(
    rf"(npm:{NAME.pattern}@)?(?!\s*\.)(?!.*\.(tgz|tar|gz)\s*$)[\w ^~<>=|.*+$-]*", re.I
)


def default_urls(*_: object) -> list[str]:
    return subprocess.check_output(["npm", "config", "get", "registry"], text=True).split()


def npm(arguments: list[str], folder: Path) -> None:
    # Without git, since npm runs the build scripts of a dependency that comes from a repository.
    options = ["--ignore-scripts", "--git=/bin/false", "--install-links=false", "--no-audit"]
    options += ["--no-fund", "--loglevel=error", "--fetch-retries=1", f"--cache={SCRATCH}/cache"]
    variables = {"npm_config_registry": registry.URL} if registry.URL else {}
    registry.run(["npm", *options, *arguments], folder, variables)


def take_lock(path: Path) -> dict[str, Any]:
    """Removes one of npm's lock files, and returns its entries without their URLs."""
    entries: dict[str, Any] = json.loads(path.read_text())["packages"] if path.exists() else {}
    path.unlink(missing_ok=True)
    for entry in entries.values():
        for field in UNKEPT_LOCK_FIELDS:
            entry.pop(field, None)
    return entries


def install(specs: list[str], earlier_lock: str) -> dict[str, object]:
    manifest = TREE / "package.json"
    if earlier_lock:
        (TREE / "package-lock.json").write_text(earlier_lock)
        manifest.write_text(json.dumps(json.loads(earlier_lock)["packages"][""]))
        npm(["ci"], TREE)
    else:
        manifest.write_text("{}")
        npm(["install", "--", *specs], TREE)
    pins = []
    for name in json.loads(manifest.read_text())["dependencies"]:
        package = json.loads((TREE / "node_modules" / name / "package.json").read_text())
        pins.append(f"{name}@{package['version']}")
    take_lock(TREE / "node_modules/.package-lock.json")
    lock = {"lockfileVersion": 3, "packages": take_lock(TREE / "package-lock.json")}
    return {"pins": sorted(pins), "npm_lock": json.dumps(lock, separators=(",", ":"))}


def registry_ranges(ranges: dict[str, Any]) -> dict[str, Any]:
    """Overrides nest."""
    return {
        name: registry_ranges(wanted) if isinstance(wanted, dict) else wanted
        for name, wanted in ranges.items()
        if ":" not in name and (isinstance(wanted, dict) or RANGE.fullmatch(wanted))
    }


def cleaned(given: dict[str, Any], plain_fields: list[str]) -> dict[str, Any]:
    """Of a manifest or a lock's entry that code has sent, what can lead only to the registry."""
    kept = {field: given[field] for field in plain_fields if field in given}
    for field, form in (("name", NAME), ("version", RANGE)):
        if form.fullmatch(given.get(field, "/")):
            kept[field] = given[field]
    for section in (*SECTIONS, "overrides"):
        if section in given:
            kept[section] = registry_ranges(given[section])
    return kept


def is_from_registry(path: str, entry: dict[str, Any]) -> bool:
    is_published = "/-/" in entry.get("resolved", "/-/") and RANGE.fullmatch(
        entry.get("version", "/")
    )
    return bool(PATH.fullmatch(path) and "node_modules/" in path and is_published)


def lay_out(project: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Writes the project's manifests and lock, and returns the manifests by folder."""
    manifests = {at: cleaned(each, ["peerDependenciesMeta"]) for at, each in project["manifests"]}
    members = [member for member in manifests if member]
    if not all(map(PATH.fullmatch, members)) or project["member"] not in manifests:
        raise ToolError("The project has no such workspace, or one whose folder has an odd name.")
    manifests[""] |= {"workspaces": members} if members else {}
    for member, manifest in manifests.items():
        (PROJECT / member).mkdir(parents=True, exist_ok=True)
        (PROJECT / member / "package.json").write_text(json.dumps(manifest))
    entries = {
        path: cleaned(entry, PLAIN_LOCK_FIELDS.split())
        for path, entry in project["lock"].items()
        if is_from_registry(path, entry)
    }
    lock = {"lockfileVersion": 3, "packages": entries | manifests}
    (PROJECT / "package-lock.json").write_text(json.dumps(lock))
    return manifests


def install_project(specs: list[str], request: str) -> dict[str, object]:
    """The tree gets the node_modules of each manifest, by number, and no name of the user's."""
    project = json.loads(request)
    manifests = lay_out(project)
    member = project["member"]
    flags = [flag for flag in project["flags"] if flag in PROJECT_FLAGS.split()]
    if member and specs:
        flags += [f"--workspace={member}"]
        npm(["install", "--package-lock-only", *flags, "--", *specs], PROJECT)
        specs, flags = [], flags[:-1]
    npm(["install", *flags, "--", *specs], PROJECT)
    installed = take_lock(PROJECT / "node_modules/.package-lock.json")
    for path, entry in installed.items():
        if entry.get("link"):
            (PROJECT / path).unlink()
    for number, folder in enumerate(manifests):
        if (modules := PROJECT / folder / "node_modules").exists():
            modules.rename(TREE / str(number))

    def packages_of(entries: dict[str, Any]) -> dict[str, Any]:
        return {
            at: each for at, each in entries.items() if at not in manifests and "version" in each
        }

    return {
        "lock": packages_of(take_lock(PROJECT / "package-lock.json")),
        "hidden_lock": {"lockfileVersion": 3, "packages": packages_of(installed)},
        "sent": manifests[member],
        "saved": json.loads((PROJECT / member / "package.json").read_text()),
    }
