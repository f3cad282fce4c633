"""The model's file editor. It runs in the sandbox, reads a call as JSON from descriptor 3, and
prints the result as JSON."""

import json
import sys
from pathlib import Path
from typing import Any

SHOWN_BYTES = 16_000  # So that the result stays whole within the output that a run keeps.

Fields = dict[str, Any]


def text_field(call: Fields, name: str) -> str:
    value = call.get(name)
    if not isinstance(value, str):
        raise ValueError(f"`{name}` must be a string")
    return value


def read_text(path: Path) -> str:
    try:
        return path.read_bytes().decode()
    except UnicodeDecodeError:
        raise ValueError("the file is not UTF-8 text: read it with code") from None


def lines_of(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def head_of(lines: list[str]) -> list[str]:
    """As many whole lines as may be shown, or the start of the first."""
    size = 0
    for count, line in enumerate(lines):
        size += len(json.dumps(line, ensure_ascii=False).encode(errors="replace"))
        if size > SHOWN_BYTES:
            return lines[:count] or [line[: SHOWN_BYTES // 6] + " [...]"]
    return lines


def view(path: Path, call: Fields) -> Fields:
    if path.is_dir():
        lines = sorted(entry.name + "/" * entry.is_dir() for entry in path.iterdir())
    else:
        lines = lines_of(read_text(path))
    match call.get("view_range") or [1, -1]:
        case [int(first), int(last)] if 1 <= first <= max(len(lines), 1):
            shown = head_of(lines[first - 1 : None if last < 0 else last])
        case _:
            raise ValueError(f"`view_range` must be two line numbers from 1 to {len(lines)}")
    return {
        "kind": "view",
        "content": "\n".join(shown),
        "start_line": first,
        "num_lines": len(shown),
        "total_lines": len(lines),
    }


def create(path: Path, call: Fields) -> Fields:
    content = text_field(call, "file_text").encode()
    existed = path.exists()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return {"kind": "create", "is_file_update": existed}


def str_replace(path: Path, call: Fields) -> Fields:
    old = text_field(call, "old_str")
    new = text_field(call, "new_str") if call.get("new_str") is not None else ""
    text = read_text(path)
    if "\r\n" in text and old not in text:
        old, new = old.replace("\n", "\r\n"), new.replace("\n", "\r\n")
    if not old or text.count(old) != 1:
        raise ValueError(f"`old_str` must occur once in the file, and not {text.count(old)} times")
    before, _, after = text.partition(old)
    path.write_bytes((before + new + after).encode())

    line_start = before.rpartition("\n")[2]
    line_end = "" if old.endswith("\n") else after.partition("\n")[0]
    removed, added = (lines_of(line_start + middle + line_end) for middle in (old, new))
    start = before.count("\n") + 1
    return {
        "kind": "str_replace",
        "old_start": start,
        "old_lines": len(removed),
        "new_start": start,
        "new_lines": len(added),
        "lines": head_of([f"-{line}" for line in removed] + [f"+{line}" for line in added]),
    }


def answer(call: Fields) -> Fields:
    commands = {"view": view, "create": create, "str_replace": str_replace}
    try:
        command = commands.get(text_field(call, "command"))
        if command is None:
            raise ValueError("`command` must be view, create or str_replace")
        path = text_field(call, "path")
        if path.startswith(("$OUTPUT_DIR", "${OUTPUT_DIR}")):
            raise ValueError("only run_code has an $OUTPUT_DIR: write elsewhere, and copy the file")
        return command(Path(path).expanduser(), call)
    except FileNotFoundError:
        return {"error_code": "file_not_found", "error_message": "there is no such file"}
    except (OSError, ValueError) as error:
        return {"error_code": "invalid_tool_input", "error_message": str(error)}


with open(3, "rb") as source:
    result = answer(json.load(source))
printed = f"\neditor: {json.dumps(result, ensure_ascii=False)}\n"
sys.stdout.buffer.write(printed.encode(errors="replace"))
sys.exit(1 if "error_code" in result else 0)
