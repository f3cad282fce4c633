"""Each conversation has one sandbox, and its model knows how that works."""

import pytest
from harness import Gateway
from sandbox_support import request_body, wait_until
from session_support import Sleeper
from standin import MODELS, NO_RETRIES, Call, Reply
from web_client import WebUser, runs

LIMITS = "[sandbox]\npool_size = 0\ntimeout_s = 1\nmemory_mb = 200\nmax_memory_mb = 600\n"


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, stand_in):
    with Gateway(tmp_path_factory.mktemp("gateway"), NO_RETRIES + LIMITS, stand_in.env) as running:
        yield running


class Talk:
    """A Chat Completions client that keeps only what stock clients keep."""

    def __init__(self, user, providers, **fields):
        self.user, self.providers, self.fields = user, providers, fields
        self.messages = []

    def turn(self, *cells, **arguments):
        """What the model is told of each cell."""
        calls = [{"language": "python", "code": code, **arguments} for code in cells]
        answer = Reply(f"Answer {id(self)}.{len(self.messages)}")
        self.providers.queue(*[Reply(calls=[Call("run_code", call)]) for call in calls], answer)
        self.messages.append({"role": "user", "content": "Go on."})
        body = {"model": f"{MODELS['openai']}:agent", "messages": self.messages, **self.fields}
        self.reply = self.user.call("POST", "/v1/chat/completions", body)
        content = self.reply["choices"][0]["message"]["content"]
        self.messages.append({"role": "assistant", "content": content})
        results = self.providers.requests[-1].tool_results
        return [result.text for result in results[len(results) - len(cells) :]]


@pytest.mark.parametrize("fields", [{}, {"workspace": "shared"}])
def test_variables_last_through_a_conversation_and_reach_no_other(user, providers, fields):
    first, second = Talk(user, providers, **fields), Talk(user, providers, **fields)
    assert "\n42\n" in first.turn("x = 41", "x + 1")[1]
    assert "NameError" in second.turn("x")[0]
    first.turn()
    assert "\n43\n" in first.turn("x + 2")[0]


def test_two_conversations_on_one_workspace_see_each_others_files(user, providers):
    first, second = (Talk(user, providers, workspace="shared") for _ in range(2))
    first.turn("from pathlib import Path; log = Path('log'); log.write_text('a')")
    second.turn("with open('log', 'a') as log: log.write('b')")
    first.turn("log.write_text(log.read_text() + 'c')")
    assert "'abc'" in second.turn("open('log').read()")[0]
    assert user.get("/v1/workspaces/shared/files/log").text == "abc"


def test_the_model_is_told_when_its_variables_are_gone(gateway, user, providers):
    talk = Talk(user, providers)
    assert "gone" not in talk.turn("x = 41; open('file', 'w').write('kept')")[0]
    gateway.restart()
    told, later = talk.turn("open('file').read()", "1")
    assert "'kept'" in told and "variables" in told and "gone" in told and "gone" not in later


def test_the_model_can_ask_for_time_and_memory_up_to_the_limits(user, providers):
    talk = Talk(user, providers)
    slow = "import time; x = 41; time.sleep(1.3)"
    assert "status: timeout" in talk.turn(slow)[0]
    offered = providers.requests[-1].body["tools"][0]["function"]["parameters"]["properties"]
    assert "at most 600" in offered["memory_mb"]["description"]
    assert "status: ok" in talk.turn(f"assert x; {slow}", timeout_s=30, memory_mb=None)[0]

    large = "len(b'x' * (300 << 20))"
    assert "at most 600" in talk.turn(large, memory_mb=601)[0]
    assert "status: memory" in talk.turn(f"held = b'x' * (300 << 20); {slow}", timeout_s=30)[0]
    assert "status: ok" in talk.turn(large, memory_mb=600, timeout_s=30)[0]


def test_rich_results_reach_the_model_and_the_client(user, providers):
    talk = Talk(user, providers)
    code = "import pandas, matplotlib.pyplot as plt; plt.plot([1]); plt.show()\n"
    (told,) = talk.turn(code + "pandas.DataFrame({'city': ['Lima']})", timeout_s=30)
    assert "Lima" in told and len(providers.requests[-1].media) == 1
    chart, table = talk.reply["sandgate"]["executions"][0]["results"]
    assert chart["file"] == "figure_1.png"
    assert table["main"] and "<td>Lima</td>" in table["data"]["text/html"]


def test_a_web_conversation_has_one_sandbox_until_it_is_deleted(gateway, user, providers):
    person = WebUser.new(gateway)
    chat, other = (person.chat(workspace="shared") for _ in range(2))
    sleeper = Sleeper(gateway)
    providers.queue(runs(f"x=41; {sleeper.bash}", "bash"), Reply("Set."))
    chat.ask("Set it.")
    for conversation, printed in [(other, "\nunset\n"), (chat, "\n41\n")]:
        providers.queue(runs("echo ${x-unset}", "bash"), Reply("Read."))
        conversation.ask("Read it.")
        assert printed in providers.requests[-1].tool_results[-1].text

    edited = request_body("echo $x", "bash", workspace="shared", conversation=chat.id)
    assert person.call("POST", "/v1/executions", edited)["stdout"] == "41\n"
    assert user.post("/v1/executions", json=edited).status_code == 403
    assert sleeper.pids()
    person.call("DELETE", chat.path)
    wait_until(lambda: not sleeper.pids())
