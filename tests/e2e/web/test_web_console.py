"""Sign-in, the account pages and the admin pages, in Chromium."""

import re
import zipfile
from decimal import Decimal
from io import BytesIO

import pytest
from harness import Client, Gateway
from playwright.sync_api import expect
from standin import KEYS
from web_client import PASSWORD, WebUser
from web_page import (
    PHONE,
    ask,
    button,
    choose_from_menu,
    download,
    finish_dialog,
    last_answer,
    message_box,
    serious_findings,
    submit_dialog,
)

pytest_plugins = ["web_fixtures"]

PAGES = [
    *(f"account/{name}" for name in ("usage", "files", "keys", "secrets", "settings")),
    *(
        f"admin/{name}"
        for name in ("spend", "accounts", "vouchers", "providers", "models", "routing", "audit")
    ),
]


@pytest.fixture
def admin(gateway, providers):
    return WebUser.new(gateway, is_admin=True)


def join(page, username):
    page.get_by_label("Username or email").fill(username)
    page.get_by_label("New password").fill(PASSWORD)
    page.keyboard.press("Enter")


def test_the_first_start_leads_to_the_demo_and_to_a_first_provider(tmp_path, providers, open_page):
    no_keys = {name: url for name, url in providers.env.items() if name.endswith("_BASE_URL")}
    with Gateway(tmp_path, env=no_keys) as gateway:
        page = open_page(re.search(r"\S+/#/join/\w+", gateway.greeting).group())
        expect(page.get_by_role("heading", name="Set up your admin sign-in")).to_be_visible()
        join(page, "ada")
        button(page, "Try the demo").click()
        expect(last_answer(page).get_by_role("img", name="Chart: chart.png")).to_be_visible()

        page.get_by_role("link", name="New chat").click()
        page.get_by_role("link", name="Add a provider").click()
        card = page.get_by_role("group", name="Anthropic")
        button(card, "Add key").click()
        finish_dialog(page, "Save and test", {"API key": KEYS["anthropic"]})
        expect(card).to_contain_text("The connection works.")
        expect(card).to_contain_text("Healthy")
        assert KEYS["anthropic"] not in page.content()

        page.get_by_role("link", name="New chat").click()
        expect(button(page, "Model: Auto")).to_be_visible()
        expect(ask(page, "Hello")).to_contain_text("Hello from the stand-in.")
        page.close()


def test_without_a_sandbox_chat_goes_on_and_says_why(tmp_path, providers, open_page):
    with Gateway(tmp_path, "[sandbox]\nenabled = false\n", providers.env) as gateway:
        user = WebUser.new(gateway)
        page = open_page(gateway.url, user)
        expect(page.get_by_text("Code cannot run on this server")).to_be_visible()
        expect(page.get_by_text(user.session["sandbox_problem"])).to_be_visible()
        expect(page.get_by_role("switch", name="Run code")).to_be_disabled()
        expect(page.locator(".privacy-line")).to_contain_text("whole attached files")
        with page.expect_file_chooser() as chooser:
            button(page, "Attach files").click()
        chooser.value.set_files({"name": "a.csv", "mimeType": "text/csv", "buffer": b"x,y\n1,2"})
        expect(ask(page, "Hello")).to_contain_text("Hello from the stand-in.")
        assert "x,y\n1,2" in providers.requests[0].last_text
        page.close()


def test_signing_in_asking_and_signing_out_by_keyboard(gateway, member, open_page):
    page = open_page(gateway.url)
    page.get_by_label("Username or email").wait_for()
    assert serious_findings(page) == []
    for text in (member.session["username"], "not the password"):
        page.keyboard.press("Tab")
        page.keyboard.type(text)
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("The username or password is wrong.")

    page.keyboard.press("Control+a")
    page.keyboard.type(f"{PASSWORD}\n")
    expect(message_box(page)).to_be_focused()
    assert page.evaluate("document.cookie") == ""
    assert serious_findings(page) == []
    page.keyboard.type("Hello\n")
    expect(last_answer(page)).to_contain_text("Hello from the stand-in.")
    expect(page.get_by_role("link", name="Admin")).to_have_count(0)

    button(page, "Sign out").press("Enter")
    expect(page.get_by_role("heading", name="Sign in to Sandgate")).to_be_visible()
    assert page.request.get("/v1/credits").status == 401


