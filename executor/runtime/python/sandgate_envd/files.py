"""Files and folders: the service `filesystem.Filesystem`, uploads and downloads."""

import contextlib
import errno
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime

from sandgate_envd import metadata
from sandgate_envd.calls import END, HOME, PIECE_BYTES, Call, CallError, Fields, absolute

UPLOAD_PREFIX = ".e2b-upload-"
FILE_MODE = 0o644
MAX_HELD_BYTES = 4 * 1024 * 1024
MAX_ENTRIES = 50_000


def describe(path: str, table: metadata.Table) -> Fields:
    own = target = os.lstat(path)
    is_link = stat.S_ISLNK(own.st_mode)
    with contextlib.suppress(OSError):  # A link may lead nowhere.
        target = os.stat(path) if is_link else own
    kinds = {stat.S_IFDIR: "DIRECTORY", stat.S_IFLNK: "SYMLINK"}
    entry = {
        "name": as_text(os.path.basename(path)),
        "path": as_text(path),
        "type": "FILE_TYPE_" + kinds.get(stat.S_IFMT(target.st_mode), "FILE"),
        "size": str(own.st_size),
        "mode": target.st_mode & 0o777,
        "permissions": stat.filemode(own.st_mode),
        "owner": "user" if own.st_uid == os.getuid() else "root",
        "group": "user" if own.st_gid == os.getgid() else "root",
        "modifiedTime": f"{datetime.fromtimestamp(own.st_mtime, UTC):%Y-%m-%dT%H:%M:%S.%fZ}",
        "metadata": table.get(path, {}),
    }
    return entry | {"symlinkTarget": as_text(os.path.realpath(path))} if is_link else entry


def as_text(name: str) -> str:
    return os.fsencode(name).decode(errors="replace")


def check_folder(path: str) -> str:
    if not stat.S_ISDIR(os.stat(path).st_mode):
        raise CallError("invalid_argument", f"path is not a directory: {path}")
    return path


def open_file(path: str, flags: int) -> int:
    """Opening a named pipe must not wait."""
    descriptor = os.open(path, flags | os.O_NONBLOCK, FILE_MODE)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise CallError("invalid_argument", f"path is not a regular file: {path}")
    return descriptor


def walk(folder: str, depth: int) -> Iterator[str]:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.path != metadata.STORE:
            yield entry.path
        if depth > 1 and entry.is_dir(follow_symlinks=False):
            with contextlib.suppress(OSError):
                yield from walk(entry.path, depth - 1)


def unlock_folders(top: str) -> None:
    """At E2B these calls are root's, whom no mode stops."""
    if (mode := os.stat(top).st_mode) & stat.S_IRWXU != stat.S_IRWXU:
        os.chmod(top, mode | stat.S_IRWXU)
    for entry in list(os.scandir(top)):
        if entry.is_dir(follow_symlinks=False):
            unlock_folders(entry.path)


async def show(call: Call) -> None:
    call.send({"entry": describe(absolute(call.request.get("path")), metadata.load())})


async def list_folder(call: Call) -> None:
    table, entries = metadata.load(), []
    folder = check_folder(absolute(call.request.get("path")))
    for path in walk(folder, int(call.request.get("depth", 1))):
        with contextlib.suppress(FileNotFoundError):
            entries.append(describe(path, table))
        if len(entries) > MAX_ENTRIES:
            raise CallError("invalid_argument", f"more than {MAX_ENTRIES} entries; lower the depth")
    call.send({"entries": entries})


async def make_folder(call: Call) -> None:
    path = absolute(call.request["path"])
    if os.path.lexists(path):
        check_folder(path)
    os.makedirs(path)
    call.ask_to_save()
    call.send({"entry": describe(path, {})})


async def move(call: Call) -> None:
    source, destination = absolute(call.request["source"]), absolute(call.request["destination"])
    os.lstat(source)
    os.makedirs(os.path.dirname(destination), exist_ok=True)
    try:
        os.rename(source, destination)
    except OSError as error:
        if error.errno != errno.EXDEV or os.path.isdir(destination):
            raise
        shutil.move(source, destination)  # /tmp and the home are separate file systems.
    if source != destination:
        metadata.follow(source, destination)
    call.ask_to_save()
    call.send({"entry": describe(destination, metadata.load())})


async def remove(call: Call) -> None:
    path = absolute(call.request["path"])
    if os.path.ismount(path) or f"{HOME}/".startswith(f"{path}/"):
        raise CallError("permission_denied", f"{path} is a part of the sandbox, and must stay")
    if os.path.isdir(path) and not os.path.islink(path):
        unlock_folders(path)
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.remove(path)
    metadata.follow(path, None)
    call.ask_to_save()
    call.send({})


async def download(call: Call) -> None:
    with open(open_file(absolute(call.request["path"]), os.O_RDONLY), "rb", 0) as file:
        call.send({})
        while piece := file.read(PIECE_BYTES):
            call.send_bytes(piece)
            await call.catch_up()


def write_in_place(path: str, content: bytes) -> None:
    """Watchers then see what they see at E2B: a write, and no move."""
    is_new = not os.path.exists(path)
    with open(open_file(path, os.O_WRONLY | os.O_CREAT), "wb") as file:
        old_size = os.fstat(file.fileno()).st_size
        if is_new:
            os.fchmod(file.fileno(), FILE_MODE)
        elif len(content) > old_size:
            os.posix_fallocate(file.fileno(), 0, len(content))  # A full disk must leave it whole.
        try:
            file.write(content)
            file.flush()
        except OSError:
            if is_new:
                os.remove(path)
            raise
        if len(content) < old_size:
            file.truncate()


async def write_beside(rest: Call | None, path: str, start: bytes) -> None:
    """The old file stays until the new one is whole."""
    descriptor, temporary = tempfile.mkstemp(prefix=UPLOAD_PREFIX, dir=os.path.dirname(path))
    with open(descriptor, "wb") as file:
        try:
            file.write(start)
            while rest and (frame := await rest.receive())[0] != END:
                file.write(frame[1])
            file.flush()
            os.fchmod(
                descriptor, os.stat(path).st_mode & 0o777 if os.path.exists(path) else FILE_MODE
            )
            os.replace(temporary, path)
        except BaseException:
            os.remove(temporary)
            raise
        file.truncate()  # Watchers wait for a write to the new name.


async def upload(call: Call) -> None:
    path = absolute(call.request["path"])
    os.makedirs(os.path.dirname(path), exist_ok=True)
    held = bytearray()
    while len(held) <= MAX_HELD_BYTES and (frame := await call.receive())[0] != END:
        held += frame[1]
    is_whole = len(held) <= MAX_HELD_BYTES
    if is_whole and (os.access(path, os.W_OK) or not os.path.isfile(path)):
        write_in_place(path, bytes(held))
    else:
        await write_beside(None if is_whole else call, os.path.realpath(path), bytes(held))
    values = call.request["metadata"]
    metadata.attach(path, values)
    call.send({"name": os.path.basename(path), "path": path, "type": "file", "metadata": values})


CALLS = {
    "Stat": show,
    "ListDir": list_folder,
    "MakeDir": make_folder,
    "Move": move,
    "Remove": remove,
    "download": download,
    "upload": upload,
}
