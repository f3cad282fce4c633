"""The chat loses no file to another of the same name, and its previews show no secret."""

import os
from urllib.parse import quote

from harness import Gateway
from playwright.sync_api import expect
from standin import Reply
from web_client import WebUser, all_sent, briefing_of, query, runs, workbook
from web_page import ask, button, download, drop_file, finish_dialog, last_answer

pytest_plugins = ["web_fixtures"]

SECRET = 'made-up,"token"-7Qx9'


def files_of(member, workspace):
    root = f"/v1/workspaces/{workspace}/files"
    names = [file["path"] for file in member.call("GET", root)["data"]]
    return {name: member.get(f"{root}/{quote(name)}").content for name in names}


def copies_of(chat, kept):
    return {each["path"]: chat.user.get(f"{chat.path}/files/{each['id']}").content for each in kept}


def make(chat, providers, script):
    providers.queue(runs(script, "bash"), Reply("Made."))
    return copies_of(chat, chat.ask("Make it.")["answer"]["parts"][0]["kept"])


def test_two_uploads_of_one_name_are_both_kept(gateway, member, providers, open_page):
    chat = member.chat()
    page = open_page(f"{gateway.url}/#/chat/{chat.id}", member)
    for content in (b"older", b"newer"):
        drop_file(page, "data.md", content)
    ask(page, "Compare.")
    assert files_of(member, chat.workspace) == {"data.md": b"older", "data (2).md": b"newer"}
    assert 'Attached file: "data (2).md"' in providers.requests[0].turns[0].text


def test_a_name_that_is_taken_during_an_upload_is_not_replaced(gateway, member, open_page):
    def take_the_name_first(route):
        chat.upload("data.md", b"from elsewhere")
        route.continue_()

    chat = member.chat()
    page = open_page(f"{gateway.url}/#/chat/{chat.id}", member)
    page.route("**/files/data.md", take_the_name_first)
    drop_file(page, "data.md", b"mine")
    expect(page.locator(".chip.sent")).to_be_visible()
    assert files_of(member, chat.workspace) == {
        "data.md": b"from elsewhere",
        "data (2).md": b"mine",
    }


def test_removing_an_attachment_leaves_the_older_file(gateway, member, open_page):
    chat = member.chat()
    chat.upload("old.txt", b"before")
    page = open_page(f"{gateway.url}/#/chat/{chat.id}", member)
    drop_file(page, "old.txt", b"dropped")
    page.locator(".chip.sent").get_by_role("button").click()
    finish_dialog(page, "Confirm")
    ask(page, "What is there?")
    assert files_of(member, chat.workspace) == {"old.txt": b"before"}


def test_each_version_shows_its_own_files(page, providers):
    for version in ("first", "second"):
        script = f"printf 'version\\n{version}' | tee report.csv notes.md >> in.md"
        providers.queue(runs(script, "bash"), Reply("See [the report](report.csv)."))
    drop_file(page, "in.md", b"given")
    ask(page, "Report.")
    button(page, "Edit message").click()
    page.get_by_label("Edit your message").fill("Report again.")
    button(page, "Send again").click()
    expect(last_answer(page)).to_contain_text("2 / 2")
    expect(last_answer(page).get_by_role("cell")).to_have_text("second")

    button(page, "Previous version").click()
    answer = last_answer(page)
    expect(answer).to_contain_text("1 / 2")
    for link, name in (("report.csv",) * 2, ("notes.md",) * 2, ("the report", "report.csv")):
        assert download(page, answer.get_by_role("link", name=link)) == (name, b"version\nfirst")
    expect(answer.get_by_role("cell")).to_have_text("first")
    assert download(page, page.locator(".question a")) == ("in.md", b"given")

    providers.queue(Reply("It is still [here](sandbox:/workspace/report.csv)."))
    link = ask(page, "Where is it?").get_by_role("link", name="here")
    assert download(page, link)[1] == b"version\nfirst"


