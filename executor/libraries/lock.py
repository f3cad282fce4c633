"""Writes requirements.lock from requirements.in, with the hashes of the wheels for Linux."""

import itertools
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import Any

from packaging import markers, tags, utils

FOLDER = Path(__file__).parent
MINOR_VERSIONS = (11, 12, 13)
MACHINES = ("x86_64", "aarch64")
OLDEST_GLIBC_MINOR = 36  # Debian 12's.


def resolve() -> list[dict[str, Any]]:
    command = [sys.executable, "-m", "uv", "pip", "compile", "--quiet", "--format=pylock.toml"]
    command += ["--universal", f"--python-version=3.{MINOR_VERSIONS[0]}", "--only-binary=:all:"]
    command += ["--fork-strategy=fewest", "--native-tls", str(FOLDER / "requirements.in")]
    return list(tomllib.loads(subprocess.check_output(command, text=True))["packages"])


def tags_of(minor: int, machine: str) -> set[tags.Tag]:
    platforms = [f"manylinux_2_{glibc}_{machine}" for glibc in range(5, OLDEST_GLIBC_MINOR + 1)]
    platforms.append(f"manylinux2014_{machine}")
    return {
        *tags.cpython_tags((3, minor), [f"cp3{minor}"], platforms),
        *tags.compatible_tags((3, minor), f"cp3{minor}", platforms),
    }


def hashes_of(package: dict[str, Any]) -> set[str]:
    """Empty for a package that Linux does not need."""
    found = set()
    for minor, machine in itertools.product(MINOR_VERSIONS, MACHINES):
        system = {
            "python_version": f"3.{minor}",
            "python_full_version": f"3.{minor}.0",
            "platform_machine": machine,
        }
        if "marker" in package and not markers.Marker(package["marker"]).evaluate(system):
            continue
        usable = tags_of(minor, machine)
        fitting = {
            wheel["hashes"]["sha256"]
            for wheel in package["wheels"]
            if usable & utils.parse_wheel_filename(wheel["url"].rpartition("/")[2])[3]
        }
        if not fitting:
            sys.exit(f"{package['name']} has no wheel for Python 3.{minor} on {machine}")
        found |= fitting
    return found


def main() -> None:
    lines = [
        "# Written by `./run lock` from requirements.in.",
        "# python: " + " ".join(f"3.{minor}" for minor in MINOR_VERSIONS),
        "# machines: " + " ".join(MACHINES),
    ]
    for package in resolve():
        if hashes := hashes_of(package):
            pin = f"{package['name']}=={package['version']}"
            lines.append(" \\\n    --hash=sha256:".join([pin, *sorted(hashes)]))
    (FOLDER / "requirements.lock").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
