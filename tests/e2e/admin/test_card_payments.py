"""Credit that is bought through Stripe Checkout, and what refunds and disputes take back."""

import itertools
import json
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from harness import Gateway, error_in
from paid_requests import assert_verified, chat, entries_of, use_all_of_the_cap
from standin import Gate, Reply, Usage, wait_until
from stripe_support import SECRET_KEY, Stripe, stripe_mock
from web_client import query
from workspace_client import NO_POOL

COMPLETED = "checkout.session.completed"


@pytest.fixture(scope="module")
def stripe():
    with stripe_mock() as url, Stripe(url) as running:
        yield running


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, stand_in, stripe):
    config = NO_POOL + stand_in.compatible_config()
    with Gateway(tmp_path_factory.mktemp("gateway"), config, stripe.env) as stripe.gateway:
        yield stripe.gateway
        assert_verified(stripe.gateway)
        assert SECRET_KEY not in stripe.gateway.log()


@pytest.fixture
def user(gateway):
    return gateway.new_user("0")


def payment_of(user):
    return user.call("GET", "/v1/payments")["data"][0]


def buy(stripe, user, amount="20.00"):
    paid = stripe.paid(stripe.begin(user, amount))
    stripe.send(COMPLETED, paid).raise_for_status()
    return paid


def refund(paid, cents, created=1):
    return (
        "charge.refunded",
        {"id": "ch_1", "payment_intent": paid["payment_intent"], "amount_refunded": cents},
        created,
    )


def dispute(paid, step, status, created):
    subject = {
        "id": "dp_1",
        "payment_intent": paid["payment_intent"],
        "amount": 2000,
        "status": status,
    }
    return f"charge.dispute.{step}", subject, created


def test_a_paid_checkout_is_credited_once_however_often_it_is_reported(gateway, stripe, user):
    checkout = stripe.begin(user, "20.50")
    assert (checkout["amount_total"], checkout["currency"], user.balance()) == (2050, "usd", 0)
    stripe.pay(checkout)
    kinds = [COMPLETED, "checkout.session.async_payment_succeeded"] * 8
    with ThreadPoolExecutor(8) as pool:
        assert {
            reply.status_code for reply in pool.map(lambda kind: stripe.send(kind, checkout), kinds)
        } == {200}
    stripe.send("checkout.session.expired", checkout)
    assert user.balance() == Decimal("20.50")
    assert [entry["kind"] for entry in entries_of(user, "/v1/ledger")] == ["payment"]
    wait_until(lambda: payment_of(user)["receipt_url"])
    listed = json.loads(
        gateway.run("admin", "payments", "--account", user.account_id, "--json").stdout
    )
    assert [(each["status"], each["amount"]) for each in listed["data"]] == [("paid", "20.50")]
    assert gateway.new_user().get(f"/v1/payments/{payment_of(user)['id']}").status_code == 404


@pytest.mark.parametrize(
    ("changes", "signing", "status"),
    [
        ({}, {"secret": "whsec_other"}, 400),
        ({}, {"age": 600}, 400),
        ({}, {"age": -600}, 400),
        ({"payment_status": "unpaid"}, {}, 200),
        ({"id": "cs_of_another_shop"}, {}, 200),
        ({"amount_total": 1}, {}, 200),
        ({"currency": "jpy"}, {}, 200),
    ],
)
def test_any_other_event_credits_nothing(stripe, user, changes, signing, status):
    paid = stripe.paid(stripe.begin(user))
    assert stripe.send(COMPLETED, {**paid, **changes}, **signing).status_code == status
    assert (
        user.post(
            "/webhooks/stripe", json={"type": COMPLETED, "data": {"object": paid}}
        ).status_code
        == 400
    )
    assert user.balance() == 0


def test_the_recorded_amount_is_credited_and_not_the_events(stripe, user):
    stripe.send(COMPLETED, {**stripe.paid(stripe.begin(user)), "amount_total": 999_999})
    assert user.balance() == 20


def test_a_payment_whose_event_was_lost_is_found_also_after_a_crash(gateway, stripe, user):
    checkout = stripe.begin(user)
    gateway.kill()
    stripe.pay(checkout)
    gateway.start()
    wait_until(lambda: user.balance() == 20)
    stripe.send(COMPLETED, checkout)
    assert user.balance() == 20


