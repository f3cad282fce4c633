"""All users share the operator's account at a provider, and none may reach another's objects."""

import json

import pytest
from forwarding_support import CHAT, CLAUDE, GPT, HELLO, MESSAGES, RESPONSES, post, saying
from sdk_clients import read_events
from standin import Reply

THEIRS = "theirs0123456789"
FILE, CONTAINER = f"file-{THEIRS}", f"cntr_{THEIRS}"
BY_FILE = {"type": "file", "file_id": FILE}
RESULT = {
    "type": "tool_result",
    "tool_use_id": "t",
    "content": [{"type": "image", "source": BY_FILE}],
}
MASKED = {"type": "image_generation", "input_image_mask": {"file_id": FILE}}
HOSTED_SHELL = {"type": "container_reference", "container_id": CONTAINER}
SPOKEN = {"role": "assistant", "content": "Hi", "audio": {"id": f"audio_{THEIRS}"}}
NAMING = [
    (CHAT, saying(CHAT, {"type": "file", "file": {"file_id": FILE}})),
    (CHAT, {"messages": [*HELLO, SPOKEN, *HELLO]}),
    (MESSAGES, saying(MESSAGES, {"type": "document", "source": BY_FILE})),
    (MESSAGES, saying(MESSAGES, {"type": "container_upload", "file_id": FILE})),
    (MESSAGES, saying(MESSAGES, {"type": "hologram", "source": BY_FILE})),
    (MESSAGES, saying(MESSAGES, RESULT)),
    (MESSAGES, {"container": CONTAINER}),
    (MESSAGES, {"container": {"id": CONTAINER}}),
    (MESSAGES, {"diagnostics": {"previous_message_id": f"msg_{THEIRS}"}}),
    (RESPONSES, saying(RESPONSES, {"type": "input_file", "file_id": FILE})),
    (RESPONSES, saying(RESPONSES, {"type": "input_image", "file_id": FILE})),
    (RESPONSES, {"previous_response_id": f"resp_{THEIRS}"}),
    (RESPONSES, {"conversation": f"conv_{THEIRS}"}),
    (RESPONSES, {"prompt": {"id": f"pmpt_{THEIRS}"}}),
    (RESPONSES, {"input": [{"type": "item_reference", "id": f"msg_{THEIRS}"}, *HELLO]}),
    (RESPONSES, {"input": [{"id": f"msg_{THEIRS}"}, *HELLO]}),
    (RESPONSES, {"input": [{"type": "reasoning", "id": f"rs_{THEIRS}", "summary": []}, *HELLO]}),
    (RESPONSES, {"input": [{"type": "image_generation_call", "id": f"ig_{THEIRS}"}, *HELLO]}),
    (RESPONSES, {"tools": [{"type": "file_search", "vector_store_ids": [f"vs_{THEIRS}"]}]}),
    (RESPONSES, {"tools": [{"type": "code_interpreter", "container": CONTAINER}]}),
    (RESPONSES, {"tools": [{"type": "shell", "environment": HOSTED_SHELL}]}),
    (RESPONSES, {"tools": [MASKED]}),
]
SIDE_ROUTES = {CHAT: [], MESSAGES: ["/count_tokens"], RESPONSES: ["/input_tokens", "/compact"]}


@pytest.mark.parametrize(("path", "fields"), NAMING)
def test_an_id_of_an_object_at_the_provider_never_gets_there(user, providers, path, fields):
    providers.strict = False
    model = {"model": CLAUDE if path == MESSAGES else "gpt-5.4"}
    body = {**model, "input" if path == RESPONSES else "messages": HELLO, **fields}
    replies = [post(user, path, **body)]
    replies += [user.post(path + route, json=body) for route in SIDE_ROUTES[path]]
    assert all(reply.status_code < 500 for reply in replies)
    assert THEIRS not in json.dumps([sent.body for sent in providers.requests])


def test_a_key_in_another_spelling_is_found_too(user, providers):
    body = {"model": GPT, **saying(RESPONSES, {"type": "input_file", "file_id": FILE})}
    reply = user.post(RESPONSES, content=json.dumps(body).replace("file_id", "file\\u005fid"))
    assert (reply.status_code, providers.requests) == (404, [])


@pytest.mark.parametrize("stream", [False, True])
def test_a_response_is_stored_here_for_its_owner_alone(gateway, user, providers, stream):
    providers.queue(Reply("The code is 4711.", reasoning="Hm."))
    reply = post(user, RESPONSES, model="gpt-5-mini", stream=stream)
    first = read_events(reply)[-1][1]["response"] if stream else reply.json()
    assert providers.requests[0].body["store"] is False
    follow_up = {"previous_response_id": first["id"], "input": "Again?"}
    by_item = {"input": [{"type": "item_reference", "id": first["output"][-1]["id"]}, *HELLO]}

    stranger = gateway.new_user()
    assert stranger.get(f"{RESPONSES}/{first['id']}").status_code == 404
    assert stranger.delete(f"{RESPONSES}/{first['id']}").status_code == 404
    for fields in (follow_up, by_item):
        assert post(stranger, RESPONSES, **fields).status_code in (400, 404)
    assert len(providers.requests) == 1

    assert user.call("GET", f"{RESPONSES}/{first['id']}")["output"] == first["output"]
    for model in ("gpt-5-mini", CLAUDE):
        for fields in (follow_up, by_item):
            assert post(user, RESPONSES, model=model, **fields).is_success
            assert "The code is 4711." in [turn.text for turn in providers.requests[-1].turns]
            assert "previous_response_id" not in providers.requests[-1].body
