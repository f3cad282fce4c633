"""A client sees any vendor's searches, citations and images in its own dialect's shape."""

import json

import pytest
from sdk_clients import anthropic_client, openai_client, read_events
from standin import MODELS, Call, Cite, Drawing, Fetch, Page, Raw, Reply, Search, ToolSearch

CLAUDE, GPT, GEMINI = "claude-opus-5-5", "gpt-6.2-sol", MODELS["gemini"]
OSLO = Page("https://weather.example/oslo", "Weather in Oslo", "Rain all day.")
PASSAGE = "Tromsø is colder ❄️."
TEXT = f"På 🌧 days: {PASSAGE} Dress well."
QUESTION = {"role": "user", "content": "How is the weather?"}
THANKS = {"role": "user", "content": "Thanks."}
SEARCH = {"type": "web_search_20250305", "name": "web_search", "max_uses": 3}

streams = pytest.mark.parametrize("stream", [False, True])


def searches(providers):
    providers.queue(Reply(TEXT, uses=[Search("weather", [OSLO])], citations=[Cite(PASSAGE, OSLO)]))


def message(user, stream, **fields):
    messages = anthropic_client(user).messages
    if not stream:
        return messages.create(max_tokens=2000, **fields)
    with messages.stream(max_tokens=2000, **fields) as events:
        return events.get_final_message()


def response(user, stream, **fields):
    """The response, and the events of its stream."""
    responses = openai_client(user).responses
    if not stream:
        return responses.create(**fields), []
    with responses.stream(**fields) as running:
        events = list(running)
    return events[-1].response, events


def of_type(entries, kind):
    return [entry for entry in entries if entry.type == kind]


def as_turn(answer):
    return {"role": "assistant", "content": [block.to_dict() for block in answer.content]}


@streams
@pytest.mark.parametrize("model", [GPT, GEMINI, f"{CLAUDE}:agent"])
def test_a_messages_client_sees_a_search_and_can_send_it_back(user, providers, model, stream):
    searches(providers)
    answer = message(user, stream, model=model, messages=[QUESTION], tools=[SEARCH])
    (use,) = of_type(answer.content, "server_tool_use")
    (result,) = of_type(answer.content, "web_search_tool_result")
    assert (use.name, use.input, use.id) == ("web_search", {"query": "weather"}, result.tool_use_id)
    assert [page.url for page in result.content] == [OSLO.url]
    texts = of_type(answer.content, "text")
    assert "".join(block.text for block in texts) == TEXT
    (cited,) = [block for block in texts if block.citations]
    assert PASSAGE in cited.text if stream else cited.text == PASSAGE
    assert [(c.type, c.url) for c in cited.citations] == [("web_search_result_location", OSLO.url)]
    assert answer.usage.server_tool_use.web_search_requests == 1
    assert answer.stop_reason == "end_turn"

    for next_model in (CLAUDE, GPT, GEMINI, MODELS["deepseek"]):
        history = [QUESTION, as_turn(answer), THANKS]
        tools = [SEARCH, {"name": "clock", "input_schema": {"type": "object"}}]
        message(user, False, model=next_model, messages=history, tools=tools)
        assert PASSAGE in providers.requests[-1].turns[1].text
        assert "sandgate-" not in json.dumps(providers.requests[-1].body)


@streams
@pytest.mark.parametrize("model", [CLAUDE, GEMINI, f"{GPT}:agent"])
def test_a_responses_client_sees_a_search_and_can_send_it_back(user, providers, model, stream):
    searches(providers)
    fields = {"tools": [{"type": "web_search"}], "store": False}
    include = ["web_search_call.action.sources"]
    first, events = response(user, stream, model=model, input=[QUESTION], include=include, **fields)
    (call,) = of_type(first.output, "web_search_call")
    assert (call.status, call.action.query) == ("completed", "weather")
    assert [source.url for source in call.action.sources] == [OSLO.url]
    (answer,) = of_type(first.output, "message")
    (text,) = answer.content
    (note,) = text.annotations
    assert (text.text, note.url, note.title) == (TEXT, OSLO.url, OSLO.title)
    assert TEXT[note.start_index : note.end_index] == PASSAGE
    assert first.to_dict()["tool_usage"]["web_search"]["num_requests"] == 1
    if stream:
        assert len(of_type(events, "response.web_search_call.completed")) == 1
        assert len(of_type(events, "response.output_text.annotation.added")) == 1

    for next_model in (CLAUDE, GPT, GEMINI, MODELS["deepseek"]):
        history = [QUESTION, *(item.to_dict() for item in first.output), THANKS]
        tools = [*fields["tools"], {"type": "function", "name": "clock", "strict": False}]
        response(user, False, model=next_model, input=history, tools=tools, store=False)
        assert PASSAGE in providers.requests[-1].turns[1].text


