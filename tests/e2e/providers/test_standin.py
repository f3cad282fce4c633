"""The stand-in providers are only worth testing against if they refuse what the real ones do.

Each case takes a request that is accepted, makes one change, and expects one rule's refusal.
"""

import copy
import json

import anthropic
import httpx
import openai
import pytest
from harness import SHARED
from standin import KEYS, Call, Raw, Reply, StandIn, Usage

PATHS = {
    "openai": "/openai/v1/chat/completions",
    "responses": "/openai/v1/responses",
    "embeddings": "/openai/v1/embeddings",
    "anthropic": "/anthropic/v1/messages",
    "gemini": "/gemini/v1beta/models/{model}:generateContent",
    "deepseek": "/deepseek/chat/completions",
    "openrouter": "/openrouter/api/v1/chat/completions",
}
CLOSED = {"type": "object", "properties": {}, "additionalProperties": False}
OPEN = {"type": "object", "properties": {}}
QUESTION = {"role": "user", "content": "What time is it?"}
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
GONE = object()


class Direct:
    """Talks to the stand-ins with no gateway between."""

    def __init__(self, providers, client):
        self.providers = providers
        self.client = client

    def post_to(self, path, body):
        provider = path.split("/")[1]
        key = KEYS[provider]
        headers = {"Authorization": f"Bearer {key}", "x-api-key": key, "x-goog-api-key": key}
        headers["anthropic-version"] = "2023-06-01"
        return self.client.post(self.providers.url + path, json=body, headers=headers)

    def post(self, wire, body):
        if wire != "gemini":
            return self.post_to(PATHS[wire], body)
        rest = {name: value for name, value in body.items() if name != "model"}
        return self.post_to(PATHS[wire].format(model=body["model"]), rest)

    def first_round(self, wire, body):
        self.providers.queue(Reply(reasoning="Ask the clock.", calls=[Call("clock")]))
        return self.post(wire, body).raise_for_status().json()


@pytest.fixture(scope="module")
def direct():
    with StandIn() as providers, httpx.Client(trust_env=False, verify=False) as client:
        yield Direct(providers, client)


def chat_loop(direct, wire, model):
    tools = [{"type": "function", "function": {"name": "clock", "parameters": OPEN}}]
    body = {"model": model, "messages": [QUESTION], "tools": tools}
    if wire == "openrouter":
        body["reasoning"] = {"effort": "low"}
    answer = direct.first_round(wire, body)["choices"][0]["message"]
    result = {"role": "tool", "tool_call_id": answer["tool_calls"][0]["id"], "content": "noon"}
    return {**body, "messages": [QUESTION, answer, result]}


def responses_loop(direct, wire, model):
    body = {"model": model, "input": [QUESTION], "include": ["reasoning.encrypted_content"]}
    body["store"] = False
    body["tools"] = [{"type": "function", "name": "clock", "parameters": OPEN}]
    reasoning, call = direct.first_round(wire, body)["output"]
    result = {"type": "function_call_output", "call_id": call["call_id"], "output": "noon"}
    return {**body, "input": [QUESTION, reasoning, call, result]}


def anthropic_loop(direct, wire, model):
    thinking = {"type": "adaptive"}
    if "4-5" in model:
        thinking = {"type": "enabled", "budget_tokens": 1024}
    body = {"model": model, "max_tokens": 2000, "system": "Be brief.", "messages": [QUESTION]}
    body |= {"thinking": thinking, "tools": [{"name": "clock", "input_schema": OPEN}]}
    content = direct.first_round(wire, body)["content"]
    result = {"type": "tool_result", "tool_use_id": content[1]["id"], "content": "noon"}
    turns = [{"role": "assistant", "content": content}, {"role": "user", "content": [result]}]
    return {**body, "messages": [QUESTION, *turns]}


def gemini_loop(direct, wire, model):
    question = {"role": "user", "parts": [{"text": "What time is it?"}]}
    body = {"model": model, "contents": [question], "generationConfig": {}}
    body["tools"] = [{"functionDeclarations": [{"name": "clock"}]}]
    answer = direct.first_round(wire, body)["candidates"][0]["content"]
    call = answer["parts"][0]["functionCall"]
    result = {name: call[name] for name in ("name", "id") if name in call}
    part = {"functionResponse": {**result, "response": {"output": "noon"}}}
    return {**body, "contents": [question, answer, {"role": "user", "parts": [part]}]}


