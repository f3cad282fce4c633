"""The limits on what is kept of a user's conversations, and on how much of it is looked up."""

import pytest
from harness import Gateway
from standin import MODELS, Call, Reply, wait_until

CONFIG = "[requests]\nkeep_turns_mb = 1\n[api]\nresponse_quota_mb = 1\n[sandbox]\npool_size = 0\n"
AGAIN = {"role": "user", "content": "Again."}


@pytest.fixture(scope="module")
def gateway(stand_in, tmp_path_factory):
    with Gateway(tmp_path_factory.mktemp("turns"), CONFIG, stand_in.env) as started:
        yield started


def ask(user, messages):
    body = {"model": f"{MODELS['openai']}:agent", "messages": messages}
    return user.call("POST", "/v1/chat/completions", body)["choices"][0]["message"]["content"]


def hide_a_round(user, providers, question, size):
    """A conversation with a round of `size` bytes behind its answer. The call lacks a language."""
    providers.queue(Reply(calls=[Call("run_code", {"code": "#" * size})]), Reply("Done."))
    asked = {"role": "user", "content": question}
    return [asked, {"role": "assistant", "content": ask(user, [asked])}]


def is_recalled(user, providers, conversation):
    ask(user, [*conversation, AGAIN])
    return bool(providers.requests[-1].tool_results)


def test_a_turn_that_is_too_large_is_answered_but_not_kept(user, providers):
    assert is_recalled(user, providers, hide_a_round(user, providers, "Small.", 60_000))
    assert not is_recalled(user, providers, hide_a_round(user, providers, "Large.", 70_000))


def test_a_users_oldest_turns_make_room(gateway, user, providers):
    other = gateway.new_user()
    of_other = hide_a_round(other, providers, "Mine.", 60_000)
    turns = [hide_a_round(user, providers, f"Number {n}.", 60_000) for n in range(22)]
    wait_until(lambda: not is_recalled(user, providers, turns[0]))
    assert is_recalled(user, providers, turns[-15])
    assert is_recalled(other, providers, of_other)


def test_a_turn_that_made_room_is_not_taken_for_a_later_twin(user, providers):
    turns = [hide_a_round(user, providers, f"Number {n}.", 60_000) for n in range(22)]
    wait_until(lambda: not is_recalled(user, providers, turns[0]))
    hide_a_round(user, providers, "Number 0.", 10)
    assert not is_recalled(user, providers, turns[0])


def test_answers_beyond_the_last_ten_thousand_are_let_go_in_steps(user, providers):
    first = hide_a_round(user, providers, "First.", 10)
    later = [AGAIN, {"role": "assistant", "content": "Yes."}]
    assert is_recalled(user, providers, first + later * 19_998)
    assert not is_recalled(user, providers, first + later * 19_999)


def test_a_users_oldest_responses_make_room(gateway, user, providers):
    def store(client):
        body = {"model": MODELS["openai"], "input": "x" * 200_000}
        return f"/v1/responses/{client.call('POST', '/v1/responses', body)['id']}"

    providers.responder = lambda _: Reply("Noted.")
    other = gateway.new_user()
    of_other = store(other)
    paths = [store(user) for _ in range(7)]
    wait_until(lambda: user.get(paths[0]).status_code == 404)
    assert (user.get(paths[-4]).status_code, other.get(of_other).status_code) == (200, 200)
