"""What Claude Code, Codex and the SDKs' own tool loops send."""

import json

import anthropic
import pytest
from sdk_clients import anthropic_client, openai_client, read_events
from standin import MODELS, Call, Reply

HELLO = [{"role": "user", "content": "Hello"}]
PATCH = '*** Begin Patch\n+print("é")\n*** End Patch'
GRAMMAR = {"type": "grammar", "syntax": "lark", "definition": 'start: "*** Begin Patch" /.+/s'}
SEARCH = {"type": "function", "name": "search", "parameters": {"type": "object"}, "strict": False}
CODEX_TOOLS = [
    {"type": "custom", "name": "apply_patch", "description": "Edits files.", "format": GRAMMAR},
    SEARCH,
    {"type": "namespace", "name": "wiki", "description": "The team's wiki.", "tools": [SEARCH]},
]


def test_betas_are_named_and_not_passed_to_another_vendor(user, providers):
    betas = ["redact-thinking-2026-02-12", "context-1m-2025-08-07", "novel-2030-01-01"]
    reply = anthropic_client(user).beta.messages.with_raw_response.create(
        model=MODELS["openai"], messages=HELLO, max_tokens=50, betas=betas
    )
    assert reply.headers["x-sandgate-dropped"].split(", ") == [f"anthropic-beta.{b}" for b in betas]
    assert "anthropic-beta" not in providers.requests[0].headers


def test_anthropics_tool_runner_completes_a_loop(user, providers):
    @anthropic.beta_tool
    def weather(city: str) -> str:
        """Tells the weather."""
        return f"Rain in {city}"

    providers.queue(Reply(calls=[Call("weather", {"city": "Oslo"})]), Reply("Wet."))
    runner = anthropic_client(user).beta.messages.tool_runner(
        model=MODELS["anthropic"], messages=HELLO, max_tokens=50, tools=[weather]
    )
    assert runner.until_done().content[0].text == "Wet."
    assert providers.requests[1].tool_results[0].text == "Rain in Oslo"


def respond(user, stream, **fields):
    responses = openai_client(user).responses
    if not stream:
        return responses.create(**fields)
    with responses.stream(**fields) as events:
        pieces = [e.delta for e in events if e.type == "response.custom_tool_call_input.delta"]
        response = events.get_final_response()
    assert pieces == [item.input for item in response.output if item.type == "custom_tool_call"]
    return response


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("wire", [wire for wire in MODELS if wire != "responses"])
def test_custom_tools_and_namespaces_complete_a_loop(user, providers, wire, stream):
    calls = [Call("apply_patch", {"input": PATCH}), Call("wiki__search"), Call("search")]
    providers.queue(Reply(reasoning="Three steps.", calls=calls), Reply("Done."))
    fields = {"model": MODELS[wire], "tools": CODEX_TOOLS, "reasoning": {"effort": "high"}}
    first = respond(user, stream, input=HELLO, store=False, **fields)
    patch, in_wiki, plain = made = [item for item in first.output if item.type != "reasoning"]
    assert (patch.type, patch.name, patch.input) == ("custom_tool_call", "apply_patch", PATCH)
    assert (in_wiki.type, in_wiki.namespace, in_wiki.name) == ("function_call", "wiki", "search")
    assert (plain.namespace, plain.name) == (None, "search")
    offered = providers.requests[0].tools
    assert GRAMMAR["definition"] in offered["apply_patch"]["properties"]["input"]["description"]
    assert "The team's wiki." in str(providers.requests[0].body["tools"])

    results = [{"type": f"{c.type}_output", "call_id": c.call_id, "output": c.name} for c in made]
    history = [*HELLO, *(item.to_dict() for item in first.output), *results]
    assert respond(user, stream, input=history, store=False, **fields).output_text == "Done."
    second = providers.requests[1]
    assert [(c.name, c.arguments) for c in second.turns[1].calls] == [
        (c.name, c.arguments) for c in calls
    ]
    assert [result.text for result in second.tool_results] == ["apply_patch", "search", "search"]
    assert second.thinking == providers.requests[0].thinking


