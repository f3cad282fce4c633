"""What the inbound APIs accept, refuse and report, as seen on the wire.

With MODEL, OpenAI's dialects are forwarded and Anthropic's is translated.
"""

import json
from decimal import Decimal

import anthropic
import openai
import pytest
from sdk_clients import DIALECTS, TOOLS, Messages, Responses, anthropic_client, read_events
from standin import MODELS, Call, Fault, Gate, Raw, Reply, Usage

pytestmark = pytest.mark.usefixtures("providers")

MODEL = MODELS["openai"]
GEMINI = MODELS["gemini"]  # Every dialect is translated for it.
CHAT, RESPONSES, MESSAGES = "/v1/chat/completions", "/v1/responses", "/v1/messages"
HELLO = [{"role": "user", "content": "Hello"}]
BODIES = {
    CHAT: {"model": MODEL, "messages": HELLO},
    RESPONSES: {"model": MODEL, "input": "Hello"},
    MESSAGES: {"model": MODEL, "messages": HELLO, "max_tokens": 2000},
}
FUNCTION = {"type": "function", "function": {"name": "f"}}
CALLED = {"role": "assistant", "tool_calls": [{"id": "c1", **FUNCTION}]}

every_path = pytest.mark.parametrize("path", BODIES)


def post(user, path, /, headers=None, **fields):
    return user.post(path, json={**BODIES[path], **fields}, headers=headers)


def saying(*parts, key="messages", role="user"):
    return {key: [{"role": role, "content": list(parts)}]}


def image(url):
    return saying({"type": "image_url", "image_url": {"url": url}})


def assert_refused(reply, path, field):
    assert reply.status_code == 400, reply.text
    error = reply.json()["error"]
    assert field in error["message"]
    assert error["type"] == "invalid_request_error"
    assert reply.json()["type"] == "error" if path == MESSAGES else error["param"] == field


