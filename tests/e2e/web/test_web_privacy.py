"""Keeping data in the sandbox: what leaves, who approves it, and whose setting it is."""

import json
import re
import subprocess

import make_fixture as stored
import pytest
from harness import Gateway
from playwright.sync_api import expect
from standin import Reply
from web_client import Chat, WebUser, all_sent, briefing_of, runs, workbook
from web_page import (
    PHONE,
    ask,
    button,
    drop_file,
    finish_dialog,
    message_box,
    serious_findings,
)

pytest_plugins = ["web_fixtures"]

PAY = b"employee,salary\nZebulon,71234.5\nQuillon,65432.25\n"
PATIENT = [["Paciente", "Ana Ejemplo"], ["Edad", 54], ["Peso", 61.5]]
FILES = {
    "a.xlsx": workbook(PATIENT, title="Quillon"),
    "b.csv": b"Paciente,Ana Ejemplo\nEdad,54\n",
    "c.csv": b"Zebulon,guilty,away\nQuillon,cleared,5\n",
    "d.csv": b"Debts of Zebulon\n71234\n65432\n",
    "e.csv": "Zebulon;Łódź\n17/03/1984;-71234,5\n".encode("cp1250"),
    "f.txt": PAY.decode().encode("utf-16"),
}
WORDS = ("Paciente", "Ejemplo", "Edad", "Zebulon", "Quillon", "guilty", "salary", "71234", "xa3")


def leaked(providers):
    return [word for word in WORDS if word in all_sent(providers)]


def private_switch(page):
    return page.get_by_role("switch", name="Keep my data in the sandbox")


@pytest.mark.parametrize("run_code", [True, False])
def test_no_text_of_a_file_leaves_unapproved(member, providers, run_code):
    chat = member.chat()
    names = [chat.upload(name, content) for name, content in FILES.items()]
    turn = chat.ask("Analyse.", attachments=names, keep_data_in_sandbox=True, run_code=run_code)

    assert turn["status"] == "done"
    assert leaked(providers) == []
    for form in ("row 2: [text, number]", "line 2: text,#\n", "line 2: #/#/#;#,#\n", "not UTF-8"):
        assert (form in briefing_of(turn)) == run_code


def test_the_form_of_a_table_does_not_tell_its_length(member):
    chat = member.chat()
    name = chat.upload("a.csv", b"x,1\n" * 4321)
    briefing = briefing_of(chat.ask("Count.", attachments=[name], keep_data_in_sandbox=True))
    assert "a later line: text,#" in briefing
    assert "43" not in briefing


def test_what_was_approved_is_sent_though_the_file_has_changed(member, providers):
    chat = member.chat(keep_data_in_sandbox=True)
    name = chat.upload("pay.csv", PAY)
    header, *_ = member.call("POST", f"{chat.path}/excerpts", {"path": name})["lines"]
    assert header == '"pay.csv" line 1: employee,salary'
    assert providers.requests == []

    chat.upload(name, FILES["b.csv"])
    chat.ask("Analyse.", attachments=[name], approved_lines=[header])
    assert header in providers.requests[0].turns[0].text
    assert leaked(providers) == ["salary"]


def test_the_user_sees_and_approves_the_rows_that_leave(page, providers):
    private_switch(page).click()
    drop_file(page, "pay.csv", PAY)
    expect(ask(page, "Analyse.")).to_contain_text("Data stayed in the sandbox")
    assert leaked(providers) == []

    header = '"pay.csv" line 1: employee,salary'
    button(page, "Choose rows to share").click()
    page.get_by_label(header).check()
    expect(page.get_by_role("dialog").locator(".approved-text")).to_have_text(header)
    page.set_viewport_size(PHONE)
    assert serious_findings(page) == []
    finish_dialog(page, "Approve")
    expect(page.locator(".composer .approved-text")).to_have_text(header)
    expect(ask(page, "Here.")).to_contain_text("Only the rows that you approved left the sandbox")
    assert header in providers.requests[-1].last_text
    assert leaked(providers) == ["salary"]
    expect(page.locator(".approved-text")).to_have_count(0)


