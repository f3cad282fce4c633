"""How much script the web chat loads, and how smoothly it streams into a long conversation."""

import shutil
import statistics
import tempfile

from harness import Gateway
from playwright.sync_api import expect, sync_playwright
from standin import Reply, StandIn
from web_client import WebUser
from web_page import send

PARAGRAPH = "Sales **rose** in the north, and `margin` fell a little in the south.\n\n"
TABLE = "| region | sales |\n|---|--:|\n| North | 10 |\n| South | 20 |\n\n"
CODE = "```python\nfor region in regions:\n    print(region, total(region))\n```\n\n"
ANSWER = PARAGRAPH * 3 + TABLE + CODE
SECONDS_PER_TOKEN = 0.005
RUNS = 5
COLUMNS = [
    "messages",
    "script kB (gzip)",
    "opening ms",
    "all drawn ms",
    "median frame ms",
    "95th percentile ms",
]

# Timed in the page, up to the paint. The driver's own waits would add a third of a second.
RECORD_OPENING = """
const painted = (isThere) => new Promise((resolve) => requestAnimationFrame(function look() {
    if (isThere()) setTimeout(() => resolve(performance.now()));
    else requestAnimationFrame(look);
}));
const last = ANSWERS ? ".turn:last-child .prose table" : ".composer";
window.opened = painted(() => document.querySelector(".composer") && document.querySelector(last));
const receipts = document.getElementsByClassName("receipt");
window.allDrawn = opened.then(() => painted(() => receipts.length == ANSWERS));
window.answered = () => painted(() => receipts.length > ANSWERS);
"""
RECORD_FRAMES = """() => {
    window.frames_ms = [];
    let last = performance.now();
    requestAnimationFrame(function next(now) {
        if (document.querySelector(".turn[aria-busy=true] .prose")) frames_ms.push(now - last);
        last = now;
        requestAnimationFrame(next);
    });
}"""
SCRIPT_BYTES = """performance.getEntriesByType("resource")
    .filter((entry) => entry.name.endsWith(".js"))
    .reduce((sum, entry) => sum + entry.encodedBodySize, 0)"""


def measure(browser, gateway, providers, messages):
    user = WebUser.new(gateway, credit="100.00")
    chat = user.chat()
    for number in range(messages // 2):
        chat.ask(f"Question {number}", run_code=False)
    page = browser.new_page()
    cookie = {"name": "sandgate_session", "value": user.cookies["sandgate_session"]}
    page.context.add_cookies([{**cookie, "url": gateway.url}])

    page.add_init_script(RECORD_OPENING.replace("ANSWERS", str(messages // 2)))
    page.wait_for_timeout(1000)  # The browser starts processes for a new page.
    page.goto(f"{gateway.url}/#/chat/{chat.id}")
    opening, all_drawn = page.evaluate("Promise.all([opened, allDrawn])")
    page.evaluate(RECORD_FRAMES)
    script_kb = page.evaluate(SCRIPT_BYTES) / 1000
    providers.queue(Reply(ANSWER * 12, pace=SECONDS_PER_TOKEN))
    send(page, "One more.")
    page.evaluate("answered()")  # The driver's own search of a long page would slow the frames.
    frames = page.evaluate("window.frames_ms")
    page.close()
    p95 = statistics.quantiles(frames, n=20)[-1]
    return script_kb, opening, all_drawn, statistics.median(frames), p95


def main():
    expect.set_options(timeout=60_000)
    with (
        tempfile.TemporaryDirectory() as folder,
        StandIn() as providers,
        Gateway(folder, "[sandbox]\npool_size = 0\n", providers.env) as gateway,
        sync_playwright() as playwright,
    ):
        providers.responder = lambda _: Reply(ANSWER)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        print("".join(f"{title:>20}" for title in COLUMNS))
        for messages in (0, 500):
            runs = [measure(browser, gateway, providers, messages) for _ in range(RUNS)]
            medians = map(statistics.median, zip(*runs, strict=True))
            print(f"{messages:20}" + "".join(f"{figure:20.1f}" for figure in medians))


if __name__ == "__main__":
    main()
