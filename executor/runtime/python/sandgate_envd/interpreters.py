"""One runner of a session, here as the agent's child. Its frames are as in executor/local/."""

import asyncio
import codecs
import gc
import json
import os
import shutil
import signal
import socket
import sys
import time
from collections.abc import Callable
from typing import NoReturn

from sandgate_runner import cell, channel, confine

from sandgate_envd import children
from sandgate_envd.calls import Call, Fields

MAX_FRAME_BYTES = 15 * 1024 * 1024
# Output is unbuffered, and clients expect a printed line in one piece. Jupyter waits as long.
PARTIAL_LINE_S = 0.2
SETUP_FAILED = 125
COMMANDS = {
    "javascript": [
        "node",
        "--experimental-vm-modules",
        "--experimental-import-meta-resolve",
        "--no-force-async-hooks-checks",
        "/sandgate/node/runner.mjs",
    ],
    "bash": ["/bin/bash", "/sandgate/bash/runner.sh"],
}


class Lines:
    """One output stream, as events for the call that runs code now."""

    def __init__(self, name: str, send: Callable[[Fields], None]) -> None:
        self.name = name
        self.send = send
        self.decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self.held = ""
        self.timer: asyncio.TimerHandle | None = None

    def take(self, piece: bytes) -> None:
        self.held += self.decoder.decode(piece)
        if self.held.endswith("\n") or len(self.held) > len(piece) + 65536:
            self.flush()
        elif not self.timer:
            self.timer = asyncio.get_running_loop().call_later(PARTIAL_LINE_S, self.flush)

    def flush(self) -> None:
        if self.timer:
            self.timer.cancel()
        text, self.held, self.timer = self.held, "", None
        if text:
            self.send({"type": self.name, "text": text, "timestamp": time.time_ns()})


def become_runner(language: str, python: cell.Runner, descriptors: list[int]) -> NoReturn:
    try:
        gc.freeze()  # Collecting the agent's sockets would close numbers that the code then uses.
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGCHLD, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        os.setsid()
        for target, descriptor in enumerate(descriptors, start=1):
            os.dup2(descriptor, target)
        confine.close_from(channel.DESCRIPTOR + 1)
        if language == "python":
            if "numpy.random" in sys.modules:
                sys.modules["numpy.random"].seed()
            python.serve()
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these.
            signal.signal(number, signal.SIG_DFL)
        program, *arguments = COMMANDS[language]
        os.execv(shutil.which(program) or program, [program, *arguments])
    except Exception as error:
        print(f"sandgate: {error}", file=sys.stderr)
    finally:
        os._exit(SETUP_FAILED)


class Interpreter:
    def __init__(self, language: str, python: cell.Runner) -> None:
        self.language = language
        self.call: Call | None = None  # What comes between calls is dropped.
        self.environment = dict(os.environ)
        self.link, other_end = socket.socketpair()
        self.link.setblocking(False)
        pipes = {"stdout": os.pipe(), "stderr": os.pipe()}
        written = [end for _, end in pipes.values()]
        self.pid = -1
        try:
            self.pid = os.fork()
            if self.pid == 0:
                become_runner(language, python, [*written, other_end.fileno()])
        finally:
            other_end.close()
            for end in written if self.pid > 0 else sum(pipes.values(), ()):
                os.close(end)
        self.exit = children.exit_of(self.pid)
        # A child of the code may hold the socket's other end.
        self.exit.add_done_callback(lambda _: self.link.shutdown(socket.SHUT_RD))
        self.lines = [Lines(name, self.send) for name in pipes]
        self.outputs = [
            children.Output(pipes[lines.name][0], lines.take, self.catch_up) for lines in self.lines
        ]
        self.unread = bytearray()

    def send(self, event: Fields) -> None:
        if self.call:
            self.call.send(event)

    async def catch_up(self) -> None:
        if self.call:
            await self.call.catch_up()

    def flush_output(self) -> None:
        for output, lines in zip(self.outputs, self.lines, strict=True):
            output.read_waiting()
            lines.flush()

    async def submit(self, code: str, folder: str, variables: dict[str, str]) -> None:
        wanted = {**os.environ, **variables}
        changes: dict[str, str | None] = dict.fromkeys(self.environment.keys() - wanted.keys())
        changes |= dict(wanted.items() - self.environment.items())
        self.environment = wanted
        if self.language == "bash":
            changes["SANDGATE_FOLDER"] = folder
            fields = [name if text is None else f"{name}={text}" for name, text in changes.items()]
            frame = "".join(field.replace("\0", "") + "\0" for field in (*fields, "", code))
        else:
            job = {"code": code, "environment": changes, "stay": True, "notebook_in": folder}
            frame = json.dumps(job) + "\n"
        await asyncio.get_running_loop().sock_sendall(self.link, frame.encode())

    async def next_frame(self) -> Fields | None:
        """None once the runner has ended. A frame that is damaged or too long is empty."""
        is_too_long = False
        while (end := self.unread.find(b"\n")) < 0:
            if len(self.unread) > MAX_FRAME_BYTES:
                is_too_long = True
                self.unread.clear()
            piece = await asyncio.get_running_loop().sock_recv(self.link, 1024 * 1024)
            if not piece:
                return None
            self.unread += piece
        line = self.unread[:end].removeprefix(b".")  # A new runner's sign of readiness.
        del self.unread[: end + 1]
        try:
            # JSON has no NaN, and JavaScript's SDK would fail on one.
            return {} if is_too_long else dict(json.loads(line, parse_constant=lambda _: None))
        except (ValueError, TypeError):
            return {}
