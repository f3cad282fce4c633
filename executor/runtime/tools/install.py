"""Runs in the installer's sandbox, which has no user's files or secrets.

`install.py ECOSYSTEM ACTION SPEC...` prints its answer as JSON, and fills /workspace/tree.
The registry, if one is configured, is in the variable REGISTRY. The job's code is further input.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path

import from_npm
import from_pypi
import registry

ACTIONS: dict[tuple[str, str], Callable[[list[str], str], object]] = {
    ("python", "registries"): from_pypi.default_urls,
    ("python", "install"): from_pypi.install,
    ("python", "restore"): from_pypi.restore,
    ("python", "wheels"): from_pypi.download_wheels,
    ("python", "advisories"): from_pypi.fetch_advisories,
    ("node", "registries"): from_npm.default_urls,
    ("node", "install"): from_npm.install,
    ("node", "restore"): from_npm.install,
    ("node", "project"): from_npm.install_project,
}


def main() -> None:
    ecosystem, action, *specs = sys.argv[1:]
    registry.TREE.mkdir(exist_ok=True)
    registry.SCRATCH.mkdir(exist_ok=True)
    try:
        print(json.dumps(ACTIONS[ecosystem, action](specs, Path("/tmp/.cell").read_text())))
    except registry.ToolError as error:
        sys.exit(registry.without_credentials(str(error).rstrip("\n")))
    except Exception as error:
        sys.exit(registry.without_credentials(f"{type(error).__name__}: {error}"))


if __name__ == "__main__":
    main()
