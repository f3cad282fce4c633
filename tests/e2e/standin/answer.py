"""Turns a scripted reply into the tokens that a model would send for one request."""

import json
import re
import secrets
from dataclasses import dataclass, replace

from .hosted import allowed_uses
from .script import Usage

CHARACTERS_PER_TOKEN = 4
ARGUMENT_PIECE = 8
TOKENS_PER_MEDIUM = 85


@dataclass
class PlannedCall:
    id: str
    name: str
    pieces: list[str]

    @property
    def arguments(self):
        return "".join(self.pieces)


@dataclass
class Answer:
    """Each list holds tokens."""

    reasoning: list[str]
    text: list[str]
    refusal: list[str]
    calls: list[PlannedCall]
    finish: str
    stop_sequence: str | None
    usage: Usage
    report_usage: bool
    redacted_reasoning: bool
    uses: list
    citations: list
    service_tier: str | None


class _Budget:
    def __init__(self, cap):
        self.cap = cap
        self.used = 0
        self.ran_out = False

    def take(self, tokens):
        taken = tokens if self.cap is None else tokens[: self.cap - self.used]
        self.used += len(taken)
        self.ran_out |= len(taken) < len(tokens)
        return taken


def plan_answer(reply, request, call_prefix):
    budget = _Budget(None if reply.ignore_cap else request.cap)
    text, stop_sequence = _until_stop(reply.text, request.stop)
    reasoning = budget.take(_words(reply.reasoning)) if request.thinking else []
    words = budget.take(_words(text))
    refusal = budget.take(_words(reply.refusal))
    calls = [
        PlannedCall(call.id or call_prefix + secrets.token_hex(12), call.name, pieces)
        for call in reply.calls
        if (pieces := budget.take(_argument_pieces(call.arguments)))
    ]
    usage = reply.usage or Usage(
        input=count_input(request),
        output=budget.used * request.choices,
        reasoning=len(reasoning) * request.choices,
    )
    if budget.cap is not None and usage.output > (most := budget.cap * request.choices):
        usage = replace(usage, output=most, reasoning=min(usage.reasoning, most))
        budget.ran_out = True
    finish = "length" if budget.ran_out else reply.finish or ("tool_calls" if calls else "stop")
    return Answer(
        reasoning=reasoning,
        text=words,
        refusal=refusal,
        calls=calls,
        finish=finish,
        stop_sequence=stop_sequence if finish == "stop" else None,
        usage=usage,
        report_usage=reply.report_usage,
        redacted_reasoning=reply.redacted_reasoning and request.thinking,
        uses=allowed_uses(reply, request),
        citations=reply.citations,
        service_tier=reply.service_tier,
    )


def count_input(request):
    characters = len(request.system) + sum(len(name) for name in request.tools)
    for turn in request.turns:
        characters += len(turn.text) + sum(len(result.text) for result in turn.results)
        characters += sum(len(str(call.arguments)) for call in turn.calls)
    media = TOKENS_PER_MEDIUM * len(request.media)
    return characters // CHARACTERS_PER_TOKEN + len(request.turns) + media


def _words(text):
    return re.findall(r"\s*\S+|\s+", text)


def _argument_pieces(arguments):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    return [text[at : at + ARGUMENT_PIECE] for at in range(0, len(text), ARGUMENT_PIECE)] or [""]


def _until_stop(text, stops):
    found = [(text.index(stop), stop) for stop in stops if stop and stop in text]
    if not found:
        return text, None
    position, stop = min(found)
    return text[:position], stop
