"""/v1/files and /v1/containers, through both vendors' SDKs."""

import os
from concurrent.futures import ThreadPoolExecutor

import anthropic
import openai
import pytest
from account_support import admin
from harness import Gateway, User
from moved_clock import MovedClock
from sandbox_support import allow_hosts
from sdk_clients import anthropic_client, openai_client
from workspace_client import NO_POOL, SQLITE, error_of, eventually, sql, stored_bytes

ANTHROPIC = {"anthropic-version": "2023-06-01"}
TABLES = ["stored_files", "containers", "container_uploads", "workspaces"]


def upload(user, name="notes.txt", content=b"notes", **fields):
    return openai_client(user).files.create(file=(name, content), purpose="user_data", **fields)


def run(user, container, code, language="bash"):
    body = {"container": container, "language": language, "code": code}
    result = user.call("POST", "/v1/executions", body)
    assert result["status"] == "ok", result
    return result["stdout"]


def rows(gateway):
    return {table: sql(gateway, f"SELECT COUNT(*) FROM {table}")[0][0] for table in TABLES}


def test_a_file_comes_back_whole_in_either_vendors_shape(user):
    content = os.urandom(3_000_000)
    made = upload(user, "Umsätze; 2030.bin", content)
    files = openai_client(user).files
    assert (made.filename, made.bytes, made.expires_at) == ("Umsätze; 2030.bin", len(content), None)
    assert made.id.startswith("file-")
    assert files.wait_for_processing(made.id) == made
    assert files.content(made.id).read() == content

    theirs = anthropic_client(user).files
    seen = theirs.retrieve_metadata(made.id)
    assert (seen.size_bytes, seen.mime_type) == (len(content), "application/octet-stream")
    assert theirs.download(made.id).read() == content
    assert theirs.delete(made.id).type == "file_deleted"
    with pytest.raises(openai.NotFoundError):
        files.retrieve(made.id)
    assert files.delete(upload(user, content=b"").id).deleted
    assert user.call("GET", "/v1/workspaces")["data"] == []


@pytest.mark.parametrize(
    ("sent", "content", "name", "mime"),
    [
        (("../../etc/a.csv", "application/octet-stream"), b"a,b", "a.csv", "text/csv"),
        (("C:\\docs\\page", "Text/HTML; charset=utf-8"), b"<p>", "page", "text/html"),
        (("photo.png", "image/png"), b"\xff\xd8\xff\xe0", "photo.png", "image/jpeg"),
        (("..", "text/plain"), b"", "unnamed", "text/plain"),
    ],
)
def test_a_files_name_and_type_are_made_safe_and_true(user, sent, content, name, mime):
    made = anthropic_client(user).files.upload(file=(sent[0], content, sent[1]))
    assert (made.filename, made.mime_type) == (name, mime)
    headers = user.get(f"/v1/files/{made.id}/content").headers
    assert "html" not in headers["content-type"]
    assert headers["x-content-type-options"] == "nosniff"


def test_files_are_paged_as_each_vendor_pages_them(user):
    ids = [upload(user, f"{number}.txt").id for number in range(5)]
    ids.append(anthropic_client(user).files.upload(file=("5.txt", b"5")).id)
    ours, theirs = openai_client(user).files, anthropic_client(user).files
    assert [file.id for file in ours.list(limit=2, order="asc")] == ids
    assert [file.id for file in theirs.list(limit=4)] == ids[::-1]
    assert {file.id for file in theirs.list(ids=[ids[1], ids[5], "file_no"])} == {ids[1], ids[5]}
    picture = ours.create(file=("a.png", b"x"), purpose="vision")
    assert [file.id for file in ours.list(purpose="vision")] == [picture.id]
    for file in ours.list(limit=2):
        ours.delete(file.id)
    assert ours.list().data == []


@pytest.mark.parametrize(
    ("request_", "param"),
    [
        ({"json": {"purpose": "user_data"}}, "file"),
        ({"files": {"other": ("a", b"a")}, "data": {"purpose": "user_data"}}, "file"),
        ({"files": [("file", ("a", b"a")), ("file", ("b", b"b"))]}, "file"),
        ({"files": {"file": ("a", b"a")}}, "purpose"),
        (
            {
                "files": {"file": ("a", b"a")},
                "data": {"purpose": "vision", "expires_after[seconds]": "5"},
            },
            "expires_after[seconds]",
        ),
    ],
)
def test_a_bad_upload_names_its_fault_and_stores_nothing(user, request_, param):
    assert error_of(user.post("/v1/files", **request_), 400)["param"] == param
    assert user.call("GET", "/v1/files")["data"] == []


