"""Neither the API's conditional PUT nor the pages replace a file or a secret unasked."""

from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect
from web_page import button, drop_file, finish_dialog, serious_findings, submit_dialog
from workspace_client import Workspace, error_of

pytest_plugins = ["web_fixtures"]

ONLY_NEW = {"If-None-Match": "*"}
PEM = "-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG9w0B\nAQEFAASCBKcwggSjAgEAAoIB\n-----END KEY-----\n"


def stored_secret(user, name):
    workspace = Workspace(user)
    workspace.run(f'printf %s "${name}" > seen')
    return workspace.get("seen").decode()


def test_of_racing_conditional_uploads_exactly_one_is_stored(user):
    url = Workspace(user).file_url("a.txt")
    with ThreadPoolExecutor(6) as pool:
        replies = list(
            pool.map(lambda n: user.put(url, content=str(n), headers=ONLY_NEW), range(6))
        )
    (winner,) = [n for n, reply in enumerate(replies) if reply.is_success]
    del replies[winner]
    assert {error_of(reply, 409)["code"] for reply in replies} == {"file_exists"}
    assert (
        error_of(user.put(url, headers={"If-None-Match": '"a"'}), 400)["param"] == "If-None-Match"
    )
    assert user.get(url).text == str(winner)


def test_the_files_page_keeps_both_uploads_of_one_name(gateway, member, open_page):
    workspace = Workspace(member, "books")
    workspace.put("sales.csv", b"first")
    page = open_page(f"{gateway.url}/#/account/files/books", member)
    expect(page.get_by_role("link", name="sales")).to_have_count(1)
    drop_file(page, "sales.csv", b"second")
    expect(page.get_by_role("link", name="sales")).to_have_count(2)
    assert workspace.get("sales.csv") == b"first"
    assert sorted(workspace.get(path) for path in workspace.paths()) == [b"first", b"second"]


def test_a_new_secret_with_a_name_in_use_is_asked_about(gateway, member, open_page):
    member.call("PUT", "/v1/secrets/TOKEN", {"value": "the-first-value"})
    page = open_page(f"{gateway.url}/#/account/secrets", member)
    for answer, kept in (("Cancel", "the-first-value"), ("Confirm", "the-second-value")):
        button(page, "New secret").click()
        dialog = submit_dialog(page, "Save", {"Name": "TOKEN", "Value": "the-second-value"})
        expect(dialog).to_contain_text("Replace TOKEN?")
        finish_dialog(page, answer)
        assert stored_secret(member, "TOKEN") == kept


def test_a_pasted_key_keeps_its_lines_and_a_token_loses_a_stray_one(gateway, member, open_page):
    page = open_page(f"{gateway.url}/#/account/secrets", member)
    for name, pasted, kept in (("PEM", PEM, PEM), ("TOKEN", "made-up-token\n", "made-up-token")):
        button(page, "New secret").click()
        assert serious_findings(page) == []
        finish_dialog(page, "Save", {"Name": name, "Value": pasted})
        assert stored_secret(member, name) == kept


def test_a_suspended_user_who_reloads_can_still_sign_out(gateway, member, open_page):
    account = f"/admin/accounts/{member.session['account_id']}"
    gateway.admin.call("POST", f"{account}/suspend")
    page = open_page(gateway.url, member)
    button(page, "Sign out").click()
    expect(page.get_by_label("Username or email")).to_be_visible()
    gateway.admin.call("POST", f"{account}/resume")
    assert member.get("/web/session").status_code == 401


def test_the_form_for_a_secret_asks_for_its_hosts_first(gateway, member, open_page):
    page = open_page(f"{gateway.url}/#/account/secrets", member)
    button(page, "New secret").click()
    expect(page.get_by_role("dialog").locator("input").first).to_have_attribute("name", "hosts")
    hosts = "https://api.example.com/v1, *.example.org"
    finish_dialog(page, "Save", {"Hosts": hosts, "Name": "TOKEN", "Value": "the-first-value"})
    expect(page.get_by_role("row", name="TOKEN")).to_contain_text("api.example.com, *.example.org")
    button(page, "Replace").click()
    finish_dialog(page, "Save", {"Value": "the-second-value"})
    [secret] = member.call("GET", "/v1/secrets")["data"]
    assert secret["hosts"] == ["api.example.com", "*.example.org"]
