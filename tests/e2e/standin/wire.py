"""What the wire formats share: checks, signatures, events and the interface to the server."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field


class Refused(Exception):
    """The request breaks a rule of the provider's."""


def require(condition, message):
    if not condition:
        raise Refused(message)


def only_fields(value, names, where):
    """`names` is separated by spaces."""
    require(isinstance(value, dict), f"{where}: must be an object")
    unknown = sorted(set(value) - set(names.split()))
    require(not unknown, f"{where}: unknown field {', '.join(unknown)}")


def in_range(body, name, low, high):
    value = body.get(name)
    is_valid = value is None or (isinstance(value, int | float) and low <= value <= high)
    require(is_valid, f"{name}: must be between {low} and {high}")


def matches(pattern, value):
    return isinstance(value, str) and re.fullmatch(pattern, value) is not None


def is_base64(text):
    return matches(r"[A-Za-z0-9+/]+={0,2}", text)


def version_in(model):
    """(5, 4) for gpt-5.4-mini, (4, 5) for claude-haiku-4-5-20251001; None without a number."""
    found = re.search(r"-(\d{1,2})(?:[.-](\d)(?!\d))?", model)
    return (int(found[1]), int(found[2] or 0)) if found else None


def subschemas(schema):
    """The schema and every schema inside it."""
    if not isinstance(schema, dict):
        return
    yield schema
    for key in ("properties", "$defs", "definitions"):
        for child in (schema.get(key) or {}).values():
            yield from subschemas(child)
    for key in ("anyOf", "oneOf", "allOf", "prefixItems"):
        for child in schema.get(key) or []:
            yield from subschemas(child)
    yield from subschemas(schema.get("items"))


def parse_arguments(text):
    try:
        return json.loads(text)
    except ValueError:
        return text


def arguments_object(text):
    """For the formats that cannot carry broken arguments."""
    parsed = parse_arguments(text)
    return parsed if isinstance(parsed, dict) else {}


def sign(*values):
    """24 characters of base64 that depend on all of `values`."""
    digest = hashlib.sha256(json.dumps(values, sort_keys=True).encode()).digest()
    return base64.b64encode(digest[:18]).decode()


@dataclass
class Memory:
    """What the providers have sent, to compare with what comes back."""

    state_by_call: dict = field(default_factory=dict)
    replayed_bodies: set[str] = field(default_factory=set)
    stored: dict = field(default_factory=dict)  # OpenAI's responses and their items, by id.

    def remember(self, request, calls, state):
        for call in calls:
            self.state_by_call[request.provider, request.model, call.id] = state

    def state_of(self, request, call_id):
        return self.state_by_call.get((request.provider, request.model, call_id))

    def was_replayed(self, signature):
        return bool(signature) and any(signature in body for body in self.replayed_bodies)


@dataclass
class Frame:
    """One event of a stream."""

    data: bytes
    tokens: int = 0


def encode(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def data_event(value, tokens=0, line_end=b"\n"):
    return Frame(b"data: " + encode(value) + line_end * 2, tokens)


def named_event(value, tokens=0):
    return Frame(f"event: {value['type']}\n".encode() + data_event(value).data, tokens)


class Wire:
    """One API of one provider."""

    call_prefix = "call_"
    preamble_events = 1  # The events that open a stream and hold nothing of the answer.
    keep_alive = b": keep-alive\n\n"

    def __init__(self, memory):
        self.memory = memory

    def parse(self, headers, body):
        return json.loads(body)

    def read(self, request):
        """Fills in the neutral view."""
        raise NotImplementedError

    def check(self, request):
        """Raises Refused."""
        raise NotImplementedError

    def billable(self, usage):
        """The usage in the buckets that this provider has."""
        return usage

    def whole(self, request, answer):
        """The JSON of a reply that is not streamed."""
        raise NotImplementedError

    def frames(self, request, answer):
        """The events of a streamed reply."""
        raise NotImplementedError

    def failure_event(self):
        """The bytes that report a failure in mid-stream."""
        raise NotImplementedError
