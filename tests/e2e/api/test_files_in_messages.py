"""A file in a message, by its id or inline, with the code tool and without."""

import base64

import pytest
from code_tool_support import (
    MODEL,
    SALES,
    VENDORS_MODELS,
    assert_only_grew,
    code,
    interpreter,
    picture,
    respond,
    send,
    upload,
)
from documents import pdf_of
from standin import Call, Reply


def as_block(kind, file):
    return {"type": kind, "source": {"type": "file", "file_id": file}}


ASKING = {
    "chat/completions": ("messages", lambda _, file: {"type": "file", "file": {"file_id": file}}),
    "responses": (
        "input",
        lambda kind, file: {"type": f"input_{kind.replace('document', 'file')}", "file_id": file},
    ),
    "messages": ("messages", as_block),
}


def ask_about(user, dialect, model, kind, file):
    field, part = ASKING[dialect]
    body = {"model": model, field: [{"role": "user", "content": [part(kind, file)]}]}
    return user.post(f"/v1/{dialect}", json=body | {"max_tokens": 99} if field != "input" else body)


@pytest.mark.parametrize("model", VENDORS_MODELS)
@pytest.mark.parametrize("dialect", ASKING)
def test_a_file_id_is_an_image_or_a_document_and_stays_here(user, providers, dialect, model):
    for kind, name, content, mime in [
        ("image", "red.png", picture(), "image/png"),
        ("document", "paper.pdf", pdf_of(1), "application/pdf"),
        ("document", "sales.csv", SALES, None),
    ]:
        file = upload(user, name, content)
        reply = ask_about(user, dialect, model, kind, file)
        assert reply.status_code == 200, reply.text
        received = providers.requests[-1]
        assert file not in str(received.body)
        if mime:
            assert received.media == [f"data:{mime};base64,{base64.b64encode(content).decode()}"]
        else:
            assert "south,30" in str(received.body)


def test_a_file_that_no_model_reads_goes_to_the_sandbox_or_is_refused(user, providers):
    file = upload(user, "book.xlsx", b"PK\x03\x04\x00\xff")
    refused = ask_about(user, "responses", MODEL, "document", file)
    assert (refused.status_code, "code tool" in refused.text) == (400, True)
    providers.queue(code("wc -c < book.xlsx"), Reply("Six bytes."))
    message = {"role": "user", "content": [{"type": "input_file", "file_id": file}]}
    assert respond(user, tools=[interpreter()], input=[message]).output[0].outputs[0].logs == "6\n"


@pytest.mark.parametrize("model", VENDORS_MODELS[:2])
@pytest.mark.parametrize("dialect", ASKING)
def test_another_users_file_is_not_found(gateway, user, providers, dialect, model):
    file = upload(user)
    assert ask_about(gateway.new_user(), dialect, model, "document", file).status_code == 404
    assert providers.requests == []


def test_a_file_id_in_a_tools_result_and_in_a_stored_response_is_the_image(user, providers):
    file, model = upload(user, "red.png", picture()), VENDORS_MODELS[0]
    tools = [
        {"type": "function", "name": "look", "parameters": {"type": "object"}, "strict": False}
    ]
    providers.queue(Reply(calls=[Call("look", {})]))
    first = respond(user, model=model, tools=tools, input="Look.")
    seen = [{"type": "input_image", "file_id": file}]
    result = {"type": "function_call_output", "call_id": first.output[-1].call_id, "output": seen}
    second = respond(user, model=model, tools=tools, input=[result], previous_response_id=first.id)
    respond(user, model=model, tools=tools, input="And?", previous_response_id=second.id)
    for request in providers.requests[1:]:
        assert base64.b64encode(picture()).decode() in str(request.body)


def test_the_model_is_told_which_upload_has_which_name(user, providers):
    old, new = upload(user, content=b"old"), upload(user, content=b"new")
    blocks = [{"type": "container_upload", "file_id": file} for file in (old, new)]
    send(user, [{"role": "user", "content": blocks}])
    told = providers.requests[0].turns[0].text
    assert f'{old} is "sales.csv"' in told and f'{new} is "sales-2.csv"' in told


def inline(mime, content):
    return f"data:{mime};base64,{base64.b64encode(content).decode()}"


@pytest.mark.parametrize(
    ("store", "listed"),
    [(True, "book.xlsx input.png long.csv sales.csv"), (False, "book.xlsx long.csv")],
)
def test_inline_files_are_in_the_container_once(user, providers, store, listed):
    files = {
        "../book.xlsx": inline("application/vnd.ms-excel", b"PK\x03\x04\x00\xff"),
        "long.csv": inline("text/csv", b"too,long\n" * 10_000),
        "sales.csv": inline("text/csv", SALES),
    }
    parts = [{"type": "input_file", "filename": name, "file_data": files[name]} for name in files]
    parts.append({"type": "input_image", "image_url": inline("image/png", picture())})
    history = [{"role": "user", "content": parts}]
    for _ in range(2):
        providers.queue(code("echo $(ls) $(wc -c < book.xlsx)"), Reply("Listed."))
        items = respond(user, tools=[interpreter()], input=history, store=store).output
        (call,) = [item for item in items if item.type == "code_interpreter_call"]
        assert call.outputs[0].logs == f"{listed} 6\n"
        history += [*(item.to_dict() for item in items), {"role": "user", "content": "Again."}]
    first = providers.requests[0]
    assert "south,30" in str(first.body) and "too,long" not in str(first.body)
    assert len(first.media) == 1
    assert_only_grew(providers)
