"""Projects and personal instructions."""

import pytest
from playwright.sync_api import expect
from standin import Reply
from web_client import WebUser, runs
from web_page import (
    ask,
    button,
    choose_from_menu,
    drop_file,
    findings_everywhere,
    finish_dialog,
    press,
    submit_dialog,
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
