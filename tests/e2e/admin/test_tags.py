"""Tags on charges, and the reports that group and filter by them."""

from decimal import Decimal

import pytest
from harness import Gateway, error_in
from paid_requests import MODEL, assert_verified, chat, entries_of, limited_key, use_all_of_the_cap

HEADER = "X-Sandgate-Tags"
COST = Decimal("0.002005")


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, stand_in):
    with Gateway(tmp_path_factory.mktemp("gateway"), stand_in.compatible_config()) as running:
        yield running
        assert_verified(running)


@pytest.fixture(autouse=True)
def dearest_answers(providers):
    providers.responder = use_all_of_the_cap


def tagged(client, tags, **fields):
    body = {"model": MODEL, "max_tokens": 1000, "messages": [{"role": "user", "content": "Hi"}]}
    return client.post(
        "/v1/chat/completions", json={**body, **fields}, headers={HEADER: tags.encode()}
    )


def last_tags(client):
    return client.call("GET", "/v1/usage")["data"][0]["tags"]


def test_the_header_wins_over_the_body_and_the_body_over_the_key(gateway, user):
    key = limited_key(gateway, user, tags={"project": "key", "team": "key", "site": "key"})
    metadata = {"project": "body", "Team": "body", "run": 7, "no tag": "x", "long": "x" * 500}
    tagged(key, "Project = Año 1 ,", metadata=metadata, user="ada").raise_for_status()
    assert last_tags(key) == {
        "project": "Año 1",
        "team": "body",
        "site": "key",
        "run": "7",
        "user": "ada",
    }


def test_other_routes_and_dialects_are_tagged_too(user):
    message = {"model": MODEL, "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]}
    user.call("POST", "/v1/messages", {**message, "metadata": {"user_id": "ada"}})
    assert last_tags(user) == {"user_id": "ada"}
    user.call("POST", "/v1/responses", {"model": MODEL, "input": "Hi", "metadata": {"a": "b"}})
    assert last_tags(user) == {"a": "b"}
    user.call(
        "POST", "/v1/executions", {"language": "bash", "code": ":"}, headers={HEADER: "job=1"}
    )
    assert last_tags(user) == {"job": "1"}


def test_metadata_beyond_the_limit_is_left_out_and_fails_nothing(user):
    chat(user, metadata={f"k{n}": "v" for n in range(16)}).raise_for_status()
    assert len(last_tags(user)) == 10


@pytest.mark.parametrize(
    "tags",
    [
        "apollo",
        "a=",
        "a b=1",
        "a=1,A=2",
        "a=" + "x" * 129,
        "n" * 41 + "=1",
        ",".join(f"t{n}=1" for n in range(11)),
    ],
)
def test_a_bad_header_is_refused_before_any_call(user, providers, tags):
    reply = tagged(user, tags)
    assert (reply.status_code, error_in(reply)["param"], providers.requests) == (400, HEADER, [])


def test_reports_group_and_filter_by_tags(gateway, user):
    for tags in (
        "project=apollo,team=x",
        "project=apollo,team=y",
        "project=50%_'=,team=x",
        "subproject=apollo",
        "",
    ):
        tagged(user, tags).raise_for_status()

    def sums(by, **query):
        groups = entries_of(user, "/v1/usage/summary", group_by=by, limit=1, **query)
        return {
            tuple(group[name] for name in by.split(",")): Decimal(group["cost"]) / COST
            for group in groups
        }

    assert sums("tag:project") == {(None,): 2, ("50%_'=",): 1, ("apollo",): 2}
    assert sums("tag:project,tag:team", tags="team=x") == {("50%_'=", "x"): 1, ("apollo", "x"): 1}
    assert sums("model", tags="project=apollo") == {(MODEL,): 2}
    assert sums("model", tags="project=apoll") == sums("model", tags="project=APOLLO") == {}

    (charge,) = entries_of(user, tags="project=apollo,team=y")
    refund = {"entry_id": charge["id"], "reason": "A test"}
    gateway.admin.call("POST", f"/admin/accounts/{user.account_id}/refunds", refund)
    options = ("--account", user.account_id, "--group-by", "tag:team", "--tags", "team=y")
    assert gateway.run("admin", "usage", *options).stdout.split()[:1] == ["tag:team"]
    assert (
        gateway.run("admin", "usage", *options, "--csv")
        .stdout.splitlines()[1]
        .startswith('"y",1,5,1000,0.002005,0.002005')
    )
