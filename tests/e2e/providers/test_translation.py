"""What each model is sent, as its quirks demand. The stand-ins refuse what the providers would."""

import itertools
import json

import pytest
from harness import ROOT, Gateway
from standin import KEYS, MODELS, Call, Reply, Usage

PNG = "data:image/png;base64,iVBORw0KGgo="
SCHEMA = {"type": "object", "properties": {"city": {"type": "string", "minLength": 2}}}
CATALOGUE = json.loads((ROOT / "config" / "models.json").read_text())["models"]
NATIVE_CHAT_MODELS = [
    name for name, row in CATALOGUE.items() if "kind" not in row and "openrouter/" not in name
]


def tool(name="weather", parameters=SCHEMA, **fields):
    return {"type": "function", "function": {"name": name, "parameters": parameters, **fields}}


def schema_format(schema=SCHEMA):
    return {"type": "json_schema", "json_schema": {"name": "a", "schema": schema, "strict": True}}


def post(user, model, messages=({"role": "user", "content": "Hi"},), **fields):
    body = {"model": model, "messages": list(messages), "max_tokens": 4000, **fields}
    return user.post("/v1/chat/completions", json=body)


def message_of(reply):
    assert reply.status_code == 200, reply.text
    return reply.json()["choices"][0]["message"]


def dropped(reply):
    assert reply.status_code == 200, reply.text
    return {name.strip() for name in reply.headers.get("x-sandgate-dropped", "").split(",")} - {""}


def value_at(body, path):
    for key in path.split("."):
        body = body.get(key) if body else None
    return body


@pytest.mark.parametrize("effort", [None, "none", "minimal", "max"])
def test_every_native_model_completes_a_tool_loop_with_any_tuning(user, providers, effort):
    tuning = {"temperature": 1.5, "top_p": 0.5, "seed": 1, "presence_penalty": 1, "stop": ["\n\n"]}
    for model in NATIVE_CHAT_MODELS:
        if not user.call("GET", f"/v1/models/{model}")["capabilities"]["tools"]:
            continue
        fields = {"tools": [tool(strict=True)], "reasoning_effort": effort, **tuning}
        providers.queue(Reply(reasoning="Hm.", calls=[Call("weather")]), Reply("Sunny."))
        messages = [{"role": "user", "content": "Weather?"}]
        (call,) = message_of(post(user, model, messages, **fields))["tool_calls"]
        messages += [
            {"role": "assistant", "content": "", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call["id"], "content": "20"},
        ]
        assert message_of(post(user, model, messages, **fields))["content"] == "Sunny."
        assert [request.cap for request in providers.requests[-2:]] == [4000, 4000]


@pytest.mark.parametrize(
    ("model", "effort", "path", "value"),
    [
        ("claude-haiku-4-5", "low", "thinking.budget_tokens", 2048),
        ("claude-haiku-4-5", "high", "thinking.budget_tokens", 3000),
        ("claude-opus-4-6", "xhigh", "output_config.effort", "max"),
        ("claude-opus-4-8", "low", "thinking.type", "adaptive"),
        ("claude-opus-4-8", None, "thinking", None),
        ("claude-sonnet-5", "none", "thinking.type", "disabled"),
        ("claude-opus-5-5", "none", "output_config.effort", "low"),
        ("gpt-5", "none", "reasoning_effort", "minimal"),
        ("gpt-5.1", "max", "reasoning_effort", "high"),
        ("gpt-5.2-pro", "low", "reasoning.effort", "medium"),
        ("gpt-4o", "high", "reasoning_effort", None),
        ("gemini-2.5-flash-lite", "none", "generationConfig.thinkingConfig.thinkingBudget", 0),
        ("gemini-2.5-pro", "none", "generationConfig.thinkingConfig.thinkingLevel", "LOW"),
        ("gemini-3.7-flash", "minimal", "generationConfig.thinkingConfig.thinkingLevel", "LOW"),
        ("deepseek-flash", "medium", "reasoning_effort", "high"),
        ("deepseek-flash", "none", "thinking.type", "disabled"),
        (MODELS["openrouter"], "low", "reasoning.max_tokens", 2048),
        ("openrouter/openai/gpt-5.2", "low", "reasoning_effort", "low"),
    ],
)
def test_an_effort_becomes_what_the_model_takes(user, providers, model, effort, path, value):
    message_of(post(user, model, reasoning_effort=effort))
    assert value_at(providers.requests[0].body, path) == value


