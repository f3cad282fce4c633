"""Commands, in the background and on a terminal: the service `process.Process`."""

import asyncio
import base64
import contextlib
import fcntl
import functools
import os
import signal
import struct
import subprocess
import termios
from typing import Any

from sandgate_envd import children
from sandgate_envd.calls import Call, CallError, Fields, absolute

SIGNALS = {"SIGNAL_SIGKILL": signal.SIGKILL, "SIGNAL_SIGTERM": signal.SIGTERM}
# A command ends when its output does, but a terminal ends with its shell.
LAST_OUTPUT_S = 0.2
# What a client has not read yet. Beyond it, the command waits.
MAX_UNREAD_BYTES = 64 * 1024 * 1024
# The gateway first tells the client that its time is up.
KILL_DELAY_S = 0.25

running: dict[int, "Process"] = {}


def resize(terminal: int, pty: Fields) -> None:
    size = pty.get("size", {})
    window = struct.pack("4H", int(size.get("rows", 0)), int(size.get("cols", 0)), 0, 0)
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, window)


def take_terminal() -> None:
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)


class Process:
    def __init__(self, call: Call) -> None:
        self.config: Fields = call.request["process"]
        self.tag = call.request.get("tag")
        self.followers: set[Call] = set()
        self.writing = asyncio.Lock()
        self.is_terminal = call.request.get("pty") is not None
        ours: dict[str, int] = {}
        theirs: list[int] = []
        try:
            self.open_streams(call.request, ours, theirs)
            self.child = self.spawn(call, theirs)
        except BaseException:
            for descriptor in ours.values():
                os.close(descriptor)
            raise
        finally:
            for descriptor in set(theirs):
                os.close(descriptor)
        self.pid = self.child.pid
        self.input = ours.pop("input", None)
        if self.input is not None:
            os.set_blocking(self.input, False)
        self.outputs = [
            children.Output(descriptor, functools.partial(self.publish, name), self.catch_up)
            for name, descriptor in ours.items()
        ]
        self.exit = children.exit_of(self.pid)
        self.killed: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.timer: asyncio.TimerHandle | None = None
        if call.timeout:
            self.kill_after(call.timeout + KILL_DELAY_S)
        self.end = asyncio.create_task(self.await_end())
        running[self.pid] = self

    def open_streams(self, request: Fields, ours: dict[str, int], theirs: list[int]) -> None:
        if self.is_terminal:
            ours["pty"], other_end = os.openpty()
            theirs += [other_end] * 3
            ours["input"] = os.dup(ours["pty"])
            resize(ours["pty"], request["pty"])
            return
        if request.get("stdin", True):
            other_end, ours["input"] = os.pipe()
        else:
            other_end = os.open(os.devnull, os.O_RDONLY)
        theirs.append(other_end)
        for name in ("stdout", "stderr"):
            ours[name], other_end = os.pipe()
            theirs.append(other_end)

    def spawn(self, call: Call, streams: list[int]) -> subprocess.Popen[bytes]:
        folder = absolute(self.config.get("cwd"))
        if not os.path.isdir(folder):
            raise CallError("invalid_argument", f"cwd '{folder}' does not exist")
        return subprocess.Popen(
            [self.config["cmd"], *self.config.get("args", [])],
            cwd=folder,
            env={**os.environ, "PWD": folder, **call.environment, **self.config.get("envs", {})},
            stdin=streams[0],
            stdout=streams[1],
            stderr=streams[2],
            start_new_session=True,
            preexec_fn=take_terminal if self.is_terminal else None,
        )

    def publish(self, stream: str, piece: bytes) -> None:
        for call in self.followers:
            call.send({"event": {"data": {stream: base64.b64encode(piece).decode()}}})

    async def catch_up(self) -> None:
        for call in list(self.followers):
            await call.catch_up()

    def kill_after(self, seconds: float) -> None:
        """In steps, each of which counts once however long a pause of the sandbox makes it."""
        step = min(seconds, 1.0)
        then = functools.partial(self.kill_after, seconds - step) if seconds > step else self.kill
        self.timer = asyncio.get_running_loop().call_later(step, then)

    def kill(self, number: int = signal.SIGKILL) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, number)
        if number == signal.SIGKILL and not self.killed.done():
            self.killed.set_result(None)

    async def await_end(self) -> Fields:
        code = self.child.returncode = await self.exit
        silence = asyncio.create_task(asyncio.wait([output.pump for output in self.outputs]))
        ends: list[asyncio.Future[Any]] = [silence, self.killed]
        patience = LAST_OUTPUT_S if self.is_terminal else None
        await asyncio.wait(ends, timeout=patience, return_when=asyncio.FIRST_COMPLETED)
        del running[self.pid]
        if self.timer:
            self.timer.cancel()
        for output in self.outputs:
            output.read_waiting()
        if not self.writing.locked():
            self.close_input()
        status = (
            f"exit status {code}" if code >= 0 else f"signal: {signal.strsignal(-code)}".lower()
        )
        end = {"exitCode": max(code, -1), "exited": code >= 0, "status": status}
        return end | {"error": status} if code else end

    async def follow(self, call: Call) -> None:
        call.send({"event": {"start": {"pid": self.pid}}})
        call.writer.transport.set_write_buffer_limits(MAX_UNREAD_BYTES)
        self.followers.add(call)
        try:
            end = await asyncio.shield(self.end)
        finally:
            self.followers.remove(call)
        call.ask_to_save()
        call.send({"event": {"end": end}})

    async def write(self, content: bytes) -> None:
        unsent = memoryview(content)
        async with self.writing:
            if self.input is None:
                raise CallError("invalid_argument", "stdin is closed; start with stdin set to true")
            while unsent:
                try:
                    unsent = unsent[os.write(self.input, unsent) :]
                except BlockingIOError:
                    await children.until_ready(self.input, for_writing=True)

    def close_input(self) -> None:
        if self.input is not None:
            os.close(self.input)
            self.input = None