def test_a_container_has_its_files_and_those_that_code_makes(user):
    containers = openai_client(user).containers
    first, twin = upload(user, "a.csv", b"first"), upload(user, "a.csv", b"twin")
    box = containers.create(name="sales", file_ids=[first.id], memory_limit="1g")
    assert (box.name, box.memory_limit, box.expires_after.minutes) == ("sales", "1g", 20)
    assert containers.files.create(box.id, file_id=twin.id).path == "/mnt/data/a-2.csv"
    sent = containers.files.create(box.id, file=("b.txt", b"sent"))
    assert (sent.path, sent.bytes, sent.source) == ("/mnt/data/b.txt", 4, "user")
    assert len(openai_client(user).files.list().data) == 2

    run(user, box.id, "mkdir out; cat a.csv a-2.csv b.txt > out/all.txt")
    listed = list(containers.files.list(box.id, limit=3))
    assert [file.source for file in listed] == ["assistant", "user", "user", "user"]
    assert listed[0].path == "/mnt/data/out/all.txt"
    assert containers.files.retrieve(listed[0].id, container_id=box.id).bytes == 13
    content = containers.files.content.retrieve(listed[0].id, container_id=box.id)
    assert content.read() == b"firsttwinsent"

    for file in containers.files.list(box.id, limit=2):
        containers.files.delete(file.id, container_id=box.id)
    assert containers.files.list(box.id).data == []
    other = containers.create(name="other")
    assert [each.id for each in containers.list(limit=1)] == [other.id, box.id]
    assert [each.id for each in containers.list(name="sales")] == [box.id]
    containers.delete(box.id)
    with pytest.raises(openai.NotFoundError):
        containers.retrieve(box.id)
    assert user.call("GET", "/v1/workspaces")["data"] == []


def test_executions_in_a_container_share_its_variables_and_processes(user):
    containers = openai_client(user).containers
    box, other = containers.create(name="one").id, containers.create(name="two").id
    run(user, box, "answer = 42", "python")
    run(user, box, "sleep 600 & job=$!; echo kept > /tmp/note")
    containers.files.create(box, file=("late.txt", b"late"))
    assert (
        run(user, box, "print(answer, open('/mnt/data/late.txt').read())", "python") == "42 late\n"
    )
    assert run(user, box, "kill -0 $job && cat /tmp/note") == "kept\n"
    assert run(user, other, "print('answer' in globals())", "python") == "False\n"
    one_shot = {"workspace": box, "language": "python", "code": "print('answer' in globals())"}
    assert user.call("POST", "/v1/executions", one_shot)["stdout"] == "False\n"


def test_a_container_that_cannot_be_as_asked_is_not_made(gateway, user):
    containers = openai_client(user).containers
    with pytest.raises(openai.NotFoundError):
        containers.create(name="a", file_ids=[upload(user).id, "file-missing"])
    allow_hosts(gateway, user, "example.test")
    with pytest.raises(openai.BadRequestError, match="network_policy"):
        containers.create(name="b", network_policy={"type": "disabled"})
    assert containers.list().data == []


def test_a_container_without_network_runs_no_code_that_could_reach_a_host(gateway, user):
    box = openai_client(user).containers.create(name="a", network_policy={"type": "disabled"})
    assert box.network_policy.type == "disabled"
    assert run(user, box.id, "echo ran") == "ran\n"
    allow_hosts(gateway, user, "example.test")
    body = {"container": box.id, "language": "bash", "code": "echo ran"}
    assert error_of(user.post("/v1/executions", json=body), 400)["param"] == "network_policy"


def test_what_is_another_users_is_not_found(gateway, user):
    file, box = upload(user), openai_client(user).containers.create(name="mine")
    inside = openai_client(user).containers.files.create(box.id, file_id=file.id)
    stranger = gateway.new_user()
    own = stranger.call(
        "POST", "/v1/containers", {"name": "own", "file_ids": [upload(stranger).id]}
    )
    one, in_box = f"/v1/files/{file.id}", f"/v1/containers/{box.id}"
    for method, path, body in [
        *[(method, path, None) for method in ("GET", "DELETE") for path in (one, in_box)],
        ("GET", f"{one}/content", None),
        ("GET", f"{in_box}/files", None),
        ("GET", f"{in_box}/files/{inside.id}/content", None),
        ("GET", f"/v1/containers/{own['id']}/files/{inside.id}/content", None),
        ("POST", f"/v1/containers/{own['id']}/files", {"file_id": file.id}),
        ("POST", "/v1/executions", {"container": box.id, "language": "bash", "code": "ls"}),
    ]:
        assert error_of(stranger.request(method, path, json=body), 404), path
        reply = stranger.request(method, path, json=body, headers=ANTHROPIC)
        assert reply.json()["error"]["type"] == "not_found_error"
    assert openai_client(user).files.content(file.id).read() == b"notes"


