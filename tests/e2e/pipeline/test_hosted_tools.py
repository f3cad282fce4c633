"""Tools that the provider runs, in translated requests: their bounds, holds, charges and models."""

import json
from decimal import Decimal

import pytest
from harness import ROOT
from provider_calls import CLAUDE, GEMINI, GPT, ask_stream, failure_of, spent
from standin import MODELS, Call, Drawing, Fault, Fetch, Page, Reply, Search, Usage

ROWS = json.loads((ROOT / "config" / "models.json").read_text(), parse_float=Decimal)["models"]
DEEPSEEK = MODELS["deepseek"]
PAGE = Page("https://weather.example/oslo", "Oslo", "Rain.")
USAGE = Usage(input=1000, output=100)
SEARCH = {"type": "web_search_20250305", "name": "web_search"}
FETCH = {"type": "web_fetch_20250910", "name": "web_fetch"}
SHELL = {"type": "function", "name": "shell", "parameters": {"type": "object"}, "strict": False}


def searches(count):
    return [Search(f"query {number}", [PAGE]) for number in range(count)]


def token_cost(model, usage=USAGE):
    row = ROWS[model]
    return Decimal(usage.input * row["input"] + usage.output * row["output"]) / 10**6


def respond(user, model, tools=({"type": "web_search"},), **fields):
    body = {"model": model, "input": "Who won?", "tools": list(tools), **fields}
    return user.post("/v1/responses", json=body)


def send_message(user, model, tools=(SEARCH,), **fields):
    messages = [{"role": "user", "content": "Who won?"}]
    body = {"model": model, "max_tokens": 1000, "messages": messages, "tools": list(tools)}
    return user.post("/v1/messages", json=body | fields)


def across_dialects(user, model, most=None, **fields):
    if model.startswith("openai/"):
        return send_message(user, model, [SEARCH | {"max_uses": most}], **fields)
    return respond(user, model, max_tool_calls=most, max_output_tokens=1000, **fields)


def bound_of(request):
    return request.body.get("max_tool_calls") or request.hosted["web_search"]["max_uses"]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("model", [CLAUDE, GPT, GEMINI])
def test_each_search_is_charged(user, providers, model, stream):
    providers.queue(Reply("They did.", uses=searches(3), usage=USAGE))
    across_dialects(user, model, stream=stream).raise_for_status()
    assert spent(user) == token_cost(model) + 3 * ROWS[model]["per_search"]


@pytest.mark.parametrize("model", [CLAUDE, GPT])
def test_a_failed_search_and_a_fetch_cost_only_their_tokens(user, providers, model):
    uses = [Search("query", error="unavailable"), Fetch(PAGE)]
    providers.queue(Reply("No idea.", uses=uses, usage=USAGE))
    send_message(user, f"{model}:agent", [SEARCH, FETCH]).raise_for_status()
    assert (providers.requests[0].uses, spent(user)) == (uses, token_cost(model))


@pytest.mark.parametrize("model", [CLAUDE, GPT])
@pytest.mark.parametrize(("asked", "bound"), [(None, 8), (2, 2)])
def test_the_provider_is_given_a_bound(user, providers, model, asked, bound):
    providers.queue(Reply("They did.", uses=searches(20), usage=USAGE))
    across_dialects(user, model, asked).raise_for_status()
    assert bound_of(providers.requests[0]) == bound
    assert spent(user) == token_cost(model) + bound * ROWS[model]["per_search"]


@pytest.mark.parametrize("model", [CLAUDE, GPT, GEMINI])
def test_the_hold_covers_every_search_and_the_pages_that_they_bring(user, providers, model):
    usage = Usage(input=150_000, output=1000)
    providers.queue(Reply("They did.", uses=searches(8), usage=usage))
    across_dialects(user, model).raise_for_status()
    assert spent(user) == token_cost(model, usage) + 8 * ROWS[model]["per_search"]


@pytest.mark.parametrize("model", [CLAUDE, GPT])
def test_little_credit_buys_fewer_searches_and_too_little_none(gateway, providers, model):
    providers.responder = lambda _: Reply("They did.", uses=searches(20), usage=USAGE)
    user = gateway.new_user("0.15")
    reply = across_dialects(user, model).raise_for_status()
    bound = bound_of(providers.requests[0])
    assert bound < 8 and "max_uses" in reply.headers["x-sandgate-dropped"]
    charge = token_cost(model) + bound * ROWS[model]["per_search"]
    assert user.balance() == Decimal("0.15") - charge
    assert across_dialects(gateway.new_user("0.009"), model).status_code == 402
    assert len(providers.requests) == 1


def test_gemini_takes_no_bound_so_its_charge_stops_at_the_hold(user, providers):
    providers.queue(Reply("They did.", uses=searches(200), usage=USAGE))
    reply = respond(user, GEMINI, max_cost="0.50").raise_for_status()
    assert "web_search.max_uses" in reply.headers["x-sandgate-dropped"]
    assert Decimal("0.10") < spent(user) <= Decimal("0.50")


def test_a_stream_that_breaks_is_charged_the_searches_that_it_showed(user, providers):
    providers.queue(
        Reply("One two three four five six.", uses=searches(2), usage=USAGE, cut_after=5)
    )
    assert ask_stream(user, CLAUDE, web_search_options={}).error
    assert Decimal("0.02") < spent(user) < Decimal("0.04")


