"""Model names, the operator's models and prices, and the `models` commands."""

import functools
import json
import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from harness import Gateway
from provider_calls import NO_POOL, ask, failure_of, spent
from standin import Fault, Gate, Reply, Usage, wait_until

EXPORT = {
    "anthropic": {
        "models": {
            "claude-haiku-4-5": {
                "cost": {"input": 1, "output": 5, "cache_read": 0.1, "cache_write": 1.25}
            },
            "claude-opus-6": {
                "reasoning": True,
                "tool_call": True,
                "limit": {"context": 500_000, "output": 64_000},
                "cost": {"input": 7, "output": 9},
            },
        }
    },
    "google": {
        "models": {
            "gemini-9-image": {"modalities": {"output": ["image"]}, "cost": {"input": 1}},
            "gemini-9-unpriced": {},
            "gemini-9-free": {"cost": {"input": 0, "output": 0}},
        }
    },
    "openai": {
        "models": {
            "gpt-4o": {"cost": {"input": -1, "output": 10}},
            "gpt-4.1-mini": {
                "cost": {
                    "input": 3,
                    "output": 4,
                    "tiers": [
                        {"tier": {"type": "context", "size": 100}, "input": 3.5, "output": 8}
                    ],
                }
            },
        }
    },
    "reseller": {"models": {"gpt-4o": {"cost": {"input": 1, "output": 1}}}},
}


def cost_of(user, providers, model, input_tokens=10):
    """In millionths of a credit, for one token of output."""
    providers.queue(Reply("Hi", usage=Usage(input=input_tokens, output=1)))
    reply = ask(user, model)
    assert reply.status_code == 200, reply.text
    return Decimal(str(reply.json()["usage"]["cost"])) * 1_000_000


def write_export(folder, export=EXPORT):
    path = folder / "api.json"
    path.write_text(json.dumps(export))
    return path


def test_an_openrouter_key_alone_serves_all_four_families(tmp_path, providers):
    names = {
        "claude": "anthropic/claude-sonnet-5.6",
        "gpt": "openai/gpt-6.2-sol",
        "gemini": "google/gemini-3.8-flash",
        "deepseek": "deepseek/deepseek-v4.1-flash",
        "claude-haiku-4-5": "anthropic/claude-haiku-4.5",
        "gemini/gemini-2.5-pro": "google/gemini-2.5-pro",
        "openai/gpt-4o": "openai/gpt-4o",
    }
    with Gateway(tmp_path, env=providers.env_for("openrouter")) as gateway:
        user = gateway.new_user()
        for name, theirs in names.items():
            providers.queue(Reply("Hi", cost="0.000123"))
            assert ask(user, name).json()["usage"]["cost"] == 0.000123
            assert providers.requests[-1].model == theirs


def test_the_operator_corrects_an_openrouter_id(tmp_path, providers):
    config = '[models."anthropic/claude-haiku-4-5"]\nopenrouter = "anthropic/claude-4.5-haiku"\n'
    with Gateway(tmp_path, config, providers.env_for("openrouter")) as gateway:
        assert ask(gateway.new_user(), "anthropic/claude-haiku-4-5").is_success
    assert providers.requests[0].model == "anthropic/claude-4.5-haiku"


def test_cache_writes_cost_more_from_gpt_5_6_on(user):
    models = user.call("GET", "/v1/models")["data"]
    prices = [m["pricing"] for m in models if re.match(r"openai/gpt-(5\.6|6)", m["id"])]
    assert prices
    for price in prices:
        assert Decimal(price["cache_write"]) == Decimal(price["input"]) * Decimal("1.25")


def test_an_unknown_name_gets_the_nearest_ones(user, providers):
    providers.queue(Fault(404))
    for name in ("claude-haiku-45", "cluade-haiku-4-5"):
        reply = ask(user, name)
        assert failure_of(reply) == (404, "model_not_found")
        assert "claude-haiku-4-5" in reply.json()["error"]["message"]
    assert [sent.model for sent in providers.requests] == ["claude-haiku-45"]
    assert spent(user) == 0


def test_a_hand_written_row_inherits_from_its_family(tmp_path, providers):
    config = NO_POOL + '[models."anthropic/claude-opus-7"]\ninput = 7\noutput = 9\n'
    with Gateway(tmp_path, config, providers.env) as gateway, gateway.new_user() as user:
        new, known = (user.call("GET", f"/v1/models/claude-opus-{n}") for n in ("7", "5-6"))
        for field in ("context_length", "max_output_tokens", "capabilities"):
            assert new[field] == known[field]
        assert ask(user, "claude-opus-7", temperature=0, reasoning_effort="low").is_success


