"""Loopback stand-ins for the model providers, each in its own wire format.

They are strict: they refuse what the real services are documented to refuse. They are written from
the vendors' contracts, and share no code or data with the gateway's adapters.

    with StandIn() as providers, Gateway(folder, env=providers.env) as gateway:
        providers.queue(Fault(503), Reply("Hello.", usage=Usage(input=10, output=2)))
        ...
        assert providers.requests[-1].last_text == "Hi"

script.py and hosted.py list what a provider can be told to do, and received.py what a test can see.
"""

from .control import KEYS, MODELS, NO_RETRIES, StandIn, wait_until
from .embeddings import vector_for
from .hosted import Cite, Drawing, Fetch, Page, Search, ToolSearch
from .received import Received, ToolResult, Turn
from .script import Call, Fault, Gate, Raw, Reply, Reset, Stall, Usage

__all__ = [
    "KEYS",
    "MODELS",
    "NO_RETRIES",
    "Call",
    "Cite",
    "Drawing",
    "Fault",
    "Fetch",
    "Gate",
    "Page",
    "Raw",
    "Received",
    "Reply",
    "Reset",
    "Search",
    "Stall",
    "StandIn",
    "ToolResult",
    "ToolSearch",
    "Turn",
    "Usage",
    "vector_for",
    "wait_until",
]
