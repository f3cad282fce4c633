"""What a sandbox of E2B's SDKs costs, when it ends, and what is left of it then."""

import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import e2b
import pytest
from e2b_code_interpreter import Sandbox
from e2b_support import aim_sdk
from postgres import EVERY_TEST_SERVER
from sandbox_support import STARTED_AS, descendants, read_proc, serving, wait_until
from workspace_client import stored_bytes

PRICE = Decimal("0.0001")


@pytest.fixture(scope="module")
def gateway():
    with serving("user", "[e2b]\nmax_running_per_account = 12\nmax_timeout_s = 1000") as running:
        yield running


@pytest.fixture
def sdk(monkeypatch):
    def aim(user):
        aim_sdk(monkeypatch, user)
        return user

    return aim


def sleepers(gateway):
    everyone = descendants(gateway.process.pid)
    return [pid for pid in everyone if read_proc(pid, "cmdline") == "sleep\x00987\x00"]


def test_running_time_is_held_for_and_charged_and_paused_time_is_not(user, sdk):
    sdk(user)
    start = time.monotonic()
    sandbox = Sandbox.create()
    assert user.held() == 60 * PRICE
    time.sleep(0.5)
    sandbox.pause()
    most = Decimal(time.monotonic() - start) * PRICE
    assert user.held() == 0 and PRICE / 2 <= 100 - user.balance() <= most
    before = user.balance()
    time.sleep(0.3)
    assert sandbox.kill() and user.balance() == before
    assert [entry["model"] for entry in user.call("GET", "/v1/usage")["data"]] == ["sandbox/e2b"]


def test_a_sandbox_ends_with_its_credit_and_goes_on_with_its_files_after_a_top_up(gateway, sdk):
    user = sdk(gateway.new_user(credit="0.0003"))
    sandbox = Sandbox.create()
    sandbox.files.write("kept", "1")
    with pytest.raises(e2b.TimeoutException):
        sandbox.commands.run("sleep 987")
    wait_until(lambda: user.held() == 0 and not sleepers(gateway))
    assert 0 <= user.balance() < PRICE
    for attempt in (Sandbox.create, sandbox.connect):
        with pytest.raises(e2b.SandboxException, match="402"):
            attempt()
    gateway.admin.call("POST", f"/admin/accounts/{user.account_id}/topups", {"amount": "1.00"})
    assert sandbox.connect().files.read("kept") == "1"


def test_a_top_up_keeps_it_running(gateway, sdk):
    user = sdk(gateway.new_user(credit="0.0003"))
    with Sandbox.create() as sandbox:
        gateway.admin.call("POST", f"/admin/accounts/{user.account_id}/topups", {"amount": "1.00"})
        assert sandbox.commands.run("sleep 4; echo alive").stdout == "alive\n"
    assert Decimal("1.0003") - user.balance() >= 4 * PRICE and user.held() == 0


@pytest.mark.concurrent
def test_sandboxes_that_race_for_a_balance_never_pass_it(gateway, sdk):
    user = sdk(gateway.new_user(credit="0.0004"))
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda _: user.post("/e2b/v2/sandboxes", json={}), range(6)))
    assert {reply.status_code for reply in replies} == {201, 402}
    wait_until(lambda: user.call("GET", "/e2b/sandboxes") == [] and user.held() == 0)
    assert 0 <= user.balance() < PRICE


@pytest.mark.concurrent
def test_an_account_runs_only_its_share_at_once(user, sdk):
    sdk(user)
    with ThreadPoolExecutor(12) as pool:
        sandboxes = list(pool.map(lambda _: Sandbox.create(), range(12)))
        assert {run.text for run in pool.map(lambda each: each.run_code("1"), sandboxes)} == {"1"}
        with pytest.raises(e2b.RateLimitException, match="max_running_per_account"):
            Sandbox.create()
        assert all(pool.map(lambda each: each.kill(), sandboxes))
    assert user.held() == 0


def test_a_timeout_kills_it_with_its_files_or_pauses_it(gateway, user, sdk):
    sdk(user)
    killed = Sandbox.create(timeout=2)
    killed.commands.run("echo 1 > file; sleep 987", background=True)
    paused = Sandbox.create(timeout=2, lifecycle={"on_timeout": "pause", "auto_resume": True})
    paused.run_code("x = 1")
    wait_until(lambda: [each.state for each in Sandbox.list().next_items()] == ["paused"])
    wait_until(lambda: not sleepers(gateway))
    with pytest.raises(e2b.NotFoundException):
        killed.connect()
    assert paused.run_code("x").text == "1"
    with pytest.raises(e2b.SandboxException, match="max_timeout_s"):
        paused.set_timeout(1001)


def test_a_pause_does_not_count_against_a_commands_timeout(user, sdk):
    sdk(user)
    with Sandbox.create() as sandbox:
        wait = "until test -e go; do sleep 0.05; done; sleep 0.3; touch done"
        sandbox.commands.run(wait, background=True, timeout=4)
        sandbox.pause()
        time.sleep(4.5)
        sandbox.connect().files.write("go", "")
        wait_until(lambda: sandbox.files.exists("done"))


