"""Summaries, web search, tools, ratings and private answers, in Chromium."""

from decimal import Decimal

import pytest
from harness import Gateway
from playwright.sync_api import expect
from standin import MODELS, NO_RETRIES, Call, Cite, Fault, Page, Reply, Search, Usage, wait_until
from tool_server import HEADER, tool_server
from web_client import WebUser, all_sent, runs
from web_page import (
    ask,
    button,
    drop_file,
    findings_everywhere,
    finish_dialog,
    last_answer,
    press,
    send,
    switch,
)

pytest_plugins = ["web_fixtures"]

SMALL = "openai/small"
TABLE = "Load orders.csv and plot the mean price per category."
SALARIES = b"name,salary\nAna Ruiz,51234\nLuis Gil,48765\n"


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, stand_in):
    config = NO_RETRIES + (
        f'[models."{SMALL}"]\ninput = 1\noutput = 2\ncontext = 16000\nmax_output = 2000\n'
        'capabilities = ["tools"]\n[routing]\nexplore = 0\n[sandbox]\npool_size = 0\n'
    )
    with Gateway(tmp_path_factory.mktemp("gateway"), config, stand_in.env) as running:
        yield running


def open_chat(open_page, gateway, member, chat):
    return open_page(f"{gateway.url}/#/chat/{chat.id}", member)


def is_summary(sent):
    return "memory of a long conversation" in sent.system


def long_chat(member, providers, turns, **options):
    """Each turn is about 2,000 tokens."""
    providers.responder = lambda sent: Reply("The gist is 4711." if is_summary(sent) else "Noted.")
    chat = member.chat()
    for number in range(turns):
        turn = chat.ask(f"Part {number}: " + "lorem ipsum " * 650, **{"model": SMALL, **options})
        assert turn["status"] == "done", turn["answer"]
    return chat


def test_a_long_conversation_goes_on_with_a_summary(gateway, member, providers, open_page):
    providers.queue(runs("secret_number = 42\nopen('kept.txt', 'w').write('file')"))
    chat = long_chat(member, providers, 5)
    assert not any(map(is_summary, providers.requests))
    page = open_chat(open_page, gateway, member, chat)
    before = member.balance()
    answer = ask(page, "More: " + "dolor sit " * 1700)

    summary, question = providers.requests[-2:]
    assert "Part 0" in summary.last_text
    assert "The gist is 4711." in question.turns[0].text
    assert "Part 0" not in str(question.body)
    assert "Part 4" in str(question.body)
    press(answer.get_by_text("The earlier messages were summarised for the model ($"))
    expect(answer).to_contain_text("The gist is 4711.")
    cost = Decimal(answer.locator(".cost").get_attribute("title").split()[1])
    assert cost == before - member.balance()
    assert len(member.call("GET", "/v1/usage")["data"]) == 9
    expect(page.locator(".bubble").first).to_contain_text("Part 0")
    assert findings_everywhere(page) == []

    providers.queue(runs("print(secret_number, open('kept.txt').read())"))
    expect(ask(page, "Go on.").locator(".output")).to_contain_text("42 file")
    assert providers.requests[-1].turns[: len(question.turns) - 1] == question.turns[:-1]


def test_a_history_far_beyond_the_limit_is_summarised_in_pieces(member, providers):
    chat = long_chat(member, providers, 12, model=MODELS["openai"])
    assert chat.ask("And now?", model=SMALL)["status"] == "done"
    pieces = list(filter(is_summary, providers.requests))
    assert len(pieces) > 2
    assert all(f"Part {n}:" in "".join(piece.last_text for piece in pieces) for n in range(10))
    assert "The gist is 4711." in pieces[-1].last_text


def test_a_providers_refusal_of_the_length_leads_to_a_summary(member, providers):
    chat = long_chat(member, providers, 3)
    providers.queue(Fault(kind="context"))
    turn = chat.ask("And now?", model=SMALL)
    assert [part["type"] for part in turn["answer"]["parts"]] == ["summary", "text"]


def test_a_dear_model_gets_a_summary_before_the_answers_cost_limit(gateway, providers):
    member = WebUser.new(gateway, credit="500")
    providers.responder = lambda sent: Reply("The gist." if is_summary(sent) else "Noted.")
    chat = member.chat()
    for _ in range(8):
        turn = chat.ask("lorem ipsum " * 10_000, model="claude-fable-5-2")
        assert turn["status"] == "done", turn["answer"]
    assert any(map(is_summary, providers.requests))
    assert not any(map(is_summary, providers.requests[:2]))


