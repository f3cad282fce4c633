"""OpenID Connect against a provider whose every answer a test can spoil."""

import base64
import hashlib
import json
import os
import time
from urllib.parse import parse_qsl, urlsplit

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from harness import Gateway, error_in
from local_service import LocalService
from web_client import PASSWORD, WebUser
from workspace_client import NO_POOL

KEY, OTHER_KEY = (rsa.generate_private_key(65537, 2048) for _ in range(2))
CURVE_KEY = ec.generate_private_key(ec.SECP256R1())
CLIENT_AND_RULES = """
client_id = "sandgate"
client_secret = "made up"
rules = [
  { group = "ops", account = "owner", role = "admin" },
  { group = "leads", account = "staff", role = "manager" },
  { domain = "Example.com", account = "staff" },
  { group = "ghosts", account = "nowhere" },
]
"""


class Provider(LocalService):
    def __init__(self):
        self.grants = {}

    def config(self):
        return f'[web.oidc]\nissuer = "{self.url}"\n{CLIENT_AND_RULES}'

    def grant(self, page, key=KEY, algorithm="RS256", info=None, **claims):
        """Signs someone in, and gives the query with which their browser comes back."""
        asked = dict(parse_qsl(urlsplit(page).query))
        now = int(time.time())
        usual = {
            "iss": self.url,
            "aud": "sandgate",
            "iat": now,
            "exp": now + 300,
            "nonce": asked["nonce"],
        }
        code = os.urandom(8).hex()
        token = jwt.encode({**usual, **claims}, key, algorithm)
        self.grants[code] = asked["code_challenge"], token, {"sub": claims["sub"], **(info or {})}
        return {"code": code, "state": asked["state"]}

    def answer(self, request, body):
        if request.path == "/keys":
            to_jwk = jwt.algorithms.ECAlgorithm.to_jwk, jwt.algorithms.RSAAlgorithm.to_jwk
            return 200, {
                "keys": [
                    json.loads(to(key.public_key()))
                    for to, key in zip(to_jwk, (CURVE_KEY, KEY), strict=True)
                ]
            }
        if request.path == "/userinfo":
            return 200, self.grants[request.headers["Authorization"].split()[1]][2]
        if request.path != "/token":
            names = {
                "authorization_endpoint": "auth",
                "token_endpoint": "token",
                "jwks_uri": "keys",
                "userinfo_endpoint": "userinfo",
            }
            return 200, {
                "issuer": self.url,
                **{name: f"{self.url}/{path}" for name, path in names.items()},
            }
        form = dict(parse_qsl(body.decode()))
        challenge, token, _ = self.grants[form["code"]]
        proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
        assert proof.decode().rstrip("=") == challenge
        assert (
            base64.b64decode(request.headers["Authorization"].split()[1]) == b"sandgate:made%20up"
        )
        return 200, {"id_token": token, "access_token": form["code"]}


@pytest.fixture(scope="module")
def provider():
    with Provider() as running:
        yield running


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, provider):
    with Gateway(tmp_path_factory.mktemp("gateway"), NO_POOL + provider.config()) as running:
        running.admin.call("POST", "/admin/accounts", {"name": "staff"})
        running.admin.call("PATCH", "/admin/accounts/staff", {"member_spending_cap": "3.00"})
        yield running


@pytest.fixture
def person():
    name = os.urandom(4).hex()
    return {"sub": name, "email": f"{name}@example.com", "email_verified": True}


def come_back(browser, query):
    """The session, or the code of the failure."""
    place = browser.get("/web/oidc/callback", params=query).headers["Location"]
    return place.rpartition("/")[2] if "failed" in place else browser.call("GET", "/web/session")


def sign_in(gateway, provider, **claims):
    browser = WebUser(gateway)
    return come_back(
        browser, provider.grant(browser.get("/web/oidc/start").headers["Location"], **claims)
    )


def users_of(gateway, account="staff"):
    return {
        user["id"]: user
        for user in gateway.admin.call("GET", f"/admin/accounts/{account}/users")["data"]
    }


def test_a_first_sign_in_makes_the_person_who_is_then_known_by_subject_alone(
    gateway, provider, person
):
    first = sign_in(gateway, provider, **person)
    assert (first["username"], first["account_name"], first["is_manager"]) == (
        person["email"],
        "staff",
        False,
    )
    assert users_of(gateway)[first["user_id"]]["spending_cap"] == "3.00"
    renamed = sign_in(
        gateway,
        provider,
        **{**person, "email": "new@example.com"},
        key=CURVE_KEY,
        algorithm="ES256",
    )
    assert renamed["user_id"] == first["user_id"]
    assert sign_in(gateway, provider, **{**person, "sub": "heir"})["user_id"] != first["user_id"]


