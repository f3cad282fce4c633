"""Pages that show the present state, after a change and on coming back to them, in Chromium."""

import pytest
from account_support import NO_SANDBOX
from console_support import admin_pages, come_back, section
from harness import Gateway
from paid_requests import chat, use_all_of_the_cap
from playwright.sync_api import expect
from standin import KEYS, MODELS, NO_RETRIES, Fault
from web_page import button, drop_file, finish_dialog, submit_dialog

pytest_plugins = ["web_fixtures"]


@pytest.fixture
def open_admin(gateway, open_page):
    return admin_pages(gateway, open_page)


@pytest.fixture
def keyless(tmp_path, providers):
    env = {name: url for name, url in providers.env.items() if name.endswith("_BASE_URL")}
    with Gateway(tmp_path, NO_SANDBOX + NO_RETRIES, env) as started:
        yield started


def test_a_removed_persons_key_shows_as_revoked_at_once(user, open_admin):
    page = open_admin(f"accounts/{user.account_id}")
    status = section(page, "API keys").locator(".badge")
    expect(status).to_have_text("Active")
    button(page.get_by_role("row", name="test (key)"), "Delete").click()
    finish_dialog(page, "Confirm")
    expect(status).to_have_text("Revoked")


def test_totals_catch_up_on_coming_back(gateway, providers, member, open_page):
    providers.responder = use_all_of_the_cap
    page = open_page(f"{gateway.url}/#/account/usage", member)
    expect(page.get_by_text("Nothing was spent in this period")).to_be_visible()
    chat(member).raise_for_status()
    come_back(page)
    expect(page.locator(".figure", has_text="Spent")).to_contain_text("$0.002005")
    expect(section(page, "Activity")).to_contain_text("$9.997995")


def test_a_refresh_keeps_opened_pages_and_typed_text_even_if_it_fails(gateway, user, open_admin):
    path = f"/admin/accounts/{user.account_id}"
    for number in range(20):
        gateway.admin.call("POST", f"{path}/topups", {"amount": "1", "reason": f"No. {number}"})
    page = open_admin(f"accounts/{user.account_id}")
    rows = section(page, "Activity").locator("tbody tr")
    button(page, "Show more").click()
    expect(rows).to_have_count(21)
    page.get_by_label("One host per line").fill("half.typ")

    page.route(f"**{path}", lambda route: route.abort(), times=1)
    gateway.admin.call("POST", f"{path}/topups", {"amount": "2"})
    come_back(page)
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    expect(rows).to_have_count(22)
    button(page, "Try again").click()
    expect(page.locator(".figure", has_text="Balance")).to_contain_text("$122.00")
    expect(page.get_by_label("One host per line")).to_have_value("half.typ")


def test_coming_back_does_not_pay_for_an_excerpt_again(page, member):
    page.get_by_role("switch", name="Keep my data in the sandbox").click()
    drop_file(page, "people.csv", b"name,age\nAna,54\n")
    button(page, "Choose rows to share").click()
    page.get_by_role("dialog").get_by_role("checkbox").first.wait_for()
    expect(page.locator(".outgoing pre")).to_be_attached()
    charges = member.call("GET", "/v1/usage")["data"]
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.evaluate("fetch('/v1/credits')")
    come_back(page)
    # Long enough for a view that does load again to have asked.
    page.wait_for_timeout(500)
    assert asked and not [url for url in asked if url.endswith(("excerpts", "preview"))]
    assert member.call("GET", "/v1/usage")["data"] == charges


def test_a_providers_card_forgets_a_test_that_no_longer_holds(keyless, providers, open_page):
    page = admin_pages(keyless, open_page)("providers")
    card = page.get_by_role("group", name="Anthropic")
    button(card, "Add key").click()
    finish_dialog(page, "Save and test", {"API key": KEYS["anthropic"]})
    expect(card).to_contain_text("The connection works.")

    providers.responder = lambda _: Fault(kind="bad_key")
    assert chat(keyless.new_user(), model=MODELS["anthropic"]).status_code == 502
    come_back(page)
    expect(card.locator(".notice")).to_contain_text("rejected")

    button(card, "Delete").click()
    finish_dialog(page, "Confirm")
    expect(card).to_contain_text("Not connected")
    expect(card.locator(".notice")).to_have_count(0)
    page.close()


def test_a_mistyped_key_does_not_replace_a_good_one(keyless, open_page):
    good = KEYS["anthropic"]
    before = keyless.admin.call("PUT", "/admin/providers/anthropic/keys", {"keys": [good]})
    page = admin_pages(keyless, open_page)("providers")
    card = page.get_by_role("group", name="Anthropic")
    button(card, "Replace key").click()
    for typed in (good[1:], f"{good}-2, {good[1:]}"):
        with page.expect_response("**/keys"):
            dialog = submit_dialog(page, "Save and test", {"API key": typed})
        expect(dialog.get_by_role("alert")).to_contain_text("nothing was changed")
        assert keyless.admin.call("GET", "/admin/providers/anthropic") == before
    assert chat(keyless.new_user(), model=MODELS["anthropic"]).is_success

    dialog.get_by_label("Save it even if the test fails").check()
    finish_dialog(page, "Save and test", {"API key": good[1:]})
    expect(card.get_by_role("alert")).to_contain_text("The last test failed")
    page.close()
