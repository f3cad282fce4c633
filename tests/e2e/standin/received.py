"""A request as a provider got it, with a view that is the same for every provider."""

import time
from dataclasses import dataclass, field
from decimal import Decimal

from .script import Call, Usage


@dataclass
class ToolResult:
    call_id: str
    text: str
    is_error: bool = False


@dataclass
class Turn:
    """Tool results are in user turns, and neighbouring turns of one role are merged."""

    role: str  # user or assistant
    text: str = ""
    reasoning: str = ""
    calls: list[Call] = field(default_factory=list)  # Arguments are parsed where they are valid.
    results: list[ToolResult] = field(default_factory=list)
    media: list[str] = field(default_factory=list)  # Each is a URL; inline data is a data URL.

    def add_text(self, text):
        self.text += f"\n{text}" if self.text and text else text


@dataclass
class Received:
    provider: str  # openai, anthropic, gemini, deepseek, openrouter or compatible
    api: str  # chat, responses, messages, generate, embeddings or models
    path: str  # Below the provider's host, with the query.
    headers: dict  # Names are in lower case.
    body: dict
    connection: int = 0  # The serial number of the connection that it came on.
    time: float = field(default_factory=time.monotonic)
    key: str = ""

    model: str = ""
    stream: bool = False
    cap: int | None = None
    choices: int = 1
    stop: list[str] = field(default_factory=list)
    system: str = ""
    turns: list[Turn] = field(default_factory=list)
    tools: dict = field(default_factory=dict)  # The schema of each, by name.
    # The definitions of the tools that the provider is to run: web_search, web_fetch,
    # image_generation, tool_search, or the vendor's own word for another.
    hosted: dict = field(default_factory=dict)
    tool_choice: str = "auto"  # auto, none, required, or the name of a tool.
    schema: dict | None = None  # Of structured output.
    thinking: bool = False
    shows_reasoning: bool = False
    inputs: list = field(default_factory=list)  # To embed.
    dimensions: int | None = None

    refusal: str = ""  # Why a strict rule refused it.
    usage: Usage | None = None  # Of the whole scripted answer.
    uses: list = field(default_factory=list)  # The scripted ones that the request allowed.
    cost: Decimal | None = None  # As OpenRouter reported it.
    tokens_sent: int = 0
    completed: bool = False  # The whole answer was sent.
    client_left: bool = False  # The caller hung up before that.

    @property
    def last_text(self):
        """The text of the last user turn that has any."""
        return next((t.text for t in reversed(self.turns) if t.role == "user" and t.text), "")

    @property
    def betas(self):
        return self.headers.get("anthropic-beta", "").replace(",", " ").split()

    @property
    def tool_results(self):
        return [result for turn in self.turns for result in turn.results]

    @property
    def media(self):
        return [url for turn in self.turns for url in turn.media]

    def turn(self, role):
        """For the parsers: the turn to which the next content of `role` belongs."""
        if not self.turns or self.turns[-1].role != role:
            self.turns.append(Turn(role))
        return self.turns[-1]

    def add_system(self, text):
        self.system += f"\n{text}" if self.system else text
