"""What a client sees, and pays, when providers fail."""

import json
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from itertools import pairwise

import openai
import pytest
from harness import Client, Gateway
from provider_calls import (
    CLAUDE,
    GEMINI,
    GPT,
    LOCAL,
    NO_POOL,
    ask,
    ask_stream,
    failure_of,
    request_for,
    send_and_hold,
    spent,
    streaming,
    text_of,
)
from standin import (
    KEYS,
    MODELS,
    Fault,
    Gate,
    Raw,
    Reply,
    Reset,
    StandIn,
    Usage,
    vector_for,
    wait_until,
)
from standin.errors import OPERATOR_ID

EVERY_WIRE = [*MODELS.values(), LOCAL]
SIXTY_WORDS = " ".join(f"w{number:02}" for number in range(60))
CONFIG = """
[requests]
keep_alive_s = 0.1

[upstream]
retry_delay_s = 0.02
breaker_failures = 0
max_reply_mb = 12
"""


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, stand_in):
    config = NO_POOL + CONFIG + stand_in.compatible_config()
    with Gateway(tmp_path_factory.mktemp("failover"), config, stand_in.env) as running:
        yield running


def last_entry(user):
    return user.call("GET", "/v1/usage")["data"][0]


@pytest.mark.parametrize("model", EVERY_WIRE)
def test_passing_faults_are_retried_and_only_the_answer_is_charged(providers, user, model):
    providers.queue(Fault(500), Fault(529), Reply("Third time lucky."))
    reply = ask(user, model)
    assert text_of(reply) == "Third time lucky."
    assert len(providers.requests) == 3
    assert spent(user) == Decimal(str(reply.json()["usage"]["cost"])) > 0


@pytest.mark.parametrize(
    "fault",
    [
        Reset(),
        Fault(408),
        Fault(429),
        Raw("<html>Bad gateway</html>", 502, "text/html"),
        Raw("<html>Welcome</html>", 200, "text/html"),
        Raw(b"\x00\xff not HTTP", status=None),
        Raw(""),
        Reply("Lost.", cut_after=0),
        Reply("Lost.", reset_after=0),
        Reply("Lost.", error_after=0),
    ],
    ids=lambda fault: type(fault).__name__,
)
def test_whatever_fails_before_any_output_is_retried(providers, user, fault):
    providers.queue(fault, Reply("Whole."), fault, Reply("Streamed."))
    assert text_of(ask(user, CLAUDE)) == "Whole."
    stream = ask_stream(user, CLAUDE)
    assert (stream.text, stream.finish, stream.error) == ("Streamed.", "stop", None)


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        (500, (502, "provider_error")),
        (503, (503, "provider_overloaded")),
        (504, (504, "provider_timeout")),
        (429, (429, "provider_rate_limited")),
    ],
)
@pytest.mark.parametrize("stream", [False, True])
def test_retries_are_bounded_and_a_failed_call_is_free(providers, user, status, expected, stream):
    providers.responder = lambda request: Fault(status)
    assert failure_of(ask(user, stream=stream)) == expected
    assert len(providers.requests) == 3
    assert spent(user) == 0


@pytest.mark.parametrize(
    ("model", "fault", "delay"),
    [
        (GPT, Fault(429, retry_after=0.3), 0.3),
        (CLAUDE, Fault(529, retry_after=1), 1),
        (GEMINI, Fault(429, retry_after=0.3), 0.3),
    ],
    ids=["retry-after-ms", "retry-after", "retryDelay"],
)
def test_a_retry_waits_for_the_providers_delay(providers, user, model, fault, delay):
    providers.queue(fault)
    assert ask(user, model).status_code == 200
    first, second = providers.requests
    assert second.time - first.time >= delay - 0.01


