"""The panel of files, and the previews of documents, tables and charts."""

import datetime
import io
import json
from decimal import Decimal

import openpyxl
import pytest
from playwright.sync_api import expect
from standin import Reply, wait_until
from web_client import WebUser, runs
from web_page import ask, button, download, drop_file, serious_findings
from workspace_client import Workspace, error_of

pytest_plugins = ["web_fixtures"]

NARROW = {"width": 320, "height": 640}
SECRET = "made-up-token-7Qx9-0123456789-abcdefghijklmnopqrstuvwxyz"

DOCUMENTS = """\
import docx, pptx
from reportlab.pdfgen.canvas import Canvas
letter = docx.Document()
letter.add_paragraph("Dear Zoë")
letter.save("letter.docx")
deck = pptx.Presentation()
for title in ("Opening", "Closing"):
    deck.slides.add_slide(deck.slide_layouts[0]).shapes.title.text = title
deck.save("deck.pptx")
report = Canvas("report.pdf")
for number in range(1, 33):
    report.drawString(72, 720, f"Chapter {number}")
    report.showPage()
report.save()
"""

PLOTLY = """\
import plotly.express as px
px.bar(x=["Lima", "Oslo"], y=[3, 5], color=["south", "north"], title="Sales </script>").show()
"""


def panel_of(page):
    return page.get_by_role("region", name="Files of this conversation")


def content_of(scope):
    return scope.frame_locator(".isolated iframe").frame_locator("iframe")


def cells_of(scope):
    expect(scope.locator("table")).to_be_visible()
    rows = scope.locator("tr")
    return rows.evaluate_all("rows => rows.map((row) => [...row.cells].map((c) => c.textContent))")


def formatted_workbook(with_formula):
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.append(["rate", "share", "postcode", "padded", "price", "day"])
    sheet.append([0.00042, 0.256, 28013, 8001, 1234.5, datetime.date(2026, 3, 17)])
    formats = {"B2": "0.0%", "D2": "00000", "E2": '#,##0.00 "€"', "F2": "dd/mm/yyyy"}
    for address, pattern in formats.items():
        sheet[address].number_format = pattern
    if with_formula:
        sheet["A3"] = "=C2+D2"
    book.create_sheet("Notes").append(["On the second sheet"])
    book.save(saved := io.BytesIO())
    return saved.getvalue()


SHOWN_CELLS = ["0.00042", "25.6%", "28013", "08001", "1,234.50 €", "17/03/2026"]


@pytest.fixture
def preview(gateway, member, open_page):
    """Stores files, and gives the dialog that a click on the first opens on the Files page."""

    def show(files):
        for name, content in files.items():
            Workspace(member, "books").put(name, content)
        page = open_page(f"{gateway.url}/#/account/files/books", member)
        button(page, next(iter(files))).click()
        return page.get_by_role("dialog")

    return show


def test_the_panel_lists_files_as_they_come_and_shows_documents(page, member, providers):
    drop_file(page, "given.txt", b"plain <b>words</b>")
    button(page, "Files of this conversation").click()
    panel = panel_of(page)
    expect(button(panel, "given.txt")).to_be_visible()
    providers.queue(runs(DOCUMENTS), Reply("Made."))
    ask(page, "Make them.")
    expect(panel.get_by_role("listitem")).to_have_count(4)
    assert serious_findings(page) == []
    assert download(page, panel.get_by_role("link", name="given.txt"))[1] == b"plain <b>words</b>"

    before, charged = member.balance(), Decimal(0)
    for name, count, words in (
        ("letter.docx", 1, "Dear Zoë"),
        ("deck.pptx", 2, "Closing"),
        ("report.pdf", 30, "Chapter 30"),
    ):
        button(panel, name).click()
        expect(panel.get_by_role("img", name="Page")).to_have_count(count)
        expect(panel.locator("figcaption").last).to_have_text(words)
        wait_until(lambda: panel.locator("img").last.evaluate("img => img.naturalWidth") > 900)
        cost = panel.get_by_text("The sandbox made this preview").get_attribute("title")
        charged += Decimal(cost.split()[1])
        button(panel, "All files").click()
    button(panel, "report.pdf").click()
    expect(panel).to_contain_text("First 30 of 32 pages")
    assert serious_findings(page) == []
    assert before - member.balance() == charged > 0
    assert len(member.call("GET", "/v1/workspaces")["data"]) == 1

    button(panel, "All files").click()
    button(panel, "given.txt").click()
    expect(panel.locator("pre")).to_have_text("plain <b>words</b>")


