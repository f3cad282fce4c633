"""Things that a person does on the page."""

from harness import ROOT
from playwright.sync_api import expect

PHONE = {"width": 390, "height": 800}
SMALLEST_PHONE = {"width": 320, "height": 640}
AXE = ROOT / "gateway/web/client/node_modules/axe-core/axe.min.js"


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def switch(page, name):
    return page.get_by_role("switch", name=name, exact=True)


def press(control):
    """By keyboard alone."""
    expect(control).to_be_enabled()
    assert control.evaluate("it => it.tabIndex") >= 0
    control.press("Enter")


def message_box(page):
    return page.get_by_role("textbox", name="Message", exact=True)


def send(page, text):
    message_box(page).fill(text)
    button(page, "Send").click()


def last_answer(page):
    return page.locator(".answer").last


def ask(page, text):
    """Returns the answer once it is complete."""
    message_box(page).wait_for()
    # Turns cannot be counted, since the page draws the older ones in the background.
    earlier = page.evaluate("document.querySelector('.turn:last-child')?.id ?? ''")
    send(page, text)
    expect(page.locator(f'.turn:last-child:not([id="{earlier}"]) .receipt')).to_be_attached()
    return last_answer(page)


def drop_file(page, name, content):
    transfer = page.evaluate_handle(
        """([name, bytes]) => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([new Uint8Array(bytes)], name));
            return transfer;
        }""",
        [name, list(content)],
    )
    page.locator(".drop-zone").dispatch_event("drop", {"dataTransfer": transfer})


def download(page, control):
    with page.expect_download() as started:
        control.click()
    return started.value.suggested_filename, started.value.path().read_bytes()


def submit_dialog(page, submit, fields=None):
    """For a dialog that stays open to show a result or an error."""
    dialog = page.get_by_role("dialog")
    for label, value in (fields or {}).items():
        dialog.get_by_label(label, exact=True).fill(value)
    button(dialog, submit).click()
    return dialog


def finish_dialog(page, submit, fields=None):
    """Waits for the dialog to close: until then the page behind it ignores what is typed."""
    expect(submit_dialog(page, submit, fields)).to_be_hidden()


def choose_from_menu(page, item, menu="Conversation options"):
    button(page, menu).click()
    return button(page.locator(".menu-items"), item)


def serious_findings(page):
    """What axe-core rates serious or critical, and anything that overflows the screen."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text())
    violations = page.evaluate("axe.run({preload: false, resultTypes: ['violations']})")[
        "violations"
    ]
    findings = [
        f"{violation['id']}: {node['html'][:120]}"
        for violation in violations
        for node in violation["nodes"]
        if violation["impact"] in ("serious", "critical")
    ]
    too_wide = """[...document.querySelectorAll('html, main, .page, .thread, dialog')]
        .filter((element) => element.scrollWidth > element.clientWidth + 1)
        .map((element) => `too wide: ${element.tagName}.${element.className}`)"""
    return findings + page.evaluate(too_wide)


def findings_everywhere(page):
    """The same as it is, and then in the dark theme on the smallest phone."""
    size = page.viewport_size
    findings = serious_findings(page)
    page.set_viewport_size(SMALLEST_PHONE)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    findings += serious_findings(page)
    page.set_viewport_size(size)
    page.emulate_media(color_scheme="light")
    return findings