@pytest.mark.parametrize(
    ("model", "fields", "api"),
    [
        ("gpt-5.4", {"tools": [tool()]}, "chat"),
        ("gpt-5.4", {"tools": [tool()], "reasoning_effort": "low"}, "responses"),
        ("gpt-5.6", {"tools": [tool()]}, "responses"),
        ("gpt-5.6", {"tools": [tool()], "reasoning_effort": "none"}, "chat"),
        ("gpt-6.2-sol", {}, "chat"),
        ("gpt-5-mini", {"reasoning_effort": "low"}, "chat"),
        ("gpt-5-mini", {"reasoning": {"summary": "auto"}}, "responses"),
        ("gpt-5.3-codex", {}, "responses"),
    ],
)
def test_openais_responses_api_is_used_only_where_it_is_needed(user, providers, model, fields, api):
    message_of(post(user, model, **fields))
    assert providers.requests[0].api == api


@pytest.mark.parametrize(
    ("model", "fields", "names"),
    [
        ("gpt-4o", {"temperature": 0, "seed": 1, "top_k": 3}, {"top_k"}),
        ("gpt-4o", {"reasoning_effort": "low", "verbosity": "low"}, {"reasoning", "verbosity"}),
        ("gpt-4o", {"tools": [tool(strict=True)]}, {"tools.strict"}),
        ("gpt-5.1", {"temperature": 0}, set()),
        ("gpt-5.1", {"temperature": 0, "reasoning_effort": "low"}, {"temperature"}),
        ("claude-haiku-4-5", {"temperature": 0, "top_p": 0.5, "seed": 1}, {"top_p", "seed"}),
        ("claude-haiku-4-5", {"reasoning_effort": "low", "max_tokens": 1024}, {"reasoning"}),
        ("claude-opus-5", {"temperature": 0}, {"temperature"}),
        ("claude-fable-5", {"reasoning_effort": "none"}, {"reasoning"}),
        ("gemini", {"tools": [tool()], "parallel_tool_calls": False}, {"parallel_tool_calls"}),
    ],
)
def test_what_is_left_out_is_named(user, providers, model, fields, names):
    assert dropped(post(user, model, **fields)) == names


@pytest.mark.parametrize("wire", ["anthropic", "deepseek", "openrouter"])
def test_a_forced_tool_wins_over_thinking_that_forbids_it(user, providers, wire):
    providers.queue(Reply(calls=[Call("weather")]))
    reply = post(user, MODELS[wire], tools=[tool()], tool_choice="required", reasoning_effort="low")
    assert dropped(reply) == {"reasoning"}
    assert (providers.requests[0].tool_choice, providers.requests[0].thinking) == (
        "required",
        False,
    )


PREFILL = [{"role": "user", "content": "Count."}, {"role": "assistant", "content": "1, 2, "}]
BITMAP = {"type": "image_url", "image_url": {"url": "data:image/bmp;base64,Qk0="}}
AUDIO = {"type": "input_audio", "input_audio": {"data": "UklGRg==", "format": "wav"}}


@pytest.mark.parametrize(
    ("model", "fields", "named"),
    [
        ("claude-sonnet-4-6", {"messages": PREFILL}, "prefill"),
        ("gemini", {"messages": PREFILL}, "prefill"),
        ("claude", {"n": 2}, "n above 1"),
        ("deepseek", {"n": 2}, "n above 1"),
        ("gpt-5-pro", {"max_tokens": 15}, "below 16"),
        ("claude", {"messages": [{"role": "user", "content": [BITMAP]}]}, "image/bmp"),
        ("gpt-4o", {"messages": [{"role": "user", "content": [AUDIO]}]}, "audio"),
    ],
)
def test_what_a_model_cannot_do_is_refused_by_name(user, providers, model, fields, named):
    balance = user.balance()
    reply = post(user, model, **fields)
    assert reply.status_code == 400, reply.text
    assert named in reply.json()["error"]["message"]
    assert (providers.requests, user.balance(), user.held()) == ([], balance, 0)


def test_an_older_claude_takes_a_prefill(user, providers):
    message_of(post(user, "claude-haiku-4-5", PREFILL))
    assert providers.requests[0].turns[-1].text == "1, 2,"


@pytest.mark.parametrize("model", [*MODELS.values(), "gemini-2.5-flash-lite", "local/tiny"])
def test_an_untidy_history_from_elsewhere_is_accepted(user, providers, model):
    def step(call_id, arguments):
        function = {"name": "weather", "arguments": arguments}
        call = {"id": call_id, "type": "function", "function": function}
        return [
            {"role": "assistant", "content": "", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call_id, "content": "20"},
        ]

    messages = [
        {"role": "developer", "content": "Be brief."},
        {"role": "assistant", "content": "Welcome."},
        {"role": "user", "content": ""},
        {"role": "assistant", "content": ""},
        {"role": "user", "content": "Weather?"},
        {"role": "system", "content": "Use Celsius."},
        *step("functions.weather:0", '{"city": "Par'),
        *step("functions.weather:0", ""),
        *step("x" * 60, "[]"),
    ]
    message_of(post(user, model, messages, tools=[tool()], reasoning_effort="low"))
    (sent,) = providers.requests
    assert [result.text for result in sent.tool_results] == ["20"] * 3
    assert sent.system.startswith("Be brief.")
    assert "Use Celsius." in json.dumps(sent.body)


