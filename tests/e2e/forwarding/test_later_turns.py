"""A forwarded conversation goes on: with files, pictures, other vendors and another account."""

import json

import pytest
from forwarding_support import CHAT, CLAUDE, HELLO, MESSAGES, RESPONSES, post, saying
from standin import Call, Drawing, Raw, Reply

GPT = "gpt-5.4"
PNG = b"\x89PNG\r\n\x1a\n" + bytes(24)
PDF = b"%PDF-1.4\n%%EOF"
LOOK = [{"type": "function", "name": "look", "parameters": {"type": "object"}}]
FOREIGN = json.dumps({"error": {"message": "Not ours.", "code": "invalid_encrypted_content"}})


def upload(user, name, content):
    sent = {"data": {"purpose": "user_data"}, "files": {"file": (name, content)}}
    return user.post("/v1/files", **sent).raise_for_status().json()["id"]


def respond(user, **fields):
    reply = post(user, RESPONSES, **{"model": GPT, **fields})
    assert reply.status_code == 200, reply.text
    return reply.json()


def result_of(response, output="Seen."):
    call_id = response["output"][-1]["call_id"]
    return {"type": "function_call_output", "call_id": call_id, "output": output}


@pytest.mark.parametrize(
    ("path", "name", "block"),
    [
        (MESSAGES, "a.png", {"type": "image", "source": {"type": "file", "file_id": "ID"}}),
        (MESSAGES, "a.pdf", {"type": "document", "source": {"type": "file", "file_id": "ID"}}),
        (RESPONSES, "a.png", {"type": "input_image", "file_id": "ID"}),
        (RESPONSES, "a.pdf", {"type": "input_file", "file_id": "ID"}),
        (CHAT, "a.pdf", {"type": "file", "file": {"file_id": "ID"}}),
    ],
)
def test_a_request_with_ones_own_file_is_forwarded(gateway, user, providers, path, name, block):
    providers.strict = False
    file_id = upload(user, name, PNG if name == "a.png" else PDF)
    fields = saying(path, json.loads(json.dumps(block).replace("ID", file_id))) | {"novelty": 1}
    assert post(user, path, **fields).is_success
    assert post(gateway.new_user(), path, **fields).status_code == 404
    (sent,) = providers.requests
    assert sent.media[0].startswith("data:image/png" if name == "a.png" else "data:application/pdf")
    assert (sent.body["novelty"], file_id in json.dumps(sent.body)) == (1, False)


def test_a_compacted_conversation_takes_a_file_and_goes_on(user, providers):
    compacted = user.call("POST", f"{RESPONSES}/compact", {"model": GPT, "input": HELLO})["output"]
    picture = {"type": "input_image", "file_id": upload(user, "a.png", PNG)}
    first = respond(user, input=compacted + saying(RESPONSES, picture)["input"])
    respond(user, previous_response_id=first["id"], truncation="auto")
    last = providers.requests[-1]
    assert (last.body["input"][0], last.body["truncation"]) == (compacted[0], "auto")
    assert len(last.media) == 1


def test_a_picture_that_openai_drew_can_be_edited(user, providers):
    tools = [{"type": "image_generation"}]
    providers.queue(Reply("Here.", uses=[Drawing()]))
    first = respond(user, tools=tools)
    stub = {"type": "image_generation_call", "id": first["output"][0]["id"]}
    for fields in (
        {"previous_response_id": first["id"]},
        {"input": [*HELLO, *first["output"], *HELLO]},
        {"input": [stub, *HELLO]},
    ):
        respond(user, tools=tools, **fields)
        assert providers.requests[-1].media == [f"data:image/png;base64,{Drawing().base64}"]


def test_openais_reasoning_comes_back_after_another_vendors_turn(user, providers):
    providers.queue(Reply(reasoning="Hm.", calls=[Call("look")]), Reply(calls=[Call("look")]))
    fields = {"tools": LOOK, "reasoning": {"effort": "low"}}
    first = respond(user, **fields)
    second = respond(
        user, model=CLAUDE, previous_response_id=first["id"], input=[result_of(first)], **fields
    )
    respond(user, previous_response_id=second["id"], input=[result_of(second)], **fields)
    assert first["output"][0]["encrypted_content"] in json.dumps(providers.requests[2].body)


def test_reasoning_that_the_provider_cannot_read_is_left_out_with_its_ids(user, providers):
    providers.strict = False
    providers.queue(Reply(reasoning="Hm.", calls=[Call("look")]), Raw(FOREIGN, 400))
    first = respond(user, tools=LOOK, reasoning={"effort": "low"})
    respond(user, tools=LOOK, input=[*HELLO, *first["output"], result_of(first)])
    items = providers.requests[2].body["input"]
    assert [item.get("type") for item in items] == [None, "function_call", "function_call_output"]
    assert not any("id" in item for item in items)


def test_a_translated_request_also_goes_on_without_unreadable_reasoning(user, providers):
    foreign = {"type": "reasoning", "summary": [], "encrypted_content": "A" * 48}
    answer = {"role": "assistant", "content": "Hi."}
    respond(user, model="gpt-5-pro:agent", input=[*HELLO, foreign, answer, *HELLO])
    assert "could not be verified" in providers.requests.pop(0).refusal
    assert "A" * 48 not in json.dumps(providers.requests[0].body)


def test_the_container_of_claudes_web_tools_is_left_out(user, providers):
    tools = [{"type": "web_search_20260209", "name": "web_search"}]
    reply = post(user, MESSAGES, model="claude", tools=tools, container="container_011")
    assert reply.headers["x-sandgate-dropped"] == "container"
    assert providers.requests[0].hosted["web_search"]["type"] == "web_search_20260209"


@pytest.mark.parametrize(("model", "cap"), [(GPT, 64_000), ("gpt-4.1-mini", 16_000)])
def test_a_request_without_a_cap_has_room_for_its_reasoning(user, providers, model, cap):
    respond(user, model=model)
    assert providers.requests[0].cap == cap