@pytest.mark.parametrize("started_as", STARTED_AS)
def test_many_threads_and_stored_files_do_not_stop_a_sandbox(started_as, sdk):
    with serving(started_as, "[sandbox]\nmemory_mb = 200\nprocesses = 32") as gateway:
        sdk(gateway.new_user())
        with Sandbox.create() as sandbox:
            start = "for _ in range(99): threading.Thread(target=time.sleep, args=[1]).start()"
            assert sandbox.run_code(f"import threading, time\n{start}").error.name == "RuntimeError"
            sandbox.run_code("time.sleep(1.2)")
            for name in "abc":
                sandbox.files.write(name, b"1" * 80 * 2**20)
            assert sandbox.run_code("len(b'1' * 80 * 2**20)").text == str(80 * 2**20)


def test_a_paused_sandbox_is_deleted_after_its_time(user, sdk):
    sdk(user)
    sandbox = Sandbox.create(lifecycle={"on_timeout": "pause", "paused_retention": 1})
    sandbox.files.write("file", "1")
    assert user.call("GET", "/v1/workspaces")["data"] == []
    sandbox.pause()
    wait_until(lambda: Sandbox.list().next_items() == [])


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_what_was_confirmed_outlasts_the_server(how, sdk):
    with serving("user") as gateway:
        user = sdk(gateway.new_user())
        sandbox = Sandbox.create(metadata={"note": "canary-one"}, envs={"KEPT": "canary-two"})
        sandbox.files.write("uploaded", "canary-three", metadata={"by": "me"})
        sandbox.commands.run("echo 2 > by_command; echo 0 > /tmp/lost")
        sandbox.run_code("x = open('by_code', 'w').write('3')")
        sandbox.run_code("import mmap; f = open('by_code', 'r+b'); m = mmap.mmap(f.fileno(), 1)")
        sandbox.run_code("m[0] += 1")
        getattr(gateway, how)()
        assert b"canary-" not in stored_bytes(gateway)
        gateway.start()
        if EVERY_TEST_SERVER and how == "kill":
            time.sleep(65)  # In a cluster, a node counts as alive until its leases have run out.
        assert not sandbox.is_running() and user.held() == 0
        again = sandbox.connect()
        look = "cat uploaded by_command by_code; echo $KEPT; ls /tmp/lost 2>/dev/null; true"
        assert again.commands.run(look).stdout == "canary-three2\n4canary-two\n"
        assert again.files.get_info("uploaded").metadata == {"by": "me"}
        assert again.run_code("x").error.name == "NameError"


def test_a_long_pause_keeps_only_the_files(sdk):
    with serving("user", "[sandbox.sessions]\nidle_s = 0.5") as gateway:
        sdk(gateway.new_user())
        sandbox = Sandbox.create()
        sandbox.commands.run("sleep 987", background=True)
        sandbox.run_code(
            "import mmap; f = open('f', 'w+b'); f.truncate(1); m = mmap.mmap(f.fileno(), 1)"
        )
        sandbox.run_code("m[0] = 65")
        sandbox.pause()
        wait_until(lambda: not sleepers(gateway))
        assert sandbox.connect().files.read("f") == "A" and sandbox.commands.list() == []


@pytest.mark.parametrize("started_as", STARTED_AS)
def test_code_that_ends_its_own_sandbox_loses_no_file(started_as, sdk):
    with serving(started_as, "[sandbox]\nmemory_mb = 300") as gateway:
        sdk(gateway.new_user())
        sandbox = Sandbox.create()
        sandbox.commands.run("pkill -9 -f 'pytho[n]'; true")
        attempts = [
            "echo 1 >> log; test $HOSTNAME = sandbox && kill -9 -1",
            "echo 2 >> log; python -c \"hog = [b'x' * 10**7 for _ in range(200)]; input()\" <&1",
        ]
        for command in attempts:
            with pytest.raises((e2b.TimeoutException, e2b.CommandExitException)) as ending:
                sandbox.commands.run(command)
            assert getattr(ending.value, "exit_code", -1) in (-1, 137)
            sandbox.connect()
        assert sandbox.files.read("log") == "1\n2\n"


@pytest.mark.parametrize("how", ["suspend", "revoke"])
def test_a_sandbox_stops_with_its_account_or_key(gateway, sdk, how):
    user = sdk(gateway.new_user())
    sandbox = Sandbox.create()
    sandbox.commands.run("sleep 987", background=True)
    wait_until(lambda: sleepers(gateway))
    account = f"/admin/accounts/{user.account_id}"
    if how == "suspend":
        gateway.admin.call("POST", f"{account}/suspend")
    else:
        gateway.admin.call("DELETE", f"/admin/keys/{user.key_id}")
    wait_until(lambda: not sleepers(gateway) and not sandbox.is_running())
    wait_until(lambda: gateway.admin.delete(account).is_success)
