"""Every route that /openapi.json lists, tried by those who must not get at it."""

import re
from types import SimpleNamespace

import pytest
from account_support import make_manager, user_id_of
from harness import Client, Gateway
from standin import MODELS
from stripe_support import Stripe
from web_client import WebUser, link_token

PRIVATE = "private-words"
LAST_USE = rb'"last_active_at":\d+'  # Of a container, which its owner's own reads renew.
# A new public route has to be added here, on purpose.
PUBLIC = {
    "GET /healthz",
    "GET /readyz",
    "GET /openapi.json",
    "GET /",
    "GET /assets/{name}",
    "POST /web/session",
    "GET /web/frame",
    "GET /web/sign-in-options",
    "POST /web/sign-up",
    "DELETE /web/session",
    "POST /web/links/inspect",
    "POST /web/links/redeem",
}


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, stand_in):
    folder = tmp_path_factory.mktemp("gateway")
    with Stripe() as stripe, Gateway(folder, env={**stand_in.env, **stripe.env}) as running:
        yield running


@pytest.fixture(scope="module")
def routes(gateway):
    paths = Client(gateway.url, None).call("GET", "/openapi.json")["paths"]
    return [
        SimpleNamespace(method=method.upper(), pattern=pattern, access=operation["x-access"])
        for pattern, operations in paths.items()
        for method, operation in operations.items()
        if method != "parameters"
    ]


@pytest.fixture(scope="module")
def owner(gateway):
    """An account with one of everything. `things` fills in the routes that lead to them."""
    user = gateway.new_user("7.654321")
    user.call("PUT", f"/v1/workspaces/{PRIVATE}/files/{PRIVATE}.txt", content=PRIVATE)
    user.call("PUT", "/v1/secrets/PRIVATE_NAME", {"value": PRIVATE})
    response = user.call("POST", "/v1/responses", {"model": MODELS["openai"], "input": PRIVATE})
    user_id = user_id_of(gateway, user)
    user.signed_in = WebUser(gateway).join(link_token(gateway, user_id), "someone")
    chat = user.signed_in.chat()
    chat.ask(PRIVATE)
    upload = {"files": {"file": (f"{PRIVATE}.txt", PRIVATE)}}
    stored = user.post("/v1/files", data={"purpose": "user_data"}, **upload).json()
    container = user.call("POST", "/v1/containers", {"name": PRIVATE})
    inside = user.post(f"/v1/containers/{container['id']}/files", **upload).json()
    make_manager(gateway, user)
    member = user.call("POST", "/v1/members", {"name": PRIVATE})
    user.things = {
        "/v1/members/": [member["id"]],
        "/v1/requests/": [user.call("GET", "/v1/requests")["data"][0]["request_id"]],
        "/v1/payments/": [user.call("POST", "/v1/credits/checkout", {"amount": "5.00"})["id"]],
        "/v1/files/": [stored["id"]],
        "/v1/containers/": [container["id"], inside["id"]],
        "/web/conversations/": [chat.id, chat.last_turn_id],
        "/web/projects/": [user.signed_in.call("POST", "/web/projects", {"name": PRIVATE})["id"]],
        "/v1/keys/": [user.key_id],
        "/v1/workspaces/": [PRIVATE, f"{PRIVATE}.txt"],
        "/v1/secrets/": ["PRIVATE_NAME"],
        "/v1/responses/": [response["id"]],
        "/v1/models/": [MODELS["openai"]],
        "/admin/accounts/": [user.account_id],
        "/admin/keys/": [user.key_id],
    }
    return user


def things_of(owner, route):
    return next((ids for start, ids in owner.things.items() if route.pattern.startswith(start)), [])


def send(client, route, owner, **options):
    values = iter(things_of(owner, route))
    path = re.sub(r"{[^}]+}", lambda _: next(values, "x"), route.pattern)
    body = None if route.method in ("GET", "DELETE") else {}
    return client.request(route.method, path, json=body, **options)


def all_that_is_readable(routes, owner):
    return {
        route.pattern: re.sub(LAST_USE, b"", send(owner.signed_in, route, owner).content)
        for route in routes
        if route.method == "GET" and route.access == "user" and "export" not in route.pattern
    }


def test_only_the_intended_routes_are_open(routes):
    assert {f"{r.method} {r.pattern}" for r in routes if r.access == "public"} == PUBLIC
    assert {r.access for r in routes if r.pattern.startswith("/admin/")} == {"admin"}
    assert {r.access for r in routes if r.pattern.startswith("/v1/")} == {"user"}


def test_each_route_refuses_the_wrong_kind_of_key(gateway, routes, owner):
    revoked, suspended = gateway.new_user(), gateway.new_user()
    gateway.admin.call("DELETE", f"/admin/keys/{revoked.key_id}")
    gateway.admin.call("POST", f"/admin/accounts/{suspended.account_id}/suspend")
    table = [
        ("no key", Client(gateway.url, None), {"user": 401, "admin": 401}),
        ("an unknown key", Client(gateway.url, "sg-" + "a" * 40), {"user": 401, "admin": 401}),
        ("a revoked key", revoked, {"user": 401, "admin": 401}),
        ("a suspended account", suspended, {"user": 403, "admin": 403}),
        ("a key without admin rights", owner, {"admin": 403}),
        ("a sign-in without admin rights", owner.signed_in, {"admin": 403}),
        ("the admin key", gateway.admin, {"user": 403}),
    ]
    wrong = [
        f"{route.method} {route.pattern} with {who}: {status}"
        for who, client, expected in table
        for route in routes
        if route.access in expected
        and (status := send(client, route, owner).status_code) != expected[route.access]
    ]
    assert wrong == []


@pytest.mark.parametrize("make_stranger", [Gateway.new_user, WebUser.new], ids=["key", "sign-in"])
def test_another_account_sees_and_changes_nothing(gateway, routes, owner, make_stranger):
    stranger = make_stranger(gateway)
    before = all_that_is_readable(routes, owner)
    marks = [PRIVATE, "PRIVATE_NAME", owner.account_id, owner.key_id, "7.654"]
    assert all(mark.encode() in b"".join(before.values()) for mark in marks)
    containers = owner.call("GET", "/v1/containers")  # A list renews none.

    query = {"account": owner.account_id, "account_id": owner.account_id, "group_by": "account,key"}
    # Reads come first: a write makes a thing of the stranger's own by the same name.
    user_routes = [r for r in routes if r.access == "user" and r.pattern != "/web/session"]
    for route in sorted(user_routes, key=lambda route: route.method != "GET"):
        name = f"{route.method} {route.pattern}"
        reply = send(stranger, route, owner, params=query)
        assert "{" not in route.pattern or things_of(owner, route), f"the owner lacks {name}"
        assert reply.status_code < 500 and reply.status_code != 401, name
        if reply.is_success and route.method == "GET":
            assert not [mark for mark in marks if mark.encode() in reply.content], name
    assert owner.call("GET", "/v1/containers") == containers
    assert all_that_is_readable(routes, owner) == before
