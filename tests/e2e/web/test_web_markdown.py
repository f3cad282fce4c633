"""Signs in an answer that only look like Markdown or maths stay as they were written."""

from playwright.sync_api import expect
from standin import Reply
from web_page import ask

pytest_plugins = ["web_fixtures"]

AS_WRITTEN = [
    "=SUM($A$1:$B$2)",
    "=VLOOKUP(A2,$D:$E,2) and =A$1+B$1",
    "$HOME/$USER",
    "${HOME}/${USER} or $(pwd)/$(date)",
    'PATH="$PATH:$HOME" and $@/$#',
    "$5-$10, or 5$/10$",
    "Prices are $$ or $$$ here",
    "3~5 days or 7~10",
    "~/a and ~/b, about ~5~",
    "=A1*B1*C1 and 2**3 or 4**5",
    "Edit __init__.py",
]
FORMULAS = r"$x$, ($a_1 + b$), the $n$th, \(y\), $$z$$, \[e = mc^2\] and $Cl^-$."


def test_signs_stay_as_written(page, providers):
    providers.queue(Reply("\n\n".join([*AS_WRITTEN, r"\[1\] Smith, as in \[2, 3\]"])))
    prose = ask(page, "Write.").locator(".prose")
    expect(prose.locator("p")).to_have_text([*AS_WRITTEN, "[1] Smith, as in [2, 3]"])
    expect(prose.locator("p *")).to_have_count(0)


def test_real_marks_still_work(page, providers):
    blocks = [FORMULAS, "\\[\nx\n\\]", "$$ x $$", "~~gone~~, *light*, **heavy** and **2**nd"]
    providers.queue(Reply("\n\n".join(blocks)))
    prose = ask(page, "Write.").locator(".prose")
    expect(prose.locator("math")).to_have_count(9)
    expect(prose.locator("del, em, strong")).to_have_text(["gone", "light", "heavy", "2"])


def test_lists_keep_their_numbers(page, providers):
    providers.queue(Reply("0. a\n1. b\n\nYears\n\n2019. c\n2024. d\n\nCounted\n\n1. e\n1. f"))
    items = ask(page, "Write.").locator("li")
    shown = """items => items.map((item) => Number(item.getAttribute("value") ??
        item.parentElement.start + [...item.parentElement.children].indexOf(item)))"""
    assert items.evaluate_all(shown) == [0, 1, 2019, 2024, 1, 2]
