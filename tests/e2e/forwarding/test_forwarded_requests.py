"""What passes unchanged in a provider's own dialect, and the rules that hold all the same."""

import json
from decimal import Decimal

import pytest
from forwarding_support import (
    BODIES,
    CHAT,
    CLAUDE,
    GPT,
    HELLO,
    MESSAGES,
    RESPONSES,
    every_dialect,
    post,
    saying,
)
from provider_calls import spent
from sdk_clients import read_events
from standin import MODELS, Fault, Raw, Reply, Usage

pytestmark = pytest.mark.usefixtures("providers")


def stream_of(*events):
    lines = (f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return Raw("".join(lines), content_type="text/event-stream", seed=1)


@every_dialect
def test_unknown_fields_and_blocks_pass_and_our_own_fields_do_not(user, providers, path):
    providers.strict = False
    fields = saying(path, {"type": "hologram", "depth": 1.50}) | {"novelty": {"big": 2**70}}
    reply = post(user, path, max_cost=5, fallbacks=[MODELS["gemini"]], **fields)
    assert reply.status_code == 200, reply.text
    assert "x-sandgate-dropped" not in reply.headers
    (sent,) = providers.requests
    assert {name: sent.body[name] for name in fields} == json.loads(json.dumps(fields))
    assert not {"max_cost", "fallbacks"} & sent.body.keys()


def test_betas_pass_but_for_those_that_act_on_the_operators_account(user, providers):
    betas = ["made-up-2027-01-01", "interleaved-thinking-2025-05-14"]
    header = {"anthropic-beta": ", ".join([*betas, "oauth-2025-04-20"])}
    reply = post(user, MESSAGES, header)
    assert providers.requests[0].betas == betas
    assert reply.headers["x-sandgate-dropped"] == "anthropic-beta.oauth-2025-04-20"


def test_unknown_events_and_blocks_reach_the_client(user, providers):
    message = {"id": "msg_1", "content": [], "usage": {"input_tokens": 10, "output_tokens": 1}}
    events = [
        {"type": "message_start", "message": message},
        {"type": "weather_report", "sky": "clear"},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "hologram"}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "light_delta", "lux": 3}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "dusk"}, "usage": {"output_tokens": 4}},
        {"type": "message_stop"},
    ]
    providers.queue(stream_of(*events))
    got = [event for _, event in read_events(post(user, MESSAGES, stream=True))]
    assert got[-2].pop("sandgate")["route"]["model"] == CLAUDE
    assert Decimal(str(got[-2]["usage"].pop("cost"))) == spent(user) == Decimal("0.00003")
    assert got == events


@every_dialect
@pytest.mark.parametrize(
    "twin", ['"model": "gpt-5-pro"', '"mod\\u0065l": "gpt-5-pro"', '"a": {"b": 1, "b": 2}']
)
def test_a_key_that_comes_twice_is_refused(user, providers, path, twin):
    reply = user.post(path, content=json.dumps(BODIES[path])[:-1] + f", {twin}}}")
    assert (reply.status_code, providers.requests) == (400, [])
    assert "twice" in reply.json()["error"]["message"]


@every_dialect
def test_half_an_emoji_becomes_the_replacement_character(user, providers, path):
    body = json.dumps(BODIES[path]).replace("Hello", "Hello \\ud83c")
    assert user.post(path, content=body).is_success
    assert providers.requests[0].last_text == "Hello \ufffd"


@every_dialect
def test_a_failed_provider_is_followed_by_a_translation_for_the_next(user, providers, path):
    providers.queue(Fault(503), Reply("Here."))
    reply = post(user, path, fallbacks=[MODELS["gemini"]])
    assert (reply.headers["x-sandgate-model"], "Here." in reply.text) == (MODELS["gemini"], True)
    assert providers.requests[1].last_text == "Hello"


@every_dialect
def test_a_failed_translation_is_followed_by_the_request_as_it_came(user, providers, path):
    providers.strict = False
    providers.queue(Fault(503))
    post(user, path, model=MODELS["gemini"], fallbacks=[BODIES[path]["model"]], novelty=1)
    assert [sent.body.get("novelty") for sent in providers.requests] == [None, 1]


