"""Projects and personal instructions."""

import pytest
from playwright.sync_api import expect
from standin import Reply
from web_client import WebUser, all_sent, runs
from web_page import (
    ask,
    button,
    choose_from_menu,
    drop_file,
    findings_everywhere,
    finish_dialog,
    press,
    submit_dialog,
    switch,
)

pytest_plugins = ["web_fixtures"]


def save_instructions(page, text):
    page.get_by_label("Instructions", exact=True).fill(text)
    press(button(page, "Save"))
    expect(page.get_by_text("Saved.")).to_be_visible()
    button(page, "Dismiss").click()


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def test_a_projects_conversations_share_instructions_and_files(gateway, page, providers):
    page.goto(f"{gateway.url}/#/account/settings")
    save_instructions(page, "Call me Doctor.")
    press(button(page, "New project"))
    finish_dialog(page, "Create", {"Name": "Budget <2027>"})
    expect(page.get_by_role("heading", name="Budget <2027>")).to_be_visible()
    save_instructions(page, "Use euros.")
    press(link(page, "New chat in this project"))
    drop_file(page, "rates.txt", b"rate 1.17")
    ask(page, "First")

    link(page, "Budget <2027>").click()
    link(page, "New chat in this project").click()
    providers.queue(runs("cat rates.txt", "bash"), Reply("Read."))
    expect(ask(page, "Second").locator(".output")).to_contain_text("rate 1.17")
    assert all(text in providers.requests[-1].system for text in ("Call me Doctor.", "Use euros."))

    link(page, "New chat").click()
    ask(page, "Outside")
    assert "Call me Doctor." in providers.requests[-1].system
    assert "euros" not in providers.requests[-1].system
    assert "rates.txt" not in str(providers.requests[-1].body)
    choose_from_menu(page, "Move to a project").click()
    page.get_by_label("Project", exact=True).select_option(label="Budget <2027>")
    expect(submit_dialog(page, "Save")).to_be_hidden()
    ask(page, "Inside")
    assert "Use euros." in providers.requests[-1].system

    link(page, "Budget <2027>").click()
    expect(page.locator(".page tbody a")).to_have_text(["Outside", "Second", "First"])
    assert findings_everywhere(page) == []
    button(page, "Delete").click()
    finish_dialog(page, "Confirm")
    link(page, "Second").click()
    providers.queue(runs("cat rates.txt", "bash"), Reply("Read."))
    expect(page.locator(".receipt")).to_have_count(1)
    expect(ask(page, "Still there?").locator(".output")).to_contain_text("rate 1.17")
    assert "euros" not in providers.requests[-1].system


def test_a_project_is_its_users_alone_and_is_encrypted(gateway, member):
    project = member.call("POST", "/web/projects", {"name": "Zanzibar", "instructions": "Quokka"})
    other = WebUser.new(gateway)
    assert other.call("GET", "/web/projects")["data"] == []
    for method, path, body in [
        ("PATCH", f"/web/projects/{project['id']}", {"name": "Mine"}),
        ("DELETE", f"/web/projects/{project['id']}", None),
        ("POST", "/web/conversations", {"project_id": project["id"]}),
    ]:
        assert other.request(method, path, json=body).status_code == 404
    stored = b"".join(file.read_bytes() for file in gateway.data.glob("sandgate.db*"))
    assert b"Zanzibar" not in stored
    assert b"Quokka" not in stored


@pytest.mark.parametrize("body", [{}, {"name": " "}, {"name": "A", "instructions": "x" * 40_000}])
def test_a_faulty_project_is_refused(member, body):
    assert member.post("/web/projects", json=body).status_code == 400


def new_project(member):
    return member.call("POST", "/web/projects", {"name": "Pay"})["id"]


def test_privacy_covers_the_conversations_that_share_a_projects_files(member, providers):
    project = new_project(member)
    older, private = (member.chat(project_id=project) for _ in range(2))
    providers.queue(runs("open('Ana Ruiz 51234.txt', 'w')"), Reply("Done."))
    private.ask("Split it.", keep_data_in_sandbox=True)
    providers.requests.clear()
    older.ask("Hi")
    for chat in (older, private):
        member.call("DELETE", f"/web/conversations/{chat.id}")
    newer = member.chat(project_id=project, keep_data_in_sandbox=False)
    newer.ask("Hi")
    assert "51234" not in all_sent(providers)

    member.call("PATCH", f"/web/conversations/{newer.id}", {"keep_data_in_sandbox": False})
    member.chat(project_id=project).ask("Hi")
    assert "51234" in all_sent(providers)


def test_the_page_says_when_the_model_misses_a_projects_files(gateway, member, open_page):
    chat = member.chat(project_id=new_project(member))
    page = open_page(f"{gateway.url}/#/chat/{chat.id}", member)
    switch(page, "Keep my data in the sandbox").click()
    expect(page.get_by_text("The switch turns on for the whole project.")).to_be_visible()
    switch(page, "Run code").click()
    expect(page.get_by_text("the model cannot read the project's files")).to_be_visible()


def test_a_conversation_takes_its_files_into_a_project_and_replaces_none(member, providers):
    def move_with_file(content):
        chat = member.chat()
        providers.queue(runs(f"printf {content} > rates.txt", "bash"), Reply("Saved."))
        chat.ask("Save it.")
        path = f"/web/conversations/{chat.id}"
        return chat, member.request("PATCH", path, json={"project_id": project})

    project = new_project(member)
    first, _ = move_with_file("one")
    assert move_with_file("one")[1].status_code == 200
    refused = move_with_file("two")[1]
    assert refused.status_code == 409
    assert "rates.txt" in refused.text
    providers.queue(runs("echo is $(cat rates.txt)", "bash"), Reply("Read."))
    first.ask("Read it.", attachments=["rates.txt"])
    assert "is one" in providers.requests[-1].tool_results[-1].text
