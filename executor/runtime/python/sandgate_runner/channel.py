"""The runner's link to the gateway: one JSON object on each line, in both directions."""

import _thread
import json
import os
from typing import Any

DESCRIPTOR = 3
READ_BYTES = 65536

runner_pid = 0  # A script or a forked child has no link.
is_sending = False
sending = _thread.allocate_lock()


def take() -> None:
    global runner_pid
    runner_pid = os.getpid()
    os.set_inheritable(DESCRIPTOR, False)


def is_runner() -> bool:
    return os.getpid() == runner_pid


def announce() -> None:
    os.write(DESCRIPTOR, b".")


def receive() -> dict[str, Any] | None:
    """The gateway sends nothing more until it has the answer, so a read never passes the line."""
    pieces = [os.read(DESCRIPTOR, READ_BYTES)]
    while pieces[-1] and not pieces[-1].endswith(b"\n"):
        pieces.append(os.read(DESCRIPTOR, READ_BYTES))
    return dict(json.loads(b"".join(pieces))) if pieces[0] else None


def send(frame: dict[str, Any]) -> None:
    global is_sending
    if not is_runner():
        return
    unsent = memoryview(json.dumps(frame, default=str).encode() + b"\n")
    with sending:
        # An interrupt may have cut the last line short.
        if is_sending:
            os.write(DESCRIPTOR, b"\n")
        is_sending = True
        while unsent:
            unsent = unsent[os.write(DESCRIPTOR, unsent) :]
        is_sending = False