@pytest.mark.parametrize(
    ("model", "fault", "least"),
    [
        (GEMINI, Fault(429, retry_after=48), 48),
        (CLAUDE, Fault(429, headers={"retry-after": "Fri, 01 Jan 2100 00:00:00 GMT"}), 3600),
    ],
)
def test_a_long_delay_is_passed_to_the_client(providers, user, model, fault, least):
    providers.queue(fault)
    reply = ask(user, model)
    assert failure_of(reply) == (429, "provider_rate_limited")
    assert int(reply.headers["retry-after"]) >= least
    assert len(providers.requests) == 1


@pytest.mark.concurrent
def test_retries_back_off_with_jitter(tmp_path):
    config = "[upstream]\nretry_delay_s = 0.6\nbreaker_failures = 0\n"
    with StandIn() as providers, Gateway(tmp_path, config, providers.env) as gateway:
        providers.responder = lambda request: Fault(500)
        user, prompts = gateway.new_user(), [str(number) for number in range(12)]
        with ThreadPoolExecutor(len(prompts)) as pool:
            list(pool.map(lambda prompt: ask(user, prompt=prompt), prompts))
    times = [[r.time for r in providers.requests if r.last_text == prompt] for prompt in prompts]
    first, second = zip(*([b - a for a, b in pairwise(each)] for each in times), strict=True)
    assert min(first) >= 0.29
    assert min(second) >= 0.59
    assert max(second) - min(second) > 0.1


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        (Fault(400, "Pictures of cats only."), (400, None)),  # As the provider wrote it.
        (Fault(kind="context"), (400, "context_length_exceeded")),
        (Fault(404), (404, "model_not_found")),
        (Fault(kind="quota"), (502, "provider_quota_exhausted")),
        (Fault(500, headers={"x-should-retry": "false"}), (502, "provider_error")),
    ],
)
def test_lasting_faults_are_not_retried(providers, user, fault, expected):
    providers.queue(fault)
    reply = ask(user)
    assert failure_of(reply) == expected
    assert fault.message in reply.json()["error"]["message"]
    assert len(providers.requests) == 1
    assert spent(user) == 0


@pytest.mark.parametrize("name", MODELS)
def test_a_bad_provider_key_is_the_operators_problem(gateway, providers, user, name):
    providers.revoked_keys.update(KEYS.values())
    reply = ask(user, MODELS[name])
    assert failure_of(reply) == (502, "provider_key_rejected")
    assert "operator" in reply.json()["error"]["message"]
    assert len(providers.requests) == 1
    assert spent(user) == 0
    for text in (reply.text, str(reply.headers), gateway.log()):
        assert not any(word in text for word in ("sk-standin", "Incorrect", OPERATOR_ID))


def test_a_key_that_is_quoted_in_another_error_is_hidden(providers, user):
    key = KEYS["openai"]
    providers.responder = lambda _: Fault(400, f"Odd: '{key}', {key[:-3]} or sk-s****e-up here")
    message = ask(user).json()["error"]["message"]
    assert "Odd" in message
    assert not any(piece in message for piece in ("sk-s", "made", "e-up"))


def test_a_redirect_is_not_followed(providers, user):
    with StandIn() as elsewhere:
        target = {"location": elsewhere.base_url("openai") + "/chat/completions"}
        providers.queue(Raw("", 307, headers=target))
        reply = ask(user)
        assert elsewhere.connections == 0
    assert reply.status_code == 502
    assert "redirect" in reply.text


def test_an_endless_reply_is_cut_off(providers, user):
    providers.queue(Raw((b": " + b"x" * 10_000 + b"\n\n") * 1300))
    reply = ask(user, MODELS["gemini"])
    assert reply.status_code == 502
    assert "max_reply_mb" in reply.text


def test_embeddings_are_retried_and_must_be_whole(providers, user):
    short = Raw(json.dumps({"data": [{"index": 0, "embedding": [1.0]}]}))
    providers.queue(Fault(503), short)
    body = {"model": "openai/text-embedding-3-small", "input": ["one", "two"]}
    assert len(user.call("POST", "/v1/embeddings", body)["data"]) == 2
    assert len(providers.requests) == 3