@streams
@pytest.mark.parametrize("model", [CLAUDE, GEMINI])
def test_a_chat_client_gets_annotations(user, providers, model, stream):
    searches(providers)
    completions = openai_client(user).chat.completions
    fields = {"model": model, "messages": [QUESTION], "web_search_options": {}}
    if stream:
        with completions.stream(**fields) as events:
            answer = events.get_final_completion().choices[0].message
    else:
        answer = completions.create(**fields).choices[0].message
    (note,) = answer.annotations
    cited = note.url_citation
    assert (answer.content, cited.url) == (TEXT, OSLO.url)
    assert TEXT[cited.start_index : cited.end_index] == PASSAGE


def test_a_searchs_settings_reach_another_vendor(user, providers):
    place = {"type": "approximate", "city": "Oslo", "country": "NO"}
    domains = ["weather.example"]
    tool = {"type": "web_search", "filters": {"allowed_domains": domains}, "user_location": place}
    response(user, False, model=CLAUDE, input="Hello", tools=[tool], max_tool_calls=2)
    sent = providers.requests[-1].hosted["web_search"]
    assert (sent["allowed_domains"], sent["user_location"], sent["max_uses"]) == (domains, place, 2)

    tool = {**SEARCH, "allowed_domains": domains, "user_location": place}
    forced = {"type": "tool", "name": "web_search"}
    message(user, False, model=GPT, messages=[QUESTION], tools=[tool], tool_choice=forced)
    last = providers.requests[-1]
    sent = last.hosted["web_search"]
    assert (sent["filters"]["allowed_domains"], sent["user_location"]) == (domains, place)
    assert last.body["max_tool_calls"] == 3 and last.tool_choice != "auto"


def test_a_failed_search_shows_as_failed(user, providers):
    providers.responder = lambda _: Reply("No luck.", uses=[Search("q", error="unavailable")])
    answer = message(user, False, model=GPT, messages=[QUESTION], tools=[SEARCH])
    assert of_type(answer.content, "web_search_tool_result")[0].content.error_code == "unavailable"
    made, _ = response(user, False, model=CLAUDE, input="Hello", tools=[{"type": "web_search"}])
    assert of_type(made.output, "web_search_call")[0].status == "failed"


@streams
@pytest.mark.parametrize("model", [GPT, GEMINI, f"{CLAUDE}:agent"])
def test_a_messages_client_sees_a_fetch(user, providers, model, stream):
    providers.queue(Reply("It rains.", uses=[Fetch(OSLO)]))
    tools = [{"type": "web_fetch_20250910", "name": "web_fetch"}]
    answer = message(user, stream, model=model, messages=[QUESTION], tools=tools)
    (use,) = of_type(answer.content, "server_tool_use")
    (result,) = of_type(answer.content, "web_fetch_tool_result")
    assert (use.name, use.input, result.content.url) == ("web_fetch", {"url": OSLO.url}, OSLO.url)
    message(user, False, model=GEMINI, messages=[QUESTION, as_turn(answer), THANKS], tools=tools)
    assert "It rains." in providers.requests[-1].turns[1].text


def test_a_fetch_in_the_history_cannot_name_a_file_at_the_provider(user, providers):
    use = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_fetch", "input": {}}
    document = {"type": "document", "source": {"type": "file", "file_id": "file_of_another"}}
    fetched = {"type": "web_fetch_result", "url": OSLO.url, "content": document}
    result = {"type": "web_fetch_tool_result", "tool_use_id": "srvtoolu_1", "content": fetched}
    turns = [QUESTION, {"role": "assistant", "content": [use, result]}, THANKS]
    for model in (CLAUDE, f"{CLAUDE}:agent"):
        reply = user.post("/v1/messages", json={"model": model, "messages": turns, "max_tokens": 9})
        field = "messages[1].content[1].content.content.source.type"
        assert ("There is no file 'file_of_another'" if model == CLAUDE else field) in reply.text
    assert providers.requests == []


DOCUMENT = {
    "type": "document",
    "source": {"type": "text", "media_type": "text/plain", "data": "The grass is green."},
    "title": "Lawns",
    "context": "Written in 1990.",
    "citations": {"enabled": True},
}
FOUND = {
    "type": "search_result",
    "source": "https://wiki.example/sky",
    "title": "Skies",
    "content": [{"type": "text", "text": "The sky is blue."}],
}
ABOUT_DOCUMENTS = {"role": "user", "content": [DOCUMENT, FOUND, {"type": "text", "text": "Well?"}]}


