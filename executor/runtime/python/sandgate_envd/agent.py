"""Takes the gateway's calls. Each comes as a socket, over the one that runners get jobs on."""

import asyncio
import contextlib
import ctypes
import os
import signal
import socket
from collections.abc import Awaitable, Callable
from typing import NoReturn

from sandgate_runner import cell, channel

from sandgate_envd import calls, children, files, processes, watches
from sandgate_envd.calls import Call, CallError
from sandgate_envd.contexts import Contexts

PR_SET_NAME = 15
NAME = b"envd"
ARGUMENTS_FIELD = 45  # Of /proc/self/stat, counted from the one after the name.

Handlers = dict[str, Callable[[Call], Awaitable[None]]]


def take_own_name() -> None:
    """`pkill -9 -f python` is meant for the user's programs."""
    ctypes.CDLL(None).prctl(PR_SET_NAME, NAME)
    with open("/proc/self/stat") as status:
        fields = status.read().rpartition(") ")[2].split()
    start, end = map(int, fields[ARGUMENTS_FIELD : ARGUMENTS_FIELD + 2])
    if start:  # gVisor does not say.
        ctypes.memmove(start, NAME.ljust(end - start, b"\0"), end - start)


async def until_client_leaves(call: Call, work: asyncio.Future[None]) -> None:
    with contextlib.suppress(ConnectionError):
        await call.reader.read(1)
    work.cancel()


async def serve_call(descriptor: int, handlers: Handlers) -> None:
    # gVisor cannot tell a socket of the host's by itself.
    link = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0, descriptor)
    link.set_inheritable(False)
    call = Call(*await asyncio.open_connection(sock=link))
    watch = None
    try:
        name = await call.begin()
        if name not in handlers:
            raise CallError("unimplemented", f"Sandgate does not serve the call {name}")
        work = asyncio.ensure_future(handlers[name](call))
        if name != "upload":
            watch = asyncio.create_task(until_client_leaves(call, work))
        await work
        call.send({}, calls.END)
    except (Exception, asyncio.CancelledError) as error:
        if isinstance(error, Exception):
            call.send({"error": calls.describe(error)}, calls.END)
    finally:
        if watch:
            watch.cancel()
        call.writer.close()


async def serve_calls(python: cell.Runner) -> None:
    loop = asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGCHLD, children.reap)
    loop.add_signal_handler(signal.SIGTERM, lambda: None)
    contexts = Contexts(python)
    # While the machine still waits in the pool.
    ready = contexts.defaults["python"].provide_interpreter()
    take_own_name()
    await children.until_ready(ready.link.fileno())
    handlers: Handlers = {**processes.CALLS, **files.CALLS, **watches.CALLS, **contexts.calls}
    gateway = socket.socket(fileno=channel.DESCRIPTOR)
    gateway.set_inheritable(False)
    gateway.send(b".")
    # Nobody reads these from now on.
    for stream in (1, 2):
        os.dup2(0, stream)
    under_way = set()
    while True:
        await children.until_ready(gateway.fileno())
        sign, descriptors, _, _ = socket.recv_fds(gateway, 1, 1)
        if not sign:
            return
        for descriptor in descriptors:
            task = asyncio.create_task(serve_call(descriptor, handlers))
            under_way.add(task)
            task.add_done_callback(under_way.remove)


def serve(python: cell.Runner) -> NoReturn:
    path = f"/sandgate/machine/bin:{os.environ['PATH']}:{calls.HOME}/.local/bin"
    os.environ.update(HOME=calls.HOME, USER="user", PATH=path)
    # The home is stored, and caches need not be.
    os.environ.update(XDG_CACHE_HOME="/tmp/.cache", MPLCONFIGDIR="/tmp/.cache/matplotlib")
    asyncio.new_event_loop().run_until_complete(serve_calls(python))
    os._exit(0)


def main() -> NoReturn:
    serve(cell.Runner())
