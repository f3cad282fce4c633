"""Changes in folders, from one inotify instance, of which a sandbox gets few."""

import asyncio
import collections
import contextlib
import ctypes
import errno
import functools
import os
import struct
from collections.abc import Callable

from sandgate_envd import files, metadata
from sandgate_envd.calls import PIECE_BYTES, Call, CallError, Fields, absolute

EVENT_HEAD = struct.Struct("iIII")
EVENT_TYPES = {
    0x002: "WRITE",
    0x004: "CHMOD",
    0x040: "RENAME",
    0x080: "CREATE",
    0x100: "CREATE",
    0x200: "REMOVE",
}
WATCH_ENDED = 0x8000
MAX_WATCHERS = 256
MAX_WAITING_EVENTS = 20_000

libc = ctypes.CDLL(None, use_errno=True)
# By inotify's number for a folder: who watches it, and under which path.
watched: dict[int, dict["Watcher", str]] = collections.defaultdict(dict)
polled: dict[str, "Watcher"] = {}


@functools.cache
def inotify() -> int:
    descriptor: int = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
    if descriptor < 0:
        raise CallError("resource_exhausted", "this machine allows no more inotify instances")
    asyncio.get_running_loop().add_reader(descriptor, take_events)
    return descriptor


def take_events() -> None:
    while True:
        try:
            events = os.read(inotify(), PIECE_BYTES)
        except BlockingIOError:
            return
        start = 0
        while start < len(events):
            number, mask, _, size = EVENT_HEAD.unpack_from(events, start)
            start += EVENT_HEAD.size + size
            name = os.fsdecode(events[start - size : start].rstrip(b"\0"))
            kind = next((kind for bit, kind in EVENT_TYPES.items() if mask & bit), None)
            if mask & WATCH_ENDED:
                watched.pop(number, None)
            elif name and kind:
                for watcher, folder in list(watched.get(number, {}).items()):
                    watcher.note(os.path.join(folder, name), kind)


class Watcher:
    def __init__(self, request: Fields, on_event: Callable[[], None] = lambda: None) -> None:
        self.top = files.check_folder(absolute(request.get("path")))
        self.is_recursive = request.get("recursive", False)
        self.wants_entries = request.get("includeEntry", False)
        self.on_event = on_event
        self.events: collections.deque[Fields] = collections.deque(maxlen=MAX_WAITING_EVENTS)
        take_events()  # What happened before is not this watcher's.
        try:
            self.add(self.top, is_new=False)
        except CallError:
            self.stop()
            raise

    def add(self, folder: str, is_new: bool) -> None:
        number = libc.inotify_add_watch(inotify(), os.fsencode(folder), sum(EVENT_TYPES))
        if number < 0:
            if ctypes.get_errno() == errno.ENOSPC:
                raise CallError("invalid_argument", "a sandbox can watch at most 8,192 folders")
            return
        watched[number][self] = folder
        with contextlib.suppress(OSError):
            for entry in list(os.scandir(folder)) if self.is_recursive else []:
                if is_new:  # It may have been filled before its watch began.
                    self.note(entry.path, "CREATE")
                elif entry.is_dir(follow_symlinks=False):
                    self.add(entry.path, is_new)

    def note(self, path: str, kind: str) -> None:
        if path.startswith(metadata.STORE) or f"/{files.UPLOAD_PREFIX}" in path:
            return
        name = files.as_text(os.path.relpath(path, self.top))
        event: Fields = {"name": name, "type": f"EVENT_TYPE_{kind}"}
        if self.wants_entries and kind not in ("REMOVE", "RENAME"):
            with contextlib.suppress(OSError):
                event["entry"] = files.describe(path, metadata.load())
        self.events.append(event)
        self.on_event()
        if (
            self.is_recursive
            and kind == "CREATE"
            and os.path.isdir(path)
            and not os.path.islink(path)
        ):
            with contextlib.suppress(CallError):
                self.add(path, is_new=True)

    def stop(self) -> None:
        for number, watchers in list(watched.items()):
            if watchers.pop(self, None) and not watchers:
                del watched[number]
                libc.inotify_rm_watch(inotify(), number)


def polled_by(call: Call) -> Watcher:
    if call.request["watcherId"] not in polled:
        raise CallError("not_found", f"watcher {call.request['watcherId']} not found")
    return polled[call.request["watcherId"]]


async def stream(call: Call) -> None:
    has_events = asyncio.Event()
    watcher = Watcher(call.request, has_events.set)
    try:
        call.send({"start": {}})
        while await has_events.wait():
            has_events.clear()
            while watcher.events:
                call.send({"filesystem": watcher.events.popleft()})
                await call.catch_up()
    finally:
        watcher.stop()


async def create(call: Call) -> None:
    if len(polled) >= MAX_WATCHERS:
        raise CallError("invalid_argument", f"a sandbox can have {MAX_WATCHERS} watchers; stop one")
    name = os.urandom(8).hex()
    polled[name] = Watcher(call.request)
    call.send({"watcherId": name})


async def poll(call: Call) -> None:
    watcher = polled_by(call)
    take_events()
    call.send({"events": list(watcher.events)})
    watcher.events.clear()


async def remove(call: Call) -> None:
    polled_by(call).stop()
    del polled[call.request["watcherId"]]
    call.send({})


CALLS = {
    "WatchDir": stream,
    "CreateWatcher": create,
    "GetWatcherEvents": poll,
    "RemoveWatcher": remove,
}