@streams
def test_claude_cites_a_document_in_the_agent_loop(user, providers, stream):
    providers.queue(Reply("I read that it is green. Good.", citations=[Cite("it is green.")]))
    fields = {"model": f"{CLAUDE}:agent"}
    answer = message(user, stream, messages=[ABOUT_DOCUMENTS], **fields)
    (cited,) = [block for block in answer.content if block.citations]
    # A stream's block has begun before the gateway knows where its citation starts.
    assert cited.text == ("I read that " * stream) + "it is green."
    assert cited.citations[0].type == "char_location"
    sent = providers.requests[0].body["messages"][0]["content"][0]
    assert {name: sent[name] for name in DOCUMENT} == DOCUMENT
    message(user, False, messages=[ABOUT_DOCUMENTS, as_turn(answer), THANKS], **fields)


def test_another_model_reads_all_of_a_document_and_its_citations_are_named(user, providers):
    body = {"model": GEMINI, "messages": [ABOUT_DOCUMENTS], "max_tokens": 2000}
    assert "citations" in user.post("/v1/messages", json=body).headers["x-sandgate-dropped"]
    for words in ("Lawns", "1990", "grass is green", "wiki.example/sky", "Skies", "sky is blue"):
        assert words in providers.requests[0].last_text


@streams
def test_a_generated_image_is_shown_and_can_be_sent_to_another_model(user, providers, stream):
    drawing = Drawing()
    providers.queue(Reply("Here.", uses=[drawing]))
    tools = [{"type": "image_generation", "quality": "low"}]
    first, _ = response(user, stream, model=f"{GPT}:agent", input=[QUESTION], tools=tools)
    (image,) = of_type(first.output, "image_generation_call")
    assert (image.status, image.result) == ("completed", drawing.base64)
    assert image.revised_prompt == drawing.prompt
    assert providers.requests[0].hosted["image_generation"]["quality"] == "low"
    assert first.to_dict()["tool_usage"]["image_gen"]["output_tokens"] == drawing.output_tokens

    history = [QUESTION, *(item.to_dict() for item in first.output), THANKS]
    response(user, False, model=CLAUDE, input=history)
    assert drawing.prompt in json.dumps(providers.requests[1].body)


@streams
def test_claudes_tool_search_is_shown_to_a_responses_client(user, providers, stream):
    clock = {"type": "function", "name": "clock", "defer_loading": True, "strict": False}
    clock["parameters"] = {"type": "object"}
    fields = {"model": CLAUDE, "tools": [{"type": "tool_search"}, clock], "store": False}
    providers.queue(Reply(uses=[ToolSearch("time", ["clock"])], calls=[Call("clock")]))
    first, _ = response(user, stream, input=[QUESTION], **fields)
    search, found, call = [item for item in first.output if item.type != "reasoning"]
    assert (search.type, search.execution) == ("tool_search_call", "server")
    assert [tool.name for tool in found.tools] == [call.name] == ["clock"]
    output = {"type": "function_call_output", "call_id": call.call_id, "output": "Noon."}
    history = [QUESTION, *(item.to_dict() for item in first.output), output]
    response(user, False, input=history, **fields)
    assert providers.requests[1].tool_results[0].text == "Noon."


def test_an_unknown_block_of_a_reply_is_named(user, providers):
    usage = {"input_tokens": 1, "output_tokens": 1}
    events = [
        {"type": "message_start", "message": {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "hologram"}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]
    body = "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events)
    providers.queue(Raw(body, content_type="text/event-stream"))
    reply = user.post("/v1/responses", json={"model": CLAUDE, "input": "Hello", "stream": True})
    (name,) = read_events(reply)[-1][1]["response"]["sandgate"]["dropped"]
    assert "hologram" in name


def test_codexs_own_search_route_is_served_by_a_model_that_searches(user, providers):
    searches(providers)
    commands = {"search_query": [{"q": "weather in Oslo"}]}
    settings = {"filters": {"allowed_domains": ["weather.example"]}}
    body = {"model": CLAUDE, "commands": commands, "settings": settings, "input": "A private turn."}
    before = user.balance()
    reply = user.call("POST", "/v1/alpha/search", body)
    assert reply["output"] == f"{TEXT}\n\nSources:\n- {OSLO.url} {OSLO.title}"
    assert float(before - user.balance()) == reply["usage"]["cost"] > 0.01
    (sent,) = providers.requests
    assert json.loads(sent.last_text) == commands and "private" not in json.dumps(sent.body)
    assert sent.hosted["web_search"]["allowed_domains"] == ["weather.example"]