MALFORMED = [
    (CHAT, {"model": None}, "model"),
    (CHAT, {"model": "m" * 300}, "model"),
    (CHAT, {"messages": []}, "messages"),
    (CHAT, {"messages": ["Hello"]}, "messages[0]"),
    (CHAT, {"messages": [{"role": "robot", "content": "x"}]}, "messages[0].role"),
    (CHAT, {"messages": [{"role": "user"}]}, "messages[0].content"),
    (CHAT, saying({"type": "video"}), "messages[0].content[0].type"),
    (CHAT, saying({"type": "text", "text": 5}), "messages[0].content[0].text"),
    (CHAT, saying({"type": "image_url"}, role="system"), "messages[0].content[0].type"),
    (CHAT, image("picture.png"), "messages[0].content[0].image_url.url"),
    (CHAT, image("data:"), "messages[0].content[0].image_url.url"),
    (CHAT, image("data:image/png,AAAA"), "messages[0].content[0].image_url.url"),
    (CHAT, image("data:image/png;base64,no way"), "messages[0].content[0].image_url.url"),
    (CHAT, image("data:text/html;base64,AAAA"), "messages[0].content[0].image_url.url"),
    (
        CHAT,
        saying({"type": "file", "file": {"file_id": ""}}),
        "messages[0].content[0].file.file_id",
    ),
    (
        CHAT,
        {"messages": [*HELLO, {"role": "tool", "tool_call_id": "c", "content": ""}]},
        "messages",
    ),
    (CHAT, {"messages": [*HELLO, CALLED, *HELLO]}, "messages"),
    (CHAT, {"messages": [*HELLO, CALLED]}, "messages"),
    (CHAT, {"temperature": 2.5}, "temperature"),
    (CHAT, {"max_tokens": 0}, "max_tokens"),
    (CHAT, {"max_completion_tokens": 1e30}, "max_completion_tokens"),
    (CHAT, {"n": -1}, "n"),
    (CHAT, {"stream": "yes"}, "stream"),
    (CHAT, {"stop": [1]}, "stop"),
    (CHAT, {"logit_bias": {"word": 1}}, "logit_bias"),
    (CHAT, {"reasoning_effort": "huge"}, "reasoning_effort"),
    (CHAT, {"response_format": {"type": "json_schema"}}, "response_format.json_schema.schema"),
    (
        CHAT,
        {"tools": [{"type": "function", "function": {"name": "a b"}}]},
        "tools[0].function.name",
    ),
    (CHAT, {"tools": [FUNCTION, FUNCTION]}, "tools"),
    (
        CHAT,
        {"model": "auto:agent", "tools": [{**FUNCTION, "function": {"name": "run_code"}}]},
        "tools",
    ),
    (CHAT, {"tool_choice": "required"}, "tool_choice"),
    (CHAT, {"tool_choice": FUNCTION}, "tool_choice"),
    (CHAT, {"functions": [{"name": "f"}]}, "functions"),
    (CHAT, {"max_cost": "-1"}, "max_cost"),
    (CHAT, {"max_cost": "cheap"}, "max_cost"),
    (CHAT, {"fallbacks": "gpt"}, "fallbacks"),
    (CHAT, {"workspace": ""}, "workspace"),
    (RESPONSES, {"input": None}, "input"),
    (RESPONSES, {"input": 5}, "input"),
    (RESPONSES, {"input": [{"type": "computer_call"}]}, "input[0].type"),
    (RESPONSES, {"input": [{"type": "function_call", "name": "f"}]}, "input[0].call_id"),
    (
        RESPONSES,
        {"input": [{"type": "function_call_output", "call_id": "c", "output": ""}]},
        "input",
    ),
    (RESPONSES, saying({"type": "input_image"}, key="input"), "input[0].content[0].image_url"),
    (
        RESPONSES,
        {"input": [{"type": "custom_tool_call", "call_id": "c", "name": "f"}]},
        "input[0].input",
    ),
    (
        RESPONSES,
        {"tools": [{"type": "namespace", "name": "n", "tools": [{"type": "namespace"}]}]},
        "tools[0].tools[0].type",
    ),
    (
        RESPONSES,
        saying({"type": "input_file", "file_data": "data:text/csv;base64,/w=="}, key="input"),
        "input[0].content[0].file_data",
    ),
    (RESPONSES, {"text": {"format": {"type": "xml"}}}, "text.format.type"),
    (RESPONSES, {"metadata": {"a": 1}}, "metadata"),
    (RESPONSES, {"background": True}, "background"),
    (RESPONSES, {"conversation": "conv_1"}, "conversation"),
    (MESSAGES, {"max_tokens": None}, "max_tokens"),
    (MESSAGES, {"system": 5}, "system"),
    (MESSAGES, {"temperature": 1.5}, "temperature"),
    (MESSAGES, {"thinking": {"type": "enabled", "budget_tokens": 2000}}, "thinking.budget_tokens"),
    (MESSAGES, {"thinking": {"type": "enabled"}}, "thinking.budget_tokens"),
    (MESSAGES, {"tools": [{"name": "f"}]}, "tools[0].input_schema"),
    (MESSAGES, {"tool_choice": {"type": "tool", "name": "f"}}, "tool_choice"),
    (MESSAGES, {"cache_control": {"type": "ephemeral", "ttl": "1d"}}, "cache_control.ttl"),
    (MESSAGES, saying({"type": "tool_use"}), "messages[0].content[0].type"),
    (MESSAGES, saying({"type": "image", "source": {}}), "messages[0].content[0].source.type"),
]

