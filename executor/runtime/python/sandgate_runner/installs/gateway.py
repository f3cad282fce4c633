"""Requests to the installer, which has a sandbox of its own. This one is frozen meanwhile."""

import contextlib
import fcntl
import json
import os
import socket
import sys
from collections.abc import Iterator
from typing import Any

ADDRESS = ("127.0.0.1", 3127)
DELIVERY_FOLDER = "/packages/delivery"
# Keeps the real tools from being led here again.
PLAIN_TOOLS = {"SANDGATE_PLAIN_TOOLS": "1"}


def ask(action: str, packages: list[str], **fields: Any) -> dict[str, Any]:
    """Exits with the installer's message if it fails."""
    request = {"action": action, "packages": packages, **fields}
    try:
        with socket.create_connection(ADDRESS) as link:
            link.sendall(json.dumps(request).encode() + b"\n")
            reply: dict[str, Any] = json.loads(link.makefile("rb").readline())
    except (OSError, ValueError):
        sys.exit("sandgate: the installer did not answer. It serves only while a cell runs.")
    if message := reply.get("message", "").rstrip("\n"):
        print(message, file=sys.stderr)
    if not reply["ok"]:
        sys.exit(1)
    return reply


@contextlib.contextmanager
def delivery(action: str, packages: list[str], **fields: Any) -> Iterator[dict[str, Any]]:
    """Until the block ends, DELIVERY_FOLDER has what was asked for."""
    turn = os.open(os.path.dirname(DELIVERY_FOLDER), os.O_RDONLY)
    try:
        fcntl.flock(turn, fcntl.LOCK_EX)
        yield ask(action, packages, **fields)["answer"]
    finally:
        os.close(turn)