def test_a_search_through_openrouter_is_bounded_and_costs_what_it_reports(user, providers):
    providers.queue(Reply("They did.", uses=searches(2), cost="0.031"))
    reply = respond(user, MODELS["openrouter"]).raise_for_status()
    assert "web_search_call" in [item["type"] for item in reply.json()["output"]]
    assert (bound_of(providers.requests[0]), spent(user)) == (8, Decimal("0.031"))


def test_openais_image_is_charged_at_the_image_models_rates(user, providers):
    drawer, drawing = ROWS["openai/gpt-image-2"], Drawing(input_tokens=20, output_tokens=7000)
    providers.queue(Reply("Here.", uses=[drawing], usage=USAGE))
    tool = {"type": "image_generation", "model": "gpt-image-2"}
    respond(user, f"{GPT}:agent", [tool]).raise_for_status()
    drawn = Decimal(20 * drawer["input"] + 7000 * drawer.get("output_image", drawer["output"]))
    assert spent(user) == token_cost(GPT) + drawn / 10**6


def test_geminis_image_is_held_and_charged_at_its_own_rate(user, providers):
    model = "gemini/gemini-3.1-flash-image"
    providers.queue(Reply(uses=[Drawing(output_tokens=1120)], usage=Usage(input=10)))
    tool = {"type": "image_generation", "size": "1536x1024"}
    reply = respond(user, model, [tool], max_output_tokens=1500).raise_for_status()
    assert reply.json()["output"][0]["result"] == Drawing().base64
    assert providers.requests[0].body["generationConfig"]["imageConfig"] == {"aspectRatio": "3:2"}
    drawn = Decimal(1120 * ROWS[model]["output_image"]) / 10**6
    assert spent(user) == token_cost(model, Usage(input=10)) + drawn


def test_a_fetch_alone_is_held_as_the_search_that_openai_makes_of_it(user, providers):
    providers.queue(Reply("They did.", uses=searches(8), usage=USAGE))
    send_message(user, GPT, [FETCH | {"max_content_tokens": 1}]).raise_for_status()
    assert spent(user) == token_cost(GPT) + 8 * ROWS[GPT]["per_search"]


@pytest.mark.parametrize("mode", ["auto", "auto-cheap", "auto-best"])
def test_auto_chooses_only_models_that_search(user, providers, mode):
    providers.responder = lambda _: Fault(503)
    assert respond(user, mode, [SHELL, {"type": "web_search"}]).status_code == 503
    assert len(providers.requests) > 1
    assert all("web_search" in request.hosted for request in providers.requests)


def test_auto_does_without_a_search_when_no_model_of_the_key_has_one(gateway, user, providers):
    gateway.admin.call("PATCH", f"/admin/keys/{user.key_id}", {"allowed_models": [DEEPSEEK]})
    reply = respond(user, "auto", [SHELL, {"type": "web_search"}]).raise_for_status()
    assert "tools.web_search" in reply.headers["x-sandgate-dropped"]


def test_a_fallback_that_cannot_search_is_passed_over(user, providers):
    providers.queue(Fault(503))
    tools = [SHELL, {"type": "web_search"}]
    respond(user, CLAUDE, tools, fallbacks=[DEEPSEEK, GEMINI]).raise_for_status()
    assert [request.provider for request in providers.requests] == ["anthropic", "gemini"]


def test_a_model_without_search_serves_an_agent_but_no_request_that_is_only_a_search(
    user, providers
):
    reply = respond(user, DEEPSEEK, [SHELL, {"type": "web_search"}]).raise_for_status()
    assert "tools.web_search" in reply.headers["x-sandgate-dropped"]
    assert failure_of(respond(user, DEEPSEEK)) == (400, "unsupported_feature")
    assert len(providers.requests) == 1


@pytest.mark.parametrize("model", [GPT, GEMINI])
def test_a_list_of_sites_is_never_left_out(user, providers, model):
    tools = [SEARCH | {"blocked_domains": ["rival.example"]}]
    assert "blocked domains" in send_message(user, model, tools).json()["error"]["message"]
    send_message(user, model, tools, fallbacks=[CLAUDE]).raise_for_status()
    (sent,) = providers.requests
    assert sent.hosted["web_search"]["blocked_domains"] == ["rival.example"]


@pytest.mark.parametrize("stream", [False, True])
def test_an_answer_that_claude_pauses_is_taken_up_again(user, providers, stream):
    paused = Reply(uses=searches(3), finish="pause", usage=USAGE)
    providers.queue(paused, Reply("They did.", usage=USAGE))
    reply = respond(user, CLAUDE, stream=stream).raise_for_status()
    assert "They" in reply.text and '"incomplete"' not in reply.text
    assert [bound_of(request) for request in providers.requests] == [8, 6]
    assert len(user.call("GET", "/v1/usage")["data"]) == 2


def test_pauses_have_an_end(user, providers):
    providers.responder = lambda _: Reply(uses=searches(1), finish="pause")
    assert respond(user, CLAUDE).json()["status"] == "incomplete"
    assert len(providers.requests) == 5


@pytest.mark.parametrize("model", [CLAUDE, GPT, GEMINI])
def test_a_search_and_code_work_in_one_loop(user, providers, model):
    code = Call("run_code", {"language": "bash", "code": "echo 42"})
    providers.queue(Reply(uses=searches(1), calls=[code]), Reply("It is 42."))
    reply = respond(user, f"{model}:agent").raise_for_status()
    assert reply.json()["tool_usage"]["web_search"]["num_requests"] == 1
    second = providers.requests[1]
    assert "42" in second.tool_results[0].text and "query 0" in json.dumps(second.body)
