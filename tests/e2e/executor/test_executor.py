"""The executor's life: its death, the server's, machines that cannot have it, and `doctor`."""

import contextlib
import os
import signal
from pathlib import Path

import pytest
from sandbox_support import (
    STARTED_AS,
    cgroups_of,
    descendants,
    installation,
    is_alive,
    output,
    put_file,
    read_proc,
    request_body,
    serving,
    streamed,
    wait_until,
)

# The limit is set in a user namespace that this script makes, and holds only there.
WITHOUT_NAMESPACES = """#!/bin/sh
exec unshare --user --map-user=1000 --map-group=1000 --keep-caps sh -c \
  'echo 0 > /proc/sys/user/max_user_namespaces && exec "$0" "$@"' {} "$@"
"""


@pytest.fixture(scope="module", params=STARTED_AS)
def gateway(request):
    with serving(request.param) as started:
        yield started


@pytest.mark.parametrize("depth", [0, 1, 2], ids=["keeper", "mounter", "spawner"])
def test_a_dead_executor_is_restarted_and_nothing_is_lost(gateway, depth):
    user = gateway.new_user()
    put_file(user, "old.txt", b"old\n")
    with streamed(user, "echo new > new.txt; echo started; sleep 60", "bash") as events:
        next(events)
        processes = descendants(gateway.process.pid)
        cgroups = cgroups_of(gateway.process.pid)
        os.kill(processes[depth], signal.SIGKILL)
        result = list(events)[-1]
    assert (result["status"], result["stdout"]) == ("error", "started\n")
    assert output(user, "cat old.txt new.txt", "bash") == "old\nnew\n"
    assert output(user, "6 * 7") == "42\n"
    wait_until(lambda: not any(map(is_alive, processes)))
    wait_until(lambda: not any(map(Path.exists, cgroups)))


def test_dead_interpreters_in_the_pool_are_replaced(gateway):
    user = gateway.new_user()
    output(user, "1")
    pythons = [
        pid for pid in descendants(gateway.process.pid) if "zygote" in read_proc(pid, "cmdline")
    ]
    assert pythons
    for pid in pythons:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not any(map(is_alive, pythons)))
    assert [output(user, "6 * 7") for _ in range(3)] == ["42\n"] * 3


def test_a_client_that_leaves_ends_its_sandbox(gateway):
    user = gateway.new_user()
    with streamed(user, "echo; exec sleep 4321", "bash", timeout_s=300) as events:
        next(events)

        def sleepers():
            everyone = descendants(gateway.process.pid)
            return [pid for pid in everyone if "4321" in read_proc(pid, "cmdline")]

        wait_until(sleepers)
    wait_until(lambda: not sleepers())


def test_used_sandboxes_leave_nothing_in_the_server(gateway):
    user = gateway.new_user()
    pid = gateway.process.pid
    for _ in range(60):
        output(user, "1")
    # What remains is the pool: two sandboxes of each of four kinds.
    wait_until(lambda: len(descendants(pid)) <= 5 + 2 * 8)
    wait_until(lambda: all(len(list(group.glob("*/"))) <= 8 for group in cgroups_of(pid)))


@pytest.mark.parametrize("started_as", STARTED_AS)
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=["killed", "stopped"])
def test_an_ended_server_leaves_no_process_mount_or_cgroup(started_as, how):
    with serving(started_as, "[sandbox]\ntmp_inodes = 4321") as gateway:
        pid = gateway.process.pid
        code = "import os, time; os.fork(); print(); time.sleep(1 if {} else 60)"
        with streamed(gateway.new_user(), code.format(how == signal.SIGTERM)) as events:
            next(events)
            processes, cgroups = descendants(pid), cgroups_of(pid)
            assert any("nr_inodes=4321" in read_proc(each, "mountinfo") for each in processes)
            assert "nr_inodes=4321" not in read_proc("self", "mountinfo")
            gateway.stop(how)
        # Mounts exist only in these processes' namespaces, and go with them.
        wait_until(lambda: not any(map(is_alive, processes)))
        wait_until(lambda: not any(map(Path.exists, cgroups)))


def test_doctor_reports_each_layer_as_it_is(gateway):
    report = gateway.run("doctor")
    assert report.returncode == 0, report.stdout
    marks = {line[8:22].strip(): line[:8].strip() for line in report.stdout.splitlines()}
    for layer in ("namespaces", "user", "privileges", "seccomp", "files", "network", "runtime"):
        assert marks[layer] == "ok"
    assert "landlock" in marks
    assert (marks["cgroups"] == "ok") == bool(cgroups_of(gateway.process.pid))


def test_doctor_gives_the_fix_for_what_is_missing():
    with installation("user", "[sandbox]\ncgroups = false") as gateway:
        report = gateway.run("doctor")
    assert report.returncode == 0
    assert "missing cgroups" in report.stdout and "Delegate=yes" in report.stdout


def assert_fails_closed(gateway, fix):
    with gateway:
        assert "sandgate doctor" in gateway.greeting
        user = gateway.new_user()
        mark = gateway.folder / "ran"
        reply = user.post("/v1/executions", json=request_body(f"touch {mark}", "bash"))
        assert reply.status_code == 503 and "sandgate doctor" in reply.text
        assert not mark.exists() and user.held() == 0
        chat = {"model": "demo", "messages": [{"role": "user", "content": "Hello"}]}
        reply = user.post("/v1/chat/completions", json=chat)
        assert reply.status_code == 503 and "sandgate doctor" in reply.text
    report = gateway.run("doctor")
    assert report.returncode == 1
    assert "FAULT" in report.stdout and fix in report.stdout


def test_without_user_namespaces_nothing_runs():
    with installation("user") as gateway:
        wrapper = gateway.folder / "restricted"
        wrapper.write_text(WITHOUT_NAMESPACES.format(gateway.binary))
        wrapper.chmod(0o755)
        gateway.binary = wrapper
        assert_fails_closed(gateway, "Fix:")


def test_without_the_executor_nothing_runs():
    with installation("user") as gateway:
        (gateway.folder / "sandgate-executor").unlink()
        assert_fails_closed(gateway, "keep the two programs together")


def test_the_executor_is_found_in_libexec():
    with installation("user") as gateway:
        for folder, name in [("bin", "sandgate"), ("libexec/sandgate", "sandgate-executor")]:
            (gateway.folder / folder).mkdir(parents=True)
            (gateway.folder / name).rename(gateway.folder / folder / name)
        gateway.binary = gateway.folder / "bin/sandgate"
        assert gateway.run("doctor").returncode == 0


def test_a_missing_runtime_is_named_and_the_others_work():
    with serving("user", '[sandbox]\nnode = "/usr/bin/no-such-node"') as gateway:
        user = gateway.new_user()
        reply = user.post("/v1/executions", json=request_body("1", "node"))
        assert reply.status_code == 503 and "/usr/bin/no-such-node" in reply.text
        assert output(user, "1") == "1\n"


@pytest.mark.parametrize(
    "setting", ["uid = 0", "tmp_mb = 0", "memory_mb = 1", 'runtime_paths = ["/"]', 'python = "py"']
)
def test_an_unsafe_setting_stops_the_start(setting):
    with installation("user", f"[sandbox]\n{setting}") as gateway:
        outcome = gateway.run("serve", "--listen", "127.0.0.1:0")
    assert outcome.returncode == 1 and setting.split()[0] in outcome.stderr
