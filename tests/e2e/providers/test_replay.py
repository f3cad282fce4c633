"""Real provider replies, split at arbitrary bytes, through the server to each official SDK."""

import json
import zlib
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal

import anthropic
import openai
import pytest
import recordings
from recordings import Recording, model_of
from sdk_clients import DIALECTS, TOOLS, openai_client
from standin import Raw

pytestmark = pytest.mark.skipif(
    not recordings.FOLDER.is_dir(), reason=f"the recordings are not in {recordings.FOLDER}"
)

API_ERROR = (openai.APIError, anthropic.APIError)
# test_forwarding.py replays to a provider's own dialects, which are not translated.
FORWARDED = {
    "anthropic": {"messages"},
    "openai": {"chat", "responses"},
    "deepseek": {"chat"},
    "openrouter": {"chat"},
    "gemini": set(),
}
# The status that a client gets for each recorded refusal. A bad key is the operator's problem.
STATUSES = {"400": 400, "401": 502, "404": 404, "429": 429, "400-bad-key": 502}

NAMES = recordings.names()
REFUSALS = [name for name in NAMES if Recording(name).status != 200]
EMBEDDINGS = [name for name in NAMES if "embeddings" in name]
ANSWERS = [name for name in NAMES if name not in REFUSALS + EMBEDDINGS]


def replays(user, providers, recording):
    """One conversation for each other dialect, streamed and not, each with other splits."""
    model = f"{recording.provider}/{model_of(recording)}"
    for dialect, conversation in DIALECTS.items():
        for stream in () if dialect in FORWARDED[recording.provider] else (False, True):
            seed = zlib.crc32(f"{recording.path.name} {dialect} {stream}".encode())
            providers.queue(Raw.recording(recording.path, seed))
            print(f"{dialect}, stream={stream}, seed={seed}")
            yield dialect, conversation(user, model, stream, tools=TOOLS, reasoning=True)


def check_calls(calls, expected, dialect):
    assert [call.name for call in calls] == [name for _, name, _ in expected.calls]
    assert len({call.id for call in calls}) == len(calls)
    for call, (call_id, _, arguments) in zip(calls, expected.calls, strict=True):
        assert call.id == call_id if call_id else call.id
        if expected.finish != "length":
            assert call.arguments == json.loads(arguments or "{}")
        elif dialect != "messages":  # There, input is an object, so it cannot be broken.
            assert call.arguments == arguments


def charges_around(recording, expected, start):
    """The price may change with the hour while the request runs."""
    times = (start, datetime.now(UTC))
    return {recordings.charge(recording.provider, model_of(recording), expected, t) for t in times}


@pytest.mark.parametrize("name", ANSWERS)
def test_a_recorded_answer(user, providers, name):
    recording = Recording(name)
    expected = recording.expected()
    written = expected.usage.cache_write + expected.usage.cache_write_1h
    balance = user.balance()
    for dialect, conversation in replays(user, providers, recording):
        start = datetime.now(UTC)
        if expected.finish == "error":
            with pytest.raises(API_ERROR):
                conversation.say("Hello")
            balance -= recordings.charge(recording.provider, model_of(recording), expected, start)
            continue
        answer = conversation.say("Hello")
        if expected.finish != "refused" or dialect != "messages":  # It shows a refusal as text.
            assert answer.text == expected.text
        assert answer.reasoning == expected.reasoning
        check_calls(answer.calls, expected, dialect)
        assert answer.finish == expected.finish
        assert answer.usage == replace(expected.usage, cache_write=written, cache_write_1h=0)
        assert answer.cost in charges_around(recording, expected, start)
        balance -= answer.cost
    assert (user.balance(), user.held()) == (balance, 0)
    assert len(providers.requests) == 2 * len(DIALECTS.keys() - FORWARDED[recording.provider])


@pytest.mark.parametrize("name", REFUSALS)
def test_a_recorded_refusal(user, providers, name):
    recording = Recording(name)
    status = STATUSES["400-bad-key" if "bad-key" in name else str(recording.status)]
    words = json.loads(recording.body)["error"]["message"]
    balance = user.balance()
    for _, conversation in replays(user, providers, recording):
        with pytest.raises(API_ERROR) as raised:
            conversation.say("Hello")
        reply = raised.value.response
        assert reply.status_code == status
        assert (words in reply.json()["error"]["message"]) == (status == 400)
        assert "user_REDACTED" not in reply.text
    assert (user.balance(), user.held()) == (balance, 0)


@pytest.mark.parametrize("name", EMBEDDINGS)
@pytest.mark.parametrize("encoding", [openai.omit, "float"], ids=["base64", "float"])
def test_recorded_embeddings(user, providers, name, encoding):
    recording = Recording(name)
    expected = recording.expected()
    providers.queue(Raw.recording(recording.path, seed=1))
    balance, start = user.balance(), datetime.now(UTC)
    client = openai_client(user).copy(_extra_kwargs={"_strict_response_validation": False})
    reply = client.embeddings.create(
        model=f"{recording.provider}/{recording.model}",
        input=["text"] * len(expected.vectors),
        encoding_format=encoding,
    )
    for entry, vector in zip(reply.data, expected.vectors, strict=True):
        assert entry.embedding == pytest.approx(vector, rel=1e-6)
    assert reply.usage.prompt_tokens == expected.usage.input
    assert {Decimal(str(reply.usage.cost))} == charges_around(recording, expected, start)
    assert balance - user.balance() == Decimal(str(reply.usage.cost))
