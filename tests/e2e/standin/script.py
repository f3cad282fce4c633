"""What a test can tell a provider to do. Times are in seconds."""

import json
import threading
from dataclasses import astuple, dataclass, field
from decimal import Decimal
from pathlib import Path


@dataclass(frozen=True)
class Usage:
    """Disjoint buckets, but for `reasoning`, which is a part of `output`."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0
    reasoning: int = 0

    @property
    def total_input(self):
        return self.input + self.cache_read + self.cache_write + self.cache_write_1h

    def __add__(self, other):
        return Usage(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))


@dataclass
class Call:
    """A tool call. Arguments given as a string are sent as they are, so they may be broken."""

    name: str
    arguments: dict | str = field(default_factory=dict)
    id: str | None = None


class Gate:
    """Holds any number of replies after `after` tokens, until it is opened.

    With `mid_line`, half of the next event has been sent by then. A reply that is not streamed is
    held as a whole.
    """

    def __init__(self, after=0, mid_line=False):
        self.after = after
        self.mid_line = mid_line
        self._changed = threading.Condition()
        self._arrivals = 0
        self._is_open = False
        self._wakers = []

    def wait_reached(self, count=1, timeout=60):
        with self._changed:
            reached = self._changed.wait_for(lambda: self._arrivals >= count, timeout)
        assert reached, f"{self._arrivals} of {count} replies reached the gate"

    def open(self):
        with self._changed:
            self._is_open = True
            wakers, self._wakers = self._wakers, []
        for wake in wakers:
            wake()

    def arrive(self, wake):
        """For the server: `wake` is called once the gate is open."""
        with self._changed:
            self._arrivals += 1
            self._changed.notify_all()
            if not self._is_open:
                self._wakers.append(wake)
                return
        wake()


@dataclass
class Reply:
    """A model's answer. One word is one token, and one event of a stream.

    The output cap and stop sequences are honoured. Reasoning is sent only where the request has
    it on, and its text only where the provider would show it. For an embeddings request, only
    `usage`, `delay` and `gate` count.
    """

    text: str = ""
    reasoning: str = ""
    calls: list[Call] = field(default_factory=list)
    refusal: str = ""
    uses: list = field(default_factory=list)  # Of hosted.py, before the text, where offered.
    citations: list = field(default_factory=list)  # Each is a Cite, in the order of the text.
    # stop, length, tool_calls, content_filter, or Anthropic's pause; else it is derived.
    finish: str | None = None
    service_tier: str | None = None  # The one that is reported; else the one that was asked for.
    redacted_reasoning: bool = False  # Anthropic adds a redacted_thinking block.

    usage: Usage | None = None  # Else it is counted. An output above the cap becomes the cap.
    cost: Decimal | str | None = None  # OpenRouter's own charge; else 0.0000001 a token.
    report_usage: bool = True
    ignore_cap: bool = False

    delay: float = 0  # Before the first byte.
    pace: float = 0  # Before each token.
    keep_alive: float | None = None  # The interval of keep-alives while held at the gate.
    gate: Gate | None = None
    seed: int | None = None  # Splits the body at random bytes.

    # Each of these ends the answer after that many tokens.
    cut_after: int | None = None  # The HTTP body ends properly, with no finish reason.
    reset_after: int | None = None  # The connection is reset.
    error_after: int | None = None  # The provider's own error event, under HTTP 200.


@dataclass
class Fault:
    """An HTTP error in the provider's own shape.

    `kind` may be "context", "quota" or "bad_key", which also choose the provider's own status.
    """

    status: int = 500
    message: str = ""
    kind: str = ""
    retry_after: float | None = None  # In a header, or for Gemini in the body.
    headers: dict = field(default_factory=dict)


@dataclass
class Reset:
    """Resets the connection without a reply."""


@dataclass
class Stall:
    """Never answers. With `keep_alive`, it sends 200 and then keep-alives at that interval."""

    keep_alive: float | None = None


@dataclass
class Raw:
    """Exactly this body; with `seed`, split at random bytes. With no status, not even HTTP."""

    body: str | bytes
    status: int | None = 200
    content_type: str = "application/json"
    seed: int | None = None
    headers: dict = field(default_factory=dict)

    @classmethod
    def recording(cls, path, seed=None):
        response = json.loads(Path(path).read_text())["response"]
        return cls(response["body"], response["status"], response["content_type"], seed)