def test_an_admin_makes_an_account_tops_it_up_and_invites_someone(gateway, admin, open_page):
    page = open_page(f"{gateway.url}/#/admin/accounts", admin)
    button(page, "New account").click()
    finish_dialog(page, "Create", {"Name": "<i>Research</i>"})
    expect(page.get_by_role("heading", name="<i>Research</i>")).to_be_visible()

    button(page, "Add credit").click()
    dialog = submit_dialog(page, "Add credit", {"Amount": "1,000", "Reason": "March budget"})
    expect(dialog.get_by_role("alert")).to_contain_text("amount")
    finish_dialog(page, "Add credit", {"Amount": "25,50"})
    expect(page.get_by_role("row", name="March budget")).to_contain_text("+$25.50")
    account = f"/admin/accounts/{page.url.rpartition('/')[2]}"
    assert Decimal(gateway.admin.call("GET", account)["balance"]) == Decimal("25.50")

    page.get_by_label("One host per line").fill("api.example.com\n*.example.org")
    button(page, "Save").click()
    expect(page.get_by_text("Saved.")).to_be_visible()
    assert sorted(admin.call("GET", f"{account}/hosts")["hosts"]) == [
        "*.example.org",
        "api.example.com",
    ]

    button(page, "Invite someone").click()
    dialog = submit_dialog(page, "Create link", {"Name or email": "grace@example.com"})
    invited = open_page(dialog.locator(".copyable code").inner_text())
    join(invited, "grace@example.com")
    expect(invited.locator(".balance")).to_have_text("$25.50")

    page.keyboard.press("Escape")
    choose_from_menu(page, "Suspend", menu="Account options").click()
    finish_dialog(page, "Confirm")
    expect(page.get_by_text("Suspended").first).to_be_visible()
    page.get_by_role("link", name="Audit log").click()
    expect(page.get_by_role("row", name="sign_in_link.issue").first).to_be_visible()


def test_an_admin_prices_a_model_that_was_charged_provisionally(gateway, admin, user, open_page):
    question = {"model": "gpt-9", "messages": [{"role": "user", "content": "Hi"}]}
    user.call("POST", "/v1/chat/completions", question)
    before = user.balance()
    page = open_page(f"{gateway.url}/#/admin/models", admin)
    button(page, "Set its price").click()
    finish_dialog(page, "Save", {"Input": "0,125", "Output": "2"})
    expect(page.get_by_role("row", name="openai/gpt-9")).to_contain_text("set here")
    expect(button(page, "Set its price")).to_have_count(0)
    assert user.call("GET", "/v1/models/gpt-9")["pricing"]["input"] == "0.125"
    assert user.balance() > before


def test_an_admin_adds_a_model_and_sees_why_a_refresh_failed(tmp_path, providers, open_page):
    (tmp_path / "feed.json").write_text("<html>")
    config = f'[catalogue]\nsource = "{tmp_path}/feed.json"\n[sandbox]\npool_size = 0\n'
    with Gateway(tmp_path, config, providers.env) as gateway:
        page = open_page(f"{gateway.url}/#/admin/models", WebUser.new(gateway, is_admin=True))
        button(page, "Add a model").click()
        finish_dialog(page, "Save", {"Model": "openai/gpt-8", "Input": "3", "Output": "9"})
        expect(page.get_by_role("row", name="openai/gpt-8")).to_contain_text("set here")
        button(page, "Refresh now").click()
        expect(page.get_by_text("This is no models.dev export")).to_be_visible()
        page.close()


def test_an_admin_limits_a_key_issues_vouchers_and_tries_a_prompt(gateway, admin, user, open_page):
    page = open_page(f"{gateway.url}/#/admin/accounts/{user.account_id}", admin)
    button(page, "Edit limits").click()
    finish_dialog(page, "Save", {"Spending cap": "2.50", "Requests per minute": "30"})
    expect(page.get_by_text("$2.50 per month · 30 requests/min")).to_be_visible()

    page.get_by_role("link", name="Vouchers").click()
    button(page, "New vouchers").click()
    dialog = submit_dialog(page, "Create", {"Amount": "3", "How many": "2"})
    _, code = dialog.locator(".copyable code").inner_text().split("\n")
    assert admin.call("POST", "/v1/vouchers/redeem", {"code": code})["amount"] == "3.00"

    page.keyboard.press("Escape")
    page.get_by_role("link", name="Routing").click()
    expect(page.get_by_role("row", name="code_review")).to_contain_text("claude")
    prompt = "Review this function for bugs: def f(x): return x / 0"
    page.get_by_label("Prompt").fill(prompt)
    button(page, "Pick a model").click()
    chosen = admin.call("POST", "/admin/routing/try", {"text": prompt})
    expect(page.locator(".notice")).to_contain_text(chosen["model"] + chosen["reason"])