def test_the_paid_pieces_of_a_failed_summary_are_kept(member, providers):
    chat = long_chat(member, providers, 12, model=MODELS["openai"])
    providers.queue(Reply("The start is 1234."), Fault(503))
    assert chat.ask("And now?", model=SMALL)["status"] == "failed"
    providers.requests.clear()
    assert chat.ask("Again.", model=SMALL)["status"] == "done"
    assert "The start is 1234." in providers.requests[0].last_text
    assert "Part 0:" not in all_sent(providers)
    assert all(f"Part {n}:" in all_sent(providers) for n in range(3, 12))


@pytest.mark.parametrize("ending", [Fault(503), Reply("The user wants to", finish="length")])
def test_a_failed_summary_loses_nothing(member, providers, ending):
    chat = long_chat(member, providers, 6)
    providers.requests.clear()
    providers.queue(ending)
    assert chat.ask("dolor sit " * 1000, model=SMALL)["status"] == "failed"
    assert chat.ask("Again.", model=SMALL)["status"] == "done"
    assert "Part 0" in providers.requests[1].last_text
    assert "dolor sit" in str(providers.requests[-1].body)


def test_a_summary_from_before_privacy_is_not_sent_again(member, providers):
    chat = long_chat(member, providers, 8)
    assert "4711" in str(providers.requests[-1].body)
    chat.ask("Now in private.", keep_data_in_sandbox=True)
    assert "4711" not in str(providers.requests[-1].body)


@pytest.mark.parametrize("model", ["auto", MODELS["anthropic"], "gemini/gemini-3.8-flash"])
def test_web_search_shows_its_sources_and_its_cost(gateway, member, providers, open_page, model):
    page = open_chat(open_page, gateway, member, member.chat(model=model))
    ask(page, "Hello")
    assert providers.requests[-1].hosted == {}

    news = Page("https://news.example/rain", "Rain <b>today</b>")
    trap = Page("javascript:alert(1)", "Trap")
    cites = [Cite("It rains", news), Cite("in Lugo", trap)]
    providers.queue(
        Reply("It rains in Lugo.", uses=[Search("lugo rain", [news, trap])], citations=cites)
    )
    press(switch(page, "Web search"))
    answer = ask(page, "What is the weather in Lugo?")
    expect(answer).to_contain_text("Searched the web")
    expect(answer.locator(".sources a")).to_have_text([news.title])
    expect(answer.locator(".sources a")).to_have_attribute("href", news.url)
    cost = "$0.005" if model == "auto" else "$0.01"  # The stand-in for OpenRouter states less.
    expect(answer.locator(".receipt")).to_contain_text(f"of which web searches (1): {cost}")
    assert findings_everywhere(page) == []

    switch(page, "Keep my data in the sandbox").click()
    expect(switch(page, "Web search")).to_be_disabled()
    ask(page, "And tomorrow?")
    assert providers.requests[-1].hosted == {}


def test_the_server_neither_searches_nor_calls_tools_in_private(gateway, member, providers):
    path = f"/admin/accounts/{member.session['account_id']}/mcp-servers/crm"
    with tool_server() as (url, _):
        gateway.admin.call("PUT", path, {"url": url, "header": HEADER})
        member.chat(keep_data_in_sandbox=True).ask("Hi", web_search=True, tool_servers=["crm"])
    assert (providers.requests[0].hosted, list(providers.requests[0].tools)) == ({}, ["run_code"])


