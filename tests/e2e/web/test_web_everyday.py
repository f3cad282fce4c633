"""What happens to people in the chat: waits, slips, reloads and small screens."""

import re
from decimal import Decimal

from harness import Gateway
from playwright.sync_api import expect
from standin import MODELS, NO_RETRIES, Fault, Gate, Reply, Stall, Usage, wait_until
from web_client import PASSWORD, WebUser, query, runs
from web_page import (
    ask,
    button,
    drop_file,
    last_answer,
    message_box,
    send,
    serious_findings,
    switch,
)

pytest_plugins = ["web_fixtures"]


def pick(page, model):
    page.get_by_role("combobox", name="Search models").fill(model)
    page.keyboard.press("Enter")


def test_a_hanging_provider_is_named_with_the_time_and_each_fallback(page, providers):
    page.clock.install()
    providers.queue(Fault(503), Stall())
    send(page, "Hello")
    expect(last_answer(page)).to_contain_text(re.compile(r"\S+ gave no answer, so \S+ was asked"))
    wait_until(lambda: len(providers.requests) == 2)
    page.clock.fast_forward(65_000)
    waited_for = re.escape(providers.requests[1].model)
    expect(last_answer(page)).to_contain_text(
        re.compile(rf"Waiting for \S*{waited_for}: [6-9]\d s")
    )

    providers.queue(Reply("Here I am."))
    button(page, "Ask another model").click()
    pick(page, "anthropic/claude-haiku-4-5")
    expect(last_answer(page)).to_contain_text("Here I am.")
    assert providers.requests[-1].provider == "anthropic"


def test_a_double_click_on_send_gives_one_whole_answer(page, providers):
    gate = Gate(after=1)
    providers.queue(Reply("One whole answer.", gate=gate))
    message_box(page).fill("Hello")
    button(page, "Send").click()
    expect(last_answer(page)).to_contain_text("One")
    stops = []
    page.on("request", lambda sent: sent.url.endswith("/stop") and stops.append(sent))
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    gate.open()
    expect(page.locator(".receipt")).to_have_count(1)
    expect(last_answer(page)).to_contain_text("One whole answer.")
    assert (stops, len(providers.requests)) == ([], 1)


def test_a_draft_its_files_and_an_open_edit_are_kept(gateway, member, page, providers):
    ask(page, "First")
    here = page.url
    button(page, "Edit message").click()
    page.get_by_label("Edit your message").fill("First, reworded")
    drop_file(page, "notes.txt", b"some notes")
    expect(page.locator(".composer .chip.sent")).to_be_visible()
    message_box(page).fill("Half a thought")

    def lose_the_session():
        query(gateway, f"DELETE FROM web_sessions WHERE user_id = '{member.session['user_id']}'")
        page.evaluate("dispatchEvent(new Event('focus'))")
        expect(page.get_by_text("Your sign-in has ended.")).to_be_visible()
        page.get_by_label("Username").fill(member.session["username"])
        page.get_by_label("Password").fill(PASSWORD)
        page.keyboard.press("Enter")

    def look_elsewhere():
        page.get_by_role("link", name="Account", exact=True).click()
        page.get_by_role("link", name="New chat").click()
        expect(message_box(page)).to_have_value("")
        page.goto(here)

    for mishap in (page.reload, look_elsewhere, lose_the_session):
        mishap()
        expect(message_box(page)).to_have_value("Half a thought")
        expect(page.locator(".composer .chip")).to_contain_text("notes.txt")
        expect(page.get_by_label("Edit your message")).to_have_value("First, reworded")
    ask(page, "A whole thought")
    assert "some notes" in providers.requests[-1].last_text

    message_box(page).fill("For my eyes")
    button(page, "Sign out").click()
    expect(page.get_by_label("Username")).to_be_visible()
    assert "For my eyes" not in page.evaluate("JSON.stringify([sessionStorage, localStorage])")


def test_a_one_off_model_and_a_reload_change_nothing_unasked(page, providers):
    button(ask(page, "Hello"), "Answer with another model").click()
    pick(page, "anthropic/claude-haiku-4-5")
    expect(page.locator(".versions")).to_contain_text("2 / 2")
    button(page, "Answer again").click()
    expect(page.locator(".versions")).to_contain_text("3 / 3")
    assert providers.requests[-1].model == "claude-haiku-4-5"

    with page.expect_response(lambda reply: reply.request.method == "PATCH"):
        button(page, "Previous version").click()
    page.reload()
    expect(page.locator(".versions")).to_contain_text("2 / 3")
    expect(button(page, "Model: Auto")).to_be_visible()


