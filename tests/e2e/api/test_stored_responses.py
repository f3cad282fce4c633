"""The Responses API's stored conversations."""

import sqlite3
from contextlib import closing

import openai
import postgres
import pytest
from harness import Gateway
from sdk_clients import openai_client
from standin import MODELS, Call, Reply, wait_until

pytestmark = pytest.mark.usefixtures("providers")

MODEL = MODELS["openai"]


def respond(user, text, after=None, **fields):
    previous_id = after.id if after else None
    return openai_client(user).responses.create(
        model=MODEL, input=text, previous_response_id=previous_id, **fields
    )


def texts_of(request):
    return [turn.text for turn in request.turns]


def run_sql(gateway, statement):
    """The first value of the result, as text."""
    if url := gateway.env.get("SANDGATE_DATABASE_URL"):
        return postgres.psql(url, statement)
    path = gateway.data / "sandgate.db"
    with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as database:
        row = database.execute(statement).fetchone()
    return str(row[0]) if row else ""


def stored_count(gateway, response):
    return int(run_sql(gateway, f"SELECT COUNT(*) FROM responses WHERE id = '{response.id}'"))


def age(gateway, response, days):
    earlier = f"created_at - {days * 86_400_000}"
    run_sql(gateway, f"UPDATE responses SET created_at = {earlier} WHERE id = '{response.id}'")


def test_a_conversation_goes_on_and_branches(user, providers):
    providers.responder = lambda request: Reply(request.last_text.upper())
    first = respond(user, "one", instructions="Shout.")
    second = respond(user, "two", first)
    respond(user, "three", second, instructions="Whisper.")
    respond(user, "other", first)
    assert second.previous_response_id == first.id
    assert texts_of(providers.requests[2]) == ["one", "ONE", "two", "TWO", "three"]
    assert texts_of(providers.requests[3]) == ["one", "ONE", "other"]
    assert [sent.system for sent in providers.requests] == ["Shout.", "", "Whisper.", ""]


def test_a_confirmed_response_is_encrypted_and_survives_a_crash(gateway, user, providers):
    providers.queue(Reply("the-secret-answer"))
    metadata = {"note": "the-secret-note, which is no tag"}
    with openai_client(user).responses.stream(
        model=MODEL, input="the-secret-question", metadata=metadata
    ) as stream:
        sent = stream.get_final_response()
    gateway.kill()
    files = [path for path in gateway.data.rglob("*") if path.is_file()]
    content = b"".join(path.read_bytes() for path in [*files, gateway.log_file])
    gateway.start()
    assert b"the-secret" not in content
    assert "SANDGATE_DATABASE_URL" in gateway.env or sent.id.encode() in content
    kept = openai_client(user).responses.retrieve(sent.id)
    assert (kept.output_text, kept.metadata) == ("the-secret-answer", metadata)
    assert (kept.usage, kept.output[0].id) == (sent.usage, sent.output[0].id)


def assert_gone(user, response):
    responses = openai_client(user).responses
    for action in (responses.retrieve, responses.delete):
        with pytest.raises(openai.NotFoundError):
            action(response.id)
    with pytest.raises(openai.BadRequestError) as raised:
        respond(user, "more", response)
    error = raised.value
    assert (error.param, error.code) == ("previous_response_id", "previous_response_not_found")
    with pytest.raises(openai.NotFoundError):
        respond(user, [{"type": "item_reference", "id": response.output[0].id}])


def test_nothing_is_stored_on_request(gateway, user):
    response = respond(user, "one", store=False)
    assert_gone(user, response)
    assert stored_count(gateway, response) == 0


def test_another_user_cannot_reach_a_response(gateway, user):
    response = respond(user, "one")
    assert_gone(gateway.new_user(), response)
    assert openai_client(user).responses.retrieve(response.id).id == response.id


def test_a_deleted_response_is_gone_from_its_conversation(gateway, user):
    first = respond(user, "one")
    second = respond(user, "two", first)
    assert user.call("DELETE", f"/v1/responses/{first.id}")["deleted"]
    assert_gone(user, first)
    assert (stored_count(gateway, first), stored_count(gateway, second)) == (0, 1)
    with pytest.raises(openai.BadRequestError, match=f"{first.id} was deleted"):
        respond(user, "three", second)


def test_items_can_be_sent_by_reference(user, providers):
    providers.queue(Reply("Looking.", calls=[Call("f", {"a": 1}, "c1")]))
    tools = [{"type": "function", "name": "f", "parameters": None, "strict": None}]
    first = respond(user, "one", tools=tools)
    references = [{"type": "item_reference", "id": item.id} for item in first.output]
    result = {"type": "function_call_output", "call_id": "c1", "output": "two"}
    respond(user, [{"role": "user", "content": "one"}, *references, result], tools=tools)
    turn = providers.requests[-1].turns[1]
    assert (turn.text, turn.calls) == ("Looking.", [Call("f", {"a": 1}, "c1")])


def test_an_answer_that_cannot_be_stored_says_so(gateway, user):
    run_sql(gateway, "ALTER TABLE responses RENAME TO hidden_responses")
    try:
        response = respond(user, "one")
    finally:
        run_sql(gateway, "ALTER TABLE hidden_responses RENAME TO responses")
    assert response.output_text and response.store is False


def test_a_conversation_is_kept_for_thirty_days_after_its_newest_response(gateway, user):
    idle, began_long_ago = respond(user, "idle"), respond(user, "one")
    recent = respond(user, "two", began_long_ago)
    for response, days in ((idle, 31), (began_long_ago, 90), (recent, 29)):
        age(gateway, response, days)
    assert_gone(user, idle)
    gateway.restart()
    wait_until(lambda: stored_count(gateway, idle) == 0)
    assert respond(user, "three", recent).status == "completed"


def test_the_retention_can_be_set(tmp_path, providers):
    config = "[api]\nresponse_retention_s = 0.5\n"
    with Gateway(tmp_path, config, providers.env) as gateway:
        response = respond(gateway.new_user(), "one")
        assert response.store
        wait_until(lambda: stored_count(gateway, response) == 0)


def test_a_stored_conversation_counts_against_the_memory_budget(tmp_path, providers):
    with Gateway(tmp_path, "[server]\nmemory_budget_mb = 16\n", providers.env) as gateway:
        user = gateway.new_user()
        picture = {"type": "input_image", "image_url": "data:image/png;base64," + "A" * 2_000_000}
        response = None
        for _ in range(2):
            response = respond(user, [{"role": "user", "content": [picture]}], response)
        with pytest.raises(openai.APIStatusError, match="413.*memory_budget_mb"):
            respond(user, [{"role": "user", "content": [picture]}], response)


def test_deleting_the_account_erases_its_responses(gateway, user):
    own, others = respond(user, "one"), respond(gateway.new_user(), "one")
    gateway.admin.call("DELETE", f"/admin/accounts/{user.account_id}")
    wait_until(lambda: stored_count(gateway, own) == 0)
    assert stored_count(gateway, others) == 1
