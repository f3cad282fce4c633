"""Requests with the vendors' code tools, and models that use them."""

import io

import pytest
from PIL import Image
from sdk_clients import anthropic_client, openai_client
from standin import MODELS, Call, Reply

SALES = b"region,units\nnorth,12\nsouth,30\nnorth,8\n"
TOTALS = b"north 20\nsouth 30\n"
# Of each vendor. The Claude refuses a history that lost or moved its thinking.
VENDORS_MODELS = ["anthropic/claude-sonnet-5-5", "openai/gpt-6.2-sol", MODELS["gemini"]]
MODEL = MODELS["gemini"]
CODE_EXECUTION = {"type": "code_execution_20260521", "name": "code_execution"}
EDITOR = "text_editor_code_execution"
ADD_UP = """awk -F, 'NR>1 {n[$1]+=$2} END {for (r in n) print r, n[r]}' /mnt/data/sales.csv |
  sort | tee "${OUTPUT_DIR:-/mnt/data}/totals.txt" """

both_ways = pytest.mark.parametrize("stream", [False, True])


def code(text, language="bash"):
    return Reply(calls=[Call("run_code", {"language": language, "code": text})])


def analyst(request):
    """Adds up the file once it has been told of it, and links to the result."""
    if request.turns[-1].results:
        return Reply("Voilà: [totals](sandbox:/mnt/data/totals.txt).", reasoning="It is done.")
    assert "sales.csv" in "".join(turn.text for turn in request.turns)
    return Reply(reasoning="I add.", calls=code(ADD_UP).calls)


def upload(user, name="sales.csv", content=SALES):
    return openai_client(user).files.create(file=(name, content), purpose="user_data").id


def interpreter(**container):
    return {"type": "code_interpreter", "container": {"type": "auto", **container}}


def respond(user, stream=False, model=MODEL, **fields):
    responses = openai_client(user).responses
    if not stream:
        return responses.create(model=model, **fields)
    with responses.stream(model=model, **fields) as events:
        return events.get_final_response()


def send(user, messages, stream=False, model=MODEL, tools=(CODE_EXECUTION,), **fields):
    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    fields = {"model": model, "max_tokens": 8000, "messages": messages, "tools": tools, **fields}
    if not stream:
        return anthropic_client(user).messages.create(**fields)
    with anthropic_client(user).messages.stream(**fields) as events:
        return events.get_final_message()


def results_of(message):
    return [block.content for block in message.content if block.type.endswith("_tool_result")]


def assert_only_grew(providers):
    for before, after in zip(providers.requests, providers.requests[1:], strict=False):
        assert after.turns[: len(before.turns)] == before.turns
        assert after.body["tools"] == before.body["tools"]


def picture():
    png = io.BytesIO()
    Image.new("RGB", (8, 8), "red").save(png, "PNG")
    return png.getvalue()
