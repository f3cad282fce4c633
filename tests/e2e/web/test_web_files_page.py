"""The Files page, and uploads there and in the chat."""

import unicodedata

import pytest
from playwright.sync_api import expect
from standin import wait_until
from web_client import WebUser
from web_page import (
    button,
    download,
    drop_file,
    finish_dialog,
    message_box,
    serious_findings,
    submit_dialog,
)
from workspace_client import Workspace, error_of

pytest_plugins = ["web_fixtures"]

DECOMPOSED = unicodedata.normalize("NFD", "café.txt")


@pytest.fixture
def books(member):
    return Workspace(member, "books")


@pytest.fixture
def open_files(gateway, member, open_page):
    def open_at(workspace="books", **options):
        return open_page(f"{gateway.url}/#/account/files/{workspace}", member, **options)

    return open_at


def workspaces_of(member):
    return [each["name"] for each in member.call("GET", "/v1/workspaces")["data"]]


def test_a_folder_can_be_dropped_or_chosen(books, open_files, tmp_path):
    for path in ("dropped/a.txt", "dropped/v1.2/README", "chosen/in/b.txt"):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(path)
    books.put("dropped/v1.2/README", b"older")
    page = open_files()
    box = page.get_by_role("table").bounding_box()
    data = {"items": [], "files": [str(tmp_path / "dropped")], "dragOperationsMask": 1}
    devtools = page.context.new_cdp_session(page)
    place = {"x": box["x"] + 40, "y": box["y"] + 20}
    for steps in (("dragEnter", "dragOver"), ("dragOver", "dragOver", "drop")):
        for step in steps:
            devtools.send("Input.dispatchDragEvent", {"type": step, "data": data, **place})
        expect(page.locator(".drop-hint")).to_be_visible(visible="drop" not in steps)
    expect(button(page, "dropped/v1.2/README (2)")).to_be_visible()
    with page.expect_file_chooser() as chooser:
        button(page, "Upload a folder").click()
    chooser.value.set_files(tmp_path / "chosen")
    expect(button(page, "chosen/in/b.txt")).to_be_visible()
    assert books.get("dropped/a.txt") == b"dropped/a.txt"
    assert len(books.paths()) == 4


def test_an_upload_goes_on_while_another_page_is_shown(open_files):
    page, held = open_files(), []
    page.route("**/files/slow.txt", lambda route: held.append(route))
    drop_file(page, "slow.txt", b"at last")
    wait_until(lambda: page.title() and held)
    page.get_by_role("link", name="Secrets").click()
    expect(page.get_by_role("progressbar")).to_be_hidden()
    page.go_back()
    expect(page.get_by_role("progressbar", name="Uploading")).to_be_visible()
    assert page.evaluate("!dispatchEvent(new Event('beforeunload', {cancelable: true}))")
    held[0].continue_()
    expect(button(page, "slow.txt")).to_be_visible()
    assert page.evaluate("dispatchEvent(new Event('beforeunload', {cancelable: true}))")


def test_a_download_that_fails_gives_a_message_and_no_file(member, books, open_files):
    books.put("a.txt", b"here")
    page, saved = open_files(), []
    link = page.get_by_role("link", name="Download a.txt")
    assert download(page, link) == ("a.txt", b"here")
    assert download(page, page.get_by_role("link", name="ZIP"))[0] == "books.zip"
    page.on("download", lambda started: saved.append(started))
    member.call("DELETE", books.file_url("a.txt"))
    link.click()
    expect(page.get_by_text("a.txt: This file is no longer there.")).to_be_visible()
    assert saved == []


def test_names_that_are_not_utf8_can_be_opened_and_deleted(books, open_files):
    books.run(
        r"echo acute > $'caf\xe9 1.txt'; echo grave > $'caf\xe8 1.txt'; echo '<p>Hi' > $'\xff.html'"
    )
    page = open_files()
    button(page, "caf%E9 1.txt").click()
    expect(page.get_by_role("dialog").locator("pre")).to_have_text("acute")
    button(page, "Close").click()
    button(page, "%FF.html").click()
    expect(
        page.frame_locator(".isolated iframe").frame_locator("iframe").locator("p")
    ).to_have_text("Hi")
    button(page, "Close").click()
    row = page.get_by_role("row", name="caf%E8 1.txt")
    assert download(page, row.get_by_role("link"))[1] == b"grave\n"
    button(row, "Delete").click()
    finish_dialog(page, "Confirm")
    expect(row).to_be_hidden()
    assert books.run("cat caf*")["stdout"] == "acute\n"