def test_the_operator_changes_prices_and_adds_models(tmp_path, providers):
    config = providers.compatible_config() + (
        '[models."openai/gpt-4o"]\ninput = 0.5\n'
        '[models."openai/ft:gpt-4o:team"]\ninput = 7\noutput = 9\n'
        '[models."openai/gpt-4.1"]\noutput = -8\n'
        '[models."local/unpriced"]\ncontext = 4096\n'
        '[aliases]\nfast = "local/tiny"\n'
    )
    with Gateway(tmp_path, config, providers.env) as gateway:
        user = gateway.new_user()
        assert cost_of(user, providers, "gpt-4o") == 10 * Decimal("0.5") + 10
        assert cost_of(user, providers, "ft:gpt-4o:team") == 10 * 7 + 9
        assert cost_of(user, providers, "tiny") == cost_of(user, providers, "fast") == 10 + 2

        balance = user.balance()
        for refused in ("gpt-4.1", "openai/gpt-4.1", "local/unpriced"):
            assert failure_of(ask(user, refused)) == (404, "model_not_priced")
        assert (user.balance(), len(providers.requests)) == (balance, 4)
        assert "openai/gpt-4.1 is not served: its output price" in gateway.greeting

        listed = gateway.run("models", "list", "local/").stdout
        assert listed.splitlines()[1].split()[:4] == ["local/tiny", "1.00", "2.00", "128000"]
        assert "local/unpriced is not served: it has no input price" in listed


@pytest.mark.parametrize(
    ("config", "complaint"),
    [
        ('[models."openai/gpt-4o"]\ninptu = 1', "inptu"),
        ('[models."openai/gpt-4o"]\nquirks = ["shy"]', "shy"),
        ('[models."gpt-4o"]\ninput = 1', "provider/id"),
        ('[providers.x]\nbase_url = "http://127.0.0.1:9"\nmodels = ["llama3"]', "input = 0"),
        ('[aliases]\nfast = "openai/none"', "openai/none"),
        ('[aliases]\nauto = "openai/gpt-4o"', "keeps for itself"),
    ],
)
def test_a_malformed_row_stops_the_start(tmp_path, config, complaint):
    with pytest.raises(RuntimeError, match=complaint):
        Gateway(tmp_path, config).start()


def test_sighup_reloads_prices_and_a_bad_file_changes_nothing(tmp_path, providers):
    def reload(config):
        before = len(gateway.log())
        gateway.config_file.write_text(config)
        gateway.process.send_signal(signal.SIGHUP)
        wait_until(lambda: re.search(r'"reloaded"|"reload_refused"', gateway.log()[before:]))

    good = '[models."openai/gpt-4o"]\ninput = 1\n[models."openai/new"]\ninput = 2\noutput = 3\n'
    with Gateway(tmp_path, env=providers.env) as gateway:
        user = gateway.new_user()
        gate = Gate()
        providers.queue(Reply("Hi", usage=Usage(input=10, output=1), gate=gate))
        with ThreadPoolExecutor() as pool:
            under_way = pool.submit(ask, user, "gpt-4o")
            gate.wait_reached()
            reload(good)
            gate.open()
            assert under_way.result().json()["usage"]["cost"] == 0.000035  # At the old price.

        changed = good.replace("input = 2", "input = 9")
        for bad in ("[", "inptu = 1", "cache_read = -1", '[aliases]\na = "b/c"', "[server]\nx = 1"):
            reload(changed + bad)
            assert cost_of(user, providers, "gpt-4o") == 10 * 1 + 10
            assert cost_of(user, providers, "new") == 10 * 2 + 3

        reload("")
        assert failure_of(ask(user, "new")) == (404, "model_not_found")


def test_an_update_shows_its_changes_and_reaches_the_running_server(tmp_path, providers):
    export = write_export(tmp_path)
    with Gateway(tmp_path, env=providers.env) as gateway:
        user = gateway.new_user()
        shown = gateway.run("models", "update", export, "--dry-run").stdout
        assert "changed  openai/gpt-4.1-mini: input 0.40 -> 3.00, output 1.60 -> 4.00" in shown
        assert "new      anthropic/claude-opus-6: 7.00/9.00" in shown
        assert "1 changed, 1 new, 1 unchanged, 3 skipped." in shown
        assert "claude-opus-6" not in gateway.run("models", "list").stdout

        assert gateway.run("models", "update", export).returncode == 0
        wait_until(lambda: user.get("/v1/models/claude-opus-6").is_success)
        for _ in ("running", "restarted"):
            assert cost_of(user, providers, "gpt-4.1-mini", 100) == 100 * 3 + 4
            assert cost_of(user, providers, "gpt-4.1-mini", 101) == 101 * Decimal("3.5") + 8
            assert cost_of(user, providers, "gpt-4o") == 10 * Decimal("2.5") + 10
            # The new model has its relatives' rules, or the stand-in would refuse this.
            assert ask(user, "claude-opus-6", temperature=0, reasoning_effort="low").is_success
            gateway.restart()
        assert "0 changed, 0 new, 3 unchanged" in gateway.run("models", "update", export).stdout