def test_the_panel_by_keyboard_on_a_phone_in_spanish_and_the_dark(
    gateway, member, providers, open_page
):
    chat = member.chat()
    chat.upload("datos con un nombre muy largo, de verdad.xlsx", formatted_workbook(True))
    code = "!cp datos*.xlsx copia.xlsx\nimport pandas\ndisplay(pandas.read_excel('copia.xlsx'))\n"
    providers.queue(runs(code + PLOTLY), Reply("Hecho."))
    chat.ask("Hazlo.")
    options = {"viewport": NARROW, "locale": "es-ES", "color_scheme": "dark"}
    page = open_page(f"{gateway.url}/#/chat/{chat.id}", member, **options)
    page.locator(".table-preview").scroll_into_view_if_needed()
    expect(button(page, "Calcular")).to_be_visible()
    assert serious_findings(page) == []

    chip = page.get_by_role("button", name="copia.xlsx")
    chip.press("Enter")
    panel = page.get_by_role("region", name="Archivos de esta conversación")
    expect(panel.get_by_role("heading")).to_be_focused()
    expect(panel.get_by_role("cell", name="36014")).to_be_visible()
    assert serious_findings(page) == []
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    expect(panel.get_by_role("listitem")).to_have_count(3)
    assert serious_findings(page) == []
    assert panel.locator(".file-panel-body").evaluate("e => e.scrollWidth <= e.clientWidth")
    page.keyboard.press("Escape")
    expect(chip).to_be_focused()


def test_a_workbook_shows_its_formats_and_sheets_for_free(preview, member):
    dialog = preview({"a.xlsx": formatted_workbook(with_formula=False)})
    assert cells_of(dialog)[1] == SHOWN_CELLS
    assert serious_findings(dialog.page) == []
    button(dialog, "Notes").click()
    assert cells_of(dialog) == [["On the second sheet"]]
    assert member.balance() == Decimal("10.00")


def test_the_sandbox_shows_a_workbook_as_the_page_does(preview):
    dialog = preview({"a.xlsx": formatted_workbook(with_formula=True)})
    assert cells_of(dialog)[1:] == [SHOWN_CELLS, ["36014", "", "", "", "", ""]]
    button(dialog, "Notes").click()
    assert cells_of(dialog) == [["On the second sheet"]]


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
def test_formulas_without_values_are_calculated_when_asked(page, member, providers, engine):
    code = f"""import pandas
table = pandas.DataFrame({{"n": [20, 22, "=SUM(A2:A3)"]}})
table.to_excel("a.xlsx", index=False, engine="{engine}")"""
    providers.queue(runs(code), Reply("Written."))
    table = ask(page, "Write it.").locator(".table-preview")
    balance = member.balance()
    expect(table.get_by_role("cell")).to_have_text(["20", "22", "=SUM(A2:A3)"])
    assert member.balance() == balance
    button(table, "Calculate").click()
    expect(table.get_by_role("cell")).to_have_text(["20", "22", "42"])
    assert member.balance() < balance


DELIMITED = {
    "importe\n1234,56\n-7,5\n80\n": [["importe"], ["1234,56"], ["-7,5"], ["80"]],
    "1234,56\r\n1.000,5\r\n": [["1234,56"], ["1.000,5"]],
    "a,b\r\n1,2\n3,4\r\n": [["a", "b"], ["1", "2"], ["3", "4"]],
    "x,y\n1234,56\n": [["x", "y"], ["1234", "56"]],
    "\ufeffa;b\n1,5;2,5\n\n;\n": [["a", "b"], ["1,5", "2,5"]],
    "1,5;2,5\n3,5;4,5\n": [["1,5", "2,5"], ["3,5", "4,5"]],
    'sep=;\na,b;"c\nd"\n': [["a,b", "c\nd"]],
    "Sales, 2026\na\tb\tc\n007\t2\t3\n": [["Sales, 2026", "", ""], [*"abc"], ["007", "2", "3"]],
    "a,b\nx;y,1\nz,2\n": [["a", "b"], ["x;y", "1"], ["z", "2"]],
}


