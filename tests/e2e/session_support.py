"""Cells in one container, and the processes that they leave on the host."""

import os

from sandbox_support import descendants, output, read_proc, run, streamed
from workspace_client import Workspace


class Box:
    """A container, whose cells share one session."""

    def __init__(self, user, container=None):
        self.user = user
        self.id = container or user.call("POST", "/v1/containers", {"name": "test"})["id"]
        self.files = Workspace(user, self.id)

    def run(self, code, language="python", **fields):
        return run(self.user, code, language, container=self.id, **fields)

    def output(self, code, language="python", **fields):
        return output(self.user, code, language, container=self.id, **fields)

    def streamed(self, code, language="python", **fields):
        return streamed(self.user, code, language, container=self.id, **fields)

    def delete(self):
        self.user.call("DELETE", f"/v1/containers/{self.id}")


class Sleeper:
    """A background process by which the host can tell whether a sandbox is still there."""

    def __init__(self, gateway):
        self.gateway = gateway
        self.seconds = f"7654.{int.from_bytes(os.urandom(4))}"
        self.bash = (
            f"(setsid sleep {self.seconds} >/dev/null 2>&1 &); "
            "until grep -qsx sleep /proc/[0-9]*/comm; do :; done"
        )

    def pids(self):
        everyone = descendants(self.gateway.process.pid)
        return [pid for pid in everyone if read_proc(pid, "cmdline") == f"sleep\0{self.seconds}\0"]


def sleeper_in(box, gateway):
    sleeper = Sleeper(gateway)
    box.output(sleeper.bash, "bash")
    assert sleeper.pids()
    return sleeper