def test_a_custom_tool_can_be_forced(user, providers):
    providers.queue(Reply(calls=[Call("apply_patch", "no JSON")]))
    body = {"model": MODELS["openai"], "input": "Hello", "tools": CODEX_TOOLS}
    choice = {"type": "custom", "name": "apply_patch"}
    reply = user.post("/v1/responses", json={**body, "tool_choice": choice})
    assert providers.requests[0].tool_choice == "apply_patch"
    assert reply.json()["output"][0]["input"] == "no JSON"


def test_tools_can_come_as_items_of_the_input(user, providers):
    def offering(*tools):
        group = {"type": "namespace", "name": "functions", "description": "", "tools": tools}
        return {"type": "additional_tools", "role": "developer", "tools": [group]}

    anew = {**SEARCH, "parameters": {"type": "object", "properties": {"q": {"type": "string"}}}}
    items = [offering({"type": "custom", "name": "exec"}, SEARCH), *HELLO, offering(anew)]
    providers.queue(Reply(calls=[Call("exec", {"input": "1 + 1"})]))
    (call,) = respond(user, False, model=MODELS["anthropic"], input=items).output
    assert (call.namespace, call.name, call.input) == ("functions", "exec", "1 + 1")
    offered = providers.requests[0].tools
    assert (list(offered), offered["search"]) == (["exec", "search"], anew["parameters"])


def test_a_long_name_in_a_namespace_fits_every_vendor(user, providers):
    tool = {**SEARCH, "name": "n" * 60}
    group = {"type": "namespace", "name": "mcp__wiki", "description": "", "tools": [tool]}
    providers.responder = lambda request: Reply(calls=[Call(*request.tools)])
    (call,) = respond(user, False, model=MODELS["gemini"], input="Hello", tools=[group]).output[-1:]
    assert (call.namespace, call.name) == ("mcp__wiki", tool["name"])
    assert len(*providers.requests[0].tools) == 64


@pytest.mark.parametrize("stream", [False, True])
def test_a_custom_tool_works_in_chat_completions(user, providers, stream):
    grammar = {"syntax": "lark", "definition": GRAMMAR["definition"]}
    custom = {"name": "apply_patch", "format": {"type": "grammar", "grammar": grammar}}
    body = {"model": MODELS["anthropic"], "tools": [{"type": "custom", "custom": custom}]}
    providers.queue(Reply(calls=[Call("apply_patch", {"input": PATCH})]))
    reply = user.post("/v1/chat/completions", json={**body, "messages": HELLO, "stream": stream})
    if stream:
        deltas = [chunk["choices"][0]["delta"] for _, chunk in read_events(reply)[:-1]]
        call, rest = [delta["tool_calls"][0] for delta in deltas if "tool_calls" in delta]
        assert call.pop("index") == rest["index"] == 0
        call["custom"]["input"] += rest["custom"]["input"]
    else:
        (call,) = reply.json()["choices"][0]["message"]["tool_calls"]
    assert (call["type"], call["custom"]) == ("custom", {"name": "apply_patch", "input": PATCH})
    result = {"role": "tool", "tool_call_id": call["id"], "content": "Applied."}
    turns = [*HELLO, {"role": "assistant", "tool_calls": [call]}, result]
    user.call("POST", "/v1/chat/completions", {**body, "messages": turns})
    assert providers.requests[1].turns[1].calls[0].arguments == {"input": PATCH}


