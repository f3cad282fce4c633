"""What a notebook would show: text goes to standard output, and pictures to the workspace."""

import base64
import itertools
import os
import re
from typing import Any

from sandgate_runner import channel, notebook

WORKSPACE = "/workspace"
WORKSPACE_NAMES = (f"{WORKSPACE}/", "/mnt/data/")
# The best form first. Only one is saved.
PICTURE_ENDINGS = {
    "image/png": "png",
    "image/jpeg": "jpg",
    "image/gif": "gif",
    "image/webp": "webp",
    "image/svg+xml": "svg",
    "application/pdf": "pdf",
}
TEXT_TYPES = ("text/markdown", "text/latex", "application/json", "text/html")
MAX_PRINTED_HTML = 4000
SAYS_NOTHING = re.compile(r"<[\w.]+ (object|(object )?at 0x\w+)>|")


def free_name(stem: str, ending: str) -> str:
    names = (f"{stem}_{number}.{ending}" for number in itertools.count(1))
    return next(name for name in names if not os.path.lexists(f"{WORKSPACE}/{name}"))


def save(stem: str, ending: str, content: bytes) -> str:
    name = free_name(stem, ending)
    with open(f"{WORKSPACE}/{name}", "wb") as file:
        file.write(content)
    return name


def png_in_workspace(target: object) -> str:
    """Its name there, or "" for any other path and for an open file."""
    path = os.path.abspath(target) if isinstance(target, str | os.PathLike) else ""
    names = (path.removeprefix(folder) for folder in WORKSPACE_NAMES if path.startswith(folder))
    return next(names, "") if path.lower().endswith(".png") else ""


def send(data: dict[str, Any], file: str = "", is_main: bool = False) -> None:
    frame = {"type": "result", "main": is_main, "data": data}
    channel.send(frame | {"file": file} if file else frame)


def bytes_of(kind: str, picture: str | bytes) -> bytes:
    if isinstance(picture, bytes):
        return picture
    return picture.encode() if kind == "image/svg+xml" else base64.b64decode(picture)


def publish(bundle: dict[str, Any], is_main: bool = False) -> None:
    """Takes a value's forms by media type."""
    if notebook.is_on:
        notebook.send_result(bundle, is_main)
        return
    data = {kind: form for kind, form in bundle.items() if form and kind not in PICTURE_ENDINGS}
    picture = next((kind for kind in PICTURE_ENDINGS if bundle.get(kind)), None)
    file = ""
    text = data.get("text/plain", "")
    if picture:
        file = save("figure", PICTURE_ENDINGS[picture], bytes_of(picture, bundle[picture]))
    elif SAYS_NOTHING.fullmatch(text):
        kind = next((kind for kind in TEXT_TYPES if kind in data), None)
        text = str(data[kind]) if kind else text
        if kind == "text/html":
            file = save("output", "html", b'<meta charset="utf-8">\n' + text.encode())
            text = text if len(text) <= MAX_PRINTED_HTML else f"[A page, saved as {file}]"
        print(text)
    else:
        print(text)
    if file or data.keys() - {"text/plain"}:
        send(data, file, is_main)
