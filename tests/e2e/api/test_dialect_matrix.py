"""Each feature, from every dialect to every provider, streamed and not."""

import json
from dataclasses import replace

import anthropic
import openai
import pytest
import standin
from sdk_clients import DIALECTS, TOOLS, WEATHER_SCHEMA
from standin import Call, Reply, Usage

# This model also needs the Responses API, and it takes PDFs.
MODELS = {**standin.MODELS, "responses": "openai/gpt-5.5-pro"}
PNG = "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+A8AAQUBAScY42YAAAAASUVORK5CYII="  # noqa: E501
PDF = "data:application/pdf;base64,JVBERi0xLjQKJSVFT0YK"
BAD_REQUEST = (openai.BadRequestError, anthropic.BadRequestError)


@pytest.fixture(params=MODELS)
def wire(request):
    return request.param


@pytest.fixture(params=DIALECTS)
def dialect(request):
    return request.param


@pytest.fixture(params=["whole", "streamed"])
def begin(request, user, dialect, wire):
    def conversation(**options):
        return DIALECTS[dialect](user, MODELS[wire], request.param == "streamed", **options)

    return conversation


def test_system_prompt_text_usage_and_cost(begin, providers, user, wire):
    used = Usage(input=120, output=30, cache_read=1100, cache_write=70, reasoning=9)
    providers.queue(Reply('Grüße, "world" 🌍\nline two', usage=used, seed=1))
    before = user.balance()
    answer = begin(system="Be brief.", max_tokens=500).say("Hello?")
    (sent,) = providers.requests
    assert (sent.system, sent.last_text, sent.cap) == ("Be brief.", "Hello?", 500)
    assert (answer.text, answer.finish) == ('Grüße, "world" 🌍\nline two', "stop")
    assert answer.usage == sent.usage
    assert 0 < answer.cost == before - user.balance()
    assert answer.headers["x-sandgate-model"] == answer.extension["route"]["model"] == MODELS[wire]
    assert (answer.extension["executions"], answer.extension["files"]) == ([], [])


def test_images_and_pdfs(begin, providers, wire):
    if wire == "deepseek":
        for medium, named in ((PNG, "image"), (PDF, "PDF")):
            with pytest.raises(BAD_REQUEST, match=named):
                begin().say("Look.", [medium])
        assert providers.requests == []
        return
    begin().say("Compare these.", [PNG, PDF])
    assert providers.requests[0].media == [PNG, PDF]
    assert providers.requests[0].last_text == "Compare these."


def test_tool_choice(begin, providers):
    for choice in ("required", "weather", "none"):
        begin(tools=TOOLS, tool_choice=choice).say("Weather?")
        assert providers.requests[-1].tool_choice == choice
        assert providers.requests[-1].tools["weather"] == WEATHER_SCHEMA


def test_structured_output(begin, providers, wire):
    providers.queue(Reply('{"city": "Oslo"}'))
    answer = begin(schema=WEATHER_SCHEMA).say("Name a city.")
    assert json.loads(answer.text) == {"city": "Oslo"}
    (sent,) = providers.requests
    if wire == "deepseek":
        assert sent.body["response_format"] == {"type": "json_object"}
        assert '"city"' in sent.system + sent.last_text
    else:
        assert sent.schema == WEATHER_SCHEMA


def test_reasoning_text_is_kept_apart_from_the_answer(begin, providers, dialect, wire):
    providers.queue(Reply("It is four.", reasoning="Two and two."))
    # On a bare effort, OpenAI is not asked for a summary.
    needs_asking = (dialect, wire) == ("chat", "responses")
    extra = {"reasoning": {"summary": "auto"}} if needs_asking else {}
    answer = begin(reasoning=True, extra=extra).say("2 + 2?")
    assert answer.text == "It is four."
    if wire == "openai":  # This model does not reason.
        assert "reasoning" in answer.headers["x-sandgate-dropped"]
    else:
        assert (answer.reasoning, answer.usage.reasoning) == ("Two and two.", 3)


def test_stop_sequences(begin, providers, dialect, wire):
    if dialect == "responses" and wire in ("openai", "responses"):
        pytest.skip("OpenAI gets this unknown field, and refuses it")
    providers.queue(Reply("one two END three"))
    conversation = begin(stop=["END"])
    if dialect == "responses":  # The format has no such field, so it counts as unknown.
        conversation.options = replace(conversation.options, extra={"stop": ["END"]})
    answer = conversation.say("Count.")
    if dialect == "responses":
        assert "stop" in answer.headers["x-sandgate-dropped"]
    else:
        assert (answer.text, answer.finish) == ("one two ", "stop")


def test_finish_reasons(begin, providers):
    providers.queue(Reply("word " * 40), Reply(refusal="I will not."))
    cut = begin(max_tokens=20).say("Go on and on.")
    assert (cut.finish, cut.usage.output, len(cut.text.split())) == ("length", 20, 20)
    assert begin().say("Do harm.").finish == "refused"


def test_text_and_then_parallel_calls(begin, providers, wire):
    calls = [Call("weather", {"city": "Zürich"}), Call("clock")]
    providers.queue(Reply("Let me look.", calls=calls))
    answer = begin(tools=TOOLS, parallel=False).say("Weather and time?")
    assert (answer.text, answer.finish) == ("Let me look.", "tool_calls")
    assert [replace(call, id=None) for call in answer.calls] == calls
    assert len({call.id for call in answer.calls}) == 2
    body = providers.requests[0].body
    if wire == "anthropic":
        assert body["tool_choice"]["disable_parallel_tool_use"] is True
    elif wire in ("gemini", "deepseek"):
        assert "parallel_tool_calls" in answer.headers["x-sandgate-dropped"]
    else:
        assert body["parallel_tool_calls"] is False


def test_a_stream_that_breaks_off_raises(user, providers, dialect, wire):
    for how in ("cut_after", "error_after"):
        providers.queue(Reply("word " * 60, **{how: 40}))
        with pytest.raises((openai.APIError, anthropic.APIStatusError)) as raised:
            DIALECTS[dialect](user, MODELS[wire], stream=True).say("Go on.")
        assert raised.type in (openai.APIError, anthropic.APIStatusError)
