"""Imports libraries once, then forks a runner into each new sandbox.

The zygote never reads a job, so no user's data is ever in the memory that runners inherit.
"""

import contextlib
import gc
import importlib
import json
import os
import select
import socket
import sys
import warnings

from sandgate_envd import agent

from sandgate_runner import cell, confine

JOB_SOCKET = 3
SETUP_FAILED = 125
SIGNAL_EXIT_BASE = 128
MAX_MESSAGE_BYTES = 256
MAX_DESCRIPTORS = 16
REAP_RETRY_MS = 1
DATA_LIBRARIES = (
    "numpy",
    "pandas",
    "matplotlib.pyplot",
    "matplotlib.backends.backend_agg",
    "PIL.PngImagePlugin",
)


class Request:
    """What the init of a new sandbox sent."""

    def __init__(self, message: bytes, descriptors: list[int]) -> None:
        self.descriptors = descriptors
        self.sandbox, self.exit_pipe, self.output, self.errors, self.job, *rest = descriptors
        wanted = json.loads(message)
        cgroup_count, self.is_agent = wanted["cgroups"], wanted["is_agent"]
        self.cgroups = rest[:cgroup_count]
        self.landlock_rules = rest[cgroup_count:]


def preload() -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name in DATA_LIBRARIES:
            # A library that is missing or broken fails again, in sight, when code imports it.
            with contextlib.suppress(Exception):
                importlib.import_module(name)


def become_runner(runner: cell.Runner, request: Request, limits: list[list[int]]) -> None:
    try:
        os.dup2(request.output, 1)
        os.dup2(request.errors, 2)
        confine.enter(request.sandbox, request.cgroups, request.landlock_rules)
        confine.apply_resource_limits(limits)
        os.dup2(request.job, JOB_SOCKET)
        confine.close_from(JOB_SOCKET + 1)
        if "numpy.random" in sys.modules:
            sys.modules["numpy.random"].seed()
        if request.is_agent:
            agent.serve(runner)
        runner.serve()
    except Exception as error:
        print(f"sandgate: {error}", file=sys.stderr)
    finally:
        os._exit(SETUP_FAILED)


def try_to_reap(pid: int, exit_pipe: int) -> bool:
    """Never waits: a traced runner goes to its sandbox's init first, which code can keep busy."""
    reaped, status = os.waitpid(pid, os.WNOHANG)
    if reaped == 0:
        return False
    code = os.waitstatus_to_exitcode(status)
    with contextlib.suppress(BrokenPipeError):
        os.write(exit_pipe, b"%d" % (code if code >= 0 else SIGNAL_EXIT_BASE - code))
    os.close(exit_pipe)
    return True


class Zygote:
    def __init__(self, runner: cell.Runner, limits: list[list[int]]) -> None:
        self.runner = runner
        self.limits = limits
        self.requests = socket.socket(fileno=JOB_SOCKET)
        self.watched = select.poll()
        self.watched.register(JOB_SOCKET, select.POLLIN)
        self.runners: dict[int, tuple[int, int]] = {}  # By pidfd: the pid and the exit pipe.
        self.ended: list[tuple[int, int]] = []

    def serve(self) -> None:
        while True:
            self.ended = [runner for runner in self.ended if not try_to_reap(*runner)]
            for descriptor, _ in self.watched.poll(REAP_RETRY_MS if self.ended else None):
                if descriptor != JOB_SOCKET:
                    self.ended.append(self.runners.pop(descriptor))
                    self.watched.unregister(descriptor)
                    os.close(descriptor)
                    continue
                message, descriptors, _, _ = socket.recv_fds(
                    self.requests, MAX_MESSAGE_BYTES, MAX_DESCRIPTORS
                )
                if not message:
                    return
                self.fork(Request(message, descriptors))

    def fork(self, request: Request) -> None:
        with contextlib.suppress(OSError):  # The sandbox was ended while its request waited.
            confine.send_children_to(request.sandbox)
            pid = os.fork()
            if pid == 0:
                self.requests.detach()
                become_runner(self.runner, request, self.limits)
            handle = confine.open_pidfd(pid)
            self.runners[handle] = (pid, os.dup(request.exit_pipe))
            self.watched.register(handle, select.POLLIN)
        for descriptor in request.descriptors:
            os.close(descriptor)


def main() -> None:
    flavour, limits = sys.argv[1:]
    runner = cell.Runner()
    if flavour == "data":
        preload()
    # A runner's collector then neither walks nor copies what it inherits.
    gc.collect()
    gc.freeze()
    Zygote(runner, json.loads(limits)).serve()
