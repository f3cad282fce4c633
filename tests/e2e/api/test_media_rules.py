"""Images, audio and moderation follow the rules of chat: limits, failover and charges."""

import json
import shutil
import socket
import subprocess
from dataclasses import dataclass
from decimal import Decimal
from urllib.parse import urlsplit

import pytest
from harness import ROOT
from media_support import gateway, last_charge, wav  # noqa: F401
from paid_requests import assert_verified, entries_of, limited_key
from sdk_clients import openai_client
from standin import Fault, Gate, Raw, Reply, wait_until

# ruff: noqa: F811


@dataclass
class Route:
    path: str
    fields: dict
    at_openai: str
    local: str
    local_cost: str
    files: dict | None = None

    def request(self, client, model, **more):
        body = {"model": model, **self.fields, **more}
        form = {"data": body, "files": self.files} if self.files else {"json": body}
        return client.build_request("POST", f"/v1/{self.path}", **form)

    def send(self, client, model, **more):
        return client.send(self.request(client, model, **more))


ROUTES = {
    "image": Route(
        "images/generations", {"prompt": "A kite"}, "gpt-image-2", "local/painter", "0.02"
    ),
    "transcription": Route(
        "audio/transcriptions",
        {},
        "whisper-1",
        "local/listener",
        "0.03",
        {"file": ("a.wav", wav(3))},
    ),
    "speech": Route(
        "audio/speech", {"input": "Hello", "voice": "coral"}, "tts-1", "local/speaker", "0.005"
    ),
    "moderation": Route(
        "moderations", {"input": "Hello"}, "omni-moderation-latest", "local/guard", "0.002"
    ),
}
each_route = pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)


def code_of(reply):
    return reply.status_code, reply.json()["error"]["code"]


@each_route
def test_no_call_is_made_that_a_limit_forbids(gateway, user, providers, route):
    short = str(Decimal(route.local_cost) - Decimal("0.001"))
    assert route.send(gateway.new_user(short), route.local).status_code == 402
    assert (
        route.send(limited_key(gateway, user, spending_cap=short), route.local).status_code == 402
    )
    assert code_of(route.send(user, route.local, max_cost=short)) == (402, "max_cost_too_low")
    narrow = limited_key(gateway, user, allowed_models=[route.at_openai])
    assert code_of(route.send(narrow, route.local)) == (403, "model_not_allowed")
    assert route.send(narrow, route.at_openai, fallbacks=[route.local]).status_code == 403
    assert providers.requests == []
    slow = limited_key(gateway, user, requests_per_minute=1)
    assert [route.send(slow, route.at_openai).status_code for _ in range(2)] == [200, 429]


@each_route
@pytest.mark.parametrize(
    "failure",
    [
        Fault(503),
        Raw("<html>Sign in</html>", content_type="text/html"),
        Raw('{"error": {"message": "Busy"}}'),
    ],
    ids=["503", "html", "error"],
)
def test_a_fallback_stands_in_and_only_it_is_charged(user, providers, route, failure):
    providers.queue(failure)
    reply = route.send(user, route.at_openai, fallbacks=[route.local])
    assert (reply.status_code, reply.headers["x-sandgate-model"]) == (200, route.local)
    [entry] = entries_of(user)
    assert (entry["model"], entry["cost"]) == (route.local, route.local_cost)
    assert entry["request_id"] == reply.headers["x-request-id"]


@each_route
def test_a_refusal_is_free_and_arrives_in_the_providers_words(user, providers, route):
    refusal = {
        "error": {"message": "Not allowed.", "code": "moderation_blocked", "type": "user_error"}
    }
    providers.queue(Raw(json.dumps(refusal), status=400), Reply(reset_after=0))
    reply = route.send(user, route.at_openai, fallbacks=[route.local])
    assert (reply.status_code, reply.json()) == (400, refusal)
    assert route.send(user, route.at_openai).status_code == 502
    assert (entries_of(user), user.held()) == ([], 0)


@each_route
def test_a_call_whose_client_left_runs_on_and_is_charged(user, providers, route):
    gate = Gate()
    providers.queue(Reply("Hello.", gate=gate, delay=0.4))
    request, address = route.request(user, route.local), urlsplit(user.url)
    headers = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
    with socket.create_connection((address.hostname, address.port)) as connection:
        connection.sendall(
            f"POST {request.url.path} HTTP/1.1\r\n{headers}\r\n".encode() + request.read()
        )
        wait_until(lambda: providers.requests)
    gate.wait_reached()
    gate.open()
    [entry] = wait_until(lambda: entries_of(user))
    assert (entry["cost"], providers.requests[0].completed) == (route.local_cost, True)


def test_each_kind_shows_in_the_reports_and_the_ledger_adds_up(gateway, user, providers):
    for route in ROUTES.values():
        route.send(user, route.local).raise_for_status()
    assert [entry["kind"] for entry in entries_of(user)] == list(reversed(ROUTES))
    report = user.call("GET", "/v1/usage/summary", params={"group_by": "model"})["data"]
    costs = {route.local: route.local_cost for route in ROUTES.values()}
    assert {row["model"]: row["cost"] for row in report} == costs
    assert_verified(gateway)


def test_moderation_at_openai_is_free_and_needs_no_model_or_credit(gateway, providers):
    user = gateway.new_user(credit="0")
    reply = openai_client(user).moderations.create(input=["Hello", "I will hurt them"])
    assert [result.categories.violence for result in reply.results] == [False, True]
    assert reply.results[0].category_scores.hate == 1.25e-06
    assert providers.requests[0].model == "omni-moderation-latest"
    assert last_charge(user) == ("moderation", 0, False)


def test_the_javascript_sdk(user, providers):
    env = {"GATEWAY_URL": user.url, "GATEWAY_KEY": user.key}
    command, folder = [shutil.which("node"), "media.test.js"], ROOT / "tests" / "e2e" / "js"
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert {entry["kind"] for entry in entries_of(user)} == set(ROUTES)
