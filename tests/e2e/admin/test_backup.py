"""`sandgate backup` and `sandgate restore` on one machine."""

import fcntl
import itertools
import os
import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import Gateway, User
from workspace_client import NO_POOL, SQLITE, Workspace, eventually, packs

MASTER_KEY = "made-up-master-key-for-the-tests"
CONFIG = NO_POOL + "[workspaces]\nreclaim_after_s = 0.01\n"
CHECKSUMS = "backup-v1.b2sums"


def installation(folder):
    return Gateway(folder, CONFIG, {"SANDGATE_MASTER_KEY": MASTER_KEY, **SQLITE})


@pytest.fixture
def gateway(tmp_path):
    with installation(tmp_path / "original") as gateway:
        yield gateway


@pytest.fixture
def workspace(gateway):
    workspace = Workspace(gateway.new_user())
    workspace.put("marker-name", b"marker-content")
    return workspace


def restored(backup, user):
    gateway = installation(backup.with_suffix(".restored"))
    result = gateway.run("restore", backup)
    assert result.returncode == 0, result.stderr
    return gateway, lambda: Workspace(User(gateway.url, user.key, user.account_id, user.key_id))


def content_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.concurrent
def test_a_backup_taken_under_load_restores_to_a_consistent_state(tmp_path, gateway, workspace):
    backup = tmp_path / "backup"
    confirmed, done = [], threading.Event()

    def keep_running():
        for number in itertools.takewhile(lambda _: not done.is_set(), itertools.count()):
            workspace.run(f"echo {number} | tee a > b")
            confirmed.append(number)

    with ThreadPoolExecutor(1) as pool:
        load = pool.submit(keep_running)
        try:
            eventually(lambda: len(confirmed) > 2)
            before = confirmed[-1]
            result = gateway.run("backup", backup)
        finally:
            done.set()
        load.result()
    assert "does not hold the master key" in result.stdout, result.stderr
    files = content_of(backup)
    assert not any(b"marker" in each or MASTER_KEY.encode() in each for each in files.values())
    subprocess.run(["b2sum", "--check", "--quiet", CHECKSUMS], cwd=backup, check=True)

    copy, open_workspace = restored(backup, workspace.user)
    assert content_of(backup) == files
    with copy:
        again = open_workspace()
        assert again.get("marker-name") == b"marker-content"
        assert int(again.get("a")) == int(again.get("b")) >= before
        assert workspace.user.balance() <= again.user.balance() < 10
        assert again.user.held() == 0


def test_a_pack_reclaimed_during_a_backup_leads_to_a_later_snapshot(tmp_path, gateway, workspace):
    (old_pack,) = packs(gateway)
    # A full pipe holds the backup at its first line of progress, when its snapshot has begun.
    reading, writing = os.pipe()
    os.write(writing, bytes(fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ)))
    backup = tmp_path / "backup"
    command = [gateway.binary, "backup", backup, "--data", gateway.data]
    with (
        subprocess.Popen(command, env=gateway.env, stderr=writing) as process,
        open(reading, "rb") as progress,
    ):
        os.close(writing)
        threads = Path(f"/proc/{process.pid}/task")
        eventually(
            lambda: any("pipe_write" in path.read_text() for path in threads.glob("*/wchan"))
        )
        workspace.put("marker-name", b"new")
        eventually(lambda: not old_pack.exists())
        assert progress.read().count(b"workspace_packs") == 2
    assert process.returncode == 0
    copy, open_workspace = restored(backup, workspace.user)
    with copy:
        assert open_workspace().get("marker-name") == b"new"


def test_a_damaged_backup_restores_nothing(tmp_path, gateway, workspace):
    backup = tmp_path / "backup"
    assert gateway.run("backup", backup).returncode == 0
    target = installation(tmp_path / "target")
    for path, content in content_of(backup).items():
        for damaged in (content[: len(content) // 2], None):
            path.unlink() if damaged is None else path.write_bytes(damaged)
            assert "Nothing was restored" in target.run("restore", backup).stderr
            assert not target.data.exists()
        path.write_bytes(content)
    assert target.run("restore", backup).returncode == 0


def test_both_commands_show_their_progress(tmp_path, gateway, workspace):
    backup = tmp_path / "backup"
    finished = re.compile(r": ([1-9]\d*) of \1$", re.MULTILINE)
    assert finished.search(gateway.run("backup", backup).stderr)
    assert finished.search(installation(tmp_path / "target").run("restore", backup).stderr)


def test_neither_command_overwrites_anything(tmp_path, gateway, workspace):
    backup = tmp_path / "backup"
    assert gateway.run("backup", backup).returncode == 0
    workspace.put("later", b"x")
    assert "exists already" in gateway.run("backup", backup).stderr
    assert "Another Sandgate server" in gateway.run("restore", backup).stderr
    gateway.stop()
    assert "holds an installation" in gateway.run("restore", backup).stderr
    gateway.start()
    assert workspace.get("later") == b"x"


def test_a_lost_pack_is_reported_and_the_rest_is_backed_up(tmp_path, gateway, workspace):
    (lost,) = packs(gateway)
    workspace.put("kept", b"x")
    lost.unlink()
    result = gateway.run("backup", tmp_path / "backup")
    assert (result.returncode, lost.name in result.stderr) == (1, True)
    copy, open_workspace = restored(tmp_path / "backup", workspace.user)
    with copy:
        assert open_workspace().get("kept") == b"x"