def test_a_file_too_large_to_keep_is_called_the_current_version(page, providers):
    script = f"truncate -s {16 << 20} fits.bin; truncate -s {(16 << 20) + 1} large.bin"
    providers.queue(runs(script, "bash"), Reply("Made."))
    answer = ask(page, "Make them.")
    expect(answer.get_by_role("button", name="large.bin")).to_contain_text("current version")
    expect(answer.get_by_role("button", name="fits.bin")).not_to_contain_text("current version")


def test_copies_leave_room_for_messages_and_go_with_the_conversation(tmp_path, providers):
    with Gateway(tmp_path, "[web]\nquota_mb = 1\n", providers.env) as gateway:
        person = WebUser.new(gateway)
        chat = person.chat()
        content = os.urandom(480_000)
        chat.upload("source", content)
        assert make(chat, providers, "cp source a.bin") == {"a.bin": content}
        assert make(chat, providers, "cp source same.bin") == {"same.bin": content}
        assert make(chat, providers, "tac source > other.bin") == {}
        assert chat.ask("Still there?", run_code=False)["status"] == "done"

        [copy] = chat.turns()[0]["answer"]["parts"][0]["kept"]
        for asker in (person, WebUser.new(gateway)):
            assert asker.get(f"{asker.chat().path}/files/{copy['id']}").status_code == 404
        assert query(gateway, "SELECT id FROM conversation_files")
        person.call("DELETE", chat.path)
        assert not query(gateway, "SELECT id FROM conversation_files")


def test_previews_mask_secrets(page, member, providers):
    member.call("PUT", "/v1/secrets/TOKEN", {"value": SECRET})
    code = """import os, pandas
table = pandas.DataFrame({"name": ["mine"], "token": [os.environ["TOKEN"]]})
table.to_csv("a.csv", index=False)
table.to_excel("a.xlsx", index=False)"""
    unquoted = 'printf "name,token\\nmine,%s\\n" "$TOKEN" > b.csv'
    providers.queue(runs(code), runs(unquoted, "bash"), Reply("Written."))
    previews = ask(page, "Write them.").locator(".table-preview")
    expect(previews).to_have_count(3)
    for preview in previews.all():
        preview.scroll_into_view_if_needed()
        expect(preview).to_contain_text("mine")
        assert preview.get_by_role("cell").all_inner_texts() == ["mine", "[secret TOKEN]"]


def test_a_preview_guesses_no_encoding(page, providers):
    code = "open('a.csv', 'w', encoding='cp1250').write('city,n\\nŁódź,1\\n')"
    providers.queue(runs(code), Reply("Written."))
    preview = ask(page, "Write it.").locator(".table-preview")
    expect(preview).to_contain_text("This file is not UTF-8 text, so it has no preview.")
    expect(preview.get_by_role("cell")).to_have_count(0)


def test_a_secret_in_an_attached_file_reaches_no_provider(member, providers):
    member.call("PUT", "/v1/secrets/TOKEN", {"value": "made-up-token-7Qx9"})
    chat = member.chat()
    # In the last rows, it lies across each place where a long row is cut.
    rows = "".join(f"{'x' * length}made-up-token-7Qx9\n" for length in (0, 50, 4075, 4080))
    name = chat.upload("a.csv", rows.encode())
    for run_code in (True, False):
        turn = chat.ask("Read.", attachments=[name], run_code=run_code)
        assert "[secret TOKEN]" in briefing_of(turn)
    assert "xmade-" not in all_sent(providers) and "7Qx9" not in all_sent(providers)


def test_the_run_that_reads_tables_gets_no_secrets(member):
    # pandas fails to load if it finds this variable with a value that it does not know.
    member.call("PUT", "/v1/secrets/PANDAS_DATA_MANAGER", {"value": "made-up-value"})
    chat = member.chat()
    name = chat.upload("a.xlsx", workbook([["Zebulon", 1]]))
    assert "Zebulon" in briefing_of(chat.ask("Read.", attachments=[name]))
