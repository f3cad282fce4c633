"""People and accounts by name, the audit log, and suspension, in Chromium."""

import csv
import io

import pytest
from account_support import NO_SANDBOX, admin
from console_support import SPANISH, admin_pages, section, table_of
from harness import Gateway
from paid_requests import chat, entries_of
from playwright.sync_api import expect
from released_database import ReleasedDatabase
from web_client import PASSWORD, WebUser, link_token
from web_page import (
    button,
    choose_from_menu,
    download,
    finish_dialog,
    message_box,
    serious_findings,
)

pytest_plugins = ["web_fixtures"]


@pytest.fixture
def open_admin(gateway, open_page):
    return admin_pages(gateway, open_page)


def users_of(gateway, account):
    return {
        user["name"]: user for user in entries_of(gateway.admin, f"/admin/accounts/{account}/users")
    }


def test_whoever_joins_through_the_default_row_is_named_and_can_be_removed(
    gateway, user, open_admin, open_page
):
    page = open_admin(f"accounts/{user.account_id}")
    button(page.get_by_role("row", name="default"), "Sign-in link").click()
    joining = open_page(page.get_by_role("dialog").locator("code").inner_text())
    joining.get_by_label("Username or email").fill("inés@example.com")
    joining.get_by_label("New password").fill(PASSWORD)
    button(joining, "Continue").click()
    message_box(joining).wait_for()

    page.reload()
    button(page.get_by_role("row", name="inés@example.com"), "Delete").click()
    finish_dialog(page, "Confirm")
    expect(button(page.get_by_role("row", name="default"), "Delete")).to_be_disabled()
    assert joining.request.get("/v1/credits").status == 401
    account = gateway.admin.call("GET", f"/admin/accounts/{user.account_id}")
    assert users_of(gateway, user.account_id)["default"]["id"] == account["default_user_id"]


def test_a_joiner_never_takes_a_colleagues_name_and_the_first_admin_stays(gateway):
    gateway.admin.call("POST", "/admin/accounts/owner/users", {"name": "Root"})
    first = users_of(gateway, "owner")["default"]["id"]
    WebUser(gateway).join(link_token(gateway, first), "root")
    [name] = [name for name, user in users_of(gateway, "owner").items() if user["id"] == first]
    assert name.startswith("root (")
    assert gateway.admin.delete(f"/admin/users/{first}").json()["error"]["code"] == "first_admin"


def test_an_upgrade_names_those_who_joined_earlier(tmp_path):
    gateway = Gateway(tmp_path, NO_SANDBOX)
    stored = ReleasedDatabase(gateway)
    for account in ("joined", "clash", "unused"):
        stored.account(account, account)
    stored.user("colleague", "clash", "Bo")
    for account, username in (("joined", "ada"), ("clash", "bo")):
        stored.insert(
            "web_logins", user_id=f"{account}_default", username=username, password_hash=""
        )
    stored.store()
    with gateway:
        names = [set(users_of(gateway, account)) for account in ("joined", "clash", "unused")]
        assert names == [{"ada"}, {"default", "Bo"}, {"default"}]
        assert (
            gateway.admin.post("/admin/accounts/joined/users", json={"name": "ADA"}).status_code
            == 409
        )


def test_the_audit_log_names_everyone_and_is_filtered(gateway, providers, open_admin):
    operator = WebUser.new(gateway, is_admin=True)
    account = operator.call("POST", "/admin/accounts", {"name": "Équipe Sud"})["id"]
    path = f"/admin/accounts/{account}"
    zoe = operator.call("POST", f"{path}/users", {"name": "Zoë"})["id"]
    limits = {"name": "laptop", "user_id": zoe, "spending_cap": "0.125"}
    gateway.admin.call("POST", f"{path}/keys", limits)
    admin(gateway, "topup", account, "5")
    operator.call("DELETE", f"/admin/users/{zoe}")

    page = open_admin("audit")
    page.get_by_label("Person, account or key").fill("ÉQUIPE")
    page.keyboard.press("Enter")
    expect(page.locator("tbody tr")).to_have_count(5)
    name = operator.session["username"]
    assert [(row["Who"], row["Details"].split("\n")) for row in table_of(page)] == [
        (name, ["Zoë · Équipe Sud"]),
        ("The command line", ["Équipe Sud", "Amount: $5.00"]),
        ("The admin key", ["laptop · Zoë · Équipe Sud", "Spending cap: $0.125 · Period: in all"]),
        (name, ["Zoë · Équipe Sud", "Member"]),
        (name, ["Équipe Sud"]),
    ]
    page.get_by_label("What").select_option(label="Key made")
    button(page, "Search").click()
    expect(page.locator("tbody tr")).to_have_count(1)
    _, export = download(page, page.get_by_role("link", name="CSV"))
    [row] = csv.DictReader(io.StringIO(export.decode("utf-8-sig")))
    assert (row["target_name"], row["user_name"]) == ("laptop", "Zoë")
    page.get_by_label("Last day").fill("2020-01-01")
    button(page, "Search").click()
    expect(page.get_by_text("No event matches")).to_be_visible()

    events = admin(gateway, "audit", "--name", "zoë", "--action", "user")["data"]
    assert [event["action"] for event in events] == ["user.delete", "user.create"]


def test_a_request_names_its_key(gateway, providers, user, open_admin):
    page = open_admin(f"requests/{chat(user).headers['x-request-id']}")
    expect(page.get_by_role("row", name="Key test", exact=True)).to_be_visible()


def test_suspending_the_owner_is_asked_first(gateway, open_admin):
    owner = gateway.admin.call("GET", "/admin/accounts/owner")["id"]
    page = open_admin(f"accounts/{owner}")
    choose_from_menu(page, "Suspend", menu="Account options").click()
    expect(page.get_by_role("dialog", name="Suspend owner?")).to_contain_text("admins included")
    assert gateway.admin.call("GET", "/admin/accounts/owner")["status"] == "active"
    finish_dialog(page, "Confirm")
    expect(section(page, "API keys").locator(".badge")).to_have_text("Suspended")
    choose_from_menu(page, "Resume", menu="Account options").click()
    expect(section(page, "API keys").locator(".badge")).to_have_text("Active")


def test_the_pages_fit_a_small_dark_spanish_phone(gateway, providers, user, open_admin):
    chat(user).raise_for_status()
    refund = {"entry_id": entries_of(user)[0]["id"], "reason": "Lenta"}
    gateway.admin.call("POST", f"/admin/accounts/{user.account_id}/refunds", refund)
    gateway.admin.call("PATCH", f"/admin/keys/{user.key_id}", {"spending_cap": "0.0001"})
    look = {"viewport": {"width": 320, "height": 640}, "color_scheme": "dark", **SPANISH}
    for place, sign, form in (
        ("audit", "Reembolso", None),
        ("spend", "Reembolsado", None),
        ("providers", "Operativo", "Añadir clave"),
        (f"accounts/{user.account_id}", "Tope alcanzado", "Editar límites"),
    ):
        page = open_admin(place, **look)
        page.get_by_text(sign).filter(visible=True).first.wait_for()
        expect(page.locator(".waiting")).to_have_count(0)
        assert serious_findings(page) == [], place
        cut_off = (
            "(tables) => tables.filter((table) => table.scrollWidth > table.clientWidth).length"
        )
        assert page.locator(".records").evaluate_all(cut_off) == 0, place
        if form:
            button(page, form).first.press("Enter")
            page.get_by_role("dialog").get_by_role("textbox").first.wait_for()
            assert serious_findings(page) == [], form
        page.close()
