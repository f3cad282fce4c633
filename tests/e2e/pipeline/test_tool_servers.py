"""Tools of MCP servers in the agent loop."""

import pytest
from harness import error_in
from standin import MODELS, Call, Reply
from tool_server import HEADER, TOKEN, tool_server

CHAT = "/v1/chat/completions"
FIND = Call("mcp__crm__find", {"name": "Ana"})


def path_of(user):
    return f"/admin/accounts/{user.account_id}/mcp-servers/crm"


@pytest.fixture
def calls(gateway, user, request):
    with tool_server(**getattr(request, "param", {})) as (url, seen):
        gateway.admin.call("PUT", path_of(user), {"url": url, "header": HEADER})
        yield seen


def asking(*names, model=MODELS["openai"], **tool):
    return {
        "model": f"{model}:agent",
        "messages": [{"role": "user", "content": "Where does Ana live?"}],
        "tools": [{"type": "mcp", "server_label": "crm", "allowed_tools": names, **tool}],
    }


@pytest.mark.parametrize(
    "calls", [{}, {"json_response": True}, {"stateless_http": True}], indirect=True
)
def test_the_loop_calls_a_named_tool_and_offers_no_other(user, providers, calls):
    providers.queue(Reply(calls=[FIND]), Reply("In Lugo."))
    reply = user.call("POST", CHAT, asking("find"))

    assert list(providers.requests[0].tools) == ["run_code", "mcp__crm__find"]
    assert calls == [("find", "Ana")]
    (result,) = providers.requests[1].tool_results
    assert result.text.endswith("Lugo. Seen with [secret].")
    assert reply["choices"][0]["message"]["content"] == "In Lugo."
    assert reply["choices"][0]["finish_reason"] == "stop"
    assert reply["sandgate"]["mcp_calls"][0]["output"] == result.text


@pytest.mark.parametrize("provider", ["anthropic", "gemini", "responses"])
@pytest.mark.parametrize("path", ["/v1/messages", "/v1/responses"])
def test_the_other_dialects_and_providers(user, providers, calls, path, provider):
    providers.queue(Reply(calls=[FIND]), Reply("In Lugo."))
    body = asking("find", "export.all", model=MODELS[provider])
    body |= {"max_tokens": 500} if "messages" in path else {"input": body.pop("messages")}
    assert "In Lugo." in user.post(path, json=body).raise_for_status().text
    assert calls == [("find", "Ana")]


def test_a_tool_that_was_not_named_is_not_called(user, providers, calls):
    providers.queue(Reply(calls=[Call("mcp__crm__erase", {"name": "Ana"})]))
    user.call("POST", CHAT, asking("find"))
    assert calls == []


@pytest.mark.parametrize(
    ("size", "told"), [(100_000, "the rest is left out"), (5_000_000, "larger than")]
)
def test_a_reply_is_bounded_and_stays_text(user, providers, calls, size, told):
    providers.responder = lambda sent: (
        Reply("Too much.")
        if sent.tool_results
        else Reply(calls=[Call(list(sent.tools)[-1], {"size": size})])
    )
    user.call("POST", CHAT, asking("export.all"))
    (result,) = providers.requests[1].tool_results
    assert told in result.text
    assert len(result.text) < 70_000
    assert providers.requests[1].media == []


def test_a_server_that_is_down_is_told_to_the_model(gateway, user, providers):
    with tool_server() as (url, _):
        gateway.admin.call("PUT", path_of(user), {"url": url, "header": HEADER})
    providers.queue(Reply(calls=[FIND]), Reply("It is down."))
    assert user.call("POST", CHAT, asking("find"))["sandgate"]["mcp_calls"][0]["is_error"]


def test_a_request_reaches_only_its_accounts_servers(gateway, user, providers, calls):
    other = gateway.new_user()
    assert other.call("GET", "/v1/mcp-servers")["data"] == []
    for client, body, cause in [
        (other, asking("find"), "does not have"),
        (user, asking("drop"), "does not have"),
        (user, asking(), "must name the tools"),
        (user, asking("find", server_url="http://127.0.0.1:9/mcp"), "an admin adds"),
        (user, asking("erase", require_approval="always"), "must be never"),
    ]:
        assert cause in error_in(client.post(CHAT, json=body))["message"]
    assert (providers.requests, calls) == ([], [])


def test_the_header_is_never_shown_and_goes_only_to_its_own_url(gateway, user, calls):
    listed = gateway.admin.get(path_of(user).removesuffix("/crm"))
    (server,) = listed.json()["data"]
    assert {tool["name"]: tool["read_only"] for tool in server["tools"]} == {
        "find": True,
        "erase": False,
        "export.all": True,
    }
    stored = b"".join(file.read_bytes() for file in gateway.data.glob("sandgate.db*"))
    assert TOKEN not in listed.text + gateway.log() + stored.decode("latin-1")
    assert "url" not in user.call("GET", "/v1/mcp-servers")["data"][0]

    gateway.admin.call("PUT", path_of(user), {"url": server["url"]})
    with tool_server() as (url, _):
        refused = gateway.admin.put(path_of(user), json={"url": url})
    assert "HTTP 401" in error_in(refused)["message"]
    assert user.put(path_of(user), json={"url": url}).status_code == 403