def test_a_file_that_the_model_cannot_read_without_code_is_named_before_sending(page, providers):
    switch(page, "Run code").click()
    drop_file(page, "plain.csv", b"a,b\n1,2\n")
    drop_file(page, "book.xlsx", b"PK\x03\x04\x00\xff")
    warning = page.locator(".dock .notice")
    expect(warning).to_contain_text("only the name of book.xlsx, and")
    switch(page, "Run code").click()
    expect(warning).to_be_hidden()
    assert providers.requests == []


def test_credit_that_ends_between_rounds_is_not_blamed_on_python(gateway, providers, open_page):
    user = WebUser.new(gateway, credit="0.02")
    page = open_page(f"{gateway.url}/#/chat/{user.chat(model=MODELS['openai']).id}", user)
    reply = runs("print(1)")
    reply.usage = Usage(input=200_000, output=20)
    providers.queue(reply)
    answer = ask(page, "Count.")
    expect(answer).to_contain_text("Not run: the credit ran out")
    expect(answer).to_contain_text("Not enough credit for this answer")
    expect(answer.locator(".cost")).to_have_text("$0.02")


def test_an_answer_whose_server_died_shows_what_it_cost(tmp_path, providers, open_page):
    with Gateway(tmp_path, NO_RETRIES + "[credits]\nlease_s = 10\n", providers.env) as gateway:
        user = WebUser.new(gateway)
        chat = user.chat()
        providers.queue(runs("print(1)"), Reply("So far, so good.", gate=Gate(after=2)))
        chat.send("Count.")
        wait_until(lambda: "far" in str(chat.turns()[0]["answer"]))
        gateway.kill()
        gateway.start()
        page = open_page(f"{gateway.url}/#/chat/{chat.id}", user)
        expect(last_answer(page)).to_contain_text("The server restarted")
        cost = Decimal(page.locator(".cost").get_attribute("title").split()[1])
        assert cost == 10 - user.balance() > 0
        page.close()


def test_search_finds_a_runs_output_among_hundreds_of_chats(gateway, member, providers, open_page):
    providers.queue(runs("print('zanzi' + 'bar')"), Reply("Done."))
    member.chat().ask("The oldest")
    for number in range(320):
        member.chat(title=f"Chat {number}")
    page = open_page(gateway.url, member)
    page.get_by_role("searchbox").fill("zanzibar")
    expect(page.locator(".history a")).to_have_text(["The oldest"])


def test_the_smallest_phone_in_spanish_has_send_and_the_title(gateway, member, open_page):
    chat = member.chat(title="Ventas del año")
    size = {"width": 320, "height": 568}
    page = open_page(f"{gateway.url}/#/chat/{chat.id}", member, viewport=size, locale="es-ES")
    expect(button(page, "Enviar")).to_be_in_viewport(ratio=1)
    title = page.get_by_role("heading", name="Ventas del año")
    expect(title).to_have_css("opacity", "1")
    assert title.bounding_box()["width"] > 200
    assert serious_findings(page) == []


def test_an_early_turns_arrows_stay_where_they_are(gateway, member, providers, open_page):
    chat = member.chat()
    for lines in (3, 12):
        providers.responder = lambda _, lines=lines: Reply("A line.\n\n" * lines)
        chat.last_turn_id = ""
        for number in range(15):
            chat.ask(f"Question {number}", run_code=False)
    page = open_page(f"{gateway.url}/#/chat/{chat.id}", member)
    expect(page.locator(".turn")).to_have_count(15)
    page.locator(".thread").evaluate("thread => thread.scrollTo(0, 0)")
    expect(button(page, "Go to the end")).to_be_visible()
    button(page, "Previous version").click()
    expect(page.locator(".versions")).to_contain_text("1 / 2")
    expect(button(page, "Next version")).to_be_focused()
    expect(page.locator(".versions")).to_be_in_viewport()
    page.keyboard.press("Enter")
    expect(button(page, "Previous version")).to_be_focused()
    expect(page.locator(".versions")).to_be_in_viewport()
