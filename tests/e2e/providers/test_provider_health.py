"""Deadlines, several keys and the circuit breaker."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from harness import Gateway
from provider_calls import (
    CLAUDE,
    CREDIT,
    GPT,
    NO_POOL,
    ask,
    ask_stream,
    failure_of,
    request_for,
    spent,
    text_of,
)
from standin import KEYS, MODELS, NO_RETRIES, Fault, Gate, Reply, Stall, StandIn, wait_until

POOL = [f"{KEYS['openai']}-{number}" for number in ("1111", "2222", "3333")]


@contextmanager
def running(folder, config, env=None):
    with (
        StandIn() as providers,
        Gateway(folder, NO_POOL + config, {**providers.env, **(env or {})}) as gateway,
    ):
        yield gateway, providers, gateway.new_user(CREDIT)


def state_of(gateway, provider="openai"):
    return gateway.admin.call("GET", f"/admin/providers/{provider}")


def key_states(gateway):
    return [key["state"] for key in state_of(gateway)["keys"]]


@pytest.mark.concurrent
def test_silence_and_endless_keep_alives_both_end_in_a_timeout(tmp_path):
    config = NO_RETRIES + "first_token_timeout_s = 0.5\nwhole_reply_timeout_s = 0.5\n"
    config += "keep_alive_timeout_s = 1\n"
    with running(tmp_path, config) as (_, providers, user):
        providers.responder = lambda r: Stall(0.05 if r.last_text == "keep-alive" else None)
        cases = [
            (model, prompt, stream)
            for model in MODELS.values()
            for prompt in ("keep-alive", "nothing")
            for stream in (False, True)
        ]
        with ThreadPoolExecutor(len(cases)) as pool:
            replies = pool.map(lambda c: ask(user, c[0], c[1], stream=c[2], max_tokens=100), cases)
        assert {failure_of(reply) for reply in replies} == {(504, "provider_timeout")}
        wait_until(lambda: providers.in_flight == 0)
        assert spent(user) == 0


@pytest.mark.parametrize(("stream", "after"), [(True, 0), (True, 1), (False, 0)])
def test_a_providers_pings_keep_a_thinking_call_alive(tmp_path, stream, after):
    limits = ("first_token_timeout_s", "silence_timeout_s", "whole_reply_timeout_s")
    config = NO_RETRIES + "".join(f"{limit} = 1\n" for limit in limits)
    with running(tmp_path, config) as (_, providers, user), ThreadPoolExecutor() as pool:
        gate = Gate(after=after)
        providers.queue(Reply("Thought through.", gate=gate, keep_alive=0.05), Stall(), Stall())
        thinking = pool.submit(ask, user, CLAUDE, stream=stream)
        gate.wait_reached()
        # Two silent calls in a row take twice the limit.
        assert [ask(user, CLAUDE).status_code for _ in range(2)] == [504, 504]
        gate.open()
        assert "through." in thinking.result().text
        assert '"error"' not in thinking.result().text


def test_a_stalled_provider_is_retried_and_then_left_for_a_fallback(tmp_path):
    config = "[upstream]\nfirst_token_timeout_s = 1.5\nmax_attempts = 2\nretry_delay_s = 0\n"
    with running(tmp_path, config) as (_, providers, user):
        providers.responder = lambda r: Stall() if r.provider == "openai" else Reply("In time.")
        assert ask_stream(user, GPT, fallbacks=[CLAUDE]).text == "In time."
        assert [request.provider for request in providers.requests[:2]] == ["openai"] * 2


def test_no_retry_begins_after_the_retry_window(tmp_path):
    with running(tmp_path, "[upstream]\nretry_window_s = 0.2\n") as (_, providers, user):
        providers.responder = lambda request: Reply("Lost.", delay=0.3, cut_after=0)
        assert ask(user).status_code == 502
        assert len(providers.requests) == 1


def test_a_stream_that_stops_midway_ends_in_an_error(tmp_path):
    config = NO_RETRIES + "silence_timeout_s = 1.5\nkeep_alive_timeout_s = 3\nstream_timeout_s = 5"
    scripts = {
        "was silent for 1.5 s": Reply("one two three", gate=Gate(after=2)),
        "nothing but keep-alives for 3 s": Reply("one two", gate=Gate(after=1), keep_alive=0.05),
        "did not finish within 5 s": Reply("word " * 5000, pace=0.05),
    }
    with running(tmp_path, config) as (_, providers, user):
        providers.responder = lambda request: scripts[request.last_text]
        with ThreadPoolExecutor(len(scripts)) as pool:
            streams = pool.map(lambda cause: ask_stream(user, prompt=cause), scripts)
        for cause, stream in zip(scripts, streams, strict=True):
            assert stream.text
            assert stream.finish is None
            assert cause in stream.error["message"]
        assert spent(user) > 0


def test_connecting_has_a_deadline(tmp_path):
    # Nobody accepts from this socket, so a TLS handshake with it never ends.
    with socket.create_server(("127.0.0.1", 0)) as mute:
        env = {"SANDGATE_OPENAI_BASE_URL": f"https://127.0.0.1:{mute.getsockname()[1]}/v1"}
        with running(tmp_path, NO_RETRIES + "connect_timeout_s = 0.3\n", env) as (_, _, user):
            reply = ask(user)
            assert failure_of(reply) == (504, "provider_timeout")
            assert "accepted no connection" in reply.text
            assert spent(user) == 0


def test_an_unreachable_provider_is_paused_for_all_its_models(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        env = {"SANDGATE_OPENAI_BASE_URL": f"http://127.0.0.1:{closed.getsockname()[1]}/v1"}
        config = "[upstream]\nretry_delay_s = 0\nbreaker_failures = 3\nbreaker_cooldown_s = 600\n"
        with running(tmp_path, config, env) as (_, _, user):
            assert failure_of(ask(user)) == (502, "provider_unreachable")
            assert failure_of(ask(user, "openai/gpt-4o")) == (503, "provider_unavailable")
            assert ask(user, fallbacks=[CLAUDE]).status_code == 200


def test_the_circuit_opens_after_failures_in_a_row(tmp_path):
    config = "[upstream]\nmax_attempts = 1\nbreaker_failures = 3\nbreaker_cooldown_s = 600\n"
    # OpenRouter could serve both the first choice and the next.
    with running(tmp_path, config, {"OPENROUTER_API_KEY": ""}) as (gateway, providers, user):
        model = user.call("POST", "/v1/route", request_for("auto"))["model"]
        name = model.partition("/")[0]
        providers.queue(Fault(500), Fault(500), Reply("Up."), *[Fault(400)] * 3, Fault(500))
        assert [ask(user, model).status_code for _ in range(7)][2:] == [200, 400, 400, 400, 502]
        assert state_of(gateway, name)["health"] == "degraded"

        providers.queue(Fault(500), Fault(500))
        assert [ask(user, model).status_code for _ in range(2)] == [502, 502]
        paused = ask(user, model)
        assert failure_of(paused) == (503, "provider_unavailable")
        assert 500 < int(paused.headers["retry-after"]) <= 600
        assert len(providers.requests) == 9
        state = state_of(gateway, name)
        assert state["health"] == "down"
        assert "HTTP 500" in state["last_error"]
        assert not ask(user, "auto").json()["sandgate"]["route"]["model"].startswith(name)
        assert len(providers.requests) == 10

        assert gateway.admin.call("POST", f"/admin/providers/{name}/test")["ok"]
        assert ask(user, model).status_code == 200


def test_one_broken_model_does_not_pause_the_others(tmp_path):
    config = "[upstream]\nretry_delay_s = 0\nbreaker_failures = 2\nbreaker_cooldown_s = 600\n"
    with running(tmp_path, config) as (_, providers, user):
        providers.responder = lambda r: Reply("Fine.") if r.model == "gpt-4o" else Fault(500)
        assert ask(user).status_code == 502
        assert len(providers.requests) == 2  # The open circuit ended the retries.
        assert text_of(ask(user, "openai/gpt-4o")) == "Fine."


def test_one_broken_model_leaves_auto_the_providers_others(tmp_path, providers):
    config = "[upstream]\nmax_attempts = 1\nbreaker_failures = 1\nbreaker_cooldown_s = 600\n"
    with Gateway(tmp_path, NO_POOL + config, providers.env_for("openai")) as gateway:
        user = gateway.new_user(CREDIT)
        broken = user.call("POST", "/v1/route", request_for("auto"))["model"]
        providers.queue(Fault(500))
        assert ask(user, broken).status_code == 502
        route = ask(user, "auto").json()["sandgate"]["route"]
        assert broken not in [route["model"], *route["fallbacks"]]


def test_auto_avoids_a_provider_while_all_its_keys_are_refused(tmp_path):
    def choice():
        return user.call("POST", "/v1/route", request_for("auto"))["model"]

    with running(tmp_path, NO_RETRIES) as (_, providers, user):
        usual = choice()
        providers.queue(Fault(401))
        assert failure_of(ask(user, usual)) == (502, "provider_key_rejected")
        assert choice().partition("/")[0] != usual.partition("/")[0]
        assert ask(user, usual).status_code == 200
        assert choice() == usual


@pytest.mark.parametrize(
    ("provider", "message", "failure"),
    [
        ("openai", "Project `p` does not have access to model `m`", (404, "model_not_found")),
        ("gemini", "You do not have permission to access the File f", (400, "provider_refused")),
    ],
)
def test_a_403_about_a_model_or_a_file_is_not_the_keys_fault(
    gateway, user, providers, provider, message, failure
):
    providers.queue(Fault(403, message))
    assert failure_of(ask(user, MODELS[provider])) == failure
    assert state_of(gateway, provider)["keys"][0]["state"] == "ok"


def test_a_fallback_that_cannot_take_the_request_does_not_hide_the_failure(user, providers):
    providers.queue(Fault(429))
    assert failure_of(ask(user, n=2, fallbacks=[CLAUDE])) == (429, "provider_rate_limited")


@pytest.mark.concurrent
def test_after_the_cooldown_one_trial_call_goes_through(tmp_path):
    config = "[upstream]\nmax_attempts = 1\nbreaker_failures = 1\nbreaker_cooldown_s = 2\n"
    with running(tmp_path, config) as (gateway, providers, user), ThreadPoolExecutor() as pool:
        gate = Gate()
        providers.queue(Fault(500), Reply("Back.", gate=gate))
        assert ask(user).status_code == 502
        trial = pool.submit(wait_until, lambda: ask(user).status_code == 200)
        gate.wait_reached()
        during_trial = ask(user)
        gate.open()
        assert failure_of(during_trial) == (503, "provider_unavailable")
        assert trial.result()
        assert providers.requests[1].time - providers.requests[0].time >= 1.99
        assert state_of(gateway)["health"] == "ok"
        assert ask(user).status_code == 200


@pytest.fixture
def pooled(tmp_path):
    config = "[upstream]\nmax_attempts = 2\nretry_delay_s = 0\n"
    with running(tmp_path, config, {"OPENAI_API_KEY": ", ".join(POOL)}) as started:
        yield started


def test_keys_share_the_load_and_a_conversation_keeps_its_key(pooled):
    gateway, providers, user = pooled
    assert "openai (3 keys)" in gateway.greeting
    for number in range(20):
        first = request_for(GPT, f"Question {number}")["messages"]
        later = [{"role": "assistant", "content": "So."}, {"role": "user", "content": "And?"}]
        assert ask(user, messages=first).is_success
        assert ask(user, messages=first + later).is_success
    keys = [request.key for request in providers.requests]
    assert keys[0::2] == keys[1::2]
    assert set(keys) == set(POOL)


@pytest.mark.parametrize(
    ("fault", "state"),
    [
        (Fault(401), "rejected"),
        (Fault(kind="quota"), "no_quota"),
        (Fault(429, retry_after=300), "rate_limited"),
    ],
)
def test_a_failing_key_gives_way_to_another_and_rests(pooled, fault, state):
    gateway, providers, user = pooled
    providers.responder = lambda request: Reply("Yes.") if request.key == POOL[2] else fault
    for number in range(20):
        assert text_of(ask(user, prompt=f"Question {number}")) == "Yes."
    assert len(providers.requests) == 22
    assert key_states(gateway) == [state, state, "ok"]


def test_when_all_keys_are_rejected_each_is_tried_once_and_can_recover(pooled):
    gateway, providers, user = pooled
    providers.revoked_keys.update(POOL)
    assert failure_of(ask(user)) == (502, "provider_key_rejected")
    assert sorted(request.key for request in providers.requests) == POOL
    assert state_of(gateway)["health"] == "down"
    providers.revoked_keys.clear()
    assert ask(user).status_code == 200


def test_a_rate_limited_key_is_waited_for_when_the_others_are_rejected(pooled):
    _, providers, user = pooled
    providers.queue(Fault(429, retry_after=1), Fault(401), Fault(401))
    assert ask(user).status_code == 200
    assert providers.requests[-1].key == providers.requests[0].key
