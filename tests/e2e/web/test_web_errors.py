"""Errors in the page's language and the form's words, in Chromium."""

import pytest
from account_support import NO_SANDBOX
from console_support import SPANISH, admin_pages
from harness import Gateway
from playwright.sync_api import expect
from standin import NO_RETRIES, Fault
from web_client import WebUser
from web_page import button, submit_dialog

pytest_plugins = ["web_fixtures"]


@pytest.fixture
def open_admin(gateway, open_page):
    return admin_pages(gateway, open_page)


def assert_refused(page, submit, fields, label, words):
    """The dialog says `words`, and its field `label` is marked and has the focus."""
    dialog = submit_dialog(page, submit, fields)
    expect(dialog.get_by_role("alert")).to_have_text(words)
    expect(dialog.locator("[aria-invalid]")).to_have_accessible_name(label)
    expect(dialog.locator("[aria-invalid]")).to_be_focused()


def test_a_field_is_blamed_by_its_label_in_english(user, open_admin):
    page = open_admin(f"accounts/{user.account_id}")
    button(page, "Edit limits").click()
    label = "Requests per minute"
    words = f"“{label}” must be a whole number from 1 to 1000000000."
    assert_refused(page, "Save", {label: "0"}, label, words)
    page.keyboard.press("Escape")
    button(page, "New members: No limit").click()
    words = "“Allowance” must not be negative."
    assert_refused(page, "Save", {"Allowance": "-1"}, "Allowance", words)


def test_a_field_is_blamed_by_its_label_in_spanish(user, open_admin):
    page = open_admin(f"accounts/{user.account_id}", **SPANISH)
    button(page, "Nueva clave").click()
    for label, wrong, right, problem in (
        ("Nombre", "", "a", "es obligatorio"),
        ("Nombre", "n" * 201, "a", "debe ocupar como máximo 200 bytes"),
        ("Caduca", "2020-01-01", "", "debe ser una fecha futura"),
        ("Etiquetas", "¿?=x", "", "no es válido"),
    ):
        assert_refused(page, "Crear", {label: wrong}, label, f"El campo «{label}» {problem}.")
        page.get_by_role("dialog").get_by_label(label, exact=True).fill(right)


def test_a_refusal_is_explained_by_its_code_in_spanish(user, open_admin):
    page = open_admin(f"accounts/{user.account_id}", **SPANISH)
    button(page, "Invitar a alguien").click()
    alert = submit_dialog(page, "Crear enlace", {"Nombre o correo": "default"}).get_by_role("alert")
    expect(alert).to_have_text("Esta cuenta ya tiene a alguien con ese nombre.")
    page.keyboard.press("Escape")

    button(page, "Invitar desde una lista").click()
    table = "email,role\na@example.com,member\nb@example.com,king"
    submit_dialog(page, "Invitar", {"Direcciones de correo": table})
    expect(alert).to_have_text(
        "No se puede leer la lista, y no se ha cambiado nada. Revisa estas líneas: 3."
    )

    page.goto("/#/account/usage")
    page.get_by_label("Código del cupón").fill("AAAAA-AAAAA")
    button(page, "Canjear").click()
    expect(page.get_by_role("alert")).to_have_text("Ese cupón no existe. Revisa el código.")


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ({"status": 502, "body": "<h1>Bad Gateway</h1>"}, "El servidor no está disponible."),
        ({"status": 409, "json": {"error": {"code": "new", "message": "`x` no"}}}, "ha cambiado"),
        ({"status": 200, "body": "<h1>Sign in to the hotel</h1>"}, "Algo"),
    ],
)
def test_an_unknown_failure_is_explained_by_its_status(open_admin, reply, words):
    page = open_admin("spend", **SPANISH)
    page.route("**/admin/vouchers", lambda route: route.fulfill(**reply))
    page.get_by_role("link", name="Cupones").click()
    expect(page.get_by_role("alert")).to_contain_text(words)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (Fault(500), "El proveedor falló."),
        (Fault(503), "El proveedor está saturado."),
        (Fault(429), "El proveedor está limitando"),
        (Fault(400, "No good"), "El proveedor rechazó este mensaje."),
        (Fault(kind="context"), "demasiado largo para el modelo"),
        (Fault(kind="quota"), "ha agotado su cuota"),
        (Fault(kind="bad_key"), "rechazó la clave de este servidor"),
    ],
)
def test_a_failed_answer_is_explained_in_spanish(tmp_path, providers, open_page, fault, words):
    providers.responder = lambda _: fault
    with Gateway(tmp_path, NO_SANDBOX + NO_RETRIES, providers.env) as gateway:
        person = WebUser.new(gateway)
        chat = person.chat()
        chat.ask("Hola", run_code=False)
        page = open_page(f"{gateway.url}/#/chat/{chat.id}", person, **SPANISH)
        alert = page.locator(".answer").get_by_role("alert")
        expect(alert).to_contain_text(words)
        expect(alert).not_to_contain_text("provider")
        page.close()
