"""A real Chromium, for test modules that name this one in `pytest_plugins`."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from web_client import WebUser

DESKTOP = {"width": 1280, "height": 860}
PATIENCE_MS = int(os.environ.get("SANDGATE_TEST_PATIENCE_MS", "60000"))


# Not for the session: while Playwright runs, other tests could not start an event loop.
@pytest.fixture(scope="module")
def browser():
    path = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    assert path, "these tests need Chromium on PATH"
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--no-proxy-server"])


@pytest.fixture
def open_page(browser):
    """Opens pages that must raise no error, break no CSP rule and ask no host but `others`."""
    contexts, faults = [], []

    def open_at(url, user=None, others=(), **options):
        origin = url.partition("/#")[0]
        defaults = {"viewport": DESKTOP, "locale": "en-US", "reduced_motion": "reduce"}
        context = browser.new_context(**{**defaults, **options}, base_url=origin)
        contexts.append(context)
        context.set_default_timeout(PATIENCE_MS)
        if user:
            cookie = user.cookies["sandgate_session"]
            context.add_cookies([{"name": "sandgate_session", "value": cookie, "url": origin}])
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on(
            "request",
            lambda sent: sent.url.startswith((origin, *others)) or faults.append(sent.url),
        )
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.goto(url)
        return page

    yield open_at
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def member(gateway, providers):
    return WebUser.new(gateway)


@pytest.fixture
def page(gateway, member, open_page):
    """A new chat, signed in as `member`."""
    return open_page(gateway.url, member)
