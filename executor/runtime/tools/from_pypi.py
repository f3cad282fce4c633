"""The installer's work with pip. It takes wheels only, since building a package runs its code."""

import mmap
import os
import shutil
import sys
import sysconfig
from importlib import metadata
from pathlib import Path
from typing import Any

import registry
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version
from registry import SCRATCH, TREE, ToolError

BUILT_IN = Path(sysconfig.get_path("purelib"))
OLD_NUMPY = "numpy<2"
MAX_REPAIRS = 4
ADVISORY_THREADS = 8
ADVISORY_TIMEOUT_S = 30
ADVISORY_FIELDS = ("id", "aliases", "fixed_in", "summary", "details", "withdrawn", "published")
MAX_ADVISORY_CHARACTERS = 2000
# With the tree as its environment, pip counts the built-in libraries as installed, and leaves them.
START_PIP = (
    f"import runpy, sys; sys.prefix = '{TREE}'; runpy.run_module('pip', run_name='__main__')"
)

Libraries = dict[str, metadata.Distribution]


def default_urls(*_: object) -> list[str]:
    from pip._internal.models.index import PyPI

    return [PyPI.simple_url, f"https://{PyPI.file_storage_domain}/"]


def pip(action: list[str], specs: list[str]) -> None:
    command = [sys.executable, "-c", START_PIP, *action, "--only-binary=:all:", "--quiet"]
    command += ["--no-cache-dir", "--no-input", "--retries=2", "--disable-pip-version-check"]
    variables = {"PIP_CONFIG_FILE": os.devnull, "PIP_CERT": os.environ["SSL_CERT_FILE"]}
    if registry.URL:
        variables["PIP_INDEX_URL"] = registry.URL
    if registry.URL.startswith("http://"):
        variables["PIP_TRUSTED_HOST"] = registry.URL.split("/")[2].rpartition("@")[2]
    registry.run([*command, "--", *specs], SCRATCH, variables)


def libraries_in(folder: Path) -> Libraries:
    return {canonicalize_name(d.name): d for d in metadata.distributions(path=[str(folder)])}


def site_folder() -> Path:
    return TREE / BUILT_IN.relative_to(sys.prefix)


def fill_tree(specs: list[str]) -> None:
    """If pip fails, the tree stays as it was."""
    earlier = TREE.rename(SCRATCH / "earlier")
    try:
        TREE.mkdir()
        pip(
            ["install", f"--prefix={TREE}", "--no-warn-script-location", "--no-warn-conflicts"],
            specs,
        )
    except ToolError:
        shutil.rmtree(TREE)
        earlier.rename(TREE)
        raise
    shutil.rmtree(earlier)


def needs_old_numpy(extension: Path) -> bool:
    """Wheels built for NumPy 1 do not say so. They look for its API under the old name only."""
    with extension.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as code:
        return (
            code.find(b"_ARRAY_API") >= 0
            and code.find(b"numpy.core.") >= 0
            and code.find(b"numpy._core") < 0
        )


def is_content(library: metadata.Distribution, present: Libraries) -> bool:
    for need in map(Requirement, library.requires or []):
        applies = not need.marker or need.marker.evaluate({"extra": ""})
        other = present.get(canonicalize_name(need.name))
        if applies and other and not need.specifier.contains(other.version, prereleases=True):
            return False
    return True


def repairs() -> list[str]:
    """What must be resolved together with the tree, so that everything can still be imported."""
    added = libraries_in(site_folder())
    built_in = libraries_in(BUILT_IN)
    present = built_in | added
    found = [
        name
        for name, library in built_in.items()
        if name not in added and added.keys() & built_in.keys() and not is_content(library, present)
    ]
    extensions = (path for path in site_folder().rglob("*.so") if path.stat().st_size > 0)
    if Version(present["numpy"].version).major >= 2 and any(map(needs_old_numpy, extensions)):
        found.append(OLD_NUMPY)
    return found


def install_and_repair(specs: list[str], may_conflict: bool) -> dict[str, object]:
    fill_tree(specs)
    warning = ""
    for _ in range(MAX_REPAIRS):
        if not (needed := repairs()):
            break
        specs = specs + needed
        try:
            fill_tree(specs)
        except ToolError as error:
            warning = f"no version of {', '.join(needed)} fits these packages"
            if not may_conflict:
                raise ToolError(f"{error}They would break what is built in: {warning}.") from None
            break
    added = libraries_in(site_folder()).values()
    return {"pins": sorted(f"{each.name}=={each.version}" for each in added), "warning": warning}


def names_in(specs: list[str]) -> dict[str, str]:
    return {canonicalize_name(Requirement(spec).name): spec for spec in specs}


def install(specs: list[str], _: str) -> dict[str, object]:
    # Whoever names a version of a built-in library gets it, even if no others fit it.
    built_in = libraries_in(BUILT_IN)
    replaces_by_name = any(
        name in built_in and not Requirement(spec).specifier.contains(built_in[name].version)
        for name, spec in names_in(specs).items()
    )
    return install_and_repair(specs, may_conflict=replaces_by_name)


def restore(pins: list[str], asked: str) -> dict[str, object]:
    """`asked` also has what an earlier runtime had built in, and what therefore has no pin."""
    answer: dict[str, Any] = install_and_repair(pins + asked.split(), may_conflict=True)
    return answer | {"pins": sorted((names_in(answer["pins"]) | names_in(pins)).values())}


def download_wheels(specs: list[str], _: str) -> dict[str, object]:
    pip(["download", f"--dest={TREE}"], specs)
    return {"wheels": sorted(os.listdir(TREE))}


def fetch_advisories(pins: list[str], _: str) -> dict[str, object]:
    """By pin. One that the registry does not know is left out."""
    from concurrent.futures import ThreadPoolExecutor

    import requests

    index, mark, query = (registry.URL or default_urls()[0]).partition("?")
    base = index.rstrip("/").removesuffix("/simple")

    def shortened(value: object) -> object:
        return value[:MAX_ADVISORY_CHARACTERS] if isinstance(value, str) else value

    def fetch(pin: str) -> list[dict[str, object]] | None:
        url = f"{base}/pypi/{pin.replace('==', '/')}/json{mark}{query}"
        reply = requests.get(url, timeout=ADVISORY_TIMEOUT_S, verify=os.environ["SSL_CERT_FILE"])
        if reply.status_code == requests.codes.not_found:
            return None
        reply.raise_for_status()
        # A mirror that has no advisories must not pass for one that found none.
        advisories = reply.json().get("vulnerabilities")
        if advisories is None:
            return None
        return [{key: shortened(each.get(key)) for key in ADVISORY_FIELDS} for each in advisories]

    with ThreadPoolExecutor(ADVISORY_THREADS) as threads:
        found = zip(pins, threads.map(fetch, pins), strict=True)
        return {pin: advisories for pin, advisories in found if advisories is not None}