def test_delimited_text_is_split_only_at_its_separator(preview):
    files = {f"{at}.csv": text.encode() for at, text in enumerate(DELIMITED)}
    dialog = preview(files)
    for name, rows in zip(files, DELIMITED.values(), strict=True):
        button(dialog, "Close").click()
        button(dialog.page, name).click()
        assert cells_of(dialog) == rows


def test_an_endless_array_formula_does_not_hold_up_the_page(page, providers):
    code = """import openpyxl
from openpyxl.worksheet.formula import ArrayFormula
book = openpyxl.Workbook()
book.active.append(["n"])
book.active["A2"] = ArrayFormula("A2:XFD1048576", "=1+1")
book.save("a.xlsx")"""
    providers.queue(runs(code), Reply("Written."))
    assert cells_of(ask(page, "Write it.").locator(".table-preview")) == [["n"], ["=1+1"]]


def test_older_formats_and_the_largest_file_are_converted(member):
    books = Workspace(member, "books")
    books.put("a.xlsx", formatted_workbook(with_formula=False))
    books.run("for form in xls ods pdf; do soffice --convert-to $form a.xlsx; done", timeout_s=120)
    for name in ("a.xls", "a.ods"):
        sheets = member.call("POST", "/web/previews", {"workspace": "books", "path": name})[
            "sheets"
        ]
        assert [sheet["name"] for sheet in sheets] == ["Sheet", "Notes"]
        assert sheets[0]["rows"][1] == SHOWN_CELLS
    largest = {"workspace": "books", "path": "b.pdf"}
    books.put("b.pdf", books.get("a.pdf").ljust(16 << 20))
    assert "25.6%" in member.call("POST", "/web/previews", largest)["pages"][0]["text"]
    books.put("b.pdf", bytes((16 << 20) + 1))
    assert error_of(member.post("/web/previews", json=largest), 413)["code"] == "file_too_large"


def test_a_damaged_document_says_so(preview):
    expect(preview({"a.pdf": b"%PDF-1.7 and no more"})).to_contain_text("could not be converted")


def test_no_preview_shows_a_secret(page, member, providers):
    member.call("PUT", "/v1/secrets/TOKEN", {"value": SECRET})
    code = """import os, pandas
from reportlab.pdfgen.canvas import Canvas
token = os.environ["TOKEN"]
report = Canvas("a.pdf")
for lines in (["Harmless"], [f"Key {token}"], [token[:28], token[28:]]):
    for at, line in enumerate(lines):
        report.drawString(72, 720 - 14 * at, line)
    report.showPage()
report.save()
open("a.html", "w").write(f"<p>{token}</p>")
open("a.txt", "w").write(token)
pandas.DataFrame({"a": [token, "=1+1"]}).to_excel("a.xlsx", index=False)
pandas.DataFrame({"a": [token]})"""
    providers.queue(runs(code), Reply("Written."))
    answer = ask(page, "Write them.")
    expect(answer.locator(".result-table")).to_contain_text("[secret TOKEN]")
    panel = panel_of(page)
    for name in ("a.txt", "a.xlsx", "a.pdf"):
        answer.get_by_role("button", name=name).click()
        expect(panel.get_by_role("heading")).to_have_text(name)
        expect(panel).to_contain_text("[secret TOKEN]")
        assert "7Qx9" not in panel.inner_html()
    expect(panel.get_by_text("holds a secret, so only its text is shown")).to_have_count(2)
    expect(panel.get_by_role("img", name="Page")).to_have_count(1)
    answer.get_by_role("button", name="a.html").click()
    expect(content_of(panel).locator("p")).to_have_text("[secret TOKEN]")


