"""Runs in a remote sandbox, as `python3 -c THIS ACTION ARGUMENT...`. It keeps no state there.

An entry is one line: its kind (f, d or l; r removes and a appends), mode, time in milliseconds,
size, path in hex, and a checksum. Where content travels, that many bytes follow the line.
"""

import contextlib
import os
import stat
import sys
import zlib
from collections.abc import Iterator
from typing import BinaryIO

TOP = b"/mnt/data"
PIECE_BYTES = 1 << 20
# A background process can remove or replace whatever was just found.
VANISHED = (FileNotFoundError, NotADirectoryError, IsADirectoryError)
out = sys.stdout.buffer


@contextlib.contextmanager
def unlocked(path: bytes, mode: int) -> Iterator[None]:
    """Code may have shut out its own user."""
    needed = 0o700 if stat.S_ISDIR(mode) else 0o400
    if mode & needed != needed:
        os.chmod(path, mode | needed)
    try:
        yield
    finally:
        if mode & needed != needed:
            with contextlib.suppress(*VANISHED):
                os.chmod(path, mode)


@contextlib.contextmanager
def reaching(path: bytes) -> Iterator[None]:
    with contextlib.ExitStack() as opened:
        for end in (at for at, byte in enumerate(path) if byte == ord("/")):
            opened.enter_context(unlocked(path[:end], os.lstat(path[:end]).st_mode))
        yield


def open_entry(path: bytes) -> tuple[os.stat_result, Iterator[bytes]]:
    """The content has exactly the size that is given, whatever a background process does to it."""
    found = os.lstat(path)
    if stat.S_ISLNK(found.st_mode):
        return found, iter([os.readlink(path).ljust(found.st_size)[: found.st_size]])
    if not stat.S_ISREG(found.st_mode):
        return found, iter([])
    with unlocked(path, found.st_mode):
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    return found, pieces_of(descriptor, found.st_size)


def pieces_of(descriptor: int, size: int) -> Iterator[bytes]:
    with open(descriptor, "rb") as file:
        for left in range(size, 0, -PIECE_BYTES):
            yield file.read(min(left, PIECE_BYTES)).ljust(min(left, PIECE_BYTES), b"\0")


def write_entry(path: bytes, found: os.stat_result, checksum: int) -> None:
    kind = {stat.S_IFDIR: "d", stat.S_IFLNK: "l"}.get(stat.S_IFMT(found.st_mode), "f")
    size, time = (0, 0) if kind == "d" else (found.st_size, found.st_mtime_ns // 1_000_000)
    out.write(f"{kind} {found.st_mode & 0o777} {time} {size} {path.hex()} {checksum}\n".encode())


def list_folder(folder: bytes) -> None:
    """A write through a mapping may leave no trace but in the content."""
    for name in os.listdir(folder or b"."):
        path = os.path.join(folder, name)
        with contextlib.suppress(*VANISHED):
            found, pieces = open_entry(path)
            if stat.S_IFMT(found.st_mode) in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK):
                checksum = 0
                for piece in pieces:
                    checksum = zlib.crc32(piece, checksum)
                write_entry(path, found, checksum)
            if stat.S_ISDIR(found.st_mode):
                with unlocked(path, found.st_mode):
                    list_folder(path)


def send(path: bytes) -> None:
    try:
        with reaching(path):
            found, pieces = open_entry(path)
    except VANISHED:
        return
    write_entry(path, found, 0)
    out.writelines(pieces)


def remove(path: bytes) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        os.chmod(path, 0o700)
        for name in os.listdir(path):
            remove(os.path.join(path, name))
        os.rmdir(path)
    elif os.path.lexists(path):
        os.remove(path)


def apply_entry(kind: str, path: bytes, mode: int, time_ms: int, content: bytes) -> None:
    if kind in "rfl" or (kind == "d" and (os.path.islink(path) or not os.path.isdir(path))):
        remove(path)
    if kind == "d":
        os.makedirs(path, exist_ok=True)
        os.chmod(path, mode)
    elif kind == "l":
        os.symlink(content, path)
    elif kind in "fa":
        if kind == "a":
            os.chmod(path, 0o600)
        with open(path, "ab") as file:
            file.write(content)
        os.chmod(path, mode)
        os.utime(path, ns=(time_ms * 1_000_000,) * 2)
    if kind != "r" and os.geteuid() == 0:
        owner = os.stat(".")
        os.lchown(path, owner.st_uid, owner.st_gid)


def apply(parcel: BinaryIO) -> None:
    for line in parcel:
        kind, mode, time, size, name, _ = line.decode().split(" ")
        path, content = bytes.fromhex(name), parcel.read(int(size))
        # What is to be removed may have gone with its folder.
        with contextlib.suppress(*VANISHED if kind == "r" else ()), reaching(path):
            apply_entry(kind, path, int(mode), int(time), content)


def main() -> None:
    action, *arguments = sys.argv[1:]
    os.chmod(TOP, 0o755)
    os.chdir(TOP)
    if action == "list":
        list_folder(b"")
    elif action == "send":
        for name in arguments:
            send(bytes.fromhex(name))
    else:
        with open(arguments[0], "rb") as parcel:
            os.remove(arguments[0])
            apply(parcel)


main()