def test_a_large_batch_of_embeddings_is_split_for_gemini(providers, user):
    texts = [f"t{number:03}" for number in range(250)]
    reply = user.call("POST", "/v1/embeddings", {"model": "gemini-embedding-2", "input": texts})
    assert [row["embedding"] for row in reply["data"]] == [vector_for(text) for text in texts]
    assert [len(request.inputs) for request in providers.requests] == [100, 100, 50]
    assert reply["usage"]["prompt_tokens"] == providers.served.input


def test_a_named_model_is_not_replaced(providers, user):
    providers.responder = lambda request: Fault(500) if request.provider == "openai" else Reply("!")
    assert ask(user).status_code == 502
    assert {request.provider for request in providers.requests} == {"openai"}


@pytest.mark.parametrize("fault", [Fault(500), Fault(401), Fault(404), Fault(kind="context")])
def test_listed_fallbacks_are_tried_in_order(providers, user, fault):
    answer = Reply("From the last.", usage=Usage(input=10, output=20))
    providers.responder = lambda request: answer if request.provider == "compatible" else fault
    reply = ask(user, GPT, fallbacks=[CLAUDE, LOCAL, GEMINI])
    assert text_of(reply) == "From the last."
    assert reply.json()["sandgate"]["route"]["model"] == LOCAL
    tried = list(dict.fromkeys(request.provider for request in providers.requests))
    assert tried == ["openai", "anthropic", "compatible"]
    assert spent(user) == Decimal("0.00005")


def test_a_stream_falls_back_until_its_first_byte(providers, user):
    providers.queue(*[Reply("Lost.", error_after=0)] * 3, provider="anthropic")
    providers.queue(Reply("From Gemini."), provider="gemini")
    stream = ask_stream(user, CLAUDE, fallbacks=[GEMINI])
    assert (stream.text, stream.finish, stream.error) == ("From Gemini.", "stop", None)


def test_a_bad_request_does_not_fall_back(providers, user):
    providers.queue(Fault(400))
    assert ask(user, fallbacks=[CLAUDE]).status_code == 400
    assert len(providers.requests) == 1


def test_when_every_fallback_fails_nothing_is_charged(providers, user):
    providers.responder = lambda request: Fault(500)
    assert ask(user, fallbacks=[CLAUDE]).status_code == 502
    assert len(providers.requests) == 6
    assert spent(user) == 0


def test_auto_falls_back_along_its_route(providers, user):
    route = user.call("POST", "/v1/route", request_for("auto"))
    first = route["model"].partition("/")[2]
    providers.responder = lambda request: Fault(500) if request.model == first else Reply("Next.")
    reply = ask(user, "auto")
    assert text_of(reply) == "Next."
    assert providers.requests[0].model == first
    assert reply.json()["sandgate"]["route"]["model"] == route["fallbacks"][0]


@pytest.mark.parametrize("model", EVERY_WIRE)
@pytest.mark.parametrize("ending", ["cut_after", "reset_after", "error_after"])
def test_a_stream_that_breaks_at_token_40_ends_in_an_error(providers, user, model, ending):
    providers.queue(Reply(SIXTY_WORDS, **{ending: 40}))
    stream = ask_stream(user, model, fallbacks=[GPT])
    assert stream.text.split() == SIXTY_WORDS.split()[:40]
    has_own_word = (model, ending) == (MODELS["openrouter"], "error_after")
    assert stream.finish == ("error" if has_own_word else None)
    assert stream.events[-1]["error"]["message"]
    assert len(providers.requests) == 1
    assert spent(user) > 0


def test_a_broken_stream_is_charged_by_a_marked_estimate(providers, user):
    providers.queue(Reply(SIXTY_WORDS, cut_after=40))
    ask_stream(user, LOCAL)
    per_output_token = Decimal("0.000002")
    assert 30 * per_output_token <= spent(user) <= 100 * per_output_token
    assert last_entry(user)["is_estimate"] is True


