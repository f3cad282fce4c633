"""The main jobs in another browser, and behind an HTTPS proxy."""

import pytest
from firefox import Firefox
from harness import Gateway
from https_proxy import example_nginx, make_certificate
from marionette_driver.keys import Keys
from playwright.sync_api import expect
from standin import NO_RETRIES, Gate, Reply, wait_until
from web_client import PASSWORD, WebUser, runs
from web_page import ask, button, drop_file, last_answer, message_box, send, serious_findings

pytest_plugins = ["web_fixtures"]

SALES = b"region,sales\nNorth,10\nSouth,25\n"
VERDICT = r"The **south** leads, by \(x^2\)."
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


def do_main_jobs(page, url, user, providers):
    faults = []
    page.on("pageerror", lambda error: faults.append(error.message))
    page.goto(url)
    page.get_by_label("Username").fill(user.session["username"])
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")

    message_box(page).wait_for()
    providers.queue(runs(REPORT), Reply(VERDICT))
    drop_file(page, "sales.csv", SALES)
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


def test_behind_an_https_proxy(gateway, providers, browser, tmp_path):
    make_certificate(tmp_path)
    page = browser.new_page(ignore_https_errors=True)
    with example_nginx(tmp_path, gateway) as url:
        do_main_jobs(page, url, WebUser.new(gateway), providers)
        assert [cookie["secure"] for cookie in page.context.cookies()] == [True]
        page.close()


def test_in_firefox(gateway, providers, tmp_path):
    user = WebUser.new(gateway)
    with Firefox(tmp_path, gateway.url) as firefox:
        firefox.find("[name=username]").send_keys(user.session["username"])
        firefox.find("[name=password]").send_keys(PASSWORD + Keys.ENTER)

        providers.queue(runs(REPORT), Reply(VERDICT))
        firefox.drop("sales.csv", SALES)
        firefox.find(".chip.sent")
        firefox.send("Which region sells most?")
        firefox.find(".receipt")
        firefox.find(".output", "total 35")
        firefox.find(".answer math")
        chart = firefox.find(".chart img")
        wait_until(lambda: chart.get_property("naturalWidth") > 100)
        firefox.find(".table-preview")
        firefox.find(".table-preview td", "South")

        firefox.find("[aria-label='Edit and run']").click()
        firefox.find("textarea.source").clear()
        firefox.find("textarea.source").send_keys("print('twice', 2 * totals.sum())")
        firefox.find(".editing .primary").click()
        firefox.find(".output", "twice 70")

        gate = Gate(after=2)
        providers.queue(Reply("Word by word it comes.", gate=gate))
        firefox.send("Slowly.")
        firefox.find(".prose", "Word by")
        firefox.find(".composer textarea").send_keys("A draft")
        firefox.driver.refresh()
        gate.open()
        firefox.find(".prose", "Word by word it comes.")
        assert firefox.find(".composer textarea").get_property("value") == "A draft"

        firefox.find(".sidebar a[href='#/account/usage']").click()
        firefox.find(".page table", "$")
