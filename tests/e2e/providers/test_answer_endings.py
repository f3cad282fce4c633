"""An answer that ends in failure, or in a word that is not known, is never a success."""

import json

import pytest
from provider_calls import CLAUDE, GEMINI, LOCAL, ask
from standin import MODELS, Raw, Reply
from test_provider_billing import events

CODE = {"language": "python", "code": "open('ran', 'w').close()"}
TOOL = {"name": "look", "parameters": {"type": "object"}}


def claude(word):
    block = {"type": "tool_use", "id": "toolu_1", "name": "run_code", "input": CODE}
    usage = {"input_tokens": 10, "output_tokens": 5}
    return {"type": "message", "content": [block], "stop_reason": word, "usage": usage}


def gemini(word):
    parts = [{"functionCall": {"name": "run_code", "args": CODE}}]
    usage = {"promptTokenCount": 10, "candidatesTokenCount": 5}
    candidate = {"content": {"parts": parts}, "finishReason": word}
    return {"candidates": [candidate], "usageMetadata": usage}


def chat(word, **fields):
    call = {"id": "call_1", "function": {"name": "run_code", "arguments": json.dumps(CODE)}}
    choice = {"index": 0, "message": {"tool_calls": [call]}, "finish_reason": word, **fields}
    return {"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 5}}


def relayed(word):
    return chat("tool_calls", native_finish_reason=word)


def responses(word):
    call = {"type": "function_call", "call_id": "c", "name": "run_code", "arguments": "{}"}
    return {"status": "incomplete", "incomplete_details": {"reason": word}, "output": [call]}


FAILURES = [
    (CLAUDE, claude, "schema_enforcement_failed"),
    (CLAUDE, claude, "server_timeout"),
    (CLAUDE, claude, "something_new"),
    (GEMINI, gemini, "PUP_LIMITED_DISABLED"),
    (GEMINI, gemini, "SOMETHING_NEW"),
    (MODELS["openai"], chat, "something_new"),
    (LOCAL, chat, "abort"),
    (MODELS["openrouter"], relayed, "schema_enforcement_failed"),
    (MODELS["openrouter"], relayed, "MALFORMED_FUNCTION_CALL"),
    (MODELS["responses"], responses, "something_new"),
]


@pytest.mark.parametrize(("model", "answer", "word"), FAILURES)
def test_a_failed_ending_is_an_error_and_its_code_never_runs(user, providers, model, answer, word):
    providers.queue(Raw(json.dumps(answer(word))), Reply("Done."))
    reply = ask(user, f"{model}:agent", max_tokens=100)
    assert reply.status_code == 502, reply.text
    assert word in reply.json()["error"]["message"]
    assert len(providers.requests) == 1
    assert "execution" not in {entry["kind"] for entry in user.call("GET", "/v1/usage")["data"]}


@pytest.mark.parametrize(
    ("model", "answer", "word", "finish"),
    [
        (GEMINI, gemini, "ESCALATION", "content_filter"),
        (LOCAL, chat, "sensitive", "content_filter"),
        (LOCAL, chat, "eos_token", "tool_calls"),
        (MODELS["openrouter"], relayed, "refusal", "content_filter"),
        (MODELS["openrouter"], relayed, "a_hosts_own_word", "tool_calls"),
    ],
)
def test_known_endings_keep_their_meaning(user, providers, model, answer, word, finish):
    """Only in translation, which the agent loop needs. Forwarded, a word stays as it is."""
    providers.queue(Raw(json.dumps(answer(word)).replace("run_code", TOOL["name"])))
    reply = ask(user, f"{model}:agent", tools=[{"type": "function", "function": TOOL}])
    assert reply.json()["choices"][0]["finish_reason"] == finish


@pytest.mark.parametrize(
    ("path", "request_body", "completion"),
    [
        (
            "/v1/chat/completions",
            {
                "messages": [{"role": "user", "content": "Hi"}],
                "tools": [{"type": "function", "function": TOOL}],
            },
            '"finish_reason":"tool_calls"',
        ),
        (
            "/v1/responses",
            {"input": "Hi", "tools": [{"type": "function", **TOOL}]},
            "response.output_item.done",
        ),
        (
            "/v1/messages",
            {
                "max_tokens": 100,
                "messages": [{"role": "user", "content": "Hi"}],
                "tools": [{"name": "look", "input_schema": {"type": "object"}}],
            },
            "content_block_stop",
        ),
    ],
)
def test_a_stream_never_completes_the_call_of_a_failed_answer(
    user, providers, path, request_body, completion
):
    answer = claude("schema_enforcement_failed")
    answer["content"][0]["name"] = TOOL["name"]
    providers.queue(
        events(
            {"type": "message_start", "message": {"usage": answer["usage"]}},
            {"type": "content_block_start", "index": 0, "content_block": answer["content"][0]},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": answer, "usage": answer["usage"]},
        )
    )
    text = user.post(path, json={"model": f"{CLAUDE}:agent", "stream": True, **request_body}).text
    assert "schema_enforcement_failed" in text
    assert completion not in text
