"""The backend e2b, on a second Sandgate and beside the requests of E2B's own SDK."""

import json
import os
import re

import pytest
from e2b import SandboxQuery
from e2b_code_interpreter import Sandbox
from e2b_support import aim_sdk, messages_in, recorder, remote_installation
from sandbox_support import allow_hosts, installation, output, request_body, serving, wait_until
from session_support import Box

MIB = 1024 * 1024
QUICK = "[sandbox.e2b]\nlease_s = 3\npause_after_s = 1\n"


@pytest.fixture(scope="module")
def second():
    with serving("user") as running:
        yield running


@pytest.fixture
def tenant(second):
    return second.new_user()


def states(tenant):
    return [each["state"] for each in tenant.call("GET", "/e2b/v2/sandboxes")]


def kill_all(tenant):
    for each in tenant.call("GET", "/e2b/v2/sandboxes"):
        tenant.delete(f"/e2b/sandboxes/{each['sandboxID']}").raise_for_status()


def test_only_changed_files_travel(second, tenant):
    with (
        recorder(second.url) as wire,
        remote_installation(tenant, url=wire.url) as gateway,
        gateway,
    ):
        box = Box(gateway.new_user())

        def traffic(code):
            wire.requests.clear()
            box.output(code, "bash")
            return sum(len(each.body) + each.reply_bytes for each in wire.requests) // MIB

        box.files.put("up.bin", os.urandom(3 * MIB))
        assert traffic("true") == 3
        assert traffic("head -c 3M /dev/urandom > down.bin") == 4  # In base64.
        box.files.put("small.txt", b"1")
        assert traffic("cat up.bin down.bin small.txt | wc -c > count") == 0
        assert box.files.get("count") == b"6291457\n"


def test_a_sandbox_that_dies_loses_no_file_of_a_finished_cell(tenant):
    with remote_installation(tenant) as gateway, gateway:
        box = Box(gateway.new_user())
        box.output("x = 1; open('first', 'w').write('1');")
        kill_all(tenant)
        result = box.run("import os; print('x' in dir(), os.listdir())")
        assert (result["stdout"], result["state_lost"]) == ("False ['first']\n", True)

        with box.streamed("touch second; echo; sleep 100", "bash") as events:
            next(events)
            kill_all(tenant)
            *_, result = events
        assert (result["status"], result["state_lost"]) == ("error", True)
        assert "has died" in result["stderr"] and float(result["cost"]) > 0
        assert box.output("ls", "bash") == "first\n"


def test_a_passing_fault_of_the_service_loses_nothing(second, tenant):
    with (
        recorder(second.url) as wire,
        remote_installation(tenant, QUICK, url=wire.url) as gateway,
        gateway,
    ):
        box = Box(gateway.new_user())
        box.output("x = 1")
        wire.faults += ["/pause", "/connect", "/Start", "/Start", *["DELETE"] * 4]
        wait_until(lambda: states(tenant) == ["paused"])
        result = box.run("open('made', 'w').close(); x")
        assert (result["stdout"], result["state_lost"], box.files.paths()) == (
            "1\n",
            False,
            ["made"],
        )
        box.delete()
        assert wire.faults == []
        wait_until(lambda: states(tenant) == [])


def test_an_idle_sandbox_is_paused_and_a_long_cell_outlasts_its_lease(tenant):
    with remote_installation(tenant, QUICK) as gateway, gateway:
        box = Box(gateway.new_user())
        box.output("import time; x = 5; time.sleep(4.5)")
        wait_until(lambda: states(tenant) == ["paused"])
        result = box.run("x")
        assert (result["stdout"], result["state_lost"]) == ("5\n", False)


def test_none_is_left_after_a_run_a_deletion_or_a_stop(tenant):
    with remote_installation(tenant) as gateway, gateway:
        user = gateway.new_user()
        output(user, "1")
        assert states(tenant) == []
        first, other = Box(user), Box(user)
        assert first.output("1") == other.output("1")
        first.delete()
        assert states(tenant) == ["running"]
    assert states(tenant) == []


def test_none_is_left_running_after_a_crash_and_none_at_all_after_the_next_start(tenant):
    foreign = tenant.call("POST", "/e2b/v2/sandboxes", {})["sandboxID"]
    tenant.post(f"/e2b/sandboxes/{foreign}/pause").raise_for_status()
    with remote_installation(tenant, QUICK) as gateway, gateway:
        user = gateway.new_user()
        Box(user).output("1")
        wait_until(lambda: states(tenant) == ["paused", "paused"])
        with Box(user).streamed("echo; sleep 200", "bash", timeout_s=250) as events:
            next(events)
            gateway.kill()
        wait_until(lambda: states(tenant) == ["paused", "paused"])
        gateway.start()
        wait_until(lambda: states(tenant) == ["paused"])
    assert tenant.get(f"/e2b/sandboxes/{foreign}").status_code == 200