PRICE_RAISING = [
    (CHAT, {"service_tier": "scale"}, "service_tier"),
    (CHAT, {"modalities": ["text", "audio"]}, "modalities"),
    (CHAT, {"audio": {"voice": "alloy"}}, "audio"),
    (CHAT, {"prediction": {"type": "content", "content": "x"}}, "prediction"),
    (CHAT, {"plugins": [{"id": "web"}]}, "plugins"),
    (CHAT, {"models": ["openai/gpt-5-pro"]}, "models"),
    (RESPONSES, {"service_tier": "scale"}, "service_tier"),
    (RESPONSES, {"tools": [{"type": "file_search"}]}, "tools[0].type"),
    (RESPONSES, {"reasoning": {"mode": "pro"}}, "reasoning.mode"),
    (MESSAGES, {"speed": "fast"}, "speed"),
    (MESSAGES, {"inference_geo": "us"}, "inference_geo"),
    (MESSAGES, {"mcp_servers": [{"name": "x"}]}, "mcp_servers"),
    (MESSAGES, {"tools": [{"type": "advisor_20260301", "name": "advisor"}]}, "tools[0].type"),
]


@pytest.mark.parametrize(("path", "fields", "field"), MALFORMED)
def test_a_refusal_names_the_field(user, providers, path, fields, field):
    assert_refused(post(user, path, **{"model": GEMINI, **fields}), path, field)
    assert providers.requests == []


@pytest.mark.parametrize(("path", "fields", "field"), PRICE_RAISING)
def test_what_raises_the_price_never_reaches_the_provider(user, providers, path, fields, field):
    model = MODELS["anthropic"] if path == MESSAGES else MODEL
    assert_refused(post(user, path, model=model, **fields), path, field)
    assert providers.requests == []


@every_path
def test_a_body_that_is_no_object_is_refused(user, path):
    for body in ("[]", '"text"', "{", ""):
        assert user.post(path, content=body).status_code == 400


@every_path
def test_harmless_fields_are_named_and_not_passed_on(user, providers, path):
    unknown = {"user": "u1", "näme\r\nX-Evil: 1": 1, "absent": None}
    standard = {"service_tier": "auto", "modalities": ["text"], "tools": None}
    reply = post(user, path, model=GEMINI, **standard, **unknown)
    assert reply.status_code == 200
    assert reply.headers["x-sandgate-dropped"] == "user, n%C3%A4me%0D%0AX-Evil%3A%201"
    assert not {"user", "service_tier", "modalities"} & providers.requests[0].body.keys()
    assert "x-sandgate-dropped" not in post(user, path).headers


def test_the_list_of_dropped_fields_is_bounded(user):
    reply = post(user, CHAT, model=GEMINI, **{f"{number}{'x' * 500}": 1 for number in range(500)})
    assert reply.status_code == 200
    assert len(reply.headers["x-sandgate-dropped"]) < 4096


def test_tuning_that_the_model_lacks_is_named(user):
    reply = post(user, CHAT, model="claude", temperature=0.5, seed=3, user="u", stream=True)
    assert set(reply.headers["x-sandgate-dropped"].split(", ")) == {"user", "temperature", "seed"}


def test_openai_tuning_reaches_the_provider(user, providers):
    tuning = {"temperature": 1.5, "top_p": 0.5, "seed": -7, "logit_bias": {"50256": -100}}
    tuning |= {"frequency_penalty": -1.5, "presence_penalty": 2}
    assert post(user, CHAT, stop="END", max_tokens=9, **tuning).status_code == 200
    (sent,) = providers.requests
    assert {name: sent.body[name] for name in tuning} == tuning
    assert (sent.stop, sent.cap) == (["END"], 9)


def test_allowed_tools_narrow_the_list(user, providers):
    tools = [FUNCTION, {"type": "function", "function": {"name": "g"}}]
    choice = {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [FUNCTION]}}
    post(user, CHAT, model="claude-haiku-4-5", tools=tools, tool_choice=choice)
    (sent,) = providers.requests
    assert (list(sent.tools), sent.tool_choice) == (["f"], "required")


