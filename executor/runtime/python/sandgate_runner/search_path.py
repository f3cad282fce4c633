"""The order in which modules are found: Python's own, the user's, installed ones, the runtime's."""

import importlib.util
import os
import site
import sys
from importlib.machinery import ModuleSpec

SITE = f"lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages"
OUR_FOLDER = "/sandgate/python"
RUNTIME_FOLDER = f"/runtime/{SITE}"
# The workspace's packages, and what pip has built from the user's own projects.
PACKAGES_FOLDER = f"/packages/python/{SITE}"
PROJECTS_PREFIX = "/tmp/.local"
PROJECTS_FOLDER = f"{PROJECTS_PREFIX}/{SITE}"
ADDED_FOLDERS = (PROJECTS_FOLDER, PACKAGES_FOLDER)

seen: dict[str, tuple[int, int]] = {}


def arrange() -> None:
    sys.path[:] = [path for path in sys.path if path not in (OUR_FOLDER, *ADDED_FOLDERS)]
    position = sys.path.index(RUNTIME_FOLDER)
    sys.path[position:position] = [OUR_FOLDER, *ADDED_FOLDERS]
    sys.meta_path.append(LastFinder())
    refresh()


def add_working_folder() -> None:
    """As in a notebook, it comes after the standard library, which the runner needs."""
    sys.path[:] = [path for path in sys.path if path]
    sys.path.insert(sys.path.index(OUR_FOLDER) + 1, "")


def refresh() -> bool:
    """Takes in what has been installed since the last call, and says if there was anything."""
    has_changed = False
    for folder in ADDED_FOLDERS:
        try:
            status = os.stat(folder)
        except OSError:
            continue
        if seen.get(folder) != (status.st_ino, status.st_mtime_ns):
            seen[folder] = (status.st_ino, status.st_mtime_ns)
            sys.path_importer_cache.pop(folder, None)
            site.addsitedir(folder)
            has_changed = True
    return has_changed


class LastFinder:
    """Looks again before an import fails, since the code may just have run pip."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return importlib.util.find_spec(name) if path is None and refresh() else None


def replaced_modules() -> list[str]:
    """Those that are already imported, but of which another version has been installed since."""
    if not os.path.isdir(PACKAGES_FOLDER):
        return []
    names = {name.partition(".")[0] for name in os.listdir(PACKAGES_FOLDER) if name[0] != "_"}
    return sorted(
        name
        for name in names & sys.modules.keys()
        if (getattr(sys.modules[name], "__file__", None) or "").startswith(RUNTIME_FOLDER)
    )