def test_the_value_of_a_bound_secret_never_leaves(second, tenant):
    with (
        recorder(second.url) as wire,
        remote_installation(tenant, url=wire.url) as gateway,
        gateway,
    ):
        user = gateway.new_user()
        user.call("PUT", "/v1/secrets/TOKEN", {"value": "made-up-value", "hosts": ["a.example"]})
        result = Box(user).run("echo $TOKEN", "bash")
        assert result["stdout"].startswith("sgsecret_") and "does not work" in result["stderr"]
        assert not any(b"made-up-value" in each.body for each in wire.requests)
        assert "in the clear" in gateway.greeting


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"E2B_API_KEY": None}, "E2B_API_KEY is not set"),
        ({"E2B_API_KEY": "sg-made-up"}, "answered 401: check E2B_API_KEY"),
        ({"E2B_API_URL": "no url"}, "E2B_API_URL"),
    ],
)
def test_a_service_that_cannot_be_used_runs_and_charges_nothing(tenant, env, cause):
    with remote_installation(tenant, env=env) as gateway, gateway:
        user = gateway.new_user()
        reply = user.post("/v1/executions", json=request_body("1"))
        assert reply.status_code == 503 and cause in reply.json()["error"]["message"]
        assert (user.balance(), user.held()) == (10, 0)
        assert cause in gateway.run("doctor").stdout


def test_this_backend_serves_no_sandboxes_itself(tenant):
    with remote_installation(tenant) as gateway, gateway:
        reply = gateway.new_user().post("/e2b/v2/sandboxes", json={})
        assert reply.status_code == 400 and "sandbox.backend" in reply.json()["message"]
        assert "takes the key" in gateway.run("doctor").stdout


@pytest.mark.parametrize(
    "config", ['runsc = "/usr/bin/false"', 'runsc = "/usr/bin/none"', "cgroups = false"]
)
def test_a_gvisor_that_cannot_start_runs_no_code(config):
    with installation("user", f'[sandbox]\nbackend = "gvisor"\n{config}') as gateway, gateway:
        user = gateway.new_user()
        for path, body in (("/v1/executions", request_body("1")), ("/e2b/v2/sandboxes", {})):
            reply = user.post(path, json=body)
            assert reply.status_code == 503 and "gVisor" in reply.text
        assert (user.balance(), user.held()) == (10, 0)
        assert gateway.run("doctor").returncode != 0


def fields_of(value, top=""):
    """The paths of all fields, with their types. Names that a caller chooses are left out."""
    if not isinstance(value, dict) or top.endswith(("metadata", "env_vars", "envs")):
        return {(top, type(value).__name__)}
    return {field for name, inner in value.items() for field in fields_of(inner, f"{top}/{name}")}


def shapes_of(requests):
    shapes = {}
    for each in requests:
        path = re.sub(r"/(i[0-9a-f]{20}|[0-9a-f-]{36})", "/ID", each.url.path)
        kind = each.headers.get("content-type", "").partition(";")[0]
        shape = shapes.setdefault((each.method, path), set())
        shape |= {("query", name) for name in each.url.params} | {("type", kind)}
        shape |= {("header", name) for name in each.headers}
        if kind == "application/json" and each.body != b"{}":
            shape |= fields_of(json.loads(each.body))
        elif kind == "application/connect+json":
            shape |= fields_of(next(messages_in(each.body)))
    return shapes


def test_every_request_is_one_that_e2bs_sdk_makes_too(second, tenant, monkeypatch):
    with recorder(second.url) as wire:
        aim_sdk(monkeypatch, tenant, wire.url)
        network = {
            "allow_public_traffic": False,
            "allow_out": ["a.example"],
            "deny_out": ["0.0.0.0/0"],
        }
        sandbox = Sandbox.create(
            timeout=60,
            metadata={"a": "b"},
            allow_internet_access=True,
            network=network,
            lifecycle={"on_timeout": "kill", "paused_retention": 60},
        )
        sandbox.files.write("a", "b", user="root")
        sandbox.commands.run("true", user="root", envs={"a": "b"})
        context = sandbox.create_code_context(cwd="/tmp", language="python")
        sandbox.run_code("1", context=context, envs={"a": "b"})
        sandbox.set_timeout(60)
        sandbox.pause()
        sandbox.connect(timeout=60).kill()
        Sandbox.list(SandboxQuery(metadata={"a": "b"}), order="asc").next_items()
        theirs = shapes_of(wire.requests)

        wire.requests.clear()
        with remote_installation(tenant, QUICK, url=wire.url) as gateway, gateway:
            user = gateway.new_user()
            allow_hosts(gateway, user, "a.example")
            box = Box(user)
            box.files.put("a", b"b")
            box.output("sleep 1.5", "bash")
            wait_until(lambda: states(tenant) == ["paused"])
            box.output("true", "bash")
        ours = shapes_of(wire.requests)
    assert ours.keys() == theirs.keys()
    assert {
        call: shape - theirs[call] for call, shape in ours.items() if shape - theirs[call]
    } == {}
