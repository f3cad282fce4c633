"""One call from the gateway, in the format of gateway/api/e2b/agent_call.h."""

import asyncio
import errno
import json
import os
import struct
from typing import Any

HOME = "/home/user"
HEAD = struct.Struct(">BI")
MESSAGE, END, BYTES, SAVE = 0, 2, 4, 8
PIECE_BYTES = 65536
ERROR_CODES = {
    errno.ENOENT: "not_found",
    errno.EEXIST: "already_exists",
    errno.EACCES: "permission_denied",
    errno.EPERM: "permission_denied",
    errno.EROFS: "permission_denied",
    errno.ENOSPC: "resource_exhausted",
    errno.EAGAIN: "resource_exhausted",
    errno.EMFILE: "resource_exhausted",
    errno.ENOMEM: "resource_exhausted",
}

Fields = dict[str, Any]


class CallError(Exception):
    """`code` is one of Connect's."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def describe(error: Exception) -> Fields:
    if isinstance(error, CallError):
        return {"code": error.code, "message": str(error)}
    if isinstance(error, OSError):
        where = f": {error.filename}" if error.filename else ""
        message = f"{error.strerror or error}{where}"
        return {"code": ERROR_CODES.get(error.errno or 0, "invalid_argument"), "message": message}
    problem = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
    return {"code": "invalid_argument", "message": f"The request is malformed: {problem}"}


def absolute(path: str | None) -> str:
    given = path or ""
    if given == "~" or given.startswith("~/"):
        given = given[2:]
    return os.path.normpath(os.path.join(HOME, given))


class Call:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader = reader
        self.writer = writer
        self.request: Fields = {}
        self.environment: dict[str, str] = {}
        self.timeout: float | None = None

    async def begin(self) -> str:
        """Returns the call's name."""
        opening = json.loads((await self.receive())[1])
        self.request = opening["request"]
        self.environment = opening["environment"]
        self.timeout = opening["timeout_ms"] / 1000 or None
        return str(opening["call"])

    async def receive(self) -> tuple[int, bytes]:
        kind, size = HEAD.unpack(await self.reader.readexactly(HEAD.size))
        return kind, await self.reader.readexactly(size)

    def send(self, message: object, kind: int = MESSAGE) -> None:
        self.send_bytes(json.dumps(message).encode(), kind)

    def send_bytes(self, content: bytes, kind: int = BYTES) -> None:
        if not self.writer.is_closing():
            self.writer.write(HEAD.pack(kind, len(content)) + content)

    def ask_to_save(self) -> None:
        """The gateway stores what has changed before it passes on anything more."""
        self.send_bytes(b"", SAVE)

    async def catch_up(self) -> None:
        """Waits while the client is behind."""
        try:
            await self.writer.drain()
        except ConnectionError:
            self.writer.close()