def test_previews_are_only_for_their_owner(gateway, member, user):
    chat = member.chat()
    turn = chat.ask("Keep.", attachments=[chat.upload("a.html", b"<p>mine")], run_code=False)
    kept = {"conversation": chat.id, "copy": turn["prompt"]["kept"][0]["id"], "path": "a.html"}
    current = {"workspace": chat.workspace, "path": "a.html"}
    stranger = WebUser.new(gateway)
    for origin in (kept, current):
        assert member.call("POST", "/web/previews", origin) == {"html": "<p>mine"}
        assert stranger.post("/web/previews", json=origin).status_code == 404
        assert user.post("/web/previews", json=origin).status_code == 403
    odd = member.post("/web/previews", json={**kept, "path": 'a.pdf")#'})
    assert error_of(odd, 400)["code"] == "no_preview"


def test_a_data_frame_is_a_table_whose_cells_stay_text(page, providers):
    code = """import pandas
print("before")
table = pandas.DataFrame({"city": ["<b>Lima</b>", "Oslo"], "n": [1.5, 20]})
display(table.style.format({"n": "{:.0%}"}).highlight_max("n"))
table"""
    providers.queue(runs(code), Reply("Shown."))
    answer = ask(page, "Show it.")
    styled, plain = answer.locator(".result-table").all()
    assert cells_of(plain) == [
        ["", "city", "n"],
        ["0", "<b>Lima</b>", "1.5"],
        ["1", "Oslo", "20.0"],
    ]
    assert cells_of(styled)[1] == ["0", "Lima", "150%"]
    expect(answer.locator(".output")).to_have_text("before")
    assert serious_findings(page) == []


def test_a_plotly_figure_is_interactive_without_a_network(page, providers):
    providers.queue(runs(PLOTLY), Reply("Drawn."))
    answer = ask(page, "Draw it.")
    chart = content_of(answer)
    bars = chart.locator(".bars .point")
    expect(bars).to_have_count(2)
    bars.last.hover(force=True)
    expect(chart.locator(".hovertext")).to_contain_text("Oslo")
    chart.locator(".legendtoggle").first.click()
    expect(bars).to_have_count(1)
    assert serious_findings(page) == []

    answer.get_by_role("button", name="figure_1.html").click()
    expect(content_of(panel_of(page)).locator(".bars .point")).to_have_count(2)


def test_a_page_gets_its_pictures_and_plotly_from_here(page, providers):
    code = """import os, PIL.Image, plotly.express as px
os.mkdir("site")
PIL.Image.new("RGB", (33, 5)).save("site/a b.png")
chart = px.bar(x=["a"], y=[1]).to_html(include_plotlyjs="cdn", full_html=False)
open("site/report.html", "w").write('<img alt="Mine" src="a%20b.png">' + chart)"""
    providers.queue(runs(code), Reply("Made."))
    ask(page, "Make it.").get_by_role("button", name="report.html").click()
    content = content_of(panel_of(page))
    expect(content.locator(".bars .point")).to_have_count(1)
    assert content.get_by_alt_text("Mine").evaluate("img => img.naturalWidth") == 33


def test_an_edited_cell_has_the_variables_and_shows_its_results(page, providers):
    providers.queue(runs("import pandas\nsales = pandas.DataFrame({'n': [1, 2]})"), Reply("Done."))
    answer = ask(page, "Load it.")
    button(page, "Files of this conversation").click()
    button(answer, "Edit and run").click()
    editor = answer.get_by_role("textbox", name="Code")
    for factor in (10, 100):
        editor.fill(f"(sales * {factor}).to_csv('b.csv', index=False)\nsales * {factor}")
        with page.expect_request("**/v1/executions") as sent:
            editor.press("Control+Enter")
        for table in (".result-table", ".table-preview"):
            expect(answer.locator(f"{table} td").last).to_have_text(str(2 * factor))
    assert json.loads(sent.value.post_data)["timeout_s"] > 30
    expect(button(panel_of(page), "b.csv")).to_be_visible()
    editor.fill(PLOTLY)
    button(answer, "Run").click()
    expect(content_of(answer).locator(".bars .point")).to_have_count(2)
