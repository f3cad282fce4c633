"""The agent's child processes, and what they write."""

import asyncio
import contextlib
import os
import signal
from collections.abc import Awaitable, Callable

from sandgate_envd.calls import PIECE_BYTES

exit_codes: dict[int, asyncio.Future[int]] = {}


def exit_of(pid: int) -> asyncio.Future[int]:
    """A signal gives its negative number."""
    exit_codes[pid] = asyncio.get_running_loop().create_future()
    return exit_codes[pid]


def reap() -> None:
    for pid in list(exit_codes):
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            exit_codes.pop(pid).set_result(os.waitstatus_to_exitcode(status))


def signal_group(pid: int, number: int = signal.SIGKILL) -> None:
    if pid in exit_codes:  # Otherwise the number may be another's by now.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(pid, number)


async def until_ready(descriptor: int, for_writing: bool = False) -> None:
    loop = asyncio.get_running_loop()
    ready = asyncio.Event()
    (loop.add_writer if for_writing else loop.add_reader)(descriptor, ready.set)
    try:
        await ready.wait()
    finally:
        (loop.remove_writer if for_writing else loop.remove_reader)(descriptor)


class Output:
    """Hands what comes on a descriptor to `take`, until its last writer has closed it."""

    def __init__(
        self,
        descriptor: int,
        take: Callable[[bytes], None],
        catch_up: Callable[[], Awaitable[None]],
    ) -> None:
        os.set_blocking(descriptor, False)
        self.descriptor = descriptor
        self.take = take
        self.has_ended = False
        self.pump = asyncio.create_task(self.follow(catch_up))

    async def follow(self, catch_up: Callable[[], Awaitable[None]]) -> None:
        while not self.has_ended:
            await until_ready(self.descriptor)
            self.read_once()
            await catch_up()
        os.close(self.descriptor)

    def read_once(self) -> bool:
        try:
            piece = b"" if self.has_ended else os.read(self.descriptor, PIECE_BYTES)
        except BlockingIOError:
            return False
        except OSError:  # That is how a terminal ends.
            piece = b""
        self.has_ended = not piece
        if piece:
            self.take(piece)
        return bool(piece)

    def read_waiting(self) -> None:
        """Bounded, since a background process may never stop writing."""
        for _ in range(32):
            if not self.read_once():
                return