def test_an_update_keeps_what_the_export_leaves_out(tmp_path, providers):
    tier = {"tier": {"size": 272_000}, "input": 21, "output": 75}
    models = {
        "gpt-6.2-sol": {"cost": {"input": 2, "output": 11}},
        "gpt-6-astra": {"cost": {"input": 10, "output": 50, "cache_read": 0, "tiers": [tier]}},
        "gpt-7": {"modalities": {"input": ["text", "image"]}, "cost": {"input": 1, "output": 2}},
    }
    gateway = Gateway(tmp_path, env=providers.env)
    export = write_export(tmp_path, {"openai": {"models": models}})
    shown = gateway.run("models", "update", export).stdout
    assert "changed  openai/gpt-6.2-sol: output 10.00 -> 11.00\n" in shown
    with gateway, gateway.new_user() as user:
        astra = user.call("GET", "/v1/models/gpt-6-astra")["pricing"]
        assert (astra["cache_read"], astra["cache_write"]) == ("10.00", "12.50")
        assert (astra["tiers"][0]["input"], astra["tiers"][0]["cache_read"]) == ("21.00", "2.00")
        assert user.call("GET", "/v1/models/gpt-7")["capabilities"]["pdf"]


def test_an_update_comes_from_a_url(tmp_path):
    write_export(tmp_path)
    gateway = Gateway(tmp_path)
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        missing = gateway.run("models", "update", f"{url}/none.json")
        found = gateway.run("models", "update", f"{url}/api.json")
        server.shutdown()
    assert (missing.returncode, found.returncode) == (1, 0)
    assert "404" in missing.stderr
    assert "anthropic/claude-opus-6" in gateway.run("models", "list").stdout


@pytest.mark.parametrize("text", ["", "<html>", "[]", '{"openai": {"models": 3}}'])
def test_a_file_that_is_no_export_changes_nothing(tmp_path, text):
    gateway = Gateway(tmp_path)
    gateway.run("models", "update", write_export(tmp_path))
    listed = gateway.run("models", "list").stdout
    (tmp_path / "bad.json").write_text(text)
    result = gateway.run("models", "update", tmp_path / "bad.json")
    assert result.returncode == 1
    assert "no models.dev export" in result.stderr
    assert gateway.run("models", "list").stdout == listed


@pytest.mark.parametrize(("date", "price"), [("2020-01-01", "0.40"), ("2099-01-01", "3.00")])
def test_an_update_that_the_first_release_saved_is_kept(tmp_path, providers, date, price):
    """Newer built-in prices win over it."""
    rows = {name: {"input": 3, "output": 4} for name in ("openai/gpt-4.1-mini", "openai/gpt-7")}
    gateway = Gateway(tmp_path, NO_POOL, providers.env)
    gateway.start().stop()
    saved = gateway.data / "models.json"
    saved.write_text(json.dumps({"version": 1, "date": date, "models": rows}))
    for _ in ("imported", "restarted"):
        with gateway, gateway.new_user() as user:
            assert user.call("GET", "/v1/models/gpt-4.1-mini")["pricing"]["input"] == price
            assert user.call("GET", "/v1/models/gpt-7")["pricing"]["output"] == "4.00"
        assert not saved.exists()


def test_a_damaged_update_of_the_first_release_is_named_and_kept(tmp_path):
    gateway = Gateway(tmp_path)
    gateway.run("models", "reset")
    (gateway.data / "models.json").write_text("{")
    assert "Remove it" in gateway.run("models", "list").stderr
    assert (gateway.data / "models.json").read_text() == "{"


def test_a_reset_forgets_the_updates(tmp_path):
    gateway = Gateway(tmp_path)
    built_in = gateway.run("models", "list").stdout
    gateway.run("models", "update", write_export(tmp_path))
    assert gateway.run("models", "list").stdout != built_in
    assert gateway.run("models", "reset").returncode == 0
    assert gateway.run("models", "list").stdout == built_in
