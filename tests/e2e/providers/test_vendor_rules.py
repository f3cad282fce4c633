"""What one vendor takes and another refuses is adapted, or another model serves."""

import json

import pytest
from provider_calls import CLAUDE, GEMINI, GPT, LOCAL, ask, ask_stream, failure_of, text_of
from standin import MODELS, Call, Fault, Reply
from web_client import WebUser

HELLO = {"role": "user", "content": "Hello"}
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
PLACE = {"type": "object", "properties": {"lat": {"type": "number"}}, "required": ["lat"]}


def function(name="weather", parameters=CITY, **fields):
    return {"type": "function", "function": {"name": name, "parameters": parameters, **fields}}


def closed(**properties):
    shape = {"type": "object", "properties": properties, "required": list(properties)}
    return {**shape, "additionalProperties": False}


def send_message(user, model, **fields):
    body = {"model": model, "max_tokens": 4000, "messages": [HELLO], **fields}
    reply = user.post("/v1/messages", json=body)
    assert reply.status_code == 200, reply.text
    return reply


def model_of(reply):
    assert reply.status_code == 200, reply.text
    return reply.json()["sandgate"]["route"]["model"]


@pytest.mark.parametrize("model", [LOCAL, "gpt-oss-120b"])
def test_a_compatible_server_gets_one_system_message(user, providers, model):
    def developer(text):
        return {"role": "developer", "content": text}

    answer = {"role": "assistant", "content": "Hi."}
    items = [developer("Use Celsius."), HELLO, answer, developer("It is late."), HELLO]
    user.call(
        "POST", "/v1/responses", {"model": model, "instructions": "Be brief.", "input": items}
    )
    (sent,) = providers.requests
    assert [message["role"] for message in sent.body["messages"]].count("system") == 1
    assert sent.system.split() == ["Be", "brief.", "Use", "Celsius."]
    assert "It is late." in sent.last_text


@pytest.mark.parametrize("keyword", ["anyOf", "oneOf", "allOf"])
@pytest.mark.parametrize("model", [CLAUDE, f"{GPT}:agent", f"{MODELS['responses']}:agent"])
def test_a_schema_that_is_composed_at_its_root_becomes_one_object(user, providers, model, keyword):
    schema = {keyword: [CITY, {"$ref": "#/$defs/place"}], "$defs": {"place": PLACE}}
    text_of(ask(user, model, tools=[function(parameters=schema, strict=True)]))
    sent = providers.requests[0].tools["weather"]
    assert sent["properties"] == CITY["properties"] | PLACE["properties"]
    assert sent["required"] == (["city", "lat"] if keyword == "allOf" else [])
    assert keyword in sent["description"]


@pytest.mark.parametrize("model", [CLAUDE, f"{GPT}:agent"])
@pytest.mark.parametrize(
    ("rule", "word"),
    [
        ({"type": "string", "format": "iri-reference"}, "iri-reference"),
        ({"type": "array", "uniqueItems": True}, "uniqueItems"),
    ],
)
def test_a_rule_that_strict_mode_lacks_still_reaches_the_model(user, providers, model, rule, word):
    text_of(ask(user, model, tools=[function(parameters=closed(link=rule), strict=True)]))
    assert word in json.dumps(providers.requests[0].tools["weather"])


@pytest.mark.parametrize("model", [CLAUDE, MODELS["openrouter"]])
def test_claude_gets_parameter_names_that_it_takes_and_the_client_its_own(user, providers, model):
    arguments = {"filter[id]": "7", "$top": "3", "x" * 70: "long", "plain.name": "kept"}
    tools = [function(parameters=closed(**{name: {"type": "string"} for name in arguments}))]

    def call_with_sent_names(request):
        names = request.tools["weather"]["required"]
        return Reply(calls=[Call("weather", dict(zip(names, arguments.values(), strict=True)))] * 2)

    providers.responder = call_with_sent_names
    answer = ask(user, model, tools=tools).json()["choices"][0]["message"]
    assert [json.loads(c["function"]["arguments"]) for c in answer["tool_calls"]] == [arguments] * 2
    deltas = [c["delta"] for e in ask_stream(user, model, tools=tools).events for c in e["choices"]]
    pieces = [call for delta in deltas for call in delta.get("tool_calls", []) if not call["index"]]
    assert json.loads("".join(piece["function"]["arguments"] for piece in pieces)) == arguments

    results = [
        {"role": "tool", "tool_call_id": call["id"], "content": "20"}
        for call in answer["tool_calls"]
    ]
    ask(user, model, tools=tools, messages=[HELLO, answer, *results]).raise_for_status()
    last = providers.requests[-1]
    assert list(last.turns[1].calls[0].arguments) == list(last.tools["weather"]["properties"])
    assert set(last.tools["weather"]["properties"]) & set(arguments) == {"plain.name"}


def many_tools(count):
    return [{"name": f"tool_{number}", "input_schema": CITY} for number in range(count)]


@pytest.mark.parametrize(("count", "api"), [(128, "chat"), (129, "responses")])
def test_more_tools_than_chat_completions_takes_go_through_responses(user, providers, count, api):
    send_message(user, GPT, tools=many_tools(count))
    assert (providers.requests[0].api, len(providers.requests[0].tools)) == (api, count)


def test_129_tools_from_a_chat_completions_client_reach_openai(user, providers):
    text_of(ask(user, GPT, tools=[function(f"tool_{number}") for number in range(129)]))
    assert len(providers.requests[0].tools) == 129


