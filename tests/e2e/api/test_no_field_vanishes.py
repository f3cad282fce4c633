"""Each field in the SDKs' types changes the provider's request, is named as dropped or is refused.

The test walks the types. It sends the smallest request that holds each object, and then that
request with each optional field of the object in turn.
"""

import collections.abc
import json
import re
import types
import typing

import pytest
from anthropic.types.beta import message_create_params
from openai.types.chat import completion_create_params
from openai.types.responses import response_create_params
from standin import MODELS, Reply
from typing_extensions import get_type_hints, is_typeddict

HELLO = {"role": "user", "content": "Hello"}
DATA_URL = "data:image/png;base64,AAAA"
# Where any text would be refused.
TEXTS = {
    "url": "https://example.com/a.png",
    "image_url": DATA_URL,
    "data": "AAAA",
    "result": "AAAA",
}
WRAPPERS = (typing.Required, typing.NotRequired, typing.Annotated)


def alternatives(kind):
    """The members of a union, without None."""
    kind = getattr(kind, "__value__", kind)
    origin, inner = typing.get_origin(kind), typing.get_args(kind)
    if origin in WRAPPERS:
        return alternatives(inner[0])
    if origin in (typing.Union, types.UnionType):
        return [each for member in inner for each in alternatives(member)]
    return [] if kind is type(None) else [kind]


def item_type(kind):
    origin = typing.get_origin(kind)
    is_list = origin in (list, collections.abc.Iterable, collections.abc.Sequence)
    return typing.get_args(kind)[0] if is_list or "SequenceNotStr" in str(origin) else None


def fields_of(kind):
    return get_type_hints(kind, include_extras=True)


def samples(kind, name):
    """Smallest values of a type: one for each of its alternatives."""
    for each in alternatives(kind):
        if typing.get_origin(each) is typing.Literal:
            yield from typing.get_args(each)
        elif is_typeddict(each):
            yield smallest(each)
        elif item_type(each):
            yield from ([item] for item in samples(item_type(each), name))
        elif each is str:
            yield TEXTS.get(name, "word")
        else:
            yield from {bool: [True, False], int: [2], float: [0.5]}.get(each, [{"type": "object"}])


def smallest(kind):
    required = {n: t for n, t in fields_of(kind).items() if "Required[" in str(t)[:40]}
    return {name: next(samples(each, name)) for name, each in required.items()}


def objects_in(kind, place, path):
    """Each object type below `kind`, with a function that gives a request for one of its values."""
    for each in alternatives(kind):
        if item_type(each):
            yield from objects_in(item_type(each), lambda value: place([value]), path)
        elif is_typeddict(each):
            yield each, place, path


def completed(body):
    """Gives each tool call its result, and each result its call."""
    key = "input" if "input" in body else "messages"
    if not isinstance(body[key], list):
        return body
    (turn,) = body[key]
    before, after = [], []
    kind = turn.get("type", "")
    blocks = turn["content"] if isinstance(turn.get("content"), list) else []
    block = blocks[0].get("type") if blocks else None
    if kind.endswith("_output"):
        call_id = turn.get("call_id", turn.get("id", "word"))
        before = [{"type": "function_call", "call_id": call_id, "name": "f", "arguments": "{}"}]
    elif kind.endswith("_call") and "call_id" in turn:
        after = [{"type": "function_call_output", "call_id": "word", "output": "Done."}]
    elif turn.get("role") == "tool":
        call = {"id": "word", "function": {"name": "f"}}
        before = [{"role": "assistant", "tool_calls": [call]}]
    elif turn.get("tool_calls"):
        after = [{"role": "tool", "tool_call_id": "word", "content": "Done."}]
    elif block == "tool_result":
        use = {"type": "tool_use", "id": "word", "name": "f", "input": {}}
        before = [{"role": "assistant", "content": [use]}]
    elif block == "tool_use":
        after = [{"role": "user", "content": [{"type": "tool_result", "tool_use_id": "word"}]}]
    return {**body, key: [HELLO, *before, turn, *after, HELLO]}


