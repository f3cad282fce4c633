"""When a session ends, what is left of it, and what its next cell is told."""

import os
import signal

import pytest
from harness import Gateway, User
from postgres import Postgres
from sandbox_support import cgroups_of, descendants, is_alive, wait_until
from seaweed import Seaweed
from session_support import Box, sleeper_in
from workspace_client import NO_POOL


def assert_starts_again(box, file_content):
    result = box.run("echo ${x-gone}; cat file", "bash")
    assert (result["stdout"], result["state_lost"]) == (f"gone\n{file_content}\n", True)
    assert "new sandbox" in result["stderr"]


def test_an_idle_session_ends_and_only_its_files_are_left(tmp_path):
    with Gateway(tmp_path, NO_POOL + "[sandbox.sessions]\nidle_s = 1\n") as gateway:
        box = Box(gateway.new_user())
        sleeper = sleeper_in(box, gateway)
        box.output("x=1; echo kept > file; touch /tmp/mark; sleep 1.3; test -e /tmp/mark", "bash")
        wait_until(lambda: not sleeper.pids())
        assert_starts_again(box, "kept")
        assert box.run("test -e /tmp/mark", "bash")["exit_code"] == 1


def test_a_killed_executor_or_server_loses_no_file_of_a_finished_cell(tmp_path):
    with Gateway(tmp_path, NO_POOL) as gateway:
        box = Box(gateway.new_user())
        box.output("x=1; echo first > file", "bash")
        keeper, *others = descendants(gateway.process.pid)
        os.kill(keeper, signal.SIGKILL)
        wait_until(lambda: not any(map(is_alive, others)))
        assert_starts_again(box, "first")

        box.output("x=1; echo second > file", "bash")
        server, frozen = gateway.process.pid, descendants(gateway.process.pid)
        gateway.kill()
        wait_until(lambda: not any(map(is_alive, frozen)) and not cgroups_of(server))
        gateway.start()
        assert_starts_again(box, "second")


def test_deleting_a_workspace_or_an_account_ends_its_sessions(gateway, user):
    deleted, other = Box(user), Box(user)
    deleted.output("touch file", "bash")
    first, second = sleeper_in(deleted, gateway), sleeper_in(other, gateway)
    user.call("DELETE", deleted.files.url)
    wait_until(lambda: not first.pids())
    assert second.pids()
    gateway.admin.call("DELETE", f"/admin/accounts/{user.account_id}")
    wait_until(lambda: not second.pids())


@pytest.mark.parametrize("cgroups", ["true", "false"])
def test_the_account_that_holds_the_most_makes_room(tmp_path, cgroups):
    config = (
        f"{NO_POOL}cgroups = {cgroups}\n[sandbox.sessions]\nidle_memory_mb = 250\nmax_idle = 4\n"
    )
    with Gateway(tmp_path, config) as gateway:
        modest, greedy = Box(gateway.new_user()), gateway.new_user()
        modest.output("x = 41")
        older, newer = Box(greedy), Box(greedy)
        sleeper = sleeper_in(older, gateway)
        older.files.put("large", bytes(130 << 20))
        older.output("1")
        newer.output("held = b'x' * (130 << 20)")
        wait_until(lambda: not sleeper.pids())
        assert not newer.run("del held")["state_lost"]

        sleeper = sleeper_in(newer, gateway)
        for _ in range(3):
            Box(greedy).output("1")
        wait_until(lambda: not sleeper.pids())
        assert modest.output("x") == "41\n"


def test_a_session_that_has_long_been_at_rest_still_saves_only_what_changed(gateway, user):
    def watchers():
        folder = f"/proc/{gateway.process.pid}/fd/"
        links = [os.path.realpath(folder + name) for name in os.listdir(folder)]
        return sum(link.endswith("inotify") for link in links)

    oldest = Box(user)
    oldest.output("mkdir -p a/b; echo 1 > a/b/file; echo 1 > other; exec 7>>a/b/file", "bash")
    for _ in range(20):
        Box(user).output("1")
    wait_until(lambda: watchers() <= 16)
    result = oldest.run("echo 2 >&7", "bash")
    assert [file["path"] for file in result["files"]] == ["a/b/file"]
    assert oldest.files.get("a/b/file") == b"1\n2\n"


def test_cpu_time_adds_up_over_cells_and_in_the_background(tmp_path):
    config = f"{NO_POOL}cpu_s = 0.5\n[sandbox.sessions]\ncpu_s = 1\n"
    burn = "import time; end = time.process_time() + 0.3\nwhile time.process_time() < end: pass"
    with Gateway(tmp_path, config) as gateway:
        spread = Box(gateway.new_user())
        results = [spread.run(burn) for _ in range(4)]
        assert [result["status"] for result in results[:2]] == ["ok", "ok"]
        assert any("sandbox.sessions.cpu_s" in result["stderr"] for result in results)

        background = Box(spread.user)
        background.output("while :; do :; done &", "bash")
        assert background.run("sleep 30", "bash")["status"] == "cpu"


def test_a_session_that_moves_between_nodes_never_has_stale_variables(tmp_path):
    with Seaweed() as s3, Postgres() as postgres:
        shared = {
            "SANDGATE_MASTER_KEY": "made-up-master-key-for-the-tests",
            "SANDGATE_DATABASE_URL": postgres.database_of(tmp_path),
            **s3.env(),
        }
        with (
            Gateway(tmp_path / "a", NO_POOL, shared) as a,
            Gateway(tmp_path / "b", NO_POOL, shared) as b,
        ):
            user = a.new_user()
            here = Box(user)
            there = Box(User(b.url, user.key, user.account_id, user.key_id), here.id)
            here.output("x=1; echo from a > file", "bash")
            there.files.put("upload", b"through b")
            assert here.output("echo $x; cat upload", "bash") == "1\nthrough b"

            assert_starts_again(there, "from a")
            there.output("x=2; echo from b > file", "bash")
            assert_starts_again(here, "from b")

            sleeper = sleeper_in(here, a)
            there.delete()
            wait_until(lambda: not sleeper.pids())