def assert_in_every_order(gateway, stripe, events_for, balance):
    for order in itertools.permutations(range(len(events_for({"payment_intent": ""})) + 1)):
        user = gateway.new_user("0")
        paid = stripe.paid(stripe.begin(user))
        events = [(COMPLETED, paid, 0), *events_for(paid)]
        for index in (*order, *order):
            stripe.send(*events[index]).raise_for_status()
        assert user.balance() == balance, order


def test_refunds_count_once_in_every_order(gateway, stripe):
    def events_for(paid):
        failed = {"id": "re_2", "payment_intent": paid["payment_intent"], "amount": 300}
        return [refund(paid, 500, 1), refund(paid, 800, 2), ("refund.failed", failed, 3)]

    assert_in_every_order(gateway, stripe, events_for, 15)


@pytest.mark.parametrize(("ending", "balance"), [("won", 20), ("lost", 0)])
def test_a_dispute_ends_the_same_in_every_order(gateway, stripe, ending, balance):
    def events_for(paid):
        return [dispute(paid, "created", "needs_response", 1), dispute(paid, "closed", ending, 1)]

    assert_in_every_order(gateway, stripe, events_for, balance)


def test_an_inquiry_takes_nothing(stripe, user):
    stripe.send(*dispute(buy(stripe, user), "created", "warning_needs_response", 1))
    assert user.balance() == 20


def test_spent_credit_is_owed_and_stops_spending_until_it_is_repaid(
    gateway, stripe, user, providers
):
    providers.responder = use_all_of_the_cap
    paid = buy(stripe, user)
    assert chat(user).status_code == 200
    stripe.send(*refund(paid, 2000))
    assert user.call("GET", "/v1/credits") == {
        "balance": "0.00",
        "held": "0.00",
        "available": "0.00",
        "owed": "0.002005",
    }
    refused = chat(user)
    assert (refused.status_code, error_in(refused)["code"]) == (402, "payment_owed")
    assert_verified(gateway)
    gateway.admin.call("POST", f"/admin/accounts/{user.account_id}/topups", {"amount": "1.00"})
    assert user.balance() == Decimal("0.997995") and "owed" not in user.call("GET", "/v1/credits")
    assert chat(user).status_code == 200


def test_a_refund_leaves_a_running_request_its_hold_and_then_takes_the_rest(
    stripe, user, providers
):
    paid, gate = buy(stripe, user), Gate()
    providers.queue(Reply("Late.", usage=Usage(input=4, output=3), gate=gate))
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(chat, user)
        gate.wait_reached()
        stripe.send(*refund(paid, 2000))
        assert chat(user).status_code == 402
        gate.open()
        assert running.result().status_code == 200
    credits = user.call("GET", "/v1/credits")
    assert (credits["balance"], credits["owed"]) == ("0.00", "0.00001")


@pytest.mark.parametrize("amount", ["0.99", "10000.01", "5.001", "-5", "five", None])
def test_a_bad_amount_is_named(user, amount):
    reply = user.post("/v1/credits/checkout", json={"amount": amount})
    assert (reply.status_code, error_in(reply)["param"]) == (400, "amount")


def test_when_stripe_is_down_nothing_is_recorded_and_the_message_says_so(stripe, user, monkeypatch):
    monkeypatch.setattr(stripe, "is_down", True)
    reply = user.post("/v1/credits/checkout", json={"amount": "5.00"})
    assert reply.status_code == 503 and "Stripe cannot be reached" in error_in(reply)["message"]
    assert user.call("GET", "/v1/payments")["data"] == []


def test_unfinished_checkouts_are_limited(stripe, user):
    for _ in range(20):
        stripe.begin(user)
    assert user.post("/v1/credits/checkout", json={"amount": "5.00"}).status_code == 429


def test_verify_finds_a_payment_that_was_not_credited(gateway, stripe, user):
    mark = f"UPDATE payments SET status = '{{}}' WHERE checkout_id = '{stripe.begin(user)['id']}'"
    query(gateway, mark.format("paid"))
    found = gateway.run("ledger", "verify")
    query(gateway, mark.format("expired"))
    assert found.returncode != 0 and payment_of(user)["id"] in found.stdout


def test_a_server_without_stripe_says_so_and_takes_no_event(tmp_path, stripe):
    with Gateway(tmp_path, NO_POOL) as plain:
        reply = plain.new_user().post("/v1/credits/checkout", json={"amount": "5.00"})
        assert error_in(reply)["code"] == "payments_off"
        assert stripe.send(COMPLETED, {}, secret="", to=plain).status_code == 400
