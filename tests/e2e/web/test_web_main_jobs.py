"""The main jobs in another browser, and behind an HTTPS proxy."""

import shutil

import pytest
from harness import Gateway
from https_proxy import example_nginx, make_certificate
from playwright.sync_api import expect, sync_playwright
from standin import NO_RETRIES, Gate, Reply, wait_until
from web_client import PASSWORD, WebUser, runs
from web_fixtures import PATIENCE_MS, launch_chromium
from web_page import ask, button, drop_file, last_answer, message_box, send, serious_findings

REPORT = """\
import matplotlib.pyplot as plt, pandas as pd
totals = pd.read_csv("sales.csv").groupby("region").sales.sum()
print("total", totals.sum())
totals.plot.bar()
plt.savefig("chart.png")
totals.to_csv("totals.csv")
"""


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, stand_in):
    config = NO_RETRIES + '[server]\ntrusted_proxies = ["127.0.0.1"]\n[sandbox]\npool_size = 0\n'
    with Gateway(tmp_path_factory.mktemp("gateway"), config, stand_in.env) as running:
        yield running


@pytest.fixture
def playwright():
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as running:
        yield running


def do_main_jobs(page, url, user, providers):
    faults = []
    page.on("pageerror", lambda error: faults.append(error.message))
    page.set_default_timeout(PATIENCE_MS)
    page.goto(url)
    page.get_by_label("Username").fill(user.session["username"])
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")

    message_box(page).wait_for()
    providers.queue(runs(REPORT), Reply("The **south** leads, by \\(x^2\\)."))
    drop_file(page, "sales.csv", b"region,sales\nNorth,10\nSouth,25\n")
    answer = ask(page, "Which region sells most?")
    expect(answer.locator(".output")).to_contain_text("total 35")
    expect(answer.locator("math")).to_be_visible()
    chart = answer.get_by_role("img", name="Chart: chart.png")
    chart.scroll_into_view_if_needed()
    wait_until(lambda: chart.evaluate("image => image.naturalWidth") > 100)
    answer.locator(".table-preview").scroll_into_view_if_needed()
    expect(answer.get_by_role("row", name="South 25")).to_be_visible()

    button(answer, "Edit and run").click()
    answer.get_by_role("textbox", name="Code").fill("print('twice', 2 * totals.sum())")
    button(answer, "Run").click()
    expect(answer.locator(".output")).to_contain_text("twice 70")

    gate = Gate(after=2)
    providers.queue(Reply("Word by word it comes.", gate=gate))
    send(page, "Slowly.")
    expect(last_answer(page)).to_contain_text("Word by")
    message_box(page).fill("A draft")
    page.reload()
    gate.open()
    expect(last_answer(page)).to_contain_text("Word by word it comes.")
    expect(message_box(page)).to_have_value("A draft")
    assert serious_findings(page) == []

    page.get_by_role("link", name="Account", exact=True).click()
    expect(page.get_by_role("heading", name="Account")).to_be_visible()
    assert faults == []


def test_in_firefox(gateway, providers, playwright, tmp_path):
    path = shutil.which("firefox-esr") or shutil.which("firefox")
    assert path, "this test needs Firefox on PATH"
    # This channel drives an ordinary Firefox, through WebDriver BiDi.
    browser = playwright.firefox.launch(
        channel="moz-firefox", executable_path=path, env={"HOME": str(tmp_path)}
    )
    do_main_jobs(browser.new_page(), gateway.url, WebUser.new(gateway), providers)
    browser.close()


def test_behind_an_https_proxy(gateway, providers, playwright, tmp_path):
    make_certificate(tmp_path)
    browser = launch_chromium(playwright)
    page = browser.new_page(ignore_https_errors=True)
    with example_nginx(tmp_path, gateway) as url:
        do_main_jobs(page, url, WebUser.new(gateway), providers)
        assert [cookie["secure"] for cookie in page.context.cookies()] == [True]
        browser.close()
