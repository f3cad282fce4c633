"""Tool loops run by stock clients. The stand-ins refuse a loop that lost its reasoning state."""

import json
from itertools import permutations

import pytest
from sdk_clients import CARRIERS, TOOLS, Messages, Responses
from standin import MODELS, Call, Reply

# With the models whose rules for reasoning state are the strictest, or differ from their kin's.
LOOP_MODELS = {
    **MODELS,
    "bound-claude": "anthropic/claude-sonnet-5-5",
    "gpt-6": "openai/gpt-6.2-sol",
    "gemini-2": "gemini/gemini-2.5-flash-lite",
    "compatible": "local/tiny",
}
THINKERS = ["responses", "bound-claude", "gemini", "deepseek", "openrouter"]

every_carrier = pytest.mark.parametrize("carrier", CARRIERS)
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


def weather(city):
    return Call("weather", {"city": city})


def run_code(code):
    return Call("run_code", {"language": "bash", "code": code})


def result_texts(request):
    return [result.text for result in request.tool_results]


def call_names(request):
    return [[call.name for call in turn.calls] for turn in request.turns if turn.calls]


@every_carrier
@both_ways
@pytest.mark.parametrize("wire", LOOP_MODELS)
def test_several_rounds_and_a_follow_up(user, providers, carrier, stream, wire):
    providers.queue(
        Reply(
            "Checking.", "Both cities.", [weather("Oslo"), weather("Rome")], redacted_reasoning=True
        ),
        Reply(reasoning="Now the time.", calls=[Call("clock")]),
        Reply("Rome is warmer.", reasoning="Compare them."),
        Reply("You are welcome.", reasoning="Be polite."),
    )
    before = user.balance()
    talk = CARRIERS[carrier](
        user, LOOP_MODELS[wire], stream, system="Be exact.", tools=TOOLS, reasoning=True
    )
    first = talk.say("Which is warmer?")
    second = talk.give(first.calls, ["3 degrees", "19 degrees"])
    third = talk.give(second.calls, ["noon"])
    fourth = talk.say("Thanks.")

    assert [call.arguments for call in first.calls] == [{"city": "Oslo"}, {"city": "Rome"}]
    assert (third.text, fourth.text) == ("Rome is warmer.", "You are welcome.")
    last = providers.requests[-1]
    assert last.system == "Be exact."
    assert call_names(last) == [["weather", "weather"], ["clock"]]
    assert result_texts(last) == ["3 degrees", "19 degrees", "noon"]
    assert [turn.text for turn in last.turns if turn.text] == [
        "Which is warmer?",
        "Checking.",
        "Rome is warmer.",
        "Thanks.",
    ]
    # Turning reasoning off would also get a loop past the rules.
    assert {sent.thinking for sent in providers.requests} == {wire != "openai"}
    assert "skip_thought" not in json.dumps(last.body) and "c2tpcF90" not in json.dumps(last.body)
    assert before - user.balance() == sum(answer.cost for answer in (first, second, third, fourth))


def test_reasoning_state_survives_a_restart(gateway, user, providers):
    waiting = []
    for carrier in CARRIERS.values():
        for wire in THINKERS:
            providers.queue(Reply(reasoning=f"Ask, {wire}.", calls=[weather("Oslo")]))
            talk = carrier(user, LOOP_MODELS[wire], tools=TOOLS, reasoning=True)
            waiting.append((wire, talk, talk.say("Weather?").calls))
    gateway.kill()
    gateway.start()
    for wire, talk, calls in waiting:
        assert talk.give(calls, ["cold"]).finish == "stop"
        sent = providers.requests[-1]
        assert sent.thinking
        if wire == "gemini":
            assert "c2tpcF90" not in sent.body["contents"][1]["parts"][-1]["thoughtSignature"]
        elif wire == "responses":
            assert sent.body["input"][1]["encrypted_content"]
        else:
            assert sent.turns[1].reasoning == f"Ask, {wire}."


@pytest.mark.parametrize("carrier", ["chat", "messages"])  # The latter carries signatures.
@pytest.mark.parametrize(("first", "second"), list(permutations(THINKERS, 2)))
def test_a_change_of_model_in_mid_loop_and_back(user, providers, carrier, first, second):
    providers.queue(
        Reply(reasoning="First thought.", calls=[weather("Oslo")]),
        Reply(reasoning="Second thought.", calls=[weather("Rome")]),
        Reply("Done."),
    )
    talk = CARRIERS[carrier](user, LOOP_MODELS[first], tools=TOOLS, reasoning=True)
    answer = talk.say("Weather?")
    talk.model = LOOP_MODELS[second]
    answer = talk.give(answer.calls, ["cold"])
    talk.model = LOOP_MODELS[first]
    assert talk.give(answer.calls, ["warm"]).text == "Done."
    assert result_texts(providers.requests[-1]) == ["cold", "warm"]
    assert all("sandgate-unsigned" not in json.dumps(sent.body) for sent in providers.requests)


def test_results_that_follow_each_call_are_one_turn(user, providers):
    providers.queue(Reply(reasoning="All.", calls=[weather(city) for city in "ABC"]))
    talk = Responses(user, LOOP_MODELS["bound-claude"], tools=TOOLS, reasoning=True)
    talk.say("Weather?")
    talk.history, calls = talk.history[:-3], talk.history[-3:]
    for call in calls:
        result = {"type": "function_call_output", "call_id": call["call_id"], "output": "cold"}
        talk.history += [call, result]
    talk.give([], [])
    sent = providers.requests[-1]
    assert (call_names(sent), sent.turns[1].reasoning) == ([["weather"] * 3], "All.")