def embedding(_direct, _wire, model):
    return {"model": model, "input": ["one"]}


ACCEPTED = {
    "openai": chat_loop,
    "deepseek": chat_loop,
    "openrouter": chat_loop,
    "responses": responses_loop,
    "anthropic": anthropic_loop,
    "gemini": gemini_loop,
    "embeddings": embedding,
}


def changed(body, changes):
    """Each key is a path with dots. One past the end of a list appends."""
    body = copy.deepcopy(body)
    for path, value in changes.items():
        *parents, last = [int(step) if step.isdigit() else step for step in path.split(".")]
        holder = body
        for step in parents:
            holder = holder[step]
        if value is GONE:
            del holder[last]
        elif isinstance(holder, list) and last == len(holder):
            holder.append(value)
        else:
            holder[last] = value
    return body


def text(words):
    return {"type": "text", "text": words}


def image(media_type, data):
    return [{"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}}]


LONG_ID = "c" * 41
MARKED = {**text("Hi"), "cache_control": {"type": "ephemeral"}}
STRICT_TOOLS = [{"name": f"t{n}", "input_schema": CLOSED, "strict": True} for n in range(21)]
MANY_FUNCTIONS = [{"type": "function", "function": {"name": f"t{n}"}} for n in range(129)]
LINK = {**CLOSED, "properties": {"link": {"type": "string", "format": "iri"}}, "required": ["link"]}
WIDE_PNG = "iVBORw0KGgoAAAANSUhEUgAAC7gAAAcI"  # The start of one that has 3000 by 1800 pixels.
SEARCH = {"type": "web_search_20250305", "name": "web_search"}
DECLARATION = "tools.0.functionDeclarations.0"
THINKING = "generationConfig.thinkingConfig"
RULES = {
    ("openai", "gpt-4.1-mini"): [
        ("unknown field", {"top_k": 1}),
        ("unknown field", {"messages.1.reasoning_content": "x"}),
        ("unknown field", {"messages.0.content": [MARKED]}),
        ("unknown role", {"messages.0.role": "model"}),
        ("must not be empty", {"messages": []}),
        ("must not be empty", {"tools": []}),
        ("content is required", {"messages.0.content": None}),
        ("text only", {"messages.2.content": [IMAGE]}),
        ("between 0 and 2", {"temperature": 2.5}),
        ("between -2 and 2", {"presence_penalty": 3}),
        ("at most 4", {"stop": list("abcde")}),
        ("needs stream", {"stream_options": {"include_usage": True}}),
        ("name must match", {"tools.0.function.name": "a.b"}),
        ("only allowed when", {"tools": GONE, "tool_choice": "auto"}),
        ("needs tools", {"tools": GONE, "parallel_tool_calls": False}),
        ("no tool named", {"tool_choice": {"type": "function", "function": {"name": "other"}}}),
        ("no tool message", {"messages.2": QUESTION}),
        ("answers no tool call", {"messages.2.tool_call_id": "other"}),
        ("too long", {"messages.1.tool_calls.0.id": LONG_ID, "messages.2.tool_call_id": LONG_ID}),
        ("must be a string", {"messages.1.tool_calls.0.function.arguments": {}}),
        ("additionalProperties", {"tools.0.function.strict": True}),
        ("valid format", {"tools.0.function.strict": True, "tools.0.function.parameters": LINK}),
        ("at the top level", {"tools.0.function.parameters": {"anyOf": [OPEN]}}),
        ("length of 128", {"tools": MANY_FUNCTIONS}),
        ("word 'json'", {"response_format": {"type": "json_object"}}),
        ("name: is required", {"response_format": {"type": "json_schema", "json_schema": {}}}),
        ("data URL", {"messages.0.content": [{"type": "file", "file": {"file_data": "AAAA"}}]}),
        ("reasoning effort", {"reasoning_effort": "low"}),
        ("only in v1/responses", {"model": "gpt-5-pro"}),
        ("Function tools", {"model": "gpt-5.4", "reasoning_effort": "low"}),
        ("Function tools", {"model": "gpt-5.6"}),
        ("reasoning effort", {"model": "gpt-6.2-sol", "reasoning_effort": "none"}),
    ],
    ("openai", "o3"): [
        ("'max_tokens'", {"max_tokens": 10}),
        ("'stop'", {"stop": "x"}),
        ("while reasoning", {"temperature": 0.5}),
        ("while reasoning", {"logprobs": True}),
    ],
    ("responses", "gpt-5"): [
        ("unknown field", {"max_tokens": 100}),
        ("unknown field", {"tools.0.function": {}}),
        ("between 16", {"max_output_tokens": 15}),
        ("while reasoning", {"top_p": 0.5}),
        ("not found", {"previous_response_id": "resp_1"}),
        ("invalid user part", {"input.0.content": [text("Hi")]}),
        ("not persisted", {"input.1.encrypted_content": GONE}),
        ("could not be verified", {"input.1.encrypted_content": "edited"}),
        ("'reasoning' item", {"input.1": GONE}),
        ("No tool output", {"input.3": GONE}),
        ("No tool call", {"input.3.call_id": "other"}),
    ],
    ("embeddings", "text-embedding-3-small"): [
        ("must not be empty", {"input": [""]}),
        ("too many", {"input": ["a"] * 2049}),
        ("dimensions", {"model": "text-embedding-ada-002", "dimensions": 4}),
    ],
    ("deepseek", "deepseek-v4-pro"): [
        ("must be passed back", {"messages.1.reasoning_content": GONE}),
        ("must be passed back", {"messages.1.reasoning_content": ""}),
        ("this tool_choice", {"tool_choice": "required"}),
        ("expected `text`", {"messages.0.content": [IMAGE]}),
        ("unavailable", {"response_format": {"type": "json_schema"}}),
        ("unknown role", {"messages.0.role": "developer"}),
        ("n = 1", {"n": 2}),
        ("length of 128", {"tools": MANY_FUNCTIONS}),
        ("reasoning_effort", {"reasoning_effort": "minimal"}),
    ],
    ("openrouter", "anthropic/claude-haiku-4.5"): [
        ("must be passed back", {"messages.1.reasoning_details": GONE}),
        ("Invalid `signature`", {"messages.1.reasoning_details.0.text": "edited"}),
        ("Only one of", {"reasoning.max_tokens": 2000}),
        ("valid model ID", {"model": "claude"}),
    ],
    ("anthropic", "claude-haiku-4-5"): [
        ("Extra inputs", {"seed": 1}),
        ("must not be null", {"tools": None}),
        ("max_tokens: Field required", {"max_tokens": GONE}),
        ("between 0 and 1", {"temperature": 1.5}),
        ("cannot both", {"temperature": 1, "top_p": 1}),
        ("while thinking", {"temperature": 0.5}),
        ("at least 1024", {"thinking.budget_tokens": 1000}),
        ("less than max_tokens", {"max_tokens": 1024}),
        ("adaptive thinking", {"thinking": {"type": "adaptive"}}),
        ("this effort", {"output_config": {"effort": "low"}}),
        ("forces tool use", {"tool_choice": {"type": "any"}}),
        ("must be unique", {"tools.1": {"name": "clock", "input_schema": OPEN}}),
        ("must be 'object'", {"tools.0.input_schema": {}}),
        ("invalid name", {"tools.0.name": "a.b"}),
        ("at the top level", {"tools.0.input_schema": {**OPEN, "anyOf": [OPEN]}}),
        ("Property keys", {"tools.0.input_schema": {**OPEN, "properties": {"$top": {}}}}),
        ("format 'iri'", {"tools.0.input_schema": LINK, "tools.0.strict": True}),
        ("above 0", {"tools.1": {**SEARCH, "max_uses": 0}}),
        ("together", {"tools.1": {**SEARCH, "allowed_domains": ["a"], "blocked_domains": ["b"]}}),
        ("dimensions exceed", {"messages.0.content": image("image/png", WIDE_PNG) * 21}),
        ("too many strict", {"tools": STRICT_TOOLS}),
        ("set to false", {"output_config": {"format": {"type": "json_schema", "schema": OPEN}}}),
        ("Unexpected role", {"messages.0.role": "system"}),
        ("non-empty content", {"messages.0.content": ""}),
        ("non-whitespace text", {"messages.0.content": [text(" ")]}),
        ("non-whitespace", {"stop_sequences": ["\n"]}),
        ("media_type", {"messages.0.content": image("image/bmp", "AAAA")}),
        ("invalid base64", {"messages.0.content": image("image/png", "data:image/png,AAAA")}),
        ("end with whitespace", {"messages.3": {"role": "assistant", "content": "It is "}}),
        ("match the pattern", {"messages.1.content.1.id": "a.b"}),
        ("must be an object", {"messages.1.content.1.input": "{}"}),
        ("exactly one tool_result", {"messages.2": QUESTION}),
        ("Invalid `signature`", {"messages.1.content.0.thinking": "edited"}),
        ("Invalid `signature`", {"messages.1.content.0.signature": "made-up"}),
        ("Field required", {"messages.1.content.0.signature": ""}),
        ("left out", {"messages.1.content.0": GONE}),
        ("maximum of 4", {"system": [MARKED] * 5}),
    ],
    ("anthropic", "claude-fable-5-1"): [
        ("different conversation prefix", {"system": "Be long."}),
        ("different conversation prefix", {"tools": GONE}),
        ("different conversation prefix", {"messages.0.content": "What day is it?"}),
        ("not supported for this model", {"temperature": 1}),
        ("enabled is not supported", {"thinking": {"type": "enabled", "budget_tokens": 1024}}),
        ("disabled is not supported", {"thinking": {"type": "disabled"}}),
        ("Extra inputs", {"thinking.block_binding": {"prefix_mismatch_behavior": "drop_block"}}),
        ("forcing tool use", {"tool_choice": {"type": "tool", "name": "clock"}}),
        ("prefill", {"messages.3": {"role": "assistant", "content": "It is"}}),
    ],
    ("gemini", "gemini-3.1-pro-preview"): [
        ("unknown field", {"generationConfig.max_tokens": 5}),
        ("valid role", {"contents.0.role": "system"}),
        ("must not be empty", {"contents.0.parts": []}),
        ("must not be empty", {"contents.0.parts.0.text": ""}),
        ("end with a user", {"contents.2": GONE}),
        ("must follow a user turn", {"contents.0": GONE}),
        ("differ in number", {"contents.2.parts": [{"text": "Hi"}]}),
        ("match their calls", {"contents.2.parts.0.functionResponse.name": "other"}),
        ("must be an object", {"contents.2.parts.0.functionResponse.response": "noon"}),
        ("missing a thought_signature", {"contents.1.parts.0.thoughtSignature": GONE}),
        ("Corrupted", {"contents.1.parts.0.thoughtSignature": "edited"}),
        ("Corrupted", {"contents.1.parts.0.thoughtSignature": "skip_thought_signature_validator"}),
        ("At most 512", {"tools.0.functionDeclarations": [{"name": f"t{n}"} for n in range(513)]}),
        ("server_side_tool_invocations", {"tools.1": {"googleSearch": {}}}),
        ("function name", {f"{DECLARATION}.name": "1st"}),
        ("$schema", {f"{DECLARATION}.parameters": {"$schema": "x"}}),
        ("cannot be a list", {f"{DECLARATION}.parameters": {"type": ["array", "null"]}}),
        ("both", {f"{DECLARATION}.parameters": {}, f"{DECLARATION}.parametersJsonSchema": {}}),
        ("responseMimeType", {"generationConfig.responseJsonSchema": OPEN}),
        ("at most 5", {"generationConfig.stopSequences": list("abcdef")}),
        ("level is unsupported", {THINKING: {"thinkingLevel": "MINIMAL"}}),
        ("only one of", {THINKING: {"thinkingLevel": "LOW", "thinkingBudget": 200}}),
    ],
    ("gemini", "gemini-2.5-flash-lite"): [
        ("budget is invalid", {"model": "gemini-3.1-pro-preview", THINKING: {"thinkingBudget": 0}}),
        ("level is not supported", {THINKING: {"thinkingLevel": "LOW"}}),
        ("Thinking is not supported", {"model": "gemini-2.0-flash", THINKING: {}}),
        ("mime type is unsupported", {"generationConfig.responseMimeType": "application/json"}),
    ],
}


@pytest.mark.parametrize(("wire", "model"), RULES)
def test_each_rule_refuses_one_change_to_an_accepted_request(direct, wire, model):
    body = ACCEPTED[wire](direct, wire, model)
    assert direct.post(wire, body).status_code == 200
    for expected, changes in RULES[wire, model]:
        reply = direct.post(wire, changed(body, changes))
        assert reply.status_code == 400, changes
        assert expected in reply.json()["error"]["message"], changes


def test_a_cache_mark_is_no_change_to_a_bound_prefix(direct):
    body = anthropic_loop(direct, "anthropic", "claude-fable-5-1")
    marked = changed(body, {"messages.0.content": [{**MARKED, "text": QUESTION["content"]}]})
    assert direct.post("anthropic", marked).status_code == 200


@pytest.mark.skipif(not SHARED.exists(), reason="the recorded exchanges are not here")
def test_requests_that_real_providers_accepted_are_accepted(direct):
    direct.providers.reset()
    accepted = 0
    for path in sorted(SHARED.glob("providers/recordings/*/*.json")):
        recording = json.loads(path.read_text())
        request, response = recording["request"], recording["response"]
        # Gemini also takes snake_case, which the gateway never sends.
        is_snake_case = any(n in json.dumps(request) for n in ("_json_schema", "inline_data"))
        if response["status"] != 200 or is_snake_case:
            continue
        direct.providers.queue(Raw.recording(path))
        reply = direct.post_to(f"/{recording['provider']}{request['path']}", request["body"])
        assert reply.status_code == 200, (path.name, reply.text)
        accepted += 1
    assert accepted > 50


SCRIPT = Reply(
    "It is noon.",
    reasoning="Ask the clock.",
    calls=[Call("clock", {"zone": "Europe/Zürich"})],
    usage=Usage(input=10, cache_read=5, output=20, reasoning=3),
    seed=1,
)


def test_the_openai_sdk_reads_both_kinds_of_stream(direct):
    direct.providers.queue(SCRIPT, SCRIPT)
    url = direct.providers.base_url("openai")
    with openai.OpenAI(base_url=url, api_key=KEYS["openai"]) as client:
        options = {"model": "gpt-5", "stream_options": {"include_usage": True}}
        with client.chat.completions.stream(messages=[QUESTION], **options) as stream:
            chat = stream.get_final_completion()
        options = {"model": "gpt-5", "reasoning": {"summary": "auto"}}
        with client.responses.stream(input="Time?", **options) as stream:
            response = stream.get_final_response()
    message = chat.choices[0].message
    assert message.content == response.output_text == "It is noon."
    assert message.tool_calls[0].function.arguments == response.output[2].arguments
    assert response.output[0].summary[0].text == "Ask the clock."
    assert chat.usage.prompt_tokens == response.usage.input_tokens == 15


def test_the_anthropic_sdk_reads_a_stream(direct):
    direct.providers.queue(SCRIPT)
    url = direct.providers.base_url("anthropic")
    options = {"model": "claude-sonnet-4-6", "max_tokens": 100, "thinking": {"type": "adaptive"}}
    with (
        anthropic.Anthropic(base_url=url, api_key=KEYS["anthropic"]) as client,
        client.messages.stream(messages=[QUESTION], **options) as stream,
    ):
        message = stream.get_final_message()
    thinking, words, call = message.content
    assert (thinking.thinking, words.text) == ("Ask the clock.", "It is noon.")
    assert call.input == {"zone": "Europe/Zürich"}
    assert (message.usage.input_tokens, message.usage.output_tokens) == (10, 20)


def test_the_output_cap_is_honoured_and_usage_is_tallied(direct):
    direct.providers.reset()
    direct.providers.queue(Reply("a b c d e"), Reply("a", usage=Usage(input=7, output=10**6)))
    body = {"model": "gpt-4.1", "messages": [QUESTION], "max_completion_tokens": 3}
    first, second = (direct.post("openai", body).json() for _ in range(2))
    assert first["choices"][0]["message"]["content"] == "a b c"
    assert first["choices"][0]["finish_reason"] == second["choices"][0]["finish_reason"] == "length"
    assert direct.providers.served == Usage(input=first["usage"]["prompt_tokens"] + 7, output=6)


def test_a_wrong_key_is_refused(direct):
    reply = direct.client.post(direct.providers.url + PATHS["openai"], json={})
    assert reply.status_code == 401