@pytest.mark.parametrize(("model", "most"), [(GEMINI, 512), (MODELS["deepseek"], 128)])
def test_too_many_tools_for_a_model_go_to_its_fallback(user, providers, model, most):
    assert model_of(send_message(user, model, tools=many_tools(most), fallbacks=[GPT])) == model
    assert model_of(send_message(user, model, tools=many_tools(most + 1), fallbacks=[GPT])) == GPT
    assert len(providers.requests) == 2


def image(url):
    return [{"type": "image_url", "image_url": {"url": url}}]


def test_an_image_of_a_type_that_only_gemini_takes_goes_there(user, providers):
    photo = image("data:image/heic;base64,AAAAGGZ0eXBoZWlj")
    assert model_of(ask(user, CLAUDE, photo, fallbacks=[f"{GPT}", GEMINI])) == GEMINI
    assert model_of(ask(user, "auto", photo)).startswith("gemini/")
    assert failure_of(ask(user, CLAUDE, photo)) == (400, "unsupported_feature")
    assert len(providers.requests) == 2


def test_an_image_under_a_wrong_type_is_sent_under_its_true_one(user, providers):
    text_of(ask(user, CLAUDE, image("data:image/jpeg;base64,iVBORw0KGgo=")))
    assert providers.requests[0].media == ["data:image/png;base64,iVBORw0KGgo="]


@pytest.mark.parametrize("model", [f"{CLAUDE}:agent", GPT, MODELS["responses"], GEMINI, LOCAL])
def test_a_tools_examples_and_a_documents_context_reach_every_model(user, providers, model):
    tool = {"name": "weather", "input_schema": CITY, "input_examples": [{"city": "Tromso"}]}
    source = {"type": "text", "media_type": "text/plain", "data": "Rain."}
    document = {"type": "document", "source": source, "context": "From last year."}
    send_message(user, model, tools=[tool], messages=[{"role": "user", "content": [document]}])
    sent = json.dumps(providers.requests[0].body)
    assert "Tromso" in sent and "From last year." in sent


def test_sonnets_thinking_is_turned_off_in_its_own_word(user, providers):
    text_of(ask(user, "claude-sonnet-5-5", reasoning_effort="none"))
    assert providers.requests[0].body["thinking"] == {"type": "between_tools"}


@pytest.mark.parametrize("model", ["claude-sonnet-5-5", "claude-opus-5", "claude-haiku-5-5"])
def test_thinking_off_keeps_the_highest_effort_that_goes_with_it(user, providers, model):
    off = {"thinking": {"type": "disabled"}, "output_config": {"effort": "xhigh"}}
    send_message(user, f"{model}:agent", **off)
    (sent,) = providers.requests
    assert (sent.thinking, sent.body["output_config"]["effort"]) == (False, "high")


def test_a_model_that_cannot_be_forced_is_asked_and_auto_avoids_it(user, providers):
    forced = {"tools": [function()], "tool_choice": function(parameters=None)}
    del forced["tool_choice"]["function"]["parameters"]
    providers.responder = lambda _: Reply(calls=[Call("weather", {"city": "Oslo"})])
    reply = ask(user, "claude-opus-5-5", **forced)
    assert reply.headers["x-sandgate-dropped"] == "tool_choice"
    assert "calling the tool weather" in providers.requests[0].last_text
    for mode in ("auto", "auto-best", "auto-cheap"):
        ask(user, mode, "Prove that there are infinitely many primes.", **forced).raise_for_status()
        assert providers.requests[-1].tool_choice == "weather"


@pytest.mark.parametrize(
    ("choices", "api", "effort"), [(1, "responses", "max"), (2, "chat", "xhigh")]
)
def test_the_effort_max_is_never_sent_to_chat_completions(user, providers, choices, api, effort):
    text_of(ask(user, "gpt-6.2-sol", reasoning_effort="max", n=choices))
    (sent,) = providers.requests
    given = sent.body.get("reasoning_effort") or sent.body["reasoning"]["effort"]
    assert (sent.api, given) == (api, effort)


def test_a_gemini_that_always_thinks_gets_its_lowest_level_for_none(user, providers):
    reply = ask(user, "gemini-3.8-flash", reasoning_effort="none")
    assert reply.headers["x-sandgate-dropped"] == "reasoning"
    config = providers.requests[0].body["generationConfig"]
    assert config["thinkingConfig"] == {"thinkingLevel": "LOW"}


def test_the_chats_options_follow_the_model_that_is_tried(gateway, providers):
    """OpenAI fails a request for its reasoning, unless it has verified the organisation."""
    providers.responder = lambda r: Reply("Yes.") if r.provider == "openai" else Fault(503)
    member = WebUser.new(gateway, credit="50.00")
    routing = f"/admin/accounts/{member.session['account_id']}/routing"
    gateway.admin.call("PATCH", routing, {"excluded_vendors": ["qwen"]})  # So Claude is first.
    chat = member.chat()
    question = "Refactor this Python module and fix the race condition in its thread pool."
    assert chat.ask(question, model="auto-best")["status"] == "done"
    first, *_, last = providers.requests
    assert (first.provider, first.shows_reasoning) == ("anthropic", True)
    assert (last.provider, last.thinking, last.shows_reasoning) == ("openai", True, False)