SHELL_OUTPUT = [{"stdout": "a.txt", "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}]
# The model's arguments, where the item has them, and what the client answers.
OPENAI_TOOLS = {
    "shell": ({"commands": ["ls"], "timeout_ms": 50}, "action", {"output": SHELL_OUTPUT}),
    "local_shell": ({"command": ["ls", "-l"]}, "action", {"output": "a.txt"}),
    "apply_patch": (
        {"type": "create_file", "path": "a.txt", "diff": "+é"},
        "operation",
        {"status": "failed", "output": "a.txt exists"},
    ),
}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("wire", ["anthropic", "gemini", "deepseek"])
@pytest.mark.parametrize("tool", OPENAI_TOOLS)
def test_openais_client_tools_work_on_other_models(user, providers, tool, wire, stream):
    arguments, key, output = OPENAI_TOOLS[tool]
    providers.queue(Reply(reasoning="Look first.", calls=[Call(tool, arguments)]))
    fields = {"model": MODELS[wire], "tools": [{"type": tool}], "reasoning": {"effort": "high"}}
    first = respond(user, stream, input=HELLO, **fields)
    call = first.output[-1].to_dict()
    assert call["type"] == f"{tool}_call" and arguments.items() <= call[key].items()
    assert arguments.keys() <= providers.requests[0].tools[tool]["properties"].keys()

    result = {"type": f"{tool}_call_output", "call_id": call["call_id"], **output}
    respond(user, False, input=[*HELLO, *(i.to_dict() for i in first.output), result], **fields)
    second = providers.requests[1]
    assert second.turns[1].calls[0].arguments == arguments
    assert "a.txt" in second.tool_results[0].text
    assert second.thinking == providers.requests[0].thinking


def test_arguments_that_do_not_fit_a_shell_call_run_nothing(user, providers):
    providers.queue(Reply(calls=[Call("shell", {"command": "ls"})]))
    tools = [{"type": "shell", "environment": {"type": "local"}}]
    (call,) = respond(user, True, model=MODELS["anthropic"], input=HELLO, tools=tools).output
    assert (call.type, call.name) == ("function_call", "shell")


ANTHROPIC_TOOLS = [
    ("bash_20250124", "bash", {"command": "ls"}),
    ("text_editor_20250124", "str_replace_editor", {"command": "undo_edit", "path": "a"}),
    (
        "text_editor_20250728",
        "str_replace_based_edit_tool",
        {"command": "insert", "path": "a", "insert_line": 0, "insert_text": "é"},
    ),
    ("memory_20250818", "memory", {"command": "rename", "old_path": "a", "new_path": "b"}),
]


@pytest.mark.parametrize("wire", ["responses", "gemini", "deepseek"])
@pytest.mark.parametrize(("kind", "name", "arguments"), ANTHROPIC_TOOLS)
def test_anthropics_client_tools_work_on_other_models(user, providers, wire, kind, name, arguments):
    providers.queue(Reply(calls=[Call(name, arguments)]))
    answer = anthropic_client(user).beta.messages.create(
        model=MODELS[wire], messages=HELLO, max_tokens=500, tools=[{"type": kind, "name": name}]
    )
    assert (answer.content[-1].name, answer.content[-1].input) == (name, arguments)
    schema = providers.requests[0].tools[name]
    assert set(schema.get("required", [])) <= arguments.keys() <= schema["properties"].keys()
    assert arguments["command"] in schema["properties"]["command"].get("enum", ["ls"])


def anthropic_tool(name, **fields):
    return {"name": name, "input_schema": {"type": "object"}, **fields}


def sent_for(user, providers, turns, **fields):
    body = {"model": MODELS["deepseek"], "messages": turns, "max_tokens": 500, **fields}
    user.call("POST", "/v1/messages", body)
    return providers.requests[-1]


def test_a_deferred_tool_is_hidden_until_the_clients_search_names_it(user, providers):
    deferred = [anthropic_tool(name, defer_loading=True) for name in ("fetch", "mail")]
    tools = [*deferred, anthropic_tool("find")]
    assert list(sent_for(user, providers, HELLO, tools=tools).tools) == ["find"]
    use = {"type": "tool_use", "id": "t1", "name": "find", "input": {}}
    found = [{"type": "tool_reference", "tool_name": "fetch"}]
    result = {"type": "tool_result", "tool_use_id": "t1", "content": found}
    turns = [*HELLO, {"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    sent = sent_for(user, providers, turns, tools=tools)
    assert list(sent.tools) == ["find", "fetch"]
    assert sent.tool_results[0].text == "The tool fetch is available."

    search = {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"}
    assert len(sent_for(user, providers, HELLO, tools=[*tools, search]).tools) == 3


def test_system_messages_change_tools_and_can_expire(user, providers):
    added = {"type": "tool_definition", "definition": anthropic_tool("new")}
    changes = [
        {"type": "tool_removal", "tool": {"type": "tool_reference", "name": "old"}},
        {"type": "tool_addition", "tool": added},
    ]
    reminder = {"role": "system", "content": "Be brief.", "clear_at": "next_user_message"}
    turns = [*HELLO, {"role": "system", "content": changes}, reminder]
    sent = sent_for(user, providers, turns, tools=[anthropic_tool("old")])
    assert list(sent.tools) == ["new"] and "Be brief." in str(sent.body)
    later = [*turns, {"role": "assistant", "content": "Hi."}, *HELLO]
    assert "Be brief." not in str(sent_for(user, providers, later).body)


def test_codexs_tool_search_loads_what_it_finds(user, providers):
    wiki = {**CODEX_TOOLS[2], "tools": [{**SEARCH, "defer_loading": True}]}
    search = {"type": "tool_search", "execution": "client", "description": "Finds tools."}
    fields = {"model": MODELS["anthropic"], "tools": [search, wiki]}
    providers.queue(Reply(calls=[Call("tool_search", {"query": "wiki"})]))
    (call,) = respond(user, True, input=HELLO, **fields).output
    assert (call.type, call.execution) == ("tool_search_call", "client")
    assert call.arguments == {"query": "wiki"}
    found = {"type": "tool_search_output", "call_id": call.call_id, "tools": [wiki]}
    respond(user, False, input=[*HELLO, call.to_dict(), found], **fields)
    before, after = providers.requests
    assert (list(before.tools), list(after.tools)) == (
        ["tool_search"],
        ["tool_search", "wiki__search"],
    )


NOTE = {"role": "developer", "content": "The user approved it."}


def called(call_id):
    return {"type": "function_call", "call_id": call_id, "name": "search", "arguments": "{}"}


def output_of(call_id, text):
    return {"type": "function_call_output", "call_id": call_id, "output": text}


@pytest.mark.parametrize("model", [*MODELS.values(), "local/tiny"])
def test_a_message_may_stand_between_a_call_and_its_output(user, providers, model):
    items = [*HELLO, called("c1"), called("c2"), NOTE, output_of("c2", "2"), *HELLO]
    respond(user, False, model=model, input=[*items, output_of("c1", "1")], tools=[SEARCH])
    (sent,) = providers.requests
    assert sorted(result.text for result in sent.tool_results) == ["1", "2"]
    assert NOTE["content"] in str(sent.body)


def test_a_message_may_precede_the_output_for_a_stored_call(user, providers):
    providers.queue(Reply(calls=[Call("search")]))
    fields = {"model": MODELS["anthropic"], "tools": [SEARCH]}
    first = respond(user, False, input=HELLO, **fields)
    items = [NOTE, output_of(first.output[0].call_id, "Found.")]
    respond(user, False, input=items, previous_response_id=first.id, **fields)
    assert providers.requests[1].tool_results[0].text == "Found."


def test_a_call_may_report_more_than_once(user, providers):
    answered = [*HELLO, called("c1"), output_of("c1", "Started."), output_of("c1", "Half done.")]
    later = [{"role": "assistant", "content": "I will wait."}, output_of("c1", "Finished.")]
    respond(user, False, model=MODELS["anthropic"], input=[*answered, *later], tools=[SEARCH])
    (sent,) = providers.requests
    assert [result.text for result in sent.tool_results] == ["Started.\nHalf done."]
    assert sent.last_text == "More output of the tool call c1:\nFinished."


def test_claude_codes_billing_line_does_not_spoil_another_vendors_cache(user, providers):
    for version in ("a01", "b02"):
        line = f"x-anthropic-billing-header: cc_version=2.1.358.{version}; cc_entrypoint=cli;"
        system = [{"type": "text", "text": text} for text in (line, "Be brief.")]
        assert sent_for(user, providers, HELLO, system=system).system == "Be brief."


@pytest.mark.parametrize("wire", ["openai", "responses", "anthropic", "gemini"])
@pytest.mark.parametrize("path", ["/v1/chat/completions", "/v1/responses", "/v1/messages"])
def test_half_an_emoji_becomes_the_replacement_character(user, providers, path, wire):
    turns = [{"role": "user", "content": "\udf89 🎉 \\ud83c \ud83c🎉 \ud83c"}]
    body = {"input": turns} if path == "/v1/responses" else {"messages": turns, "max_tokens": 500}
    reply = user.post(path, content=json.dumps({"model": MODELS[wire], **body}))
    assert reply.status_code == 200, reply.text
    assert providers.requests[0].last_text == "\ufffd 🎉 \\ud83c \ufffd🎉 \ufffd"
