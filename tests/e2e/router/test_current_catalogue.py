"""The catalogue keeps itself current: the daily feed, models that it lacks, and admins' rows."""

import json
import threading
from contextlib import ExitStack
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from harness import Gateway
from moved_clock import MovedClock
from paid_requests import assert_verified
from postgres import Postgres
from provider_calls import NO_POOL, ask, failure_of, spent
from seaweed import Seaweed
from standin import Fault, Reply, Usage, wait_until

ONLINE = {"SANDGATE_OFFLINE": None}
NEW = "anthropic/claude-sonnet-9"


def export(**costs):
    costs = {"claude-haiku-4-5": (1, 5)} | {k.replace("_", "-"): v for k, v in costs.items()}
    rows = {
        name: {"tool_call": True, "cost": {"input": cost[0], "output": cost[1]}}
        for name, cost in costs.items()
    }
    return json.dumps({"anthropic": {"models": rows}})


@pytest.fixture
def feed():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.calls += 1
            self.send_response(server.status)
            self.end_headers()
            self.wfile.write(server.text.encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls, server.status, server.text = 0, 200, export(claude_sonnet_9=(2, 10))
        server.config = f'{NO_POOL}[catalogue]\nsource = "http://127.0.0.1:{server.server_port}/"\n'
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def state_of(gateway):
    return gateway.admin.call("GET", "/admin/models")


def prices_at(gateway):
    return {row["id"]: (row["input"], row["output"]) for row in state_of(gateway)["data"]}


def test_the_feed_is_read_at_the_first_start_and_then_once_a_day(tmp_path, providers, feed):
    clock = MovedClock(tmp_path, "2027-03-01 12:00:00")
    with Gateway(tmp_path, feed.config, providers.env | clock.env | ONLINE) as gateway:
        wait_until(lambda: prices_at(gateway).get(NEW) == ("2.00", "10.00"))
        assert ask(gateway.new_user(), "claude").headers["x-sandgate-model"] == NEW
        feed.text = export(claude_sonnet_9=(3, 10))
        clock.set("2027-03-02 11:00:00")
        gateway.restart()
        clock.set("2027-03-02 12:00:01")
        wait_until(lambda: prices_at(gateway)[NEW] == ("3.00", "10.00"))
        assert feed.calls == 2
        assert state_of(gateway)["refreshed_at"].startswith("2027-03-02T12")


@pytest.mark.parametrize(("line", "env"), [("refresh = false\n", ONLINE), ("", {})])
def test_a_closed_network_turns_the_refresh_off(tmp_path, feed, line, env):
    with Gateway(tmp_path, feed.config + line, env) as gateway:
        assert state_of(gateway)["refreshes"] is False
        assert NEW in str(gateway.admin.call("POST", "/admin/models/refresh")["data"])
    assert feed.calls == 1


def test_a_bad_feed_changes_nothing_and_is_shown(tmp_path, feed):
    bad = [
        (500, "", "500"),
        (200, "<html>", "no models.dev export"),
        (200, "{}", "no models.dev export"),
        (200, export(claude_sonnet_9=(2, 10), claude_haiku_4_5=(0, 0)), "claude-haiku-4-5"),
        (200, export(claude_sonnet_9=(2, 10), claude_haiku_4_5=(10, 5)), "claude-haiku-4-5"),
        (200, export(claude_sonnet_9=(2, 10), claude_haiku_4_5=(1, 0.5)), "claude-haiku-4-5"),
    ]
    with Gateway(tmp_path, feed.config) as gateway:
        before = prices_at(gateway)
        for feed.status, feed.text, cause in bad:
            problem = gateway.admin.call("POST", "/admin/models/refresh")["problem"]
            assert cause in problem
            assert prices_at(gateway) == before
        assert "implausible prices" in gateway.run("doctor").stdout

        assert gateway.run("models", "update").returncode == 1
        assert gateway.run("models", "update", "--force").returncode == 0
        wait_until(lambda: prices_at(gateway)["anthropic/claude-haiku-4-5"] == ("1.00", "0.50"))
        assert state_of(gateway)["problem"] is None


@pytest.mark.parametrize("priced_by", ["feed", "admin"])
def test_an_unknown_model_is_charged_provisionally_and_refunded(
    tmp_path, providers, feed, priced_by
):
    with Gateway(tmp_path, feed.config, providers.env) as gateway:
        user = gateway.new_user(credit="100.00")
        family = [p for name, p in prices_at(gateway).items() if name.startswith("anthropic/")]
        highest = [max(Decimal(price[side]) for price in family) for side in (0, 1)]
        providers.responder = lambda _: Reply("Hi", usage=Usage(input=10, output=2))
        for name in ("claude-sonnet-9", NEW):
            assert ask(user, name, temperature=0, reasoning_effort="low").is_success
            assert providers.requests[-1].model == "claude-sonnet-9"
        assert spent(user) * 1_000_000 == 2 * (10 * highest[0] + 2 * highest[1])
        assert state_of(gateway)["unpriced"] == [{"id": NEW, "charges": 2}]

        for _ in ("once", "and not again"):
            if priced_by == "feed":
                gateway.admin.call("POST", "/admin/models/refresh")
            else:
                gateway.admin.call("PUT", f"/admin/models/{NEW}", {"input": 2, "output": 10})
            assert spent(user) * 1_000_000 == 2 * (10 * 2 + 2 * 10)
        assert state_of(gateway)["unpriced"] == []
        assert_verified(gateway)


def test_a_price_above_the_provisional_one_takes_nothing_more(tmp_path, providers):
    with Gateway(tmp_path, NO_POOL, providers.env) as gateway:
        user = gateway.new_user(credit="100.00")
        assert ask(user, "gpt-9").is_success
        paid = spent(user)
        gateway.admin.call("PUT", "/admin/models/openai/gpt-9", {"input": 900, "output": 900})
        assert spent(user) == paid > 0


def test_a_model_that_its_provider_lacks_too_is_free(gateway, user, providers):
    providers.queue(Fault(404))
    assert failure_of(ask(user, "gpt-9")) == (404, "model_not_found")
    assert (spent(user), state_of(gateway)["unpriced"]) == (0, [])


def test_the_operator_can_refuse_unknown_models(tmp_path, providers):
    config = NO_POOL + "[catalogue]\nserve_unknown_models = false\n"
    with Gateway(tmp_path, config, providers.env) as gateway:
        assert failure_of(ask(gateway.new_user(), NEW)) == (404, "model_not_found")
    assert providers.requests == []


@pytest.mark.parametrize(
    ("name", "fields", "cause"),
    [
        (NEW, {}, "Send the model's fields"),
        (NEW, {"input": 1}, "output price"),
        (NEW, {"input": -1, "output": 1}, "input"),
        (NEW, {"inptu": 1}, "inptu"),
        ("nobody/model", {"input": 1, "output": 1}, "provider's name"),
    ],
)
def test_an_admins_bad_row_is_refused_with_its_cause(gateway, name, fields, cause):
    reply = gateway.admin.put(f"/admin/models/{name}", json=fields)
    assert (reply.status_code, cause in reply.json()["error"]["message"]) == (400, True), reply.text
    assert name not in prices_at(gateway)


def test_only_admins_change_the_catalogue(user):
    assert user.put(f"/admin/models/{NEW}", json={"input": 0, "output": 0}).status_code == 403
    assert user.post("/admin/models/refresh").status_code == 403


def test_all_nodes_share_one_catalogue_and_one_refresh(tmp_path, providers, feed):
    haiku = "anthropic/claude-haiku-4-5"
    with ExitStack() as stack:
        env = providers.env | ONLINE
        env["SANDGATE_DATABASE_URL"] = stack.enter_context(Postgres()).database_of(tmp_path)
        env["SANDGATE_MASTER_KEY"] = "made-up-master-key-for-the-cluster-0123456789"
        env |= stack.enter_context(Seaweed()).env()
        one, two = (stack.enter_context(Gateway(tmp_path / n, feed.config, env)) for n in "ab")
        wait_until(lambda: NEW in prices_at(one) and NEW in prices_at(two))
        one.admin.call("PUT", f"/admin/models/{haiku}", {"input": 4})
        wait_until(lambda: prices_at(two)[haiku] == ("4.00", "5.00"))
        two.admin.call("DELETE", f"/admin/models/{haiku}")
        wait_until(lambda: prices_at(one)[haiku] == ("1.00", "5.00"))
    assert feed.calls == 1


@pytest.mark.parametrize(
    ("base", "ending"),
    [("gpt-5-mini", "-2025-08-07"), ("claude-opus-5-6", "-20270202"), ("gpt-5-nano", "-latest")],
)
def test_a_snapshot_has_the_price_and_the_rules_of_its_model(user, providers, base, ending):
    providers.responder = lambda _: Reply("Hi", usage=Usage(input=10, output=2))
    costs = [
        ask(user, name, temperature=0.2).json()["usage"]["cost"] for name in (base, base + ending)
    ]
    assert costs[0] == costs[1]
    assert providers.requests[1].model == base + ending


def test_pricing_a_model_refunds_its_snapshots(tmp_path, providers):
    with Gateway(tmp_path, NO_POOL, providers.env) as gateway:
        user = gateway.new_user(credit="100.00")
        providers.queue(Reply("Hi", usage=Usage(input=10, output=2)))
        assert ask(user, "claude-sonnet-9-20270202").is_success
        gateway.admin.call("PUT", f"/admin/models/{NEW}", {"input": 2, "output": 10})
        assert spent(user) * 1_000_000 == 10 * 2 + 2 * 10