class Walk:
    def __init__(self, user, providers, route, base):
        self.user, self.providers, self.route, self.base = user, providers, route, base
        self.seen = set()
        self.checked = 0
        self.silent = set()

    def effect(self, body):
        self.providers.requests.clear()
        reply = self.user.post(self.route, json=completed(body))
        assert reply.status_code < 500, reply.text
        sent = [(each.path, json.dumps(each.body)) for each in self.providers.requests]
        return reply.status_code, reply.headers.get("x-sandgate-dropped"), sent

    def visit(self, kind, place, path=""):
        least = smallest(kind) if path else self.base
        if kind in self.seen or (plain := self.effect(place(least)))[0] != 200:
            return
        self.seen.add(kind)
        if isinstance(least.get("type"), str):
            path += f":{least['type']}"
        # Nothing more is said of what is inside an object that is named.
        named = {name.rpartition(".")[2] for name in (plain[1] or "").split(", ")}
        if named & set(re.findall(r"\w+", path)):
            return
        for name, field in fields_of(kind).items():

            def put(value, name=name):
                return place({**least, name: value})

            values = list(samples(field, name))
            if name not in least and name != "type":
                self.checked += 1
                if all(self.effect(put(value)) == plain for value in values):
                    self.silent.add(f"{path}.{name}".lstrip("."))
            for inner in objects_in(field, put, f"{path}.{name}"):
                self.visit(*inner)


DIALECTS = {
    "/v1/chat/completions": (
        completion_create_params.CompletionCreateParamsBase,
        {"messages": [HELLO]},
    ),
    "/v1/responses": (response_create_params.ResponseCreateParamsBase, {"input": "Hello"}),
    "/v1/messages": (
        message_create_params.MessageCreateParamsBase,
        {"messages": [HELLO], "max_tokens": 2000},
    ),
}
# Patterns of the fields that the provider need not hear of.
NOT_FOR_THE_PROVIDER = [
    # They have their effect in the gateway.
    r"store|metadata|stream_options.*|stop_sequences|container(\.id)?|.*\.memory_limit",
    # The sample asks for what is done anyway, or is for tools in a request that has none.
    r"reasoning(\.summary)?|text|output_config|service_tier|.*\.(parameters|citations|clear_at)",
    r".*\.(user_location|filters)",
    r"input:configuration_update\.(reasoning|text)|parallel_tool_calls|.*disable_parallel_tool_use",
    # OpenAI caches without marks, and a tool that is added later is loaded by that.
    r"(.*\.)?cache_control.*|(input:additional_tools|.*:tool_addition)\..*\.defer_loading",
    r".*:tool_addition\..*\.(max_characters|max_content_tokens)",
    # Bookkeeping and details of an earlier answer, which the client only sends back.
    r"input(:\w+)?\.(id|status)|.*output_text\.logprobs|input:shell_call_output\.max_output_length",
    r"input:image_generation_call\..*|input:web_search_call\.results.*|.*_tool_result\.c(aller|ontent:.*)",
]


@pytest.mark.parametrize("route", DIALECTS)
def test_every_field_of_the_sdk_has_an_effect_or_is_named(user, stand_in, route):
    stand_in.reset()
    stand_in.strict = False  # The values are made up.
    stand_in.responder = lambda _: Reply("{}")
    kind, base = DIALECTS[route]
    # Each is a model that the dialect has to be translated for.
    model = MODELS["responses" if route == "/v1/messages" else "anthropic"]
    walk = Walk(user, stand_in, route, {**base, "model": model})
    walk.visit(kind, lambda body: body)
    assert walk.checked > 50
    lost = [name for name in walk.silent if not re.fullmatch("|".join(NOT_FOR_THE_PROVIDER), name)]
    assert not lost, " ".join(sorted(lost))


def dropped_from(user, route, body):
    reply = user.post(route, json={"model": MODELS["gemini"], **body})
    assert reply.status_code == 200, reply.text
    return reply.headers.get("x-sandgate-dropped", "").split(", ")


def test_an_unknown_field_is_named_at_any_depth_and_once_for_a_list(user, providers):
    part = {"type": "text", "text": "Hello", "novel": 1}
    turns = [{"role": "user", "content": [part, part], "mood": "calm"}] * 40
    schema = {"type": "object", "x-anything": 1}
    tools = [{"name": "f", "input_schema": schema, "eager_input_streaming": True}]
    body = {"messages": turns, "tools": tools, "max_tokens": 2000}
    assert dropped_from(user, "/v1/messages", body) == [
        "messages[0].content[0].novel",
        "messages[0].mood",
        "tools[0].eager_input_streaming",
    ]


def test_a_list_of_names_that_was_cut_short_says_so(user, providers):
    unknown = {f"novel{number}": 1 for number in range(50)}
    names = dropped_from(user, "/v1/responses", {"input": "Hello", **unknown})
    assert names == [*list(unknown)[:32], "..."]
