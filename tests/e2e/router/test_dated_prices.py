"""Prices and retirements that depend on the date, and what an update may do to them."""

import json
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from harness import Gateway
from moved_clock import MovedClock
from provider_calls import NO_POOL, ask
from standin import Gate, Reply, Usage, wait_until
from test_catalogue import cost_of, write_export

FLASH = "gemini/gemini-3.7-flash"
DOUBLED = [
    FLASH,
    "gemini-3.6-flash",
    "gemini-3.8-flash",
    "gemini-2.5-pro",
    "gemini/gemini-flash-latest",
]
BEFORE, AFTER = Decimal("11.25"), Decimal("22.5")  # For ten tokens of input and one of output.


def gateway_at(clock, folder, providers, config=""):
    return Gateway(folder, config + NO_POOL, providers.env | clock.env)


def input_price(user, model):
    return user.call("GET", f"/v1/models/{model}")["pricing"]["input"]


def update(gateway, provider, costs):
    export = {provider: {"models": {name: {"cost": cost} for name, cost in costs.items()}}}
    result = gateway.run("models", "update", write_export(gateway.folder, export))
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_gemini_flash_doubles_at_new_year_without_a_restart(tmp_path, providers):
    clock = MovedClock(tmp_path, "2026-12-31 23:59:59")
    with gateway_at(clock, tmp_path, providers) as gateway:
        user = gateway.new_user()
        assert [cost_of(user, providers, model) for model in DOUBLED] == [BEFORE] * len(DOUBLED)
        clock.set("2027-01-01 00:00:00")
        assert [cost_of(user, providers, model) for model in DOUBLED] == [AFTER] * len(DOUBLED)
        wait_until(lambda: input_price(user, FLASH) == "1.50")


def test_a_hold_covers_both_sides_of_a_change_that_is_near(tmp_path, providers):
    def hold_and_cost(folder, time):
        folder.mkdir()
        clock, gate = MovedClock(folder, time), Gate()
        with gateway_at(clock, folder, providers) as gateway, ThreadPoolExecutor() as pool:
            user = gateway.new_user()
            providers.queue(Reply("Hi", usage=Usage(input=10, output=1), gate=gate))
            under_way = pool.submit(ask, user, "gemini-3.8-flash", max_tokens=1000)
            gate.wait_reached()
            held = user.held()
            gate.open()
            return held, under_way.result().json()["usage"]["cost"]

    early_hold, early_cost = hold_and_cost(tmp_path / "early", "2026-12-30 12:00:00")
    assert hold_and_cost(tmp_path / "late", "2026-12-31 23:59:59") == (2 * early_hold, early_cost)


def test_an_update_undoes_no_schedule_tier_or_rerouting(tmp_path, providers):
    clock = MovedClock(tmp_path, "2027-01-02 12:00:00")
    gateway = gateway_at(clock, tmp_path, providers)
    stale = {
        "gemini-3.8-flash": {"input": 0.75, "output": 3.75, "cache_read": 0.075},
        "gemini-2.5-pro": {"input": 1.25, "output": 10},
    }
    assert "0 changed, 0 new, 2 unchanged" in update(gateway, "google", stale)
    long = {"input": 2, "output": 7.5}
    terra = {"gpt-6.1-terra": {"input": 1, "output": 5, "context_over_200k": long}}
    assert "0 changed" in update(gateway, "openai", terra)


def test_a_scheduled_price_follows_an_earlier_update(tmp_path, providers):
    clock = MovedClock(tmp_path, "2026-12-31 23:59:59")
    gateway = gateway_at(clock, tmp_path, providers)
    update(gateway, "google", {"gemini-3.8-flash": {"input": 1, "output": 2}})
    with gateway:
        user = gateway.new_user()
        assert cost_of(user, providers, "gemini-3.8-flash") == 12
        clock.set("2027-01-01 00:00:00")
        assert cost_of(user, providers, "gemini-3.8-flash") == AFTER