def test_cache_marks_reach_claude(user, providers):
    mark = {"type": "ephemeral", "ttl": "1h"}
    part = {"type": "text", "text": "Long rules.", "cache_control": mark}
    providers.responder = lambda _: Reply("Ok.", usage=Usage(5, 1, cache_write_1h=40))
    post(user, CHAT, model="claude", **saying(part))
    reply = post(user, MESSAGES, model="claude", system=[part])
    assert providers.requests[0].body["messages"][0]["content"][0]["cache_control"] == mark
    assert providers.requests[1].body["system"][0]["cache_control"] == mark
    assert reply.json()["usage"]["cache_creation"]["ephemeral_1h_input_tokens"] == 40


def test_a_tools_image_and_error_flag_reach_the_model(user, providers):
    source = {"type": "base64", "media_type": "image/png", "data": "AAAA\nAAAA"}
    output = [{"type": "text", "text": "See."}, {"type": "image", "source": source}]
    use = {"type": "tool_use", "id": "t1", "name": "f", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "t1", "content": output, "is_error": True}
    turns = [*HELLO, {"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    tools = [{"name": "f", "input_schema": {"type": "object"}}]
    for wire in ("openai", "responses", "gemini", "openrouter", "anthropic"):
        assert post(user, MESSAGES, model=MODELS[wire], messages=turns, tools=tools).is_success
        assert providers.requests[-1].media == ["data:image/png;base64,AAAAAAAA"]
    assert providers.requests[-1].tool_results[0].is_error


def test_messages_name_the_stop_sequence(user, providers):
    providers.queue(Reply("one END two"))
    reply = post(user, MESSAGES, model=MODELS["anthropic"], stop_sequences=["END"]).json()
    assert (reply["stop_reason"], reply["stop_sequence"]) == ("stop_sequence", "END")


def test_several_choices(user, providers):
    providers.responder = lambda _: Reply("a b")
    whole = post(user, CHAT, n=2).json()
    assert [(c["index"], c["message"]["content"]) for c in whole["choices"]] == [
        (0, "a b"),
        (1, "a b"),
    ]
    *chunks, _ = [data for _, data in read_events(post(user, CHAT, n=2, stream=True))]
    for index in (0, 1):
        own = [chunk["choices"][0] for chunk in chunks if chunk["choices"][0]["index"] == index]
        assert "".join(choice["delta"].get("content", "") for choice in own) == "a b"
        assert [choice["finish_reason"] for choice in own] == [None, None, None, "stop"]


def test_a_chunk_without_choices_comes_only_on_request(user):
    for asked in (False, True):
        reply = post(user, CHAT, stream=True, stream_options={"include_usage": asked})
        *chunks, last, done = [data for _, data in read_events(reply)]
        assert done == "[DONE]"
        assert all(chunk["choices"] and "usage" not in chunk for chunk in chunks)
        assert (last["choices"] == []) == asked
        assert last["usage"]["cost"] > 0 and last["sandgate"]["route"]["model"] == MODEL
        assert len({chunk["id"] for chunk in [*chunks, last]}) == 1


def upstream_stream(*choices):
    usage = {"choices": [], "usage": {"prompt_tokens": 5, "completion_tokens": 5}}
    chunks = [{"choices": [{"index": 0, "delta": {}, **choice}]} for choice in choices] + [usage]
    head = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "tiny"}
    body = "".join(f"data: {json.dumps(head | chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"
    return Raw(body, content_type="text/event-stream")


def call_piece(index, arguments, name=None):
    call = {"index": index, "function": {"arguments": arguments}}
    if name:
        call |= {"id": f"c{index}", "function": {"name": name, "arguments": arguments}}
    return {"delta": {"tool_calls": [call]}}


@pytest.mark.parametrize("dialect", ["responses", "messages"])
def test_interleaved_calls_are_untangled(user, providers, dialect):
    starts = [call_piece(index, '{"city":', "weather") for index in range(3)]
    ends = [call_piece(index, f'"City {index}"}}') for index in (2, 0, 1)]
    providers.queue(upstream_stream(*starts, *ends, {"finish_reason": "tool_calls"}))
    answer = DIALECTS[dialect](user, "local/tiny", stream=True, tools=TOOLS).say("Weather?")
    assert [call.arguments for call in answer.calls] == [{"city": f"City {i}"} for i in range(3)]


def test_a_call_that_was_cut_off_does_not_look_whole(user, providers):
    providers.responder = lambda _: Reply(calls=[Call("weather", '{"city": "Os')], finish="length")
    answer = Messages(user, MODEL, tools=TOOLS).say("Weather?")
    assert (answer.finish, answer.calls[0].arguments) == (
        "length",
        {"INVALID_JSON": '{"city": "Os'},
    )
    talk = Responses(user, "local/tiny", stream=True, tools=TOOLS)
    assert talk.say("Weather?").finish == "length"
    assert talk.history[-1]["status"] == "incomplete"


def test_logprobs(user, providers):
    entry = {"token": "Hi", "logprob": -0.5, "bytes": [72, 105], "top_logprobs": []}
    piece = {"delta": {"content": "Hi"}, "logprobs": {"content": [entry]}}
    providers.responder = lambda _: upstream_stream(piece, {"finish_reason": "stop"})
    local = {"model": "local/tiny"}
    looped = {"model": "local/tiny:agent", "logprobs": True}
    assert post(user, CHAT, **looped).json()["choices"][0]["logprobs"]["content"] == [entry]
    _, chunk = read_events(post(user, CHAT, **looped, stream=True))[1]
    assert chunk["choices"][0]["logprobs"]["content"] == [entry]
    response = post(user, RESPONSES, **local, include=["message.output_text.logprobs"]).json()
    assert response["output"][0]["content"][0]["logprobs"] == [entry]
    assert all(sent.body["logprobs"] for sent in providers.requests)


@every_path
def test_a_stream_is_passed_on_as_it_arrives(user, providers, path):
    gate = Gate(after=1)
    providers.queue(Reply("first second", gate=gate))
    with user.stream("POST", path, json={**BODIES[path], "stream": True}) as reply:
        lines = reply.iter_lines()
        assert any('"first"' in line for line in lines)
        gate.open()
        assert any('" second"' in line for line in lines)


@every_path
def test_a_broken_stream_ends_with_an_error_and_its_cost(user, providers, path):
    providers.queue(Reply("word " * 60, cut_after=40))
    before = user.balance()
    name, last = read_events(post(user, path, stream=True))[-1]
    assert name == {CHAT: None, RESPONSES: "response.failed", MESSAGES: "error"}[path]
    last = last.get("response", last)
    assert last["error"]["message"]
    assert 0 < Decimal(str(last["usage"]["cost"])) == before - user.balance()


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_sdks_raise_typed_errors(gateway, user, providers, dialect, stream):
    sdk = anthropic if dialect == "messages" else openai

    def error_of(kind, client=user, model=MODEL, **options):
        with pytest.raises(kind) as raised:
            DIALECTS[dialect](client, model, stream, **options).say("Hello")
        return raised.value

    providers.queue(Fault(404))
    assert "gpt-4.1-mini" in error_of(sdk.NotFoundError, model="gpt-4.1-mni").message
    assert "temperature" in error_of(sdk.BadRequestError, model=GEMINI, temperature=9).message
    assert error_of(sdk.APIStatusError, gateway.new_user(credit="0")).status_code == 402
    providers.queue(Fault(429, retry_after=1), Fault(500))
    error_of(sdk.RateLimitError)
    assert error_of(sdk.APIStatusError, model=MODELS["gemini"]).status_code in (502, 503)
    user.key = "sg-made-up-and-wrong"
    error_of(sdk.AuthenticationError)


@every_path
def test_a_lowered_output_cap_is_reported(gateway, providers, path):
    cap = {"max_output_tokens" if path == RESPONSES else "max_tokens": 30000}
    reply = post(gateway.new_user(credit="0.01"), path, stream=True, **cap)
    assert int(reply.headers["x-sandgate-output-cap"]) == providers.requests[0].cap < 30000


@every_path
def test_max_cost_and_fallbacks(user, providers, path):
    for amount in (0.002, "0.002"):
        assert post(user, path, max_cost=amount).is_success
        assert providers.requests[-1].cap < 0.002 / 1.6e-6
    providers.queue(Fault(503), provider="openai")
    reply = post(user, path, fallbacks=[MODELS["gemini"]])
    assert reply.headers["x-sandgate-model"] == reply.json()["model"] == MODELS["gemini"]


def runs(code):
    return Reply(calls=[Call("run_code", {"language": "bash", "code": code})])


@every_path
def test_the_workspace_comes_from_the_field_or_else_the_header(user, providers, path):
    for name in ("by-field", "by-header"):
        user.put(f"/v1/workspaces/{name}/files/name.txt", content=name).raise_for_status()
    header = {"X-Sandgate-Workspace": "by-header"}
    for fields, name in (({}, "by-header"), ({"workspace": "by-field"}, "by-field")):
        providers.queue(runs("cat name.txt"))
        reply = post(user, path, header, tools=[{"type": "code_interpreter"}], **fields)
        assert reply.json()["sandgate"]["executions"][0]["stdout"] == name


def test_progress_stays_out_of_the_content(user, providers):
    providers.queue(runs("echo $((6 * 7))"), Reply("Done."))
    reply = post(user, CHAT, model=f"{MODEL}:agent", stream=True)
    *chunks, last, _ = [data for _, data in read_events(reply)]
    deltas = [chunk["choices"][0]["delta"] for chunk in chunks]
    assert "".join(delta.get("content", "") for delta in deltas) == "Done."
    assert not any("tool_calls" in delta for delta in deltas)
    started, output, finished = [c["sandgate"]["progress"] for c in chunks if "sandgate" in c]
    assert (started["type"], started["code"]) == ("execution.started", "echo $((6 * 7))")
    assert (output["type"], output["text"]) == ("execution.output", "42\n")
    assert (finished["type"], finished["status"]) == ("execution.finished", "ok")
    assert last["choices"][0]["finish_reason"] == "stop"


def test_a_failure_after_code_ran_is_not_repeated_by_the_sdks(user, providers):
    providers.queue(runs("true"), Fault(500))
    before = user.balance()
    reply = post(user, CHAT, model=f"{MODEL}:agent")
    assert reply.status_code >= 500
    assert reply.headers["x-should-retry"] == "false"
    assert Decimal(reply.headers["x-sandgate-cost"]) == before - user.balance()


def test_an_estimate_of_tokens_is_free(user, providers):
    def count(text):
        turns = [{"role": "user", "content": text}]
        messages = anthropic_client(user).messages
        return messages.count_tokens(model=GEMINI, messages=turns).input_tokens

    before = user.balance()
    assert 0 < count("Hello") < 50
    assert 700 < count("word " * 1000) < 2500
    assert (user.balance(), providers.requests) == (before, [])


def test_a_route_preview_is_free_and_true(user, providers):
    before = user.balance()
    preview = user.call("POST", "/v1/route", {"model": "auto", "messages": HELLO})
    assert {"task", "difficulty", "model", "fallbacks", "reason", "max_cost"} <= preview.keys()
    assert preview["task"] and 0 <= preview["difficulty"] <= 1
    assert (user.balance(), providers.requests) == (before, [])
    reply = post(user, CHAT, model="auto")
    assert reply.headers["x-sandgate-model"] == preview["model"]
    assert reply.json()["usage"]["cost"] < Decimal(preview["max_cost"])
