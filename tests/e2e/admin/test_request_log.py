"""What happened to each request, in the log and in exported traces."""

import base64
import json
import re

import pytest
from account_support import make_manager, user_id_of
from google.protobuf import json_format
from harness import Client, Gateway
from local_service import LocalService
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from paid_requests import entries_of, limited_key
from standin import MODELS, Call, Fault, Reply, Usage, wait_until
from web_client import WebUser, query
from workspace_client import NO_POOL

CHAT = "/v1/chat/completions"
PROMPT = "the merger with Initech closes on Friday"
CONFIG = "[upstream]\nmax_attempts = 2\nretry_delay_s = 0.01\nbreaker_failures = 0\n"
TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"


class Collector(LocalService):
    def __init__(self):
        self.spans = []
        self.text = ""

    def answer(self, request, body):
        assert (request.path, request.headers["X-Key"]) == ("/v1/traces", "a b")
        # OTLP's JSON differs from protobuf's own only in that ids are hex.
        usual = re.sub(
            rb'(Id":")([0-9a-f]*)"',
            lambda m: m[1] + base64.b64encode(bytes.fromhex(m[2].decode())) + b'"',
            body,
        )
        parsed = json_format.Parse(usual, ExportTraceServiceRequest())
        self.text += body.decode()
        self.spans += parsed.resource_spans[0].scope_spans[0].spans
        return 200, {}

    def trace(self, trace_id):
        return wait_until(lambda: [span for span in self.spans if span.trace_id.hex() == trace_id])


@pytest.fixture(scope="module")
def collector():
    with Collector() as running:
        yield running


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, stand_in, collector):
    env = {
        **stand_in.env,
        "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
        "OTEL_EXPORTER_OTLP_HEADERS": "X-Key=a%20b",
    }
    with Gateway(tmp_path_factory.mktemp("gateway"), CONFIG, env) as running:
        yield running


def ask(client, headers=None, **fields):
    body = {"model": MODELS["openai"], "messages": [{"role": "user", "content": PROMPT}], **fields}
    return client.post(CHAT, json=body, headers=headers)


def logged(gateway, reply):
    return gateway.admin.call("GET", f"/admin/requests/{reply.headers['X-Request-Id']}")


def test_an_entry_has_who_why_each_attempt_the_tokens_and_the_cost(gateway, user, providers):
    providers.queue(
        Fault(500, "Shard 7 is on fire"), Reply("Yes.", usage=Usage(input=11, output=3))
    )
    entry = logged(gateway, ask(user, {"X-Sandgate-Tags": "a=b"}, model="auto", stream=True))
    assert (entry["status"], entry["error_code"], entry["requested_model"]) == (200, None, "auto")
    assert (entry["user_id"], entry["key_id"]) == (user_id_of(gateway, user), user.key_id)
    assert [attempt["status"] for attempt in entry["attempts"]] == [500, 200]
    assert "Shard 7 is on fire" in entry["attempts"][0]["error"]
    assert "Shard" not in user.get(f"/v1/requests/{entry['request_id']}").raise_for_status().text
    assert entry["route_reason"] and entry["model"] == entry["attempts"][1]["model"]
    assert 0 <= entry["first_token_ms"] <= entry["duration_ms"]
    (charge,) = entries_of(user)
    assert [entry[name] for name in ("input_tokens", "output_tokens", "cost", "tags")] == [
        11,
        3,
        charge["cost"],
        {"a": "b"},
    ]
    shown = gateway.run("admin", "requests", "show", entry["request_id"], "--json")
    assert json.loads(shown.stdout) == entry


def test_executions_and_answers_of_the_chat_are_logged(gateway, providers):
    person = WebUser.new(gateway)
    providers.queue(
        Reply(calls=[Call("run_code", {"language": "bash", "code": "exit 3"})]), Reply("Done.")
    )
    turn = person.chat().ask(PROMPT)
    (entry,) = wait_until(lambda: entries_of(person, "/v1/requests"))
    assert (entry["route"], entry["key_id"], entry["cost"]) == (
        "chat",
        None,
        turn["answer"]["cost"],
    )
    assert [(run["language"], run["status"]) for run in entry["executions"]] == [("bash", "error")]


@pytest.mark.parametrize(
    "model", [MODELS["openai"], MODELS["anthropic"]], ids=["forwarded", "translated"]
)
@pytest.mark.parametrize("ending", ["cut_after", "reset_after", "error_after"])
def test_a_stream_that_broke_is_no_success(gateway, user, providers, model, ending):
    providers.queue(Reply("a b c d", pace=0.02, **{ending: 2}))
    reply = ask(user, model=model, stream=True)
    entry = logged(gateway, reply)
    assert reply.status_code == 200 and entry["status"] >= 500 and entry["error_code"]
    (line,) = (
        line
        for line in gateway.log().splitlines()
        if entry["request_id"] in line and '"request"' in line
    )
    assert json.loads(line)["status"] == entry["status"]