def test_the_operators_prices_and_schedule_hold(tmp_path, providers):
    clock = MovedClock(tmp_path, "2026-12-31 23:59:58")
    config = (
        f'[models."{FLASH}"]\ninput = 1\noutput = 1\n'
        '[models."openai/gpt-5.4".scheduled."2026-12-31T23:59:59Z"]\ninput = 7\n'
    )
    with gateway_at(clock, tmp_path, providers, config) as gateway:
        user = gateway.new_user()
        assert input_price(user, "gpt-5.4") == "2.50"
        clock.set("2026-12-31 23:59:59")
        wait_until(lambda: input_price(user, "gpt-5.4-2026-03-05") == "7.00")
        clock.set("2027-01-01 00:00:00")
        assert cost_of(user, providers, FLASH) == 11


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ("scheduled = { soon = { input = 1 } }", "no date"),
        ('scheduled = { "2030-01-01" = { input = -1 } }', "input price"),
        ('scheduled = { "2030-01-01" = { inptu = 1 } }', "inptu"),
        ('retires = "soon"', "must be a date"),
        ("max_price_factor = 2", "only for the models of openrouter"),
    ],
)
def test_a_slip_in_a_date_or_a_later_price_stops_the_start(tmp_path, fields, complaint):
    with pytest.raises(RuntimeError, match=complaint):
        Gateway(tmp_path, f'[models."openai/gpt-5.4"]\n{fields}').start()


def test_an_update_of_the_released_version_keeps_new_facts(tmp_path, providers):
    old = {"input": 1, "output": 5, "cache_read": 0.05, "tiers": None}
    rows = {"openai/gpt-6.1-terra": old, "gemini/gemini-flash-lite-latest": old}
    with Gateway(tmp_path, NO_POOL, providers.env) as gateway:
        saved = json.dumps({"version": 1, "date": "2099-01-01", "models": rows})
        (gateway.data / "models.json").write_text(saved)
        user = gateway.restart().new_user()
        assert user.call("GET", "/v1/models/gpt-6.1-terra")["pricing"]["tiers"]
        assert input_price(user, "gemini-flash-lite-latest") == "0.30"


def test_a_long_prompt_to_terra_costs_its_tier(user, providers):
    for tokens, rate, output_rate in ((272_000, 1, 5), (272_001, 2, Decimal("7.5"))):
        providers.queue(Reply("Hi", usage=Usage(input=tokens, output=1)))
        cost = ask(user, "gpt-6.1-terra", "word " * 60_000).json()["usage"]["cost"]
        assert Decimal(str(cost)) * 1_000_000 == tokens * rate + output_rate


def test_deepseek_is_off_peak_at_the_spring_festival(tmp_path, providers):
    clock = MovedClock(tmp_path, "2027-02-08 02:00:00")
    with gateway_at(clock, tmp_path, providers) as gateway:
        assert cost_of(gateway.new_user(), providers, "deepseek-flash") == Decimal("2.1")


def test_a_model_leaves_the_list_on_the_day_of_its_retirement(tmp_path, providers):
    clock = MovedClock(tmp_path, "2027-01-13 23:59:59")
    with gateway_at(clock, tmp_path, providers) as gateway:
        user = gateway.new_user()

        def listed():
            return {model["id"] for model in user.call("GET", "/v1/models")["data"]}

        gone = {"openai/gpt-5", "openai/o3", "anthropic/claude-sonnet-4-5", "openrouter/openai/o3"}
        assert not gone & listed()
        assert "openai/gpt-4o" in listed()
        clock.set("2027-01-14 00:00:00")
        wait_until(lambda: "openai/gpt-4o" not in listed())
        model = user.call("GET", "/v1/models/gpt-4o")
        assert (model["lifecycle"], model["retires_at"]) == ("retired", "2027-01-14T00:00:00Z")
        assert "(retired 2026-12-11)" in gateway.run("models", "list", "openai/o3-pro").stdout