@pytest.mark.parametrize("arguments", ['{"city": "Os', '{ "b": 1e2, "a": "\\u00e9" }'])
def test_state_is_found_after_the_client_rewrote_the_arguments(user, providers, arguments):
    providers.queue(Reply(reasoning="Ask.", calls=[Call("weather", arguments)]))
    talk = Messages(user, MODELS["deepseek"], tools=TOOLS)
    calls = talk.say("Weather?").calls
    if "b" in calls[0].arguments:
        talk.history[-1]["content"][0].input = {"a": "é", "b": 100}  # As JavaScript writes it.
    talk.give(calls, ["Try again."])
    assert providers.requests[-1].turns[1].reasoning == "Ask."


def test_a_messages_client_carries_claudes_signatures_itself(gateway, user, providers):
    providers.queue(Reply(reasoning="Hm.", redacted_reasoning=True, calls=[weather("Oslo")]))
    talk = Messages(user, MODELS["anthropic"], stream=True, tools=TOOLS, reasoning=True)
    answer = talk.say("Weather?")
    talk.user = gateway.new_user()  # The gateway has nothing stored for this one.
    talk.give(answer.calls, ["cold"])
    blocks = providers.requests[-1].body["messages"][1]["content"]
    assert [block["type"] for block in blocks] == ["thinking", "redacted_thinking", "tool_use"]


def test_unsigned_thinking_never_reaches_claude(gateway, user, providers):
    providers.queue(Reply("Four.", reasoning="Add them."))
    talk = Messages(user, MODELS["deepseek"], reasoning=True)
    talk.say("2 + 2?")
    assert talk.history[-1]["content"][0].signature == "sandgate-unsigned-v1"
    talk.user, talk.model = gateway.new_user(), MODELS["anthropic"]
    talk.say("Sure?")
    assert providers.requests[-1].turns[1].reasoning == ""


def test_other_vendors_thinking_is_shown_in_messages_only_on_request(user, providers):
    providers.queue(Reply("Four.", reasoning="Add them."))
    talk = Messages(user, MODELS["deepseek"])
    assert talk.say("2 + 2?").usage.reasoning == 2
    assert [block.type for block in talk.history[-1]["content"]] == ["text"]


@every_carrier
@both_ways
@pytest.mark.parametrize("wire", ["responses", "bound-claude", "gemini"])
def test_the_sandbox_works_beside_the_clients_tools(user, providers, carrier, stream, wire):
    providers.queue(
        Reply("Computing.", "Use the shell.", [run_code("echo $((6 * 7))")]),
        Reply(reasoning="Both.", calls=[run_code("echo $((7 * 8))"), weather("Oslo")]),
        Reply("It is 42.", reasoning="Sum up."),
        Reply("Yes."),
    )
    before = user.balance()
    talk = CARRIERS[carrier](
        user, LOOP_MODELS[wire], stream, tools=TOOLS, sandbox=True, reasoning=True
    )
    first = talk.say("Compute, and get the weather.")
    assert (first.text.strip(), first.finish) == ("Computing.", "tool_calls")
    assert [call.name for call in first.calls] == ["weather"]
    assert [run["stdout"] for run in first.extension["executions"]] == ["42\n", "56\n"]
    assert before - user.balance() == first.cost

    assert talk.give(first.calls, ["cold"]).text == "It is 42."
    talk.say("Sure?")
    last = providers.requests[-1]
    assert last.thinking
    assert call_names(last) == [["run_code"], ["run_code", "weather"]]
    computed, also_computed, asked = result_texts(last)
    assert ("42" in computed, "56" in also_computed, asked) == (True, True, "cold")


@every_carrier
def test_hidden_rounds_come_back_after_a_plain_answer(user, providers, carrier):
    providers.queue(Reply("One moment.", calls=[run_code("echo $((6 * 7))")]), Reply("Done."))
    talk = CARRIERS[carrier](user, MODELS["openai"] + ":agent", stream=True)
    talk.say("Compute.")
    talk.say("What was it?")
    assert "42" in result_texts(providers.requests[-1])[0]


@both_ways
def test_responses_show_code_interpreter_calls(user, providers, stream):
    code = "echo hello; printf '\\x89PNG\\r\\n\\x1a\\n' > 'a chart.png'"
    providers.queue(Reply(calls=[run_code("exit 3")]), Reply(calls=[run_code(code)]), Reply("Ok."))
    talk = Responses(user, MODELS["openai"], stream, sandbox=True, extra={"workspace": "plots"})
    talk.say("Draw.")
    failed, drew, message = [item for item in talk.history[1:] if item["type"] != "reasoning"]
    assert (failed["type"], failed["status"]) == ("code_interpreter_call", "failed")
    assert (drew["status"], drew["code"], drew["container_id"]) == ("completed", code, "plots")
    logs, image = drew["outputs"]
    assert logs == {"type": "logs", "logs": "hello\n"}
    assert image["url"] == f"{user.url}/v1/workspaces/plots/files/a%20chart.png"
    assert user.get(image["url"]).content.startswith(b"\x89PNG")
    assert message["content"][0]["text"].strip() == "Ok."


@both_ways
def test_messages_show_code_execution_blocks(user, providers, stream):
    providers.queue(Reply(calls=[run_code("echo out; echo err >&2; exit 3")]), Reply("It failed."))
    talk = Messages(user, MODELS["openai"], stream, sandbox=True)
    talk.say("Run it.")
    use, result, text = talk.history[-1]["content"]
    assert (use.type, use.name) == ("server_tool_use", "bash_code_execution")
    assert result.tool_use_id == use.id
    output = result.content
    assert (output.stdout, output.stderr, output.return_code) == ("out\n", "err\n", 3)
    assert text.text.strip() == "It failed."
