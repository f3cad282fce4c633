"""`pip_command.py PYTHON ARGUMENT...` does what `PYTHON -m pip ARGUMENT...` should.

Packages from the registry join the workspace's packages. For any other destination, such as a
virtual environment, the installer fetches the wheels and the real pip does the rest.
"""

import json
import os
import subprocess
import sys
import tomllib
from importlib import metadata
from optparse import Values
from pathlib import Path
from typing import Any, NoReturn

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from sandgate_runner import search_path
from sandgate_runner.installs import gateway

PIP = [sys.executable, "-P", "-m", "pip"]
WITHOUT_REGISTRY = ["--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed"]
DEFAULT_BUILD_NEEDS = ["setuptools", "wheel"]


def spec_of(requirement: Requirement) -> str:
    extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
    return f"{requirement.name}{extras}{requirement.specifier}"


def applying(texts: list[str], extras: tuple[str, ...] = ()) -> list[Requirement]:
    return [
        need
        for need in map(Requirement, texts)
        if not need.marker or any(need.marker.evaluate({"extra": each}) for each in ("", *extras))
    ]


def is_satisfied(requirement: Requirement) -> bool:
    try:
        installed = metadata.distribution(requirement.name)
    except metadata.PackageNotFoundError:
        return False
    needs = applying(installed.requires or [], tuple(requirement.extras))
    return requirement.specifier.contains(installed.version, prereleases=True) and (
        not requirement.extras
        or all(
            is_satisfied(need) for need in needs if need.marker and need.name != requirement.name
        )
    )


def is_built_in(name: str) -> bool:
    return any(metadata.distributions(name=name, path=[search_path.RUNTIME_FOLDER]))


class Wishes:
    """What a command line asks for, with its requirements files."""

    def __init__(self, options: Values, words: list[str]) -> None:
        from pip._internal.network.session import PipSession
        from pip._internal.req import constructors, parse_requirements

        items = [constructors.install_req_from_line(word) for word in words]
        items += map(constructors.install_req_from_editable, getattr(options, "editables", []))
        for is_constraint, field in ((False, "requirements"), (True, "constraints")):
            for path in getattr(options, field, []):
                lines = parse_requirements(path, PipSession(), constraint=is_constraint)
                items += map(constructors.install_req_from_parsed_requirement, lines)
        items = [item for item in items if item.match_markers()]
        self.projects = [item for item in items if item.link and not item.constraint]
        self.links = [(item.link, item.editable) for item in self.projects if item.link]
        named = [(item, Requirement(str(item.req))) for item in items if not item.link]
        self.named = [need for item, need in named if not item.constraint]
        self.constraints = [need for item, need in named if item.constraint]

    def project_arguments(self) -> list[str]:
        return [f"--editable={link.url}" if editable else link.url for link, editable in self.links]

    def build_needs(self) -> list[Requirement]:
        texts: list[str] = []
        for link, editable in self.links:
            settings = Path(link.file_path if link.is_file else "/", "pyproject.toml")
            stated = tomllib.loads(settings.read_text()) if settings.is_file() else {}
            system = stated.get("build-system", {})
            texts += [] if link.is_wheel else system.get("requires", DEFAULT_BUILD_NEEDS)
            # hatchling asks for it only once it runs.
            if editable and system.get("build-backend") == "hatchling.build":
                texts.append("editables")
        return applying(texts)

    def project_needs(self) -> list[Requirement]:
        if not self.projects:
            return []
        add_to_workspace([need for need in self.build_needs() if not is_satisfied(need)])
        dry_run = ["install", "--dry-run", "--quiet", "--report=-", *WITHOUT_REGISTRY]
        report = json.loads(run([*PIP, *dry_run, *self.project_arguments()], subprocess.PIPE))
        extras = tuple(extra for project in self.projects for extra in project.extras)
        found = [item["metadata"] for item in report["install"]]
        own = {canonicalize_name(project["name"]) for project in found}
        needs = applying([text for each in found for text in each.get("requires_dist", [])], extras)
        return [need for need in needs if canonicalize_name(need.name) not in own]

    def merged(self, more: list[Requirement]) -> list[Requirement]:
        """One requirement for each name."""
        by_name: dict[str, Requirement] = {}
        for need in (*self.named, *more):
            known = by_name.setdefault(canonicalize_name(need.name), need)
            known.specifier &= need.specifier
            known.extras |= need.extras
        for constraint in self.constraints:
            if limited := by_name.get(canonicalize_name(constraint.name)):
                limited.specifier &= constraint.specifier
        return list(by_name.values())