def test_refusals_of_the_gateways_own_are_logged(gateway, user, providers):
    replies = [
        ask(gateway.new_user("0")),
        ask(Client(gateway.url, "sg-wrong")),
        ask(user, model="no-such-model"),
        ask(user, messages=7),
    ]
    entries = [logged(gateway, reply) for reply in replies]
    assert [entry["status"] for entry in entries] == [402, 401, 404, 400]
    assert [entry["error_code"] for entry in entries[:3]] == [
        "insufficient_credit",
        "invalid_api_key",
        "model_not_found",
    ]
    assert entries[2]["requested_model"] == "no-such-model" and "`messages`" in entries[3]["error"]


@pytest.mark.parametrize(
    "complaint",
    [
        f"Bad 'messages': '{PROMPT}'",
        f"Bad 'messages' near {PROMPT}.",
        "Bad 'messages': \"Initech\"",
        "Bad 'messages' input_value='it's Initech'",
    ],
)
def test_no_prompt_or_answer_is_kept_even_if_the_provider_quotes_it(
    gateway, user, providers, collector, complaint
):
    providers.queue(Reply("Friday it is."), Fault(400, complaint))
    ask(user)
    entry = logged(gateway, ask(user))
    assert (entry["status"], entry["error_code"]) == (400, "provider_refused")
    assert "Bad 'messages'" in entry["error"]
    wait_until(lambda: entry["request_id"] in collector.text)
    assert not re.search(
        "Initech|Friday", str(query(gateway, "SELECT * FROM request_log")) + collector.text
    )


def test_searches_and_who_may_see_what(gateway, user, providers):
    gateway.admin.call("POST", f"/admin/accounts/{user.account_id}/users", {"name": "Grace Hopper"})
    grace = limited_key(gateway, user, user_id="Grace Hopper")
    providers.queue(Reply("a"), Reply("b"), Fault(400))
    ids = [
        reply.headers["X-Request-Id"]
        for reply in (ask(user), ask(grace, model=MODELS["anthropic"]), ask(grace))
    ]

    def found(client, path, **filters):
        return [
            ids.index(entry["request_id"]) for entry in entries_of(client, path, limit=2, **filters)
        ]

    def admin_finds(**filters):
        return found(gateway.admin, "/admin/requests", account=user.account_id, **filters)

    assert admin_finds() == [2, 1, 0]
    assert admin_finds(user_id="grace hopper") == [2, 1]
    assert admin_finds(model=MODELS["openai"]) == [2, 0]
    assert admin_finds(failed=True) == admin_finds(error_code="provider_refused") == [2]
    assert admin_finds(request_id=ids[1]) == [1] and admin_finds(to="2020-01-01") == []
    assert found(user, "/v1/requests") == [0]
    assert user.get(f"/v1/requests/{ids[1]}").status_code == 404
    assert user.get("/v1/requests", params={"user_id": "grace hopper"}).status_code == 403
    make_manager(gateway, user)
    assert user.call("GET", f"/v1/requests/{ids[1]}")["user_name"] == "Grace Hopper"
    assert gateway.new_user().get(f"/v1/requests/{ids[1]}").status_code == 404

    person = user.call("GET", f"/v1/requests/{ids[1]}")["user_id"]
    gateway.admin.call("DELETE", f"/admin/users/{person}")
    wait_until(lambda: not entries_of(gateway.admin, "/admin/requests", user_id=person))


@pytest.mark.parametrize(
    ("setting", "left"), [("keep_days = 0.00000002", 0), ("max_entries = 2", 2)]
)
def test_entries_expire(tmp_path, providers, setting, left):
    with Gateway(tmp_path, NO_POOL, providers.env) as gateway:
        user = gateway.new_user()
        ids = [ask(user).headers["X-Request-Id"] for _ in range(4)]
        gateway.restart()
        assert len(entries_of(user, "/v1/requests")) == 4
        gateway.config_file.write_text(f"{NO_POOL}[request_log]\n{setting}\n")
        gateway.restart()
        wait_until(lambda: len(entries_of(user, "/v1/requests")) == left)
        assert {entry["request_id"] for entry in entries_of(user, "/v1/requests")} <= set(ids)


def test_a_trace_continues_the_callers_and_waits_for_a_collector_that_is_down(
    gateway, user, providers, collector
):
    providers.queue(Reply("Unseen."), Fault(500), Reply("Yes.", usage=Usage(input=11, output=3)))
    collector.is_down = True
    ask(user, {"traceparent": f"00-{'1' * 32}-{PARENT}-00"}).raise_for_status()
    ask(user, {"traceparent": f"00-{TRACE}-{PARENT}-01"}).raise_for_status()
    wait_until(lambda: '"chore":"traces"' in gateway.log())
    collector.is_down = False
    root, failed, answered = collector.trace(TRACE)
    assert root.parent_span_id.hex() == PARENT
    assert failed.parent_span_id == answered.parent_span_id == root.span_id
    assert (root.status.code, failed.status.code, answered.status.code) == (0, 2, 0)
    assert (
        root.start_time_unix_nano
        <= failed.start_time_unix_nano
        < answered.end_time_unix_nano
        <= root.end_time_unix_nano
    )
    model = MODELS["openai"].partition("/")[2]
    assert answered.name == f"chat {model}"
    assert {
        each.key: each.value.string_value or each.value.int_value for each in answered.attributes
    } == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": model,
        "gen_ai.usage.input_tokens": 11,
        "gen_ai.usage.output_tokens": 3,
    }
    assert "1" * 32 not in collector.text
