"""One account that asks for too much memory or too many connections harms only itself."""

import json
import re
import resource
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
from harness import Client, Gateway
from standin import MODELS, Gate, Reply, wait_until

CHAT = "/v1/chat/completions"
NO_SANDBOXES = "[sandbox]\nenabled = false\n"
ZEROS = [0] * 499_000


def chat(text="Hello", **fields):
    return {"model": MODELS["openai"], "messages": [{"role": "user", "content": text}], **fields}


def with_zeros_in_an_unknown_field():
    return chat(padding=ZEROS)


def with_zeros_in_a_schema():
    parameters = {"type": "object", "properties": {"n": {"type": "integer", "examples": ZEROS}}}
    return chat(tools=[{"type": "function", "function": {"name": "f", "parameters": parameters}}])


def with_zeros_in_arguments():
    call = {"name": "f", "arguments": json.dumps({"n": ZEROS}, separators=(",", ":"))}
    request = chat() | {"model": MODELS["anthropic"]}  # Its arguments have to be parsed.
    request["messages"] += [
        {"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": call}]},
        {"role": "tool", "tool_call_id": "c", "content": "done"},
    ]
    return request


def peak_memory_mb(gateway):
    status = Path(f"/proc/{gateway.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status).group(1)) // 1024


def is_sanitized(gateway):
    return re.search(r"lib[at]san", Path(f"/proc/{gateway.process.pid}/maps").read_text())


class Flood:
    """The same request many times at once. Those that are let in wait at the provider."""

    def __init__(self, providers, user, request, count):
        self.providers, self.user, self.count = providers, user, count
        self.body = json.dumps(request, separators=(",", ":"))
        self.gate = Gate()

    def __enter__(self):
        self.providers.queue(*(Reply("Late.", gate=self.gate) for _ in range(self.count)))
        self.pool = ThreadPoolExecutor(self.count)
        self.replies = [
            self.pool.submit(self.user.post, CHAT, content=self.body) for _ in range(self.count)
        ]
        return self

    def wait_until_each_is_in_or_refused(self):
        def ended():
            return sum(reply.done() for reply in self.replies)

        wait_until(lambda: ended() + len(self.providers.requests) >= self.count)

    def __exit__(self, *_):
        self.gate.open()
        self.pool.shutdown()

    def statuses(self):
        return {reply.result().status_code for reply in self.replies}


@pytest.mark.parametrize(
    "make_request",
    [with_zeros_in_an_unknown_field, with_zeros_in_a_schema, with_zeros_in_arguments],
)
def test_json_that_is_far_larger_than_its_text_stays_within_the_budget(
    tmp_path, providers, make_request
):
    providers.strict = False
    config = "[server]\nmemory_budget_mb = 256\n" + NO_SANDBOXES
    with Gateway(tmp_path, config, providers.env) as gateway:
        if is_sanitized(gateway):
            pytest.skip("a sanitizer's own memory hides the server's")
        at_rest = peak_memory_mb(gateway)
        with Flood(providers, gateway.new_user("1000.00"), make_request(), count=24) as flood:
            flood.wait_until_each_is_in_or_refused()
        assert peak_memory_mb(gateway) - at_rest < 256
        assert flood.statuses() == {200, 503}


def test_one_accounts_waiting_prompts_leave_memory_for_another(tmp_path, providers):
    config = "[server]\nmemory_budget_mb = 16\n" + NO_SANDBOXES
    with Gateway(tmp_path, config, providers.env) as gateway:
        greedy, other = gateway.new_user("1000.00"), gateway.new_user("1000.00")
        prompt = chat("word " * 50_000)
        gate = Gate()
        with ThreadPoolExecutor(20) as pool, ExitStack() as at_end:
            at_end.callback(gate.open)
            # One after another, until the account is refused, so that it has all that it can get.
            for waiting in range(20):
                providers.queue(Reply("Late.", gate=gate))
                reply = pool.submit(greedy.post, CHAT, json=prompt)
                wait_until(lambda r=reply, n=waiting: r.done() or len(providers.requests) > n)
                if reply.done():
                    break
            refusal = reply.result()
            assert (refusal.status_code, refusal.headers["Retry-After"]) == (503, "1")

            served = pool.submit(other.post, CHAT, json=prompt)
            wait_until(lambda: served.done() or len(providers.requests) > waiting)
        assert served.result().status_code == 200
        assert "This account's other requests" in refusal.json()["error"]["message"]


def test_a_request_that_can_never_fit_is_not_told_to_retry(tmp_path, providers):
    with Gateway(tmp_path, "[server]\nmemory_budget_mb = 16\n", providers.env) as gateway:
        reply = gateway.new_user().post(CHAT, json=with_zeros_in_a_schema())
        assert reply.status_code == 413
        assert "server.memory_budget_mb" in reply.json()["error"]["message"]


def test_idle_connections_make_room_under_a_low_limit_of_open_files(tmp_path, providers):
    def limit_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (400, 400))

    # With this patience, no idle connection ends by itself during the test.
    config = "[server]\nread_timeout_s = 600\n[sandbox]\npool_size = 0\n"
    with (
        Gateway(tmp_path, config, providers.env, preexec_fn=limit_descriptors) as gateway,
        ExitStack() as idle,
    ):
        key = gateway.new_user().key
        url = httpx.URL(gateway.url)
        for _ in range(600):
            idle.enter_context(socket.create_connection((url.host, url.port), timeout=30))

        def is_served():
            # A connection that is only 0.1 s old is not closed to make room, so a try may get 503.
            try:
                return Client(gateway.url, key).post(CHAT, json=chat(), timeout=30).is_success
            except httpx.NetworkError:
                return False

        wait_until(is_served)