def test_a_user_manages_keys_secrets_and_files(gateway, member, open_page):
    page = open_page(f"{gateway.url}/#/account/keys", member)
    button(page, "New key").click()
    dialog = submit_dialog(page, "Create", {"Name": "laptop"})
    key = dialog.locator(".copyable code").inner_text()
    expect(dialog.locator(".source")).to_contain_text(f"Bearer {key}")
    assert Client(gateway.url, key).get("/v1/credits").status_code == 200
    page.keyboard.press("Escape")
    button(page, "Revoke").click()
    finish_dialog(page, "Confirm")
    assert Client(gateway.url, key).get("/v1/credits").status_code == 401

    page.get_by_role("link", name="Secrets").click()
    button(page, "New secret").click()
    finish_dialog(page, "Save", {"Name": "WEATHER_KEY", "Value": "made-up-value"})
    expect(page.get_by_role("cell", name="WEATHER_KEY")).to_be_visible()
    assert "made-up-value" not in page.content()

    name = "año_génération (1) #2.js"
    page.get_by_role("link", name="Files").first.click()
    button(page, "New workspace").click()
    finish_dialog(page, "Continue", {"Workspace name": "mis datos"})
    with page.expect_file_chooser() as chooser:
        button(page, "Upload").click()
    chooser.value.set_files({"name": name, "mimeType": "text/plain", "buffer": b"1 + 1"})
    assert download(page, page.get_by_role("link", name=name)) == (name, b"1 + 1")
    _, archive = download(page, page.get_by_role("link", name="ZIP"))
    assert zipfile.ZipFile(BytesIO(archive)).namelist() == [name]
    button(page, "Delete").click()
    finish_dialog(page, "Confirm")
    expect(page.get_by_text("No files yet")).to_be_visible()


def test_spending_shows_by_model_and_by_account(gateway, admin, open_page):
    admin.chat().ask("Hello", run_code=False)
    page = open_page(f"{gateway.url}/#/account/usage", admin)
    expect(page.get_by_role("row", name="gpt-4.1-mini")).to_have_count(2)  # The sum and the entry.
    assert page.locator(".bars-plot span").bounding_box()["height"] > 50

    page.get_by_role("link", name="Admin").click()
    button(page, "By account").click()
    expect(page.get_by_role("row", name=admin.session["account_name"])).to_be_visible()


def test_spanish_follows_the_browser_and_a_choice_is_remembered(gateway, member, open_page):
    page = open_page(gateway.url, member, locale="es-ES", viewport=PHONE)
    expect(page.get_by_role("heading", name="¿En qué trabajamos?")).to_be_visible()
    expect(page.locator(".balance")).to_have_text(re.compile(r"10,00\s\$"))
    assert serious_findings(page) == []

    button(page, "Abrir el menú").click()
    page.get_by_role("link", name="Cuenta").click()
    page.get_by_role("link", name="Ajustes").click()
    button(page, "Oscuro").click()
    button(page, "English").click()
    page.reload()
    expect(page.get_by_role("heading", name="Appearance")).to_be_visible()
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")


@pytest.mark.parametrize(
    "look", [{}, {"viewport": PHONE, "color_scheme": "dark"}], ids=["desktop", "phone"]
)
def test_no_page_has_a_serious_accessibility_finding(gateway, admin, open_page, look):
    chat = admin.chat()
    chat.ask("Hello", run_code=False, attachments=[chat.upload("a.txt", b"a")])
    admin.call("POST", "/v1/keys", {"name": "laptop"})
    page = open_page(gateway.url, admin, **look)
    details = [f"admin/accounts/{admin.session['account_id']}", f"account/files/{chat.workspace}"]
    for place in PAGES + details:
        page.goto(f"/#/{place}")
        tab = page.locator(".tabs [aria-current=page]")
        expect(tab).to_have_attribute("href", "#/" + "/".join(place.split("/")[:2]))
        expect(page.locator(".waiting")).to_have_count(0)
        assert page.get_by_role("alert").count() == 0, place
        assert serious_findings(page) == [], place
