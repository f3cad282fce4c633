"""What the installer's tools share: their folders, the registry, and its credential."""

import base64
import os
import subprocess
from pathlib import Path
from urllib.parse import unquote, urlsplit

TREE = Path("/workspace/tree")  # What goes into the cache.
SCRATCH = Path("/workspace/scratch")
URL = os.environ.get("REGISTRY", "")  # Empty for the tool's own default.
# Shorter parts of a URL are words such as "simple", which occur elsewhere in a message too.
MIN_TOKEN_LENGTH = 16


class ToolError(Exception):
    """Has what the tool said."""


def without_credentials(text: str) -> str:
    """The tools quote the registry's URL in their errors, which users get to read."""
    url = urlsplit(URL)
    sign_in = url.netloc.rpartition("@")[0]
    text = text.replace(f"//{sign_in}@", "//")
    secrets = [url.password or url.username or "", url.query]
    secrets.append(base64.b64encode(unquote(sign_in).encode()).decode())
    parts = [url.username or "", *url.path.split("/")]
    secrets += [part for part in parts if len(part) >= MIN_TOKEN_LENGTH]
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "****").replace(unquote(secret), "****")
    return text


def run(command: list[str], folder: Path, variables: dict[str, str]) -> None:
    environment = {**os.environ, "TMPDIR": str(SCRATCH), **variables}
    outcome = subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=False)
    if outcome.returncode != 0:
        raise ToolError((outcome.stdout + outcome.stderr).decode(errors="replace"))
