"""A team in the browser, with a real OpenID provider."""

import re
import shutil
import subprocess
from types import SimpleNamespace

import pytest
from harness import ROOT, Gateway
from playwright.sync_api import expect
from seaweed import free_ports
from standin import NO_RETRIES, Fault, Reply, Usage
from stripe_support import Stripe
from web_page import (
    PHONE,
    button,
    finish_dialog,
    last_answer,
    message_box,
    send,
    serious_findings,
    submit_dialog,
)

pytest_plugins = ["web_fixtures"]
SIGN_ON = """
[web]
sign_up = true
[web.oidc]
issuer = "{issuer}"
client_id = "sandgate"
label = "Example ID"
rules = [
  {{ group = "ops", account = "owner", role = "admin" }},
  {{ group = "leads", account = "staff", role = "manager" }},
  {{ domain = "example.com", account = "staff" }},
]
"""


@pytest.fixture(scope="module")
def team(tmp_path_factory, stand_in):
    (port,) = free_ports(1)
    issuer = f"http://127.0.0.1:{port}"
    with Stripe() as stripe:
        env = {**stand_in.env, **stripe.env, "SANDGATE_OIDC_CLIENT_SECRET": "made-up"}
        config = NO_RETRIES + SIGN_ON.format(issuer=issuer)
        # As localhost, the gateway is another site than the provider, as it is in real life.
        (own_port,) = free_ports(1)
        url = f"http://localhost:{own_port}"
        gateway = Gateway(
            tmp_path_factory.mktemp("gateway"), f'[server]\npublic_url = "{url}"\n{config}', env
        )
        gateway.url = f"http://127.0.0.1:{own_port}"
        script = [
            shutil.which("node"),
            ROOT / "tests/e2e/js/identity_provider.mjs",
            str(port),
            f"{url}/web/oidc/callback",
        ]
        with (
            gateway as stripe.gateway,
            subprocess.Popen(script, env={}, stdout=subprocess.PIPE, text=True) as provider,
        ):
            try:
                assert "ready\n" in iter(provider.stdout.readline, "")
                gateway.admin.call("POST", "/admin/accounts", {"name": "staff"})
                yield SimpleNamespace(gateway=gateway, url=url, others=(issuer, stripe.url))
            finally:
                provider.kill()


@pytest.fixture
def sign_in(team, open_page):
    def as_person(name, **options):
        page = open_page(team.url, others=team.others, **options)
        page.get_by_role("link", name="Continue with Example ID").click()
        page.locator("[name=login]").fill(name)
        page.locator("[name=password]").fill("any")
        button(page, "Sign-in").click()
        button(page, "Continue").click()
        message_box(page).wait_for()
        return page

    return as_person