def test_an_approval_ends_when_its_attachment_is_removed(page, providers):
    private_switch(page).click()
    drop_file(page, "pay.csv", PAY)
    button(page, "Choose rows to share").click()
    page.get_by_label("Zebulon").check()
    finish_dialog(page, "Approve")
    button(page, "Remove pay.csv").click()
    finish_dialog(page, "Confirm")
    drop_file(page, "pay.csv", b"a,b\n")
    ask(page, "Analyse.")
    assert leaked(providers) == []


def test_only_changing_the_conversation_switches_privacy_off(member, providers):
    chat = member.chat()
    chat.ask("First.", keep_data_in_sandbox=True, run_code=False)
    member.call("PATCH", chat.path, {"title": "Renamed"})
    providers.queue(runs("cat pay.csv", "bash"), Reply("Shown."))
    chat.ask("Again.", attachments=[chat.upload("pay.csv", PAY)], keep_data_in_sandbox=False)
    assert leaked(providers) == []

    assert member.call("PATCH", chat.path, {"keep_data_in_sandbox": False})["title"] == "Renamed"
    chat.ask("Openly.", attachments=["pay.csv"], run_code=False)
    assert "Zebulon" in leaked(providers)


def test_a_new_chat_with_only_an_attachment_stays_private(gateway, page, member, providers):
    other = member.chat(title="Other")
    private_switch(page).click()
    drop_file(page, "pay.csv", PAY)
    expect(page.locator(".chip.sent")).to_be_visible()
    private_url = page.url

    page.goto(f"{gateway.url}/#/chat/{other.id}")
    expect(page).to_have_title(re.compile("Other"))
    private_switch(page).set_checked(True)
    private_switch(page).set_checked(False)
    page.goto(private_url)
    expect(page).not_to_have_title(re.compile("Other"))
    providers.queue(runs("cat pay.csv", "bash"), Reply("Shown."))
    ask(page, "Show it.")
    assert leaked(providers) == []
    expect(private_switch(page)).to_be_checked()


def test_a_tab_that_has_not_heard_of_the_switch_sends_privately(
    gateway, member, providers, open_page
):
    chat = member.chat()
    stale, other = (open_page(f"{gateway.url}/#/chat/{chat.id}", member) for _ in range(2))
    message_box(stale).wait_for()
    private_switch(other).click()
    ask(other, "Privately.")

    drop_file(stale, "pay.csv", PAY)
    message_box(stale).fill("Analyse.")
    button(stale, "Send").click()
    expect(stale.get_by_text("Data stayed in the sandbox").last).to_be_visible()
    assert len(providers.requests) == 2
    assert leaked(providers) == []
    expect(private_switch(stale)).to_be_checked()


def test_a_private_conversation_of_the_first_release_resends_no_column_names(tmp_path, providers):
    """Its one turn was private, told the model of FILES["b.csv"], and drew plot.svg."""
    archive = stored.FIXTURES / "format-1-private-chat.tar.gz"
    subprocess.run(["tar", "-xf", archive, "-C", tmp_path], check=True)
    facts = json.loads((tmp_path / "facts.json").read_text())
    env = {**providers.env, **stored.ENVIRONMENT, "SANDGATE_DATABASE_URL": None}
    with Gateway(tmp_path, stored.CONFIG, env) as gateway:
        person = WebUser(gateway).sign_in(facts["username"])
        chat = Chat(person, person.call("GET", facts["conversation"]))
        [old] = chat.turns()
        assert "Ana Ejemplo" in briefing_of(old)
        [chart] = old["answer"]["parts"][1]["charts"]
        assert person.get(f"{chat.path}/charts/{chart['id']}").content == b"drawn"

        turn = chat.ask("Go on.", parent_id=old["id"])
    assert leaked(providers) == []
    assert turn["prompt"]["keep_data_in_sandbox"]
    assert "line 2: text,#" in providers.requests[0].last_text