def chosen_by(call: Call) -> Process:
    selector = call.request["process"]
    for process in running.values():
        if process.pid == selector.get("pid") or (
            process.tag and process.tag == selector.get("tag")
        ):
            return process
    raise CallError("not_found", f"process {selector.get('pid') or selector.get('tag')} not found")


async def start(call: Call) -> None:
    await Process(call).follow(call)


async def connect(call: Call) -> None:
    await chosen_by(call).follow(call)


async def list_all(call: Call) -> None:
    found = [{"pid": pid, "config": each.config, "tag": each.tag} for pid, each in running.items()]
    call.send({"processes": found})


async def send_input(call: Call) -> None:
    given = call.request["input"]
    await chosen_by(call).write(base64.b64decode(given.get("stdin") or given.get("pty") or ""))
    call.send({})


async def close_stdin(call: Call) -> None:
    process = chosen_by(call)
    if process.is_terminal:
        raise CallError("invalid_argument", "a terminal has no stdin to close; send it Ctrl+D")
    async with process.writing:
        process.close_input()
    call.send({})


async def send_signal(call: Call) -> None:
    process, number = chosen_by(call), SIGNALS[call.request["signal"]]
    process.kill(number)
    if number == signal.SIGKILL:
        await asyncio.shield(process.end)
    call.send({})


async def update(call: Call) -> None:
    process = chosen_by(call)
    if not process.is_terminal or process.input is None:
        raise CallError("invalid_argument", f"process {process.pid} has no terminal")
    resize(process.input, call.request["pty"])
    call.send({})


CALLS = {
    "Start": start,
    "Connect": connect,
    "List": list_all,
    "SendInput": send_input,
    "CloseStdin": close_stdin,
    "SendSignal": send_signal,
    "Update": update,
}