def test_a_manager_buys_credit_a_newcomer_meets_their_allowance_and_an_admin_finds_a_failure(
    team, sign_in, providers
):
    manager = sign_in("leads")
    manager.get_by_role("link", name="Buy credit").click()
    manager.get_by_label("Amount").fill("$20,50")
    button(manager, "Pay by card").click()
    button(manager, "Pay").click()
    expect(manager.get_by_text("$20.50 was added.")).to_be_visible()
    expect(manager.get_by_role("link", name="Balance: $20.50")).to_be_visible()
    expect(manager.get_by_role("link", name="Receipt").first).to_have_attribute(
        "href", re.compile("/receipts/")
    )
    manager.get_by_role("link", name="People").click()
    button(manager, "New members: No limit").click()
    finish_dialog(manager, "Save", {"Allowance": "0.02"})
    expect(button(manager, "New members: $0.02 per month")).to_be_visible()

    ada = sign_in("ada")
    expect(ada.get_by_role("link", name="Left of your allowance: $0.02")).to_be_visible()
    providers.responder = lambda _: Reply("That was dear.", usage=Usage(input=10**8, output=1))
    notice = ada.get_by_text("You have reached your allowance").first
    for _ in range(30):
        send(ada, "Go on")
        expect(button(ada, "Send")).to_be_visible()
        expect(last_answer(ada).locator(".receipt, .notice").first).to_be_visible()
        if notice.count():
            break
    expect(notice).to_be_visible()
    assert float(team.gateway.admin.call("GET", "/admin/accounts/staff")["balance"]) >= 20

    manager.reload()
    button(manager.get_by_role("row", name="ada@example.com"), "Set the allowance").click()
    finish_dialog(manager, "Save", {"Allowance": "10"})
    providers.responder = lambda _: Fault(500, "Shard 7 is on fire")
    send(ada, "And now?")
    request_id = re.search(r"req_\w+", last_answer(ada).get_by_text("Request id").inner_text())[0]

    admin = sign_in("ops")
    admin.goto("/#/admin/requests")
    admin.get_by_label("Request id").fill(request_id)
    button(admin, "Search").click()
    expect(admin.get_by_text("502 provider_error")).to_be_visible()
    expect(admin.get_by_role("cell", name="ada@example.com, staff")).to_be_visible()
    expect(admin.get_by_role("cell", name="Shard 7 is on fire").first).to_be_visible()
    assert serious_findings(admin) == []


def test_a_manager_invites_from_a_list_on_a_phone(sign_in):
    page = sign_in("leads", viewport=PHONE, color_scheme="dark")
    for place, sign in (
        ("credit", "Pay by card"),
        ("requests", "Search"),
        ("members", "Invite from a list"),
    ):
        page.goto(f"/#/account/{place}")
        button(page, sign).wait_for()
        assert serious_findings(page) == [], place
    button(page, "Invite from a list").click()
    dialog = submit_dialog(
        page, "Invite", {"Email addresses": "Bo <bo@example.org>; cy@example.org"}
    )
    expect(dialog.get_by_text("/#/join/")).to_have_count(2)
    assert serious_findings(page) == []
    page.keyboard.press("Escape")
    button(page, "Invite from a list").click()
    table = "email;allowance\ndi@example.org;7,50".encode("utf-16")
    page.get_by_label("Or a CSV file").set_input_files(
        {"name": "a.csv", "mimeType": "text/csv", "buffer": table}
    )
    submit_dialog(page, "Invite")
    expect(page.locator("main tr", has_text="di@example.org")).to_contain_text("$7.50")


def test_an_admin_sets_a_recurring_top_up_and_sees_spending_by_tag(team, sign_in, providers):
    user = team.gateway.new_user("1.00")
    body = {"model": "auto", "messages": [{"role": "user", "content": "Hi"}]}
    user.call("POST", "/v1/chat/completions", body, headers={"X-Sandgate-Tags": "project=apollo"})
    page = sign_in("ops")
    page.goto("/#/admin/spend")
    page.get_by_text("By tag").click()
    expect(page.get_by_role("cell", name="apollo")).to_be_visible()
    page.goto(f"/#/admin/accounts/{user.account_id}")
    button(page, "Account options").click()
    button(page, "Recurring top-up").click()
    finish_dialog(page, "Save", {"Amount": "50"})
    expect(page.get_by_role("cell", name="The monthly top-up")).to_be_visible()


def test_someone_signs_up_and_has_no_credit(team, open_page):
    page = open_page(team.url)
    page.get_by_role("link", name="Create an account").click()
    page.get_by_label("New password").fill("a long made-up password")
    page.get_by_label("Username or email").fill("eve@example.net")
    button(page, "Continue").click()
    expect(page.get_by_text("You have no credit")).to_be_visible()


def test_a_failed_sign_on_is_explained_in_the_pages_language(team, open_page):
    page = open_page(team.url, locale="es-ES")
    page.goto("/web/oidc/callback?code=x&state=y")
    expect(page.get_by_text("Este acceso tardó demasiado")).to_be_visible()
