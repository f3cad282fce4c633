"""Real requests and replies, in the provider's own dialect: each side sees what the other sent."""

import json
import zlib
from datetime import UTC, datetime
from decimal import Decimal

import pytest
import recordings
from recordings import Recording, model_of
from standin import Raw

pytestmark = pytest.mark.skipif(
    not recordings.FOLDER.is_dir(), reason=f"the recordings are not in {recordings.FOLDER}"
)

SERVED = [n for n in recordings.names() if not n.startswith("gemini/") and "embeddings" not in n]
ANSWERS = [name for name in SERVED if Recording(name).status == 200]
CALLERS_FAULTS = [name for name in SERVED if Recording(name).status in (400, 404)]
CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


def replay(user, providers, recording):
    providers.strict = False  # The provider has given its own verdict on this request.
    providers.queue(Raw.recording(recording.path, zlib.crc32(recording.path.name.encode())))
    path = "/v1/" + recording.route.removeprefix("/api").removeprefix("/v1").removeprefix("/")
    model = f"{recording.provider}/{model_of(recording)}"
    return user.post(path, json=recording.request | {"model": model})


def without(value, *keys):
    return {key: member for key, member in value.items() if key not in keys}


def assert_sent_as_it_came(sent, recording):
    own = recording.request
    assert sent.body["model"] == model_of(recording)
    assert all(sent.cap == own[cap] for cap in CAPS if own.get(cap))
    edits = ["model", *CAPS, "stream_options"]
    if recording.provider == "openrouter":
        # The hold bounds the price of its hosts, and none may keep the prompt.
        ours = ("max_price", "data_collection")
        assert without(sent.body["provider"], *ours) == without(own.get("provider", {}), *ours)
        edits += ["provider"]
    if sent.api == "responses":
        assert sent.body["store"] is False
        edits += ["store", "include"]
    assert list(without(sent.body, *edits).items()) == list(without(own, *edits).items())


def without_our_additions(event, theirs):
    if "response" in event:
        return event | {"response": without_our_additions(event["response"], theirs["response"])}
    if "sandgate" in event and "usage" in event:
        # OpenRouter's own cost gives way to the charge.
        own_cost = {name: value for name, value in theirs["usage"].items() if name == "cost"}
        event = event | {"usage": without(event["usage"], "cost") | own_cost}
    return without(event, "sandgate")


def pieces_of(body):
    """The lines of a stream, or the whole reply, with their JSON parsed."""
    if body.lstrip().startswith("{"):
        return [json.loads(body)]
    lines = [line.rstrip() for line in body.splitlines() if line and not line.startswith(":")]
    return [json.loads(line[5:]) if line.startswith("data: {") else line for line in lines]


@pytest.mark.parametrize("name", ANSWERS)
def test_a_recorded_exchange_passes_both_ways_and_is_charged_exactly(user, providers, name):
    recording = Recording(name)
    before, start = user.balance(), datetime.now(UTC)
    reply = replay(user, providers, recording)
    assert reply.status_code == 200, reply.text
    (sent,) = providers.requests
    assert_sent_as_it_came(sent, recording)

    ours, theirs = pieces_of(reply.text), pieces_of(recording.body)
    assert len(ours) == len(theirs)
    changed = [(got, made) for got, made in zip(ours, theirs, strict=True) if got != made]
    ((last, made),) = changed
    assert without_our_additions(last, made) == made

    expected, model = recording.expected(), model_of(recording)
    times = (start, datetime.now(UTC))  # The price may change with the hour.
    charged = before - user.balance()
    assert charged in {recordings.charge(recording.provider, model, expected, t) for t in times}
    assert (
        abs(Decimal(str(last.get("response", last)["usage"]["cost"])) - charged) <= recordings.NANO
    )


@pytest.mark.parametrize("name", CALLERS_FAULTS)
def test_a_recorded_refusal_reaches_the_client_as_it_came_and_is_free(user, providers, name):
    recording = Recording(name)
    before = user.balance()
    reply = replay(user, providers, recording)
    assert reply.status_code == recording.status
    assert reply.json()["error"] == json.loads(recording.body)["error"]
    assert "user_REDACTED" not in reply.text
    assert (user.balance(), user.held()) == (before, 0)
