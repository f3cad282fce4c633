"""The real Claude Code and Codex complete a turn with a tool call and a web search."""

import json
from decimal import Decimal

import pytest
from coding_agent import ClaudeCode, Codex
from standin import MODELS, Call, Cite, Page, Reply, Search, Usage

PROMPT = "Read secret.txt, and look up the weather in Oslo."
PAGE = Page("https://weather.example/oslo", "Weather in Oslo", "Rain all day.")
FINDING = "It rains in Oslo."
SEARCHED = {"uses": [Search("Oslo weather", [PAGE])], "citations": [Cite(FINDING, PAGE)]}
SEARCHED["cost"] = Decimal("0.02")  # OpenRouter states a charge that includes the search.
IN_FILE = "marmalade-4711"
ANSWER = "Both are done."
SEARCH_PRICE = Decimal("0.01")


def with_file(agent):
    (agent.project / "secret.txt").write_text(IN_FILE)
    return agent


def assert_paid(user, providers):
    """Each call that a provider served has its charge, and nothing is left on hold."""
    charges = [each for each in user.call("GET", "/v1/usage")["data"] if each["kind"] != "topup"]
    assert len(charges) == len(providers.requests)
    assert sum(len(sent.uses) for sent in providers.requests) == 1
    assert Decimal("100.00") - user.balance() > SEARCH_PRICE
    assert user.held() == 0


def model_of_claude_code(request):
    """Claude Code searches in a request of its own, and may first have to load that tool."""
    if "web_search" in request.hosted:
        return Reply(FINDING, **SEARCHED)
    steps = [
        Call("Bash", {"command": "cat secret.txt"}),
        Call("ToolSearch", {"query": "select:WebSearch"}),
        Call("WebSearch", {"query": "Oslo weather"}),
    ]
    done = len(request.tool_results)
    if not request.tools or done == len(steps):
        return Reply(ANSWER)
    return Reply(reasoning="The next step.", calls=[steps[done]])


@pytest.mark.parametrize(
    ("model", "provider"),
    [(None, "anthropic"), ("auto", None), ("gpt-6.2-sol", "openai"), (MODELS["gemini"], "gemini")],
)
def test_claude_code(user, providers, tmp_path, model, provider):
    providers.responder = model_of_claude_code
    ran = with_file(ClaudeCode(user, tmp_path)).ask(PROMPT, model)
    assert ran.stdout.strip() == ANSWER

    first, *_, last = providers.requests
    from_file, _, from_web = (result.text for result in last.tool_results)
    assert IN_FILE in from_file
    assert FINDING in from_web and PAGE.url in from_web
    assert "WebSearch" not in first.tools and "WebSearch" in last.tools
    if provider:
        assert {sent.provider for sent in providers.requests} == {provider}
    for sent in providers.requests:
        assert sent.provider == "anthropic" or "x-anthropic-billing-header" not in sent.system
    if model is None:
        assert all("x-anthropic-billing-header" in sent.system for sent in providers.requests)
        assert {sent.model for sent in providers.requests} == {"claude-opus-5-6"}
        assert "advanced-tool-use-2025-11-20" in first.betas
    assert_paid(user, providers)


def model_of_codex(request):
    """Its own models call tools from JavaScript. Others are offered the provider's search."""
    if request.tool_results:
        return Reply(ANSWER)
    if "exec" in request.tools:
        script = (
            'text(await tools.exec_command({cmd: "cat secret.txt"}));'
            'text(await tools.web__run({search_query: [{q: "Oslo weather"}]}));'
        )
        return Reply(calls=[Call("exec", {"input": script})])
    calls = [Call("exec_command", {"cmd": "cat secret.txt"})] if request.tools else []
    return Reply(FINDING, reasoning="First the web.", calls=calls, **SEARCHED)


@pytest.mark.parametrize(
    ("model", "provider"),
    [
        (None, "openai"),
        ("auto", None),
        ("claude-opus-5-6", "anthropic"),
        (MODELS["gemini"], "gemini"),
    ],
)
def test_codex(user, providers, tmp_path, model, provider):
    providers.responder = model_of_codex
    ran = with_file(Codex(user, tmp_path)).ask(PROMPT, model)
    assert ran.stdout.strip() == ANSWER
    if providers.requests[0].provider == "openrouter":  # It searches, but names no query.
        assert "web_search" in providers.requests[0].hosted
    else:
        assert "web search: Oslo weather" in ran.stderr
    assert "Reconnecting" not in ran.stderr

    last = providers.requests[-1]
    (result,) = last.tool_results
    assert IN_FILE in result.text
    assert FINDING in json.dumps(last.body)
    if provider:
        assert {sent.provider for sent in providers.requests} == {provider}
    if model is None:
        assert {sent.model for sent in providers.requests} == {"gpt-6.3-astra"}
        assert PAGE.url in result.text
    assert_paid(user, providers)


@pytest.mark.parametrize("model", [None, "claude-opus-5-6"])
def test_codex_compacts_a_long_conversation(user, providers, tmp_path, model):
    call = (
        Call("exec_command", {"cmd": "cat secret.txt"})
        if model
        else Call("exec", {"input": 'text(await tools.exec_command({cmd: "cat secret.txt"}))'})
    )
    providers.queue(Reply(calls=[call], usage=Usage(input=30_000, output=10)), Reply("A summary."))
    providers.responder = lambda _: Reply(ANSWER)
    early = ["--config", "model_auto_compact_token_limit=25000"]
    ran = with_file(Codex(user, tmp_path)).ask(PROMPT, model, *early)
    assert ran.stdout.strip() == ANSWER
    _, compacted, after = (json.dumps(sent.body) for sent in providers.requests)
    assert IN_FILE in compacted and IN_FILE not in after
    assert ("A summary." if model else '"type": "compaction"') in after