def test_two_spellings_of_an_accent_make_no_twin_rows(books, open_files):
    books.put(DECOMPOSED, b"first")
    page = open_files(viewport={"width": 320, "height": 640})
    drop_file(page, "café.txt", b"second")
    drop_file(page, DECOMPOSED, b"third")
    expect(button(page, "café (3).txt")).to_be_visible()
    books.put("café.txt", b"from a program")
    page.reload()
    page.get_by_role("button", name="separate accents").click()
    expect(page.get_by_role("dialog").locator("pre")).to_have_text("first")
    assert serious_findings(page) == []
    button(page, "Close").click()
    assert serious_findings(page) == []


def test_a_name_that_no_workspace_can_have_is_refused_in_words(open_files):
    rule = "A workspace's name cannot be"
    expect(open_files("..").get_by_role("alert")).to_contain_text(rule)
    page = open_files("")
    for name in (".", " ", "a/b", "é" * 65):
        button(page, "New workspace").click()
        expect(submit_dialog(page, "Continue", {"Workspace name": name})).to_contain_text(rule)
        finish_dialog(page, "Cancel")


def test_workspaces_keep_their_titles_during_a_search(member, open_files):
    chat = member.chat(title="Bears")
    chat.upload("a.txt", b"a")
    page = open_files("")
    page.get_by_label("Search conversations").fill("salmon")
    expect(page.get_by_text("Nothing matches your search.")).to_be_visible()
    page.get_by_role("table").get_by_role("link", name="Bears").click()
    expect(page.get_by_role("heading", name="Bears")).to_be_visible()


def test_removing_an_uploaded_file_is_asked_about(gateway, member, open_page):
    chat = member.chat()
    page = open_page(f"{gateway.url}/#/chat/{chat.id}", member)
    drop_file(page, "a.txt", b"mine")
    remove = button(page.locator(".chip.sent"), "Remove a.txt")
    remove.click()
    finish_dialog(page, "Cancel")
    assert Workspace(member, chat.workspace).paths() == ["a.txt"]
    remove.click()
    finish_dialog(page, "Confirm")
    wait_until(lambda: Workspace(member, chat.workspace).paths() == [])


def test_too_many_attachments_are_refused_before_any_is_uploaded(page, member):
    def attach(count):
        files = [
            {"name": f"{n}.md", "mimeType": "text/plain", "buffer": b"a"} for n in range(count)
        ]
        with page.expect_file_chooser() as chooser:
            button(page, "Attach files").click()
        chooser.value.set_files(files)

    attach(21)
    expect(page.get_by_text("A message can have 20 files, and this would make 21.")).to_be_visible()
    assert workspaces_of(member) == []
    attach(20)
    expect(page.locator(".chip.sent")).to_have_count(20)
    attach(2)
    expect(page.get_by_text("and this would make 22.")).to_be_visible()
    expect(page.locator("li.chip")).to_have_count(20)


def test_an_upload_to_a_deleted_chat_leaves_no_workspace(gateway, member, open_page):
    chat = member.chat()
    page = open_page(f"{gateway.url}/#/chat/{chat.id}", member)
    message_box(page).wait_for()
    member.call("DELETE", chat.path)
    drop_file(page, "a.txt", b"late")
    expect(page.get_by_text("a.txt: This conversation does not exist")).to_be_visible()
    run = {"language": "bash", "code": "touch a", "workspace": chat.workspace}
    assert member.post("/v1/executions", json=run).status_code == 404
    assert workspaces_of(member) == []


def test_a_chat_that_is_deleted_during_an_upload_leaves_no_workspace(gateway, member):
    def body():
        # More than the sockets hold, so the server has begun to store it.
        yield bytes(32 << 20)
        other_tab.call("DELETE", chat.path)
        yield b"end"

    chat = member.chat()
    other_tab = WebUser(gateway).sign_in(member.session["username"])
    reply = member.put(f"/v1/workspaces/{chat.workspace}/files/a.bin", content=body())
    assert error_of(reply, 404)["code"] == "conversation_not_found"
    assert workspaces_of(member) == []
