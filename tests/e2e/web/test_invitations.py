"""Inviting many people at once, and signing up."""

import csv

import pytest
from account_support import make_manager
from harness import Gateway, error_in
from paid_requests import limited_key
from web_client import PASSWORD, WebUser
from workspace_client import NO_POOL

ADA, GRACE = "ada@example.com", "grace@example.com"
TABLE = f"email,role,allowance,period\n{ADA},manager,1234.50,month\n{GRACE},,,\n"


@pytest.fixture
def manager(gateway):
    user = gateway.new_user()
    make_manager(gateway, user)
    return user


def invite(manager, content, **query):
    return manager.call("POST", "/v1/invitations", content=content, params=query)["data"]


def names_in(manager):
    return {member["name"] for member in manager.call("GET", "/v1/members")["data"]}


@pytest.mark.parametrize(
    "content",
    [
        f"{ADA}\n{GRACE}",
        f"{ADA}, {GRACE}, {ADA}.",
        f'"Lovelace, Ada" <{ADA.upper()}>; Grace Hopper <{GRACE}>;',
        f"Our team\r\n\r\n{ADA}\r\n;;\r\n{GRACE}\r\n",
        f"Ada\t{ADA}\rGrace\t{GRACE}",
        f"Name;E-Mail\nAda;{ADA}\nGrace;{GRACE}",
        f"```csv\nemail,allowance\n{ADA},1\n{GRACE},2\nTotal,3\n```",
    ],
)
def test_a_list_as_people_paste_it(manager, content):
    assert [person["name"] for person in invite(manager, content)] == [ADA, GRACE]


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        TABLE.replace(",", "\t").encode("utf-16"),
        f"\ufeffTeam 2031;;;\r\n\r\nPeriod;EMAIL ADDRESS;Allowance (USD);Role\r\n"
        f"Monthly;{ADA};1.234,50;Manager\r\n;;;\r\n;{GRACE}\r\n",
    ],
    ids=["plain", "utf-16", "excel"],
)
def test_a_table_as_people_save_it(manager, content):
    manager.call("PATCH", "/v1/account", {"member_spending_cap": "5", "member_cap_period": "day"})
    people = [
        [each[name] for name in ("name", "is_manager", "spending_cap", "cap_period")]
        for each in invite(manager, content)
    ]
    assert people == [[ADA, True, "1234.50", "month"], [GRACE, False, "5.00", "day"]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f"{ADA}\ngrace at example", "line 2: This line has no email"),
        (f"email,allowance\n{ADA},1\nSum,1", "line 3: This line has no email"),
        (f"{ADA},manager,20", "needs a header row"),
        (f"email,role\n{ADA},member\n{GRACE},admin", "line 3: `role`"),
        (f'email,allowance\n{ADA},"1,000"', "line 2: `allowance`"),
        (f"email,allowance\n{ADA},10,50", "3 cells"),
        (f"email,role\n{ADA},manager\n{ADA},member", "Line 2 has this person too"),
        ("Lovelace, Ada", "one person or several"),
        ("\n", "1 to 1000"),
        ("".join(f"p{n}@example.com\n" for n in range(1001)), "1 to 1000"),
    ],
    ids=range(10),
)
def test_a_doubtful_list_invites_nobody_and_names_the_cause(manager, content, cause):
    before = names_in(manager)
    assert cause in error_in(manager.post("/v1/invitations", content=content))["message"]
    assert names_in(manager) == before


def test_a_link_goes_only_to_someone_who_has_never_had_a_way_in(gateway, manager):
    assert [person["url"] for person in invite(manager, TABLE, dry_run="true")] == [None, None]
    assert ADA not in names_in(manager)
    ada, *_ = invite(manager, f"{ADA}\n{GRACE}\nbot@example.com")
    assert (
        WebUser(gateway).join(ada["url"].rpartition("/")[2], manager.key_id).session["user_id"]
        == ada["user_id"]
    )
    limited_key(gateway, manager, user_id="bot@example.com")
    admin = {"name": "root@example.com", "is_admin": True}
    gateway.admin.call("POST", f"/admin/accounts/{manager.account_id}/users", admin)
    again = invite(manager, f"{ADA}\n{GRACE}\nbot@example.com\nroot@example.com") + invite(
        manager, "default"
    )
    assert [(each["is_new"], bool(each["url"])) for each in again] == [
        (False, False),
        (False, True),
        *[(False, False)] * 3,
    ]


def test_the_command_onboards_thirty_people_in_one_call(gateway, user, tmp_path):
    (tmp_path / "people.csv").write_text("".join(f"person{n}@example.com\n" for n in range(30)))
    done = gateway.run(
        "admin", "invite", user.account_id, tmp_path / "people.csv", "--url", gateway.url
    )
    links = {row["url"] for row in csv.DictReader(done.stdout.splitlines())}
    assert len(links) == 30 and all(link.startswith(f"{gateway.url}/#/join/") for link in links)


def sign_up(gateway, username):
    browser = WebUser(gateway)
    return browser, browser.post("/web/sign-up", json={"username": username, "password": PASSWORD})


def test_sign_up_is_off_by_default(gateway):
    assert error_in(sign_up(gateway, "ada")[1])["code"] == "sign_up_off"


@pytest.mark.parametrize(("setting", "credit"), [("", 0), ("sign_up_credit = 2", 2)])
def test_a_sign_up_gets_an_account_of_its_own_and_only_the_set_credit(tmp_path, setting, credit):
    with Gateway(tmp_path, f"{NO_POOL}[web]\nsign_up = true\n{setting}\n") as gateway:
        browser, reply = sign_up(gateway, "owner")
        assert (reply.json()["is_admin"], browser.balance()) == (False, credit)
        assert (
            gateway.admin.call("GET", "/admin/accounts/owner")["id"] != reply.json()["account_id"]
        )
        assert error_in(sign_up(gateway, "OWNER")[1])["code"] == "username_taken"
        assert len(gateway.admin.call("GET", "/admin/accounts")["data"]) == 2
        assert [sign_up(gateway, f"more{n}")[1].status_code for n in range(9)] == [200] * 8 + [429]