def run(command: list[str], output: int | None = None) -> bytes:
    outcome = subprocess.run(command, stdout=output, check=False)
    if outcome.returncode != 0:
        sys.exit(outcome.returncode)
    return outcome.stdout


def add_to_workspace(needs: list[Requirement], removals: tuple[str, ...] = ()) -> list[str]:
    """Returns what was installed, such as "tabulate-0.9.0"."""
    if not needs and not removals:
        return []
    folder = [search_path.PACKAGES_FOLDER]
    before = {f"{each.name}-{each.version}" for each in metadata.distributions(path=folder)}
    specs = [f"remove:pip:{name}" for name in removals] + [f"pip:{spec_of(n)}" for n in needs]
    pins = gateway.ask("add", specs)["pins"]["python"]
    return [name for pin in pins if (name := pin.replace("==", "-")) not in before]


def install_in_workspace(wishes: Wishes, options: Values) -> None:
    say = print if not options.quiet else lambda _: None
    needs = wishes.merged([] if options.ignore_dependencies else wishes.project_needs())
    # A built-in library moves only when a version is named, as code is written for that one.
    upgraded = [need for need in needs if options.upgrade and not is_built_in(need.name)]
    lacking = [need for need in needs if need in upgraded or not is_satisfied(need)]
    for need in needs:
        if need not in lacking:
            say(f"Requirement already satisfied: {spec_of(need)} ({metadata.version(need.name)})")
    if lacking:
        # The satisfied ones too, so that their bounds hold while the others are resolved.
        bounded = [need for need in needs if need in lacking or need.specifier]
        added = add_to_workspace(bounded, tuple(need.name for need in upgraded))
        say(f"Successfully installed {' '.join(added)}" if added else "Nothing had to change.")
    if wishes.projects:
        place = [f"--prefix={search_path.PROJECTS_PREFIX}", *["--quiet"] * options.quiet]
        run([*PIP, "install", *WITHOUT_REGISTRY, *place, *wishes.project_arguments()])


def uninstall(wishes: Wishes) -> None:
    names = tuple(need.name for need in wishes.named)
    add_to_workspace([], names)
    for name in names:
        if is_built_in(name):
            print(f"{name} is built in, and keeps the version that it came with.")
        elif any(metadata.distributions(name=name, path=[search_path.PACKAGES_FOLDER])):
            print(f"{name} stays, because another package needs it.")
        else:
            print(f"Successfully uninstalled {name}")


def run_on_wheels(command: list[str], wishes: Wishes) -> None:
    needs = wishes.merged(wishes.project_needs() + wishes.build_needs())
    if not needs:
        run(command)
        return
    with gateway.delivery("wheels", [f"pip:{spec_of(need)}" for need in needs]):
        os.environ.update(PIP_NO_INDEX="1", PIP_FIND_LINKS=gateway.DELIVERY_FOLDER)
        run(command)


def become(command: list[str]) -> NoReturn:
    os.execv(command[0], command)


def main() -> None:
    os.environ.update(gateway.PLAIN_TOOLS)
    from pip._internal.cli.main_parser import parse_command
    from pip._internal.commands import create_command
    from pip._internal.exceptions import PipError

    python, *arguments = sys.argv[1:]
    real = [python, "-P", "-m", "pip", *arguments]
    is_runtime = os.path.dirname(python) == os.path.dirname(sys.executable)
    try:
        name, rest = parse_command(arguments)
        command: Any = create_command(name)
        options, words = command.parse_args(rest)
        wishes = Wishes(options, words)
    except PipError as error:
        sys.exit(f"ERROR: {error}")
    is_elsewhere = not is_runtime or name in ("download", "wheel")
    if name == "uninstall":
        return become(real) if is_elsewhere else uninstall(wishes)
    is_elsewhere = is_elsewhere or options.target_dir or options.prefix_path or options.dry_run
    if options.no_index or options.index_url != command.parser.defaults["index_url"]:
        become(real if is_elsewhere else [*real, f"--prefix={search_path.PROJECTS_PREFIX}"])
    if is_elsewhere or not (wishes.named or wishes.projects):
        run_on_wheels(real, wishes)
    else:
        install_in_workspace(wishes, options)


if __name__ == "__main__":
    main()
