"""What the tests of the account and admin pages share."""

from web_client import WebUser

LOS_ANGELES = {"timezone_id": "America/Los_Angeles"}
SPANISH = {"locale": "es-ES"}


def admin_pages(gateway, open_page):
    """Gives a function that opens a place under #/admin/ as one new admin."""
    operator = WebUser.new(gateway, is_admin=True)
    return lambda place, **look: open_page(f"{gateway.url}/#/admin/{place}", operator, **look)


def come_back(page):
    """A headless browser never takes the focus from a page, so this sends the event."""
    page.evaluate("dispatchEvent(new Event('focus'))")


def section(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title, exact=True))


def table_of(scope):
    """The body's rows, as dictionaries by the columns' titles."""
    scope.locator("tbody tr").first.wait_for()
    return scope.locator("tbody tr").evaluate_all(
        """(rows) => rows.map((row) => Object.fromEntries(
            [...row.cells].map((cell) => [cell.dataset.title, cell.innerText.trim()])))"""
    )
