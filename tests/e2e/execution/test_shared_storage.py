"""Workspaces in S3, several nodes on one database and one bucket, and the ways to get there."""

import contextlib
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import Gateway, User
from postgres import Postgres, psql
from seaweed import SECRET_KEY, Seaweed, free_ports
from workspace_client import MIB, NO_POOL, SQLITE, Workspace, error_of, eventually, make_zip

CONFIG = NO_POOL + "[workspaces]\nlease_s = 2\nreclaim_after_s = 0.5\n"
MASTER_KEY = {"SANDGATE_MASTER_KEY": "made-up-master-key-for-the-tests"}


@pytest.fixture(scope="module")
def s3():
    with Seaweed() as server:
        yield server


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def shared(tmp_path, s3, postgres):
    return {**MASTER_KEY, **s3.env(), "SANDGATE_DATABASE_URL": postgres.database_of(tmp_path)}


@pytest.fixture
def nodes(tmp_path, shared):
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(Gateway(tmp_path / name, CONFIG, shared)) for name in "abc"]


def through(node, user):
    return Workspace(User(node.url, user.key, user.account_id, user.key_id))


def test_packs_live_encrypted_in_the_bucket_and_are_reclaimed(tmp_path, s3):
    with Gateway(tmp_path, CONFIG, s3.env()) as gateway:
        workspace = Workspace(gateway.new_user())
        workspace.put("marker-name", b"marker-content")
        (name,) = s3.objects_of(gateway)
        stored = s3.request("GET", f"/{name}")
        assert stored.startswith(b"SGPACK1")
        assert b"marker" not in stored + name.encode()
        assert not (gateway.data / "packs").exists()

        large = os.urandom(11 * MIB)
        workspace.put("large", large)
        assert workspace.try_import(make_zip({"zipped": b"1"})).is_success
        gateway.kill()
        gateway.start()
        assert workspace.get("large") == large
        assert workspace.run("cat marker-name zipped")["stdout"] == "marker-content1"

        s3.request("DELETE", f"/{name}")
        assert "missing" in error_of(workspace.try_get("marker-name"), 500)["message"]
        workspace.user.call("DELETE", workspace.url)
        eventually(lambda: not s3.objects_of(gateway))


def test_an_upload_that_breaks_off_leaves_no_parts(tmp_path, s3):
    def pieces():
        yield bytes(8 * MIB)
        eventually(lambda: s3.open_uploads() == 1)
        raise InterruptedError

    with Gateway(tmp_path, CONFIG, s3.env()) as gateway:
        with pytest.raises(InterruptedError):
            Workspace(gateway.new_user()).try_put("f", pieces())
        eventually(lambda: s3.open_uploads() == 0)


def test_a_bucket_that_refuses_or_is_down_gives_503_and_loses_nothing(tmp_path, s3):
    gateway = Gateway(tmp_path, CONFIG, s3.env())
    with gateway:
        workspace = Workspace(gateway.new_user())
        workspace.put("f", b"old")
    right = gateway.env
    for wrong, cause in [
        ({"SANDGATE_S3_SECRET_KEY": "wrong"}, "SignatureDoesNotMatch"),
        ({"SANDGATE_S3_ENDPOINT": f"http://127.0.0.1:{free_ports(1)[0]}"}, "connect"),
    ]:
        gateway.env = {**right, **wrong}
        with gateway:
            for reply in (workspace.try_put("f", b"new"), workspace.try_get("f")):
                assert cause in error_of(reply, 503)["message"]
    gateway.env = right
    with gateway:
        assert workspace.get("f") == b"old"
    assert SECRET_KEY not in gateway.log()


def test_unfinished_storage_settings_are_named(tmp_path):
    result = Gateway(tmp_path, '[storage]\ns3_bucket = "bucket"').run("config", "check")
    assert result.returncode == 1
    assert "s3_endpoint" in result.stderr


@pytest.mark.concurrent
def test_a_file_written_through_one_node_is_read_by_code_on_another(nodes):
    user = nodes[0].new_user()
    a, b, c = (through(node, user) for node in nodes)
    a.put("f", b"1\n")
    a.user.call("PUT", "/v1/secrets/TOKEN", {"value": "made-up-value"})
    assert b.run("cat f; echo $TOKEN; echo 2 >> f")["stdout"] == "1\n[secret TOKEN]\n"
    assert c.run("cat f; mv f g")["stdout"] == "1\n2\n"
    assert b.run("ls")["stdout"] == "g\n"
    assert a.get("g") == b"1\n2\n"
    a.user.call("DELETE", a.url)
    assert c.run("ls")["stdout"] == ""

    a.put("count", b"0")
    with ThreadPoolExecutor(6) as pool:
        code = "n=$(cat count); sleep 0.02; echo $((n + 1)) > count"
        list(pool.map(lambda workspace: workspace.run(code), [a, b, c] * 2))
    assert a.get("count") == b"6\n"


