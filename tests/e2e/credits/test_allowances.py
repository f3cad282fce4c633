"""A cap for each person, what managers may do, and recurring top-ups."""

import json
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from account_support import make_manager, user_id_of
from harness import Client, Gateway, error_in
from moved_clock import MovedClock
from paid_requests import MODEL, all_at_once, assert_verified, chat, limited_key, use_all_of_the_cap
from standin import wait_until
from web_client import WebUser, link_token
from workspace_client import NO_POOL


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, stand_in):
    config = "[credits]\nhold_wait_s = 1\n" + stand_in.compatible_config()
    with Gateway(tmp_path_factory.mktemp("gateway"), config, stand_in.env) as running:
        yield running
        assert_verified(running)


@pytest.fixture(autouse=True)
def dearest_answers(providers):
    providers.responder = use_all_of_the_cap


@pytest.fixture
def manager(gateway):
    user = gateway.new_user()
    make_manager(gateway, user)
    return user


def allow(gateway, user, cap, period="month"):
    body = {"spending_cap": cap, "cap_period": period}
    return gateway.admin.call("PATCH", f"/admin/users/{user_id_of(gateway, user)}", body)


def test_racing_keys_of_one_person_never_pass_the_allowance(gateway, user):
    allow(gateway, user, "0.042")
    keys = [user.call("POST", "/v1/keys", {"name": "own"})["key"] for _ in range(3)]
    with ThreadPoolExecutor(3) as pool:
        statuses = list(pool.map(lambda key: all_at_once(gateway.url, key, 30), keys))
    assert {status for each in statuses for status in each} == {200, 402}
    assert Decimal("0.038") <= 100 - user.balance() <= Decimal("0.042")
    assert chat(limited_key(gateway, user)).status_code == 200, "another person goes on"


def test_it_covers_new_keys_the_chat_code_and_auto_and_says_what_is_left(gateway, user):
    allow(gateway, user, "0.002005")
    chat(user, max_tokens=900).raise_for_status()
    left = user.call("GET", "/v1/credits")["allowance"]
    assert (left["spent"], left["left"], left["resets_at"][7:]) == (
        "0.001805",
        "0.0002",
        "-01T00:00:00Z",
    )
    allow(gateway, user, "0.001805")
    fresh = Client(gateway.url, user.call("POST", "/v1/keys", {"name": "no cap"})["key"])
    code = {"language": "python", "code": "1"}
    for reply in (chat(fresh), chat(fresh, model="auto"), fresh.post("/v1/executions", json=code)):
        assert (reply.status_code, error_in(reply)["code"]) == (402, "allowance_reached")
        assert "Your monthly allowance has 0.00 left" in error_in(reply)["message"]
    person = WebUser(gateway).join(link_token(gateway, user_id_of(gateway, user)), user.key_id)
    assert person.chat().ask("Hi", model=MODEL)["answer"]["error"]["code"] == "allowance_reached"
    assert allow(gateway, user, None)["left"] is None
    assert chat(fresh).status_code == 200


def test_new_members_get_the_default_and_a_manager_handles_them(gateway, manager):
    manager.call(
        "PATCH", "/v1/account", {"member_spending_cap": "5.00", "member_cap_period": "day"}
    )
    ada = manager.call("POST", "/v1/members", {"name": "ada"})
    assert (ada["spending_cap"], ada["cap_period"]) == ("5.00", "day")
    chat(limited_key(gateway, manager, user_id="ada")).raise_for_status()
    assert (
        manager.call("PATCH", f"/v1/members/{ada['id']}", {"spending_cap": "7"})["left"]
        == "6.997995"
    )
    spent = {
        member["name"]: member["spent"] for member in manager.call("GET", "/v1/members")["data"]
    }
    assert spent["ada"] == "0.002005"
    done = gateway.run("admin", "users", "update", ada["id"], "--spending-cap", "none", "--json")
    assert json.loads(done.stdout)["spending_cap"] is None

    assert error_in(manager.delete(f"/v1/members/{ada['id']}"))["code"] == "sign_in_required"
    signed_in = WebUser(gateway).join(
        link_token(gateway, user_id_of(gateway, manager)), manager.key_id
    )
    assert signed_in.call("DELETE", f"/v1/members/{ada['id']}")["deleted"]


def test_a_managers_rights_end_at_members_of_their_own_account(gateway, manager, user):
    lift = {"spending_cap": None}
    users = f"/admin/accounts/{manager.account_id}/users"
    admin = gateway.admin.call("POST", users, {"name": "root", "is_admin": True})
    assert manager.patch(f"/v1/members/{admin['id']}", json=lift).status_code == 403
    assert (
        manager.patch(f"/v1/members/{user_id_of(gateway, manager)}", json=lift).status_code == 403
    )
    assert manager.patch(f"/v1/members/{user_id_of(gateway, user)}", json=lift).status_code == 404
    assert manager.post("/v1/members", json={"name": "x", "is_admin": True}).status_code == 400
    assert manager.patch("/v1/account", json={"name": "x"}).status_code == 400
    capped = limited_key(gateway, manager, user_id=user_id_of(gateway, manager), spending_cap="1")
    for client in (user, capped):
        assert client.get("/v1/members").status_code == 403
        assert client.post("/v1/members", json={"name": "x"}).status_code == 403
        assert client.post("/v1/invitations", content="x@example.com").status_code == 403
        assert client.patch("/v1/account", json={"member_spending_cap": None}).status_code == 403


def test_a_new_period_renews_allowances_and_pays_the_top_up_once(tmp_path, providers):
    clock = MovedClock(tmp_path, "2031-01-31 23:59:00")
    with Gateway(tmp_path, NO_POOL + providers.compatible_config(), clock.env) as gateway:
        user = gateway.new_user("0")
        path = f"/admin/accounts/{user.account_id}/recurring-topup"
        assert (
            gateway.run(
                "admin", "recurring-topup", "set", user.account_id, "--amount", "5"
            ).returncode
            == 0
        )
        for amount in (None, "5.00"):
            gateway.admin.call("POST", path, {"amount": amount})
        assert user.balance() == 5
        assert allow(gateway, user, "0.0021")["resets_at"] == "2031-02-01T00:00:00Z"
        assert [chat(user).status_code for _ in range(2)] == [200, 402]
        before = user.balance()

        gateway.kill()
        clock.set("2031-02-01 00:00:30")
        gateway.start()
        wait_until(lambda: user.balance() > 5)
        gateway.restart()
        gateway.admin.call("POST", path, {"amount": "5.00"})
        assert user.balance() == before + 5
        assert chat(user).status_code == 200
        assert_verified(gateway)