def test_roles_follow_the_groups_and_access_ends_with_them(gateway, provider, person):
    assert sign_in(gateway, provider, **person, info={"groups": ["leads"]})["is_manager"]
    demoted = sign_in(gateway, provider, **person, groups=[])
    assert not demoted["is_manager"]
    gateway.admin.call("PATCH", f"/admin/users/{demoted['user_id']}", {"is_manager": True})
    assert sign_in(gateway, provider, **person)["is_manager"], "an admin's own choice stays"
    assert sign_in(gateway, provider, sub="op", groups="ops")["is_admin"]
    assert sign_in(gateway, provider, sub="op", groups=["other"]) == "sso_not_allowed"


@pytest.mark.parametrize(
    ("spoilt", "code"),
    [
        ({"key": OTHER_KEY}, "sso_refused"),
        ({"key": None, "algorithm": "none"}, "sso_refused"),
        ({"key": "made up" * 8, "algorithm": "HS256"}, "sso_refused"),
        ({"iss": "https://elsewhere.example"}, "sso_refused"),
        ({"aud": "another"}, "sso_refused"),
        ({"aud": ["sandgate", "another"]}, "sso_refused"),
        ({"azp": "another"}, "sso_refused"),
        ({"exp": 1_700_000_000}, "sso_refused"),
        ({"iat": 1_700_000_000}, "sso_refused"),
        ({"nonce": "of another sign-in"}, "sso_refused"),
        ({"info": {"sub": "someone else"}}, "sso_refused"),
        ({"email_verified": False}, "sso_not_allowed"),
        ({"email": "eve@notexample.com"}, "sso_not_allowed"),
        (
            {"email_verified": None, "info": {"email": "eve@evil.example", "email_verified": True}},
            "sso_not_allowed",
        ),
        ({"email": "", "groups": ["ghosts"]}, "sso_no_account"),
    ],
    ids=range(15),
)
def test_a_forged_or_stale_token_changes_nothing(gateway, provider, person, spoilt, code):
    before = users_of(gateway)
    assert sign_in(gateway, provider, **{**person, **spoilt}) == code
    assert users_of(gateway) == before


def test_an_answer_counts_once_and_only_in_the_browser_that_asked(gateway, provider, person):
    browser, other = WebUser(gateway), WebUser(gateway)
    query = provider.grant(browser.get("/web/oidc/start").headers["Location"], **person)
    assert come_back(other, query) == "sso_expired"
    other.get("/web/oidc/start")
    assert come_back(other, query) == "sso_expired"
    assert come_back(browser, query)["username"] == person["email"]
    assert come_back(browser, query) == "sso_expired"
    assert other.get("/web/session").status_code == 401


def test_a_provider_that_is_down_is_named_and_ends_no_session(
    gateway, provider, person, monkeypatch
):
    inside, late = WebUser(gateway), WebUser(gateway)
    queries = [
        provider.grant(each.get("/web/oidc/start").headers["Location"], **person)
        for each in (inside, late)
    ]
    come_back(inside, queries[0])
    monkeypatch.setattr(provider, "is_down", True)
    assert come_back(late, queries[1]) == "sso_unavailable"
    assert late.get("/web/oidc/start").headers["Location"].endswith("/sso_unavailable")
    assert inside.get("/web/session").status_code == 200


def test_an_invitation_is_taken_up_only_in_the_rules_account_and_its_link_ends(
    gateway, provider, person
):
    def invite(account):
        return gateway.admin.call(
            "POST", f"/admin/accounts/{account}/invitations", content=person["email"]
        )["data"][0]

    invite(gateway.new_user().account_id)
    invited = invite("staff")
    assert sign_in(gateway, provider, **person)["user_id"] == invited["user_id"]
    token = {"token": invited["url"].rpartition("/")[2]}
    assert WebUser(gateway).post("/web/links/inspect", json=token).status_code == 404


def test_someone_with_a_password_connects_their_identity(gateway, provider):
    def connect(user):
        return come_back(
            user, provider.grant(user.call("POST", "/web/oidc/connect")["url"], sub="veteran")
        )

    veteran = WebUser.new(gateway)
    assert not connect(veteran)["can_connect_sign_on"]
    assert sign_in(gateway, provider, sub="veteran")["user_id"] == veteran.session["user_id"]
    assert connect(WebUser.new(gateway)) == "sso_identity_taken"


def test_passwords_can_be_switched_off(tmp_path, provider):
    with Gateway(tmp_path, NO_POOL) as gateway:
        username = WebUser.new(gateway).session["username"]
        gateway.config_file.write_text(f"{NO_POOL}[web]\npasswords = false\n")
        assert "[web.oidc]" in gateway.run("config", "check").stderr
        gateway.config_file.write_text(gateway.config_file.read_text() + provider.config())
        gateway.restart()
        reply = WebUser(gateway).post(
            "/web/session", json={"username": username, "password": PASSWORD}
        )
        assert error_in(reply)["code"] == "passwords_off"
        assert sign_in(gateway, provider, sub="op", groups=["ops"])["is_admin"]