def test_the_sdk_raises_on_a_broken_stream(providers, user):
    providers.queue(Reply(SIXTY_WORDS, cut_after=40))
    with openai.OpenAI(base_url=f"{user.url}/v1", api_key=user.key) as client:
        stream = client.chat.completions.create(**request_for(GPT), stream=True)
        with pytest.raises(openai.APIError, match="provider openai"):
            list(stream)


@pytest.mark.parametrize("model", EVERY_WIRE)
def test_a_client_that_leaves_ends_the_call_and_pays_for_what_was_used(providers, user, model):
    providers.queue(Reply(SIXTY_WORDS, gate=Gate(after=10)))
    with streaming(user, model) as stream:
        # The provider is holding the rest, so this also shows that chunks are not kept back.
        stream.read(until=lambda stream: "w09" in stream.text)
    wait_until(lambda: providers.requests[0].client_left)
    assert 0 < spent(user) < Decimal("0.01")


def test_a_client_that_leaves_a_stream_before_any_output_pays_for_the_prompt(providers, user):
    gate = Gate()
    providers.queue(Reply("Unheard.", gate=gate))
    with send_and_hold(user, request_for(LOCAL, "word " * 100, stream=True)):
        gate.wait_reached()
    wait_until(lambda: providers.requests[0].client_left)
    assert Decimal("0.00005") < spent(user) < Decimal("0.001")


def test_a_client_that_leaves_between_retries_pays_nothing(gateway, providers, user):
    failures = gateway.log().count("provider_attempt_failed")
    providers.queue(Fault(429, retry_after=9))
    with send_and_hold(user, request_for(GPT)):
        wait_until(lambda: gateway.log().count("provider_attempt_failed") > failures)
    assert spent(user) == 0
    assert len(providers.requests) == 1


@pytest.mark.parametrize("model", [GPT, CLAUDE, GEMINI])
def test_a_keep_alive_never_splits_an_event(providers, user, model):
    gate = Gate(after=2, mid_line=True)
    providers.queue(Reply("one two three four", gate=gate))
    with streaming(user, model) as stream:
        stream.read(until=lambda stream: stream.text == "one two" and stream.comments >= 2)
        gate.open()
        stream.read()
    assert (stream.text, stream.finish) == ("one two three four", "stop")


@pytest.mark.concurrent
def test_a_reply_larger_than_every_buffer_arrives_whole(providers, user):
    text = " ".join(f"{number:04}" + "x" * 4000 for number in range(2000))
    providers.queue(Reply(text))
    with streaming(user, LOCAL, max_tokens=2000) as stream:
        wait_until(lambda: providers.requests[0].completed)
        stream.read()
    assert (stream.text == text, stream.finish) == (True, "stop")


def test_provider_connections_outlive_client_connections(providers, user):
    before = providers.connections
    for _ in range(40):
        with Client(user.url, user.key) as client:
            assert ask(client).status_code == 200
    assert providers.connections - before <= 8  # One for each of the gateway's loops.


def test_a_connection_that_the_provider_dropped_is_replaced(providers, user):
    assert ask(user).status_code == 200
    providers.drop_connections()
    assert ask(user).status_code == 200


@pytest.mark.concurrent
def test_500_streams_are_open_at_once(gateway, providers, user):
    gate = Gate(after=1)
    providers.responder = lambda _: Reply("one two", gate=gate, usage=Usage(input=1, output=2))
    body = request_for(LOCAL, stream=True, max_tokens=100)
    connections = [send_and_hold(user, body) for _ in range(500)]
    gate.wait_reached(500)
    assert "sandgate_provider_calls_open 500" in gateway.admin.get("/metrics").text
    gate.open()
    for connection in connections:
        with connection, connection.makefile("rb") as lines:
            assert any(line.startswith(b"data: [DONE]") for line in lines)
    assert providers.served == Usage(input=500, output=1000)
    assert spent(user) == Decimal("0.0025")
