"""A conversation as Markdown, and as a notebook that runs."""

import base64
import io
import re

import nbclient
import nbformat
from PIL import Image
from playwright.sync_api import expect
from standin import Call, Reply
from web_client import runs
from web_page import button, choose_from_menu, download, last_answer, send

pytest_plugins = ["web_fixtures"]

PICTURE = "import PIL.Image\nPIL.Image.new('RGB', (33, 5)).save('/mnt/data/chart.png')"


def test_markdown_says_how_an_answer_ended_and_holds_its_charts(
    gateway, member, providers, open_page
):
    page = open_page(gateway.url, member, others=["blob:"])
    plotly = "import plotly.express as px\npx.bar(x=['a'], y=[1], title='Sales').show()"
    providers.queue(runs(f"{PICTURE}\n{plotly}"), runs("echo begun; sleep 600", "bash"))
    send(page, "Draw.")
    expect(last_answer(page).locator(".output")).to_have_text("begun")
    button(page, "Stop").click()
    cost = last_answer(page).locator(".cost").inner_text()

    markdown = download(page, choose_from_menu(page, "Export as Markdown"))[1].decode()
    assert markdown.endswith(f"**You stopped this answer.**\n\nCost: {cost}\n")
    assert "*Stopped*" in markdown
    pictures = re.findall(r"!\[(.+)\]\(data:image/png;base64,(.+)\)", markdown)
    sizes = {name: Image.open(io.BytesIO(base64.b64decode(data))).size for name, data in pictures}
    assert sizes == {"chart.png": (33, 5), "Sales": (900, 500)}


def test_exports_list_sources_and_pass_over_other_parts(gateway, member, providers, open_page):
    def add_parts(route):
        conversation = route.fetch().json()
        parts = conversation["turns"][0]["answer"]["parts"]
        conversation["turns"][0]["answer"]["sources"] = [
            {"url": "https://example.com/a", "title": "A [page]"}
        ]
        parts.append({"type": "novel", "text": "Not for exports"})
        unpaid = {"status": "no_credit", "stdout": "", "stderr": "", "files": []}
        cell = {"language": "python", "code": "1", "packages": [], "output": "", "result": unpaid}
        parts.append({"type": "execution", **cell})
        route.fulfill(json=conversation)

    chat = member.chat()
    chat.ask("Hello", run_code=False)
    page = open_page(gateway.url, member)
    page.route(f"**{chat.path}", add_parts)
    page.get_by_role("link", name="Hello").click()
    expect(page.locator(".execution-status")).to_have_text("Not run: the credit ran out")
    for item in ("Export as Markdown", "Export as a notebook"):
        text = download(page, choose_from_menu(page, item))[1].decode()
        assert "(<https://example.com/a>)" in text and "Not run: the credit ran out" in text
        assert "Not for exports" not in text


def test_the_notebook_runs_in_an_empty_folder(gateway, member, providers, open_page, tmp_path):
    chat = member.chat()
    name = chat.upload('in/año "1".txt', b"20\n22\n")
    providers.queue(
        runs(f"numbers = [int(line) for line in open('/workspace/{name}')]"),
        runs("total = sum(numbers)\n1 / 0"),
        runs("cat /mnt/data/in/*.txt | wc -l > count", "bash"),
        runs("console.log(require('fs').readFileSync('count', 'utf8').trim())", "node"),
        Reply(calls=[Call("run_code", {"language": "bash", "code": "sleep 600", "timeout_s": 1})]),
        runs(f"{PICTURE}\nprint(total)"),
        Reply("It is **42**."),
    )
    chat.ask("Add them up.", attachments=[name])
    page = open_page(f"{gateway.url}/#/chat/{chat.id}", member)
    expect(page.locator(".receipt")).to_be_visible()
    saved_as, content = download(page, choose_from_menu(page, "Export as a notebook"))
    notebook = nbformat.reads(content.decode(), as_version=4)
    nbformat.validate(notebook)
    assert saved_as.endswith(".ipynb")
    prose = [cell.source for cell in notebook.cells if cell.cell_type == "markdown"]
    assert "It is **42**." in prose and any("Ran out of time" in text for text in prose)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    printed, drawn = cells[-1].outputs
    assert printed.text == "42\n" and "image/png" in drawn.data

    for cell in cells:
        cell.outputs = []
    nbclient.execute(notebook, cwd=tmp_path, timeout=60)
    outputs = [each.get("text") or each.ename for cell in cells for each in cell.outputs]
    assert outputs == ["ZeroDivisionError", "2\n", "42\n"]
    assert Image.open(tmp_path / "chart.png").size == (33, 5)
