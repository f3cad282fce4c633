"""For E2B's clients, which take results and errors as data, and not as output or files."""

import base64
import contextlib
import json
import re
import sys
from typing import Any

from sandgate_runner import channel

MAX_DATA_CELLS = 200_000
# E2B gives a string without the quotes of its repr.
QUOTED = re.compile(r"\A(['\"])(.*)\1\Z", re.S)

is_on = False


def turn_on() -> None:
    global is_on
    is_on = True


def send_result(bundle: dict[str, Any], is_main: bool) -> None:
    data = {
        kind: base64.b64encode(form).decode() if isinstance(form, bytes) else form
        for kind, form in bundle.items()
    }
    if "text/plain" in data:
        data["text/plain"] = QUOTED.sub(r"\2", data["text/plain"])
    channel.send({"type": "result", "main": is_main, "data": data})


def send_error(error: BaseException, traceback: str) -> None:
    name = type(error).__name__
    channel.send({"type": "error", "name": name, "value": str(error), "traceback": traceback})


def data_forms_of(value: Any) -> dict[str, Any]:
    pandas = sys.modules.get("pandas")
    with contextlib.suppress(Exception):  # Not all that a list or a table holds is JSON.
        if type(value) in (dict, list):
            return {"application/json": json.loads(json.dumps(value))}
        if pandas and isinstance(value, pandas.DataFrame) and value.size <= MAX_DATA_CELLS:
            columns = {str(name): column for name, column in value.items()}
            as_json = {"orient": "values", "date_format": "iso", "double_precision": 15}
            return {"e2b/data": {k: json.loads(v.to_json(**as_json)) for k, v in columns.items()}}
    return {}