@every_dialect
def test_what_only_one_dialect_can_carry_narrows_autos_choice(user, providers, path):
    providers.strict = False
    reply = post(user, path, model="auto", **saying(path, {"type": "hologram"}))
    assert reply.status_code == 200, reply.text
    assert providers.requests[0].api == {CHAT: "chat", RESPONSES: "responses"}.get(path, "messages")


@every_dialect
def test_the_providers_refusal_comes_back_in_its_words_and_is_free(user, providers, path):
    reply = post(user, path, novelty=1)
    assert reply.status_code == 400
    assert reply.json()["error"]["message"] == providers.requests.pop().refusal
    assert spent(user) == 0


@pytest.mark.parametrize("path", [CHAT, RESPONSES])
@pytest.mark.parametrize(
    ("asked", "served", "factor"),
    [("flex", "flex", "0.5"), ("priority", "priority", "2"), ("priority", "default", "1")],
)
def test_a_tier_is_charged_as_it_was_served(user, providers, path, asked, served, factor):
    providers.queue(Reply("Hi", usage=Usage(input=10, output=2), service_tier=served))
    assert post(user, path, model="gpt-5.4", service_tier=asked).is_success
    assert providers.requests[0].body["service_tier"] == asked
    assert spent(user) * 1_000_000 == (10 * Decimal("2.5") + 2 * 15) * Decimal(factor)


def test_an_image_under_a_wrong_type_is_put_right_for_claude(user, providers):
    source = {"type": "base64", "media_type": "image/jpeg", "data": "iVBORw0KGgoAAAANSUhEUg=="}
    assert post(user, MESSAGES, **saying(MESSAGES, {"type": "image", "source": source})).is_success
    assert providers.requests[0].media[0].startswith("data:image/png;")


@pytest.mark.parametrize(
    ("path", "model"), [(f"{MESSAGES}/count_tokens", CLAUDE), (f"{RESPONSES}/input_tokens", GPT)]
)
def test_a_token_count_is_the_providers_own_or_else_an_estimate(user, providers, path, model):
    turns = {
        "messages" if model == CLAUDE else "input": [{"role": "user", "content": "a b " * 500}]
    }
    providers.queue(Reply(usage=Usage(input=1234)))
    assert user.call("POST", path, {"model": model, **turns})["input_tokens"] == 1234
    providers.queue(Fault(500))
    for name in (model, MODELS["gemini"], "auto"):
        counted = user.call("POST", path, {"model": name, **turns})
        assert 300 < counted["input_tokens"] < 2000
        assert counted["sandgate"]["is_estimate"]
    assert (spent(user), len(providers.requests)) == (0, 2)


def test_openai_compacts_for_its_own_models_and_is_paid(user, providers):
    providers.queue(Reply(usage=Usage(input=20, output=10)))
    compacted = user.call("POST", f"{RESPONSES}/compact", {"model": "gpt-5.4", "input": HELLO})
    assert spent(user) == Decimal("0.0002") == Decimal(str(compacted["usage"]["cost"]))
    thread = [*compacted["output"], *HELLO]
    assert post(user, RESPONSES, model="gpt-5.4", input=thread).is_success
    assert providers.requests[1].body["input"] == thread
    refused = post(user, RESPONSES, model=CLAUDE, input=thread)
    assert "only its models can read" in refused.json()["error"]["message"]


def test_another_vendors_model_compacts_into_a_summary_that_all_can_read(user, providers):
    providers.queue(Reply("We said hello."))
    compacted = user.call("POST", f"{RESPONSES}/compact", {"model": CLAUDE, "input": HELLO})
    assert [item["type"] for item in compacted["output"]] == ["message", "compaction"]
    assert spent(user) > 0
    for model in (CLAUDE, GPT):
        assert post(user, RESPONSES, model=model, input=compacted["output"]).is_success
        assert "We said hello." in providers.requests[-1].last_text


def test_a_summary_that_was_cut_off_replaces_no_history(user, providers):
    providers.queue(Reply("We said", finish="length"))
    reply = user.post(f"{RESPONSES}/compact", json={"model": CLAUDE, "input": HELLO})
    assert reply.status_code == 502