def test_gemini_through_openrouter_gets_a_placeholder_for_foreign_calls(user, providers):
    call = {"id": "toolu_1", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": "Weather?"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "toolu_1", "content": "20"},
    ]
    message_of(post(user, "openrouter/google/gemini-3.5-flash", messages, tools=[tool()]))
    (detail,) = providers.requests[0].body["messages"][1]["reasoning_details"]
    assert (detail["id"], detail["data"]) == ("toolu_1", "skip_thought_signature_validator")


def test_openrouter_must_pick_a_host_that_enforces_a_strict_schema(user, providers):
    closed = SCHEMA | {"required": ["city"], "additionalProperties": False}
    providers.queue(Reply('{"city": "Oslo"}'))
    message_of(post(user, "gpt-oss-120b", response_format=schema_format(closed)))
    assert providers.requests[0].body["provider"]["require_parameters"] is True


def test_a_bound_thinking_block_survives_an_edited_system_prompt(user, providers):
    providers.queue(Reply(reasoning="Hm.", calls=[Call("weather")]), Reply("Sunny."))
    body = {
        "model": "claude-fable-5-1",
        "max_tokens": 4000,
        "thinking": {"type": "adaptive", "display": "summarized"},
        "tools": [{"name": "weather", "input_schema": SCHEMA}],
        "messages": [{"role": "user", "content": "Weather?"}],
    }
    content = user.call("POST", "/v1/messages", body | {"system": "It is 10:00."})["content"]
    result = {"type": "tool_result", "tool_use_id": content[-1]["id"], "content": "20"}
    body["messages"] += [
        {"role": "assistant", "content": content},
        {"role": "user", "content": [result]},
    ]
    user.call("POST", "/v1/messages", body | {"system": "It is 10:01."})
    assert "bound to a different" in providers.requests.pop(1).refusal
    assert providers.requests[1].turns[1].reasoning == "Hm."


def test_gemini_takes_any_json_schema_and_any_tool_name(user, providers):
    properties = {"days": {"exclusiveMinimum": 0}, "tags": {"type": ["array", "null"]}}
    schema = {"type": "object", "properties": properties}
    draft = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    providers.responder = lambda request: Reply(calls=[Call(request.tool_choice)])
    choice = {"type": "function", "function": {"name": "3d_plot"}}
    reply = post(user, "gemini", tools=[tool("3d_plot", draft | schema)], tool_choice=choice)
    assert message_of(reply)["tool_calls"][0]["function"]["name"] == "3d_plot"
    assert list(providers.requests[0].tools.values()) == [schema]


@pytest.mark.parametrize(
    ("model", "fields"),
    [
        ("deepseek", {"response_format": schema_format()}),
        ("gpt-4-turbo", {"response_format": schema_format()}),
        ("gemini-2.5-flash-lite", {"response_format": schema_format(), "tools": [tool()]}),
        ("claude", {"response_format": {"type": "json_object"}}),
    ],
)
def test_json_that_cannot_be_enforced_is_asked_for(user, providers, model, fields):
    providers.queue(Reply('```json\n{"city": "Oslo"}\n```'))
    assert json.loads(message_of(post(user, model, **fields))["content"]) == {"city": "Oslo"}
    is_schema = fields["response_format"]["type"] == "json_schema"
    assert ("minLength" if is_schema else "JSON") in providers.requests[0].system


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("model", ["o3", "gpt-5-pro", "claude-haiku-4-5"])
def test_stop_sequences_work_where_the_provider_has_none(user, providers, model, stream):
    providers.queue(Reply("one two\nthree four", usage=Usage(input=5, output=4)))
    reply = post(user, model, stop=["\n"], stream=stream)
    assert providers.requests[0].stop == []
    assert ("two" in reply.text, "three" in reply.text) == (True, False)
    assert user.call("GET", "/v1/usage")["data"][0]["output_tokens"] == 4


@pytest.mark.parametrize(
    "model",
    [*(name for name in MODELS.values() if "deepseek" not in name), "gemini-2.5-flash-lite"],
)
def test_a_tools_image_reaches_the_model(user, providers, model):
    source = {"type": "base64", "media_type": "image/png", "data": PNG.partition(",")[2]}
    use = {"type": "tool_use", "id": "toolu_1", "name": "plot", "input": {}}
    image = {"type": "image", "source": source}
    result = {"type": "tool_result", "tool_use_id": "toolu_1", "content": [image]}
    messages = [
        {"role": "user", "content": "Plot it."},
        {"role": "assistant", "content": [use]},
        {"role": "user", "content": [result]},
    ]
    user.call("POST", "/v1/messages", {"model": model, "max_tokens": 100, "messages": messages})
    assert providers.requests[0].media == [PNG]