def test_a_stored_file_and_its_container_are_the_same_on_every_node(nodes):
    user = nodes[0].new_user()
    a, b, c = (through(node, user).user for node in nodes)
    form = {"files": {"file": ("n.txt", b"1\n")}, "data": {"purpose": "user_data"}}
    file = a.call("POST", "/v1/files", **form)["id"]
    box = b.call("POST", "/v1/containers", {"name": "shared", "file_ids": [file]})["id"]
    run = {"container": box, "language": "bash", "code": "echo 2 >> n.txt; cat n.txt"}
    assert c.call("POST", "/v1/executions", run)["stdout"] == "1\n2\n"
    assert a.call("POST", "/v1/executions", run)["stdout"] == "1\n2\n2\n"
    (copy,) = b.call("GET", f"/v1/containers/{box}/files")["data"]
    assert b.get(f"/v1/containers/{box}/files/{copy['id']}/content").text == "1\n2\n2\n"
    assert c.get(f"/v1/files/{file}/content").text == "1\n"

    b.call("DELETE", f"/v1/containers/{box}")
    b.call("DELETE", f"/v1/files/{file}")
    assert a.post("/v1/executions", json=run).status_code == 404
    assert a.get(f"/v1/files/{file}").status_code == 404


@contextlib.contextmanager
def frozen(node):
    """Stops a node at a moment when it does not hold the database's write lock."""

    def stops_outside_a_transaction():
        node.process.send_signal(signal.SIGCONT)
        node.process.send_signal(signal.SIGSTOP)
        locks = "SELECT COUNT(*) FROM pg_locks WHERE locktype = 'advisory'"
        return psql(node.env["SANDGATE_DATABASE_URL"], locks) == "0"

    try:
        eventually(stops_outside_a_transaction)
        yield
    finally:
        node.process.send_signal(signal.SIGCONT)


def test_a_node_that_lost_its_lease_cannot_commit(nodes):
    user = nodes[0].new_user()
    a, b = (through(node, user) for node in nodes[:2])
    code = "echo stale | tee f; sleep 2"
    body = {"language": "bash", "code": code, "stream": True}
    with a.user.stream("POST", "/v1/executions", json=body) as reply:
        lines = reply.iter_lines()
        assert any("stale" in line for line in lines)
        with frozen(nodes[0]):
            b.put("f", b"fresh")
        assert "workspace_lease_lost" in "".join(lines)
    assert a.run("cat f")["stdout"] == "fresh"


def test_a_dead_nodes_workspace_is_taken_over_with_all_that_was_confirmed(nodes):
    user = nodes[0].new_user()
    a, b = (through(node, user) for node in nodes[:2])
    a.run("echo confirmed > f")
    with a.running("echo unconfirmed > f"):
        nodes[0].kill()
    assert b.run("cat f")["stdout"] == "confirmed\n"


def fill(gateway):
    workspace = Workspace(gateway.new_user("12.34"))
    workspace.put("large", b"0123456789" * 600_000)
    workspace.user.call("PUT", "/v1/secrets/TOKEN", {"value": "made-up-value"})
    workspace.run("echo made > small")
    form = {"files": {"file": ("kept.txt", b"kept")}, "data": {"purpose": "user_data"}}
    file = workspace.user.call("POST", "/v1/files", **form)["id"]
    workspace.user.call("POST", "/v1/containers", {"name": "box", "file_ids": [file]})
    return workspace.user, workspace.user.balance()


def check(gateway, user, balance):
    workspace = through(gateway, user)
    assert workspace.user.balance() == balance
    assert workspace.get("large") == b"0123456789" * 600_000
    assert workspace.run("cat small; echo ${#TOKEN}")["stdout"] == "made\n13\n"
    (file,), (box,) = (
        workspace.user.call("GET", f"/v1/{kind}")["data"] for kind in ("files", "containers")
    )
    assert workspace.user.get(f"/v1/files/{file['id']}/content").text == "kept"
    (copy,) = workspace.user.call("GET", f"/v1/containers/{box['id']}/files")["data"]
    assert (box["name"], copy["path"], copy["source"]) == ("box", "/mnt/data/kept.txt", "user")


def test_one_command_moves_an_installation_to_postgres_and_s3(tmp_path, shared):
    old = Gateway(tmp_path / "old", CONFIG, {**MASTER_KEY, **SQLITE})
    with old:
        user, balance = fill(old)
        assert "SANDGATE_DATABASE_URL" in old.run("database", "move").stderr
        old.env.update(shared)
        assert "Another Sandgate server" in old.run("database", "move").stderr

    old.env["SANDGATE_S3_SECRET_KEY"] = "wrong"
    assert old.run("database", "move").returncode == 1
    old.env.update(shared)
    moved = old.run("database", "move")
    assert "Every balance is the same" in moved.stdout, moved.stderr
    assert not (old.data / "sandgate.db").exists()
    with Gateway(tmp_path / "new", CONFIG, shared) as new:
        check(new, user, balance)

    (old.data / "sandgate.db.moved").rename(old.data / "sandgate.db")
    assert "holds an installation" in old.run("database", "move").stderr


def test_a_backup_goes_from_postgres_and_s3_to_sqlite_and_back(tmp_path, shared, s3, postgres):
    with Gateway(tmp_path / "first", CONFIG, shared) as first:
        user, balance = fill(first)
        assert first.run("backup", tmp_path / "backup").returncode == 0
    assert "holds an installation" in first.run("restore", tmp_path / "backup").stderr

    elsewhere = {**s3.env(), "SANDGATE_DATABASE_URL": postgres.database_of(tmp_path / "other")}
    for name, env in (("single", SQLITE), ("clustered", elsewhere)):
        gateway = Gateway(tmp_path / name, CONFIG, {**MASTER_KEY, **env})
        restored = gateway.run("restore", tmp_path / "backup")
        assert "The ledger verifies" in restored.stdout, restored.stderr
        with gateway:
            check(gateway, user, balance)
