"""What a client gets while a model is silent, and when the server or a provider gives up."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor

import anthropic
import openai
import pytest
from harness import Gateway
from sdk_clients import DIALECTS, read_events
from standin import MODELS, NO_RETRIES, Call, Fault, Gate, Reply, Stall, wait_until

CONFIG = f"{NO_RETRIES}[sandbox]\npool_size = 0\nslots = 6\nslots_per_account = 6\n"
PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}

every_dialect = pytest.mark.parametrize("dialect", PATHS)


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, stand_in):
    config = CONFIG + "[requests]\nkeep_alive_s = 0.05\n"
    with Gateway(tmp_path_factory.mktemp("slow"), config, stand_in.env) as running:
        yield running


def body(dialect, **fields):
    messages = [{"role": "user", "content": "Hi"}]
    prompts = {
        "chat": {"messages": messages},
        "responses": {"input": messages},
        "messages": {"messages": messages, "max_tokens": 1000},
    }
    return {"model": MODELS["openai"], **prompts[dialect], **fields}


def after_a_keep_alive(user, dialect, gate, **fields):
    """The events of a stream whose provider is held until a keep-alive has come."""
    request = body(dialect, stream=True, **fields)
    with user.stream("POST", PATHS[dialect], json=request, timeout=10) as reply:
        lines = reply.iter_lines()
        assert (reply.status_code, next(lines)) == (200, ": keep-alive")
        gate.open()
        data = [line.removeprefix("data: ") for line in lines if line.startswith("data: {")]
    return [json.loads(text) for text in data]


@every_dialect
def test_keep_alives_come_before_the_first_token_and_a_fallback_can_follow(
    user, providers, dialect
):
    gate = Gate()
    providers.strict = False
    providers.queue(Reply("Never sent.", gate=gate, error_after=0), Reply("Hello."))
    events = after_a_keep_alive(user, dialect, gate, fallbacks=[MODELS["gemini"]], unknown=1)
    assert "Hello." in json.dumps(events)
    totals = [event.get("response", event) for event in events]
    (extension,) = [event["sandgate"] for event in totals if "sandgate" in event]
    assert extension["headers"]["X-Sandgate-Model"] == MODELS["gemini"]
    assert "unknown" in extension["headers"]["X-Sandgate-Dropped"]


@every_dialect
def test_a_failure_after_keep_alives_is_an_error_event(user, providers, dialect):
    gate = Gate()
    providers.queue(Reply("Never sent.", gate=gate, error_after=0))
    events = after_a_keep_alive(user, dialect, gate)
    expected = {
        "chat": [None],
        "responses": ["response.created", "error", "response.failed"],
        "messages": ["error"],
    }
    assert [event.get("type") for event in events] == expected[dialect]
    assert events[-1].get("response", events[-1])["error"]["message"]


@every_dialect
def test_the_sdks_read_a_stream_that_begins_with_keep_alives(user, providers, dialect):
    providers.queue(Reply("Hello.", delay=0.8), Reply("Never sent.", delay=0.8, error_after=0))
    talk = DIALECTS[dialect](user, MODELS["openai"], stream=True)
    assert talk.say("Hi").text == "Hello."
    with pytest.raises((openai.APIError, anthropic.APIError)):
        talk.say("Again")


@every_dialect
def test_an_error_after_a_charged_round_is_not_to_be_retried(user, providers, dialect):
    providers.queue(Reply(calls=[Call("run_code", "{broken")]), Fault(503))
    reply = user.post(PATHS[dialect], json=body(dialect, model=f"{MODELS['openai']}:agent"))
    assert reply.status_code >= 500 and float(reply.headers["x-sandgate-cost"]) > 0
    assert reply.headers["x-should-retry"] == "false"


@pytest.mark.parametrize("busy_with", ["a job", "a silent model"])
def test_a_shutdown_ends_each_request_with_an_error_of_its_dialect(tmp_path, providers, busy_with):
    job = Reply(calls=[Call("run_code", {"language": "bash", "code": "sleep 600"})])
    providers.responder = lambda _: job if busy_with == "a job" else Stall()
    config = CONFIG + "[server]\ndrain_timeout_s = 1\n[requests]\nkeep_alive_s = 0.05\n"
    cases = [(dialect, stream) for dialect in PATHS for stream in (False, True)]
    with Gateway(tmp_path, config, providers.env) as gateway, ThreadPoolExecutor(6) as pool:
        user = gateway.new_user("100")

        def ask(case):
            request = body(case[0], model=f"{MODELS['openai']}:agent", stream=case[1])
            return user.post(PATHS[case[0]], json=request)

        replies = pool.map(ask, cases)
        wait_until(lambda: len(providers.requests) == len(cases))
        if busy_with == "a job":
            wait_until(lambda: len(user.call("GET", "/v1/usage")["data"]) == len(cases))
        gateway.process.send_signal(signal.SIGTERM)

        for (dialect, stream), reply in zip(cases, replies, strict=True):
            if stream:
                (failure,) = [data for _, data in read_events(reply) if "error" in data]
            else:
                assert (reply.status_code, reply.headers["x-should-retry"]) == (503, "false")
                failure = reply.json()
            error = failure["error"]
            assert "shutting down" in error["message"]
            if dialect == "messages":
                assert (failure["type"], error["type"]) == ("error", "overloaded_error")
            else:
                assert error["code"] == "server_stopping"
        assert gateway.stop() == 0
