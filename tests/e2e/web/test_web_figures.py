"""Money, dates and the state of keys on the account and admin pages, in Chromium."""

import itertools
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from console_support import LOS_ANGELES, admin_pages, section, table_of
from harness import Client
from paid_requests import chat, entries_of, limited_key, use_all_of_the_cap
from playwright.sync_api import expect
from web_client import WebUser
from web_page import button, finish_dialog, submit_dialog

pytest_plugins = ["web_fixtures"]
LATER_YEAR = datetime.now(UTC).year + 2


@pytest.fixture
def open_admin(gateway, open_page):
    return admin_pages(gateway, open_page)


@pytest.fixture(autouse=True)
def known_costs(providers):
    providers.responder = use_all_of_the_cap


def money(text):
    return Decimal(text.replace("$", "").replace(",", ""))


def test_a_members_figures_add_up_with_a_refund_and_a_colleagues_charges(
    gateway, member, open_page
):
    account = f"/admin/accounts/{member.session['account_id']}"
    colleague = Client(gateway.url, gateway.admin.call("POST", f"{account}/keys", {})["key"])
    for client in (member, colleague, colleague, member):
        chat(client).raise_for_status()
    refund = {"entry_id": entries_of(member)[0]["id"], "amount": "0.0005", "reason": "Slow"}
    gateway.admin.call("POST", f"{account}/refunds", refund)

    page = open_page(f"{gateway.url}/#/account/usage", member)
    rows = table_of(section(page, "Activity"))
    kinds = ["Refund", "Answer", "Other members' activity", "Answer", "Top-up"]
    assert [row["What"] for row in rows] == kinds
    for newer, older in itertools.pairwise(rows):
        assert money(older["Balance"]) + money(newer["Amount"]) == money(newer["Balance"])
    assert money(rows[0]["Balance"]) == member.balance() == Decimal("9.99248")
    expect(page.locator(".figure", has_text="Balance")).to_contain_text("$9.99248")
    [row] = table_of(section(page, "Spending"))
    assert (row["Charged"], row["Refunded"], row["Spent"]) == ("$0.00401", "$0.00050", "$0.00351")
    expect(page.locator(".figure", has_text="Spent")).to_contain_text("$0.00351")


def test_namesakes_have_a_row_each(gateway, open_admin):
    twins = [gateway.new_user(), gateway.new_user()]
    for calls, twin in enumerate(twins, 1):
        gateway.admin.call("PATCH", f"/admin/accounts/{twin.account_id}", {"name": "Twin"})
        for _ in range(calls):
            chat(twin).raise_for_status()
    names = [f"Twin (…{twin.account_id[-6:]})" for twin in twins]

    page = open_admin("spend")
    button(page, "By account").click()
    expect(page.get_by_role("row", name=names[0])).to_contain_text("$0.002005")
    expect(page.get_by_role("row", name=names[1])).to_contain_text("$0.004010")
    button(page, "By person").click()
    expect(page.get_by_role("row", name="test (key) · Twin")).to_have_count(2)
    page.get_by_role("link", name="Accounts").click()
    expect(page.get_by_role("link", name="Twin")).to_have_text(names)


def test_a_charge_has_one_date_far_from_greenwich(gateway, providers, open_page):
    person = WebUser.new(gateway)
    chat(person).raise_for_status()
    time = datetime.fromisoformat(entries_of(person)[0]["created_at"])
    # At any hour, one of these zones has another date than UTC.
    for zone in ("Pacific/Pago_Pago", "Pacific/Kiritimati"):
        page = open_page(f"{gateway.url}/#/account/usage", person, timezone_id=zone)
        day = f"{time:%b} {time.day}"
        when = table_of(section(page, "Activity"))[0]["When"]
        assert when.startswith(f"{day},") and when.endswith("UTC")
        expect(page.locator(".bars-plot > div:has(span)")).to_have_attribute(
            "title", f"{day}: $0.002005"
        )
        expect(section(page, "Spending")).to_contain_text("Days and times are in UTC.")


def test_an_expiry_lasts_through_the_chosen_day(gateway, user, open_admin):
    day, end = f"{LATER_YEAR}-01-15", datetime(LATER_YEAR, 1, 16, 7, 59, 59, tzinfo=UTC)
    shown = f"Jan 15, {LATER_YEAR}, 11:59 PM PST"
    page = open_admin(f"accounts/{user.account_id}", **LOS_ANGELES)
    button(page, "Edit limits").click()
    finish_dialog(page, "Save", {"Expires": day})
    expect(section(page, "API keys")).to_contain_text(f"until {shown}")
    key = gateway.admin.call("GET", f"/admin/keys/{user.key_id}")
    assert datetime.fromisoformat(key["expires_at"]) == end
    button(page, "Edit limits").click()
    expect(page.get_by_label("Expires")).to_have_value(day)

    page.goto("/#/admin/vouchers")
    button(page, "New vouchers").click()
    submit_dialog(page, "Create", {"Amount": "1", "Expires": day}).locator(".copyable").wait_for()
    page.keyboard.press("Escape")
    expect(page.get_by_role("cell", name=shown)).to_be_visible()


def test_a_key_at_its_cap_is_refused_and_shown_as_such(gateway, user, open_admin):
    capped = limited_key(gateway, user, name="capped", spending_cap="1")
    chat(capped).raise_for_status()
    key_id = entries_of(capped)[0]["key_id"]
    gateway.admin.call("PATCH", f"/admin/keys/{key_id}", {"spending_cap": "0.002006"})
    refusal = chat(capped, model="auto")
    assert (refusal.status_code, refusal.json()["error"]["code"]) == (402, "spending_cap_reached")

    page = open_admin(f"accounts/{user.account_id}")
    row = section(page, "API keys").get_by_role("row", name="capped")
    expect(row.locator(".badge")).to_have_text("Cap reached")
    expect(row).to_contain_text("$0.000001 left")
    button(row, "Edit limits").click()
    finish_dialog(page, "Save", {"Spending cap": "5"})
    expect(row.locator(".badge")).to_have_text("Active")