def test_an_admin_adds_a_server_and_its_writing_tools_wait_for_approval(
    gateway, providers, open_page
):
    admin = WebUser.new(gateway, is_admin=True)
    page = open_page(f"{gateway.url}/#/admin/accounts/{admin.session['account_id']}", admin)
    with tool_server() as (url, calls):
        button(page, "Add an MCP server").click()
        finish_dialog(page, "Connect", {"Name": "crm", "Address": url, "Header": HEADER})
        expect(page.get_by_role("row", name="crm")).to_contain_text("erase")
        assert findings_everywhere(page) == []
        page.get_by_role("link", name="New chat").click()
        expect(switch(page, "Tools")).to_be_checked()

        # The model gives each call the same id, which must not let one approval pass for two.
        erase = [
            Reply(calls=[Call("mcp__crm__erase", {"name": name}, "call_1")])
            for name in ("Ana", "Luis")
        ]
        providers.queue(
            Reply(calls=[Call("mcp__crm__find", {"name": "Ana"})]), *erase, Reply("One left.")
        )
        send(page, "Erase Ana and Luis.")
        waiting = page.locator(".tool-call", has=button(page, "Allow"))
        expect(waiting).to_contain_text('"Ana"')
        assert calls == [("find", "Ana")]
        assert findings_everywhere(page) == []
        page.reload()
        press(button(page, "Allow"))
        expect(waiting).to_contain_text('"Luis"')
        press(button(page, "Decline"))
        expect(last_answer(page)).to_contain_text("One left.")
        assert calls == [("find", "Ana"), ("erase", "Ana")]
        assert "did not allow" in providers.requests[-1].tool_results[-1].text
        page.locator(".tool-call summary").first.click()
        expect(page.locator(".tool-call").first).to_contain_text("<img src=x")

        providers.queue(erase[1])
        send(page, "Luis after all.")
        expect(waiting).to_be_visible()
        button(page, "Stop").click()
        expect(last_answer(page)).to_contain_text("You stopped this answer.")
        assert len(calls) == 2


def test_private_mode_shows_what_leaves_and_releases_an_output(page, providers):
    switch(page, "Keep my data in the sandbox").click()
    drop_file(page, "pay.csv", SALARIES)
    outgoing = page.locator(".outgoing pre")
    expect(outgoing).to_contain_text("text,#")
    shown = outgoing.text_content()
    assert providers.requests == []
    assert findings_everywhere(page) == []

    code = "import pandas as pd\nprint('total', pd.read_csv('pay.csv').iloc[:, 1].sum())"
    providers.queue(runs(code), Reply("See above."), Reply("You pay 99,999 in all."))
    answer = ask(page, "What is the total?")
    assert providers.requests[0].turns[0].text.startswith(f"What is the total?\n\n{shown}")
    assert "99999" not in all_sent(providers)

    press(button(answer, "Share this output with the model"))
    expect(last_answer(page)).to_contain_text("You pay 99,999 in all.")
    expect(last_answer(page)).to_contain_text("Only the output that you shared left the sandbox")
    assert "total 99999" in providers.requests[-1].last_text
    assert "Ana" not in all_sent(providers)


def test_the_router_reads_only_what_the_person_typed(member, providers):
    chat = member.chat(keep_data_in_sandbox=True)
    chat.ask(
        "Write a poem about the sea, in the voice of an old sailor.", model="auto", run_code=False
    )
    follow_up = chat.ask("make it shorter", model="auto", run_code=False)
    assert follow_up["answer"]["route"]["reason"].startswith("writing (from an earlier turn)")


def test_thumbs_and_answering_again_teach_the_router(gateway, providers, open_page):
    admin = WebUser.new(gateway, is_admin=True)
    page = open_page(gateway.url, admin)
    providers.responder = lambda _: Reply("Done.", usage=Usage(input=20_000, output=500))

    def judged():
        report = gateway.admin.call(
            "GET", f"/admin/routing/evidence?account={admin.session['account_id']}"
        )
        return round(max(each["judged"] for each in report["tasks"]["data_analysis"]), 1)

    press(button(ask(page, TABLE), "Answer again"))
    expect(page.locator(".versions")).to_contain_text("2 / 2")
    assert judged() == 0.6
    press(button(page, "Bad answer"))
    wait_until(lambda: judged() == 1.6)
    page.reload()
    expect(button(page, "Bad answer")).to_have_attribute("aria-pressed", "true")

    vendor = providers.requests[-1].provider

    page.goto(f"{gateway.url}/#/admin/routing")
    page.get_by_label("Account", exact=True).select_option(admin.session["account_id"])
    expect(page.get_by_role("row", name="Answers judged: 2.")).to_contain_text("LiveBench")
    expect(page.get_by_role("img", name="Quality against cost")).to_contain_text("auto-cheap")
    expect(page.locator(".figure", has_text="Requests")).to_contain_text("2")
    expect(page.locator(".figure", has_text="Estimated saving")).to_contain_text("$0.36")
    page.get_by_label("Vendors that Auto must not use").fill(vendor)
    button(page, "Save").click()
    expect(page.get_by_role("row", name="Answers judged")).to_have_count(0)
    assert findings_everywhere(page) == []