@pytest.mark.parametrize("wire", ["openai", "anthropic", "gemini", "openrouter"])
def test_a_pdf_by_url_is_passed_on_unfetched(user, providers, wire):
    url = "https://papers.example/a.pdf"
    content = [{"type": "document", "source": {"type": "url", "url": url}}]
    messages = [{"role": "user", "content": content}]
    body = {"model": MODELS[wire], "max_tokens": 100, "messages": messages}
    user.call("POST", "/v1/messages", body)
    assert providers.requests[0].media == [url]


@pytest.mark.parametrize(("wire", "marks"), [("anthropic", 2), ("openrouter", 2), ("openai", 0)])
def test_cache_marks_go_only_where_they_are_taken(user, providers, wire, marks):
    mark = {"cache_control": {"type": "ephemeral"}}
    body = {
        "model": MODELS[wire],
        "max_tokens": 100,
        "system": [{"type": "text", "text": "Long rules.", **mark}],
        "messages": [{"role": "user", "content": "Hi"}],
    }
    user.call("POST", "/v1/messages", body | mark)
    assert json.dumps(providers.requests[0].body).count("cache_control") == marks


@pytest.mark.parametrize(
    ("model", "thinking", "thinks", "effort", "names"),
    [
        ("claude-opus-4-6", None, False, "low", set()),
        ("claude-opus-4-6", {"type": "disabled"}, False, "low", set()),
        ("claude-opus-4-6", {"type": "adaptive"}, True, "low", set()),
        ("claude-opus-5-5", None, True, "low", set()),
        ("claude-haiku-4-5", None, False, None, {"effort"}),
        ("deepseek-flash", None, True, "low", set()),
        ("deepseek-flash", {"type": "disabled"}, False, None, {"effort"}),
    ],
)
def test_anthropics_effort_is_no_switch(user, providers, model, thinking, thinks, effort, names):
    body = {"model": model, "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 4000}
    body |= {"thinking": thinking, "output_config": {"effort": "low"}}
    assert dropped(user.post("/v1/messages", json=body)) == names
    (sent,) = providers.requests
    assert sent.thinking == thinks
    assert effort == sent.body.get("reasoning_effort", value_at(sent.body, "output_config.effort"))


def with_file(url):
    file = {"filename": "sales.csv", "file_data": url}
    return [{"role": "user", "content": [{"type": "file", "file": file}]}]


def test_a_text_file_is_sent_and_held_as_text(gateway, providers):
    with gateway.new_user(credit="0.05") as user:
        for model in (MODELS["deepseek"], MODELS["anthropic"]):
            message_of(post(user, model, with_file("data:text/csv;base64,YSxiCjEsMg")))
            assert providers.requests[-1].last_text == "sales.csv\n\na,b\n1,2"


def test_openais_vision_models_take_pdfs(user, providers):
    pdf = "data:application/pdf;base64,JVBERi0xLjQKJSVFT0YK"
    for model in ("gpt-5", "gpt-5.4-mini", "gpt-4o-2024-08-06"):
        message_of(post(user, model, with_file(pdf)))
        assert providers.requests[-1].media == [pdf]


def test_encrypted_reasoning_goes_back_only_to_the_server_that_made_it(tmp_path, providers):
    config = (
        f'[providers.twin]\nbase_url = "{providers.base_url("openai")}"\n'
        f'api_key = "{KEYS["openai"]}"\n'
        'models = [{ id = "gpt-5-pro", input = 1, output = 2, quirks = ["responses_only"], '
        'capabilities = ["tools", "reasoning"] }]\n'
    )
    models = ["openai/gpt-5-pro", "twin/gpt-5-pro"]
    with Gateway(tmp_path, config, providers.env) as gateway, gateway.new_user() as user:
        for maker, reader in itertools.product(models, models):
            messages = [{"role": "user", "content": f"From {maker} to {reader}"}]
            providers.queue(Reply(reasoning="Look it up.", calls=[Call("weather")]))
            called = message_of(post(user, maker, messages, tools=[tool()]))
            result = {"role": "tool", "tool_call_id": called["tool_calls"][0]["id"], "content": "9"}
            providers.strict = maker == reader  # One stand-in plays both, and misses its state.
            message_of(post(user, reader, [*messages, called, result], tools=[tool()]))
            kinds = [item.get("type") for item in providers.requests[-1].body["input"]]
            assert ("reasoning" in kinds) == (maker == reader)
