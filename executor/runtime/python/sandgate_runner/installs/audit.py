"""Gives pip-audit the two things that it needs from the registry, through the installer."""

import io
import json
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

import requests
from packaging.version import Version

from sandgate_runner.installs import gateway


class KnownAdvisories:
    """Answers in place of the registry's `/pypi/NAME/VERSION/json`."""

    def __init__(self, by_pin: dict[str, Any]) -> None:
        self.by_pin = by_pin

    def get(self, url: str, **_: Any) -> requests.Response:
        advisories = self.by_pin.get("==".join(url.split("/")[-3:-1]))
        response = requests.Response()
        response.status_code = 404 if advisories is None else 200
        response.raw = io.BytesIO(json.dumps({"vulnerabilities": advisories}).encode())
        return response


def adapt_advisories(pypi: Any) -> None:
    def query_all(service: Any, specs: Iterator[Any]) -> Iterator[Any]:
        wanted = list(specs)
        pins = [f"pip:{s.canonical_name}=={s.version}" for s in wanted if not s.is_skipped()]
        service.session = KnownAdvisories(gateway.ask("advisories", pins)["answer"] if pins else {})
        return map(service.query, wanted)

    pypi.PyPIService.query_all = query_all


def adapt_resolution(virtual_env: Any) -> None:
    """pip-audit would make a virtual environment and upgrade its pip, only for this dry run."""

    def resolve(environment: Any, _: str) -> None:
        command = [sys.executable, "-P", "-m", "pip", "install", "--dry-run", "--ignore-installed"]
        command += ["--quiet", "--report=-", *environment._install_args]
        outcome = subprocess.run(command, stdout=subprocess.PIPE, check=False)
        if outcome.returncode != 0:
            raise virtual_env.VirtualEnvError("The requirements could not be resolved.")
        found = (item["metadata"] for item in json.loads(outcome.stdout)["install"])
        environment._packages = [(each["name"], Version(each["version"])) for each in found]

    virtual_env.VirtualEnv.create = resolve
