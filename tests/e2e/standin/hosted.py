"""The tools that a provider runs: what a test can script, and which uses a request allows."""

import base64
from collections import Counter
from dataclasses import dataclass, field
from typing import ClassVar

PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)


@dataclass(frozen=True)
class Page:
    url: str
    title: str = ""
    text: str = ""


@dataclass
class Search:
    """A search with an `error`, such as "unavailable", is not billed."""

    kind: ClassVar = "web_search"
    query: str
    pages: list[Page] = field(default_factory=list)
    error: str = ""


@dataclass
class Fetch:
    """At OpenAI, opening a page is an action of the search tool."""

    kind: ClassVar = "web_fetch"
    page: Page
    error: str = ""


@dataclass
class Drawing:
    """The tokens are the image model's, beside the reply's own."""

    kind: ClassVar = "image_generation"
    prompt: str = "A red dot."
    png: bytes = PIXEL
    input_tokens: int = 20
    output_tokens: int = 1000

    @property
    def base64(self):
        return base64.b64encode(self.png).decode()


@dataclass
class ToolSearch:
    kind: ClassVar = "tool_search"
    query: str
    found: list[str] = field(default_factory=list)


@dataclass
class Cite:
    """`passage` is in the reply's text. Without a page it cites the first document, at Claude."""

    passage: str
    page: Page | None = None


def allowed_uses(reply, request):
    """Those whose tool the request offers, within its bounds unless the reply ignores caps."""
    uses, counts = [], Counter()
    for use in reply.uses if request.tool_choice != "none" else []:
        if use.kind not in request.hosted:
            continue
        counts[use.kind] += 1
        most = request.hosted[use.kind].get("max_uses")
        is_over = most is not None and counts[use.kind] > most
        is_over |= len(uses) >= (request.body.get("max_tool_calls") or len(reply.uses))
        if reply.ignore_cap or not is_over:
            uses.append(use)
    return uses


def of_kind(uses, kind):
    return [use for use in uses if isinstance(use, kind)]


def billed(uses, kind):
    return sum(not use.error for use in of_kind(uses, kind))


def web_citations(answer):
    """Each citation of a page, with where its passage begins and ends, in characters."""
    text = "".join(answer.text)
    for cite in answer.citations if answer.uses else []:
        if cite.page and (start := text.find(cite.passage)) >= 0:
            yield cite, start, start + len(cite.passage)