def test_files_and_containers_expire_and_free_their_room(tmp_path):
    clock = MovedClock(tmp_path, "2030-01-01 00:00:00")
    with Gateway(tmp_path, NO_POOL, {**clock.env, **SQLITE}) as gateway:
        user = gateway.new_user()
        containers, files = openai_client(user).containers, anthropic_client(user).files
        hour = upload(user, expires_after={"anchor": "created_at", "seconds": 3600})
        theirs = files.upload(file=("a.txt", b"a"), expires_in_seconds=3600)
        expiry = {"anchor": "last_active_at", "minutes": 50}
        used = containers.create(name="used", expires_after=expiry, file_ids=[hour.id])
        idle = containers.create(name="idle", file_ids=[hour.id])
        clock.set("2030-01-01 00:40:00")
        assert containers.retrieve(used.id).last_active_at == used.created_at + 2400
        clock.set("2030-01-01 01:00:01")
        assert len(containers.files.list(used.id).data) == 1
        for gone in (f"containers/{idle.id}", f"files/{hour.id}", f"files/{hour.id}/content"):
            assert user.get(f"/v1/{gone}").status_code == 404
        with pytest.raises(anthropic.types.FileExpiredError):
            files.download(theirs.id)
        assert files.list().data == []
        clock.set("2030-01-01 04:00:00")
        eventually(lambda: not any(rows(gateway).values()))
        assert error_of(user.get(f"/v1/files/{hour.id}"), 404)["code"] == "file_expired"
        stranger = gateway.new_user()
        assert error_of(stranger.get(f"/v1/files/{hour.id}"), 404)["code"] == "file_not_found"
        clock.set("2030-02-01 00:00:00")
        eventually(lambda: not sql(gateway, "SELECT id FROM expired_files"))


def test_files_count_against_the_users_quota_and_not_against_one_workspaces(tmp_path):
    config = NO_POOL + "[workspaces]\nquota_mb = 1\nuser_quota_mb = 3\n"
    with Gateway(tmp_path, config) as gateway:
        user = gateway.new_user()

        def send(size):
            form = {"files": {"file": ("a", bytes(size))}, "data": {"purpose": "user_data"}}
            return user.post("/v1/files", **form)

        assert error_of(send(1_100_000), 413)["code"] == "quota_exceeded"
        with ThreadPoolExecutor(4) as pool:
            stored = [reply.json()["id"] for reply in pool.map(send, [700_000] * 4)]
        assert "user_quota_mb" in error_of(send(700_000), 413)["message"]
        user.call("DELETE", f"/v1/files/{stored[0]}")
        assert send(700_000).status_code == 200
        copy = user.post("/v1/containers", json={"name": "a", "file_ids": stored[1:2]})
        assert "user_quota_mb" in error_of(copy, 413)["message"]


def test_they_are_encrypted_backed_up_rotated_and_erased_with_their_user(tmp_path):
    env = {"SANDGATE_MASTER_KEY": "a-made-up-master-key-for-this-test", **SQLITE}
    with Gateway(tmp_path / "old", NO_POOL, env) as old:
        user = old.new_user()
        file = upload(user, "marker-name.txt", b"marker-content")
        box = openai_client(user).containers.create(name="marker-box", file_ids=[file.id])
        assert b"marker" not in stored_bytes(old)
        assert old.run("backup", tmp_path / "backup").returncode == 0

    new = Gateway(tmp_path / "new", NO_POOL, env)
    assert new.run("restore", tmp_path / "backup").returncode == 0
    new.env["SANDGATE_NEW_MASTER_KEY"] = "another-made-up-master-key-for-it"
    assert "Rotated" in new.run("master-key", "rotate").stdout
    new.env["SANDGATE_MASTER_KEY"] = new.env.pop("SANDGATE_NEW_MASTER_KEY")
    with new:
        client = openai_client(User(new.url, user.key, user.account_id, user.key_id))
        assert client.files.retrieve(file.id) == file
        assert client.files.content(file.id).read() == b"marker-content"
        assert client.containers.retrieve(box.id).name == "marker-box"
        assert [each.source for each in client.containers.files.list(box.id)] == ["user"]
        admin(new, "accounts", "delete", user.account_id)
        eventually(lambda: not any(rows(new).values()))
