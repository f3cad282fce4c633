"""Gateways started as root or as an ordinary user, and ways to watch their sandboxes."""

import contextlib
import json
import os
import shutil
import tempfile
import textwrap
import time
from pathlib import Path

import pytest
from harness import BINARY, EVERY_TEST_BACKEND, Gateway

ORDINARY_UID = 61235
PYTHON = "/usr/bin/python3"
PATIENCE_S = 60
IS_ROOT = os.geteuid() == 0
STARTED_AS = [
    pytest.param("root", marks=pytest.mark.skipif(not IS_ROOT, reason="needs to be run as root")),
    "user",
]


def identity(started_as):
    """Options for Popen."""
    if started_as == "user" and IS_ROOT:
        return {"user": ORDINARY_UID, "group": ORDINARY_UID, "extra_groups": []}
    return {}


@contextlib.contextmanager
def private_folder(started_as, parent=None):
    with tempfile.TemporaryDirectory(prefix="sandgate-test-", dir=parent) as name:
        if identity(started_as):
            os.chown(name, ORDINARY_UID, ORDINARY_UID)
        yield Path(name)


@contextlib.contextmanager
def delegated_cgroups():
    """Options for Popen that give the ordinary user cgroups, as systemd's Delegate=yes would."""
    groups = []
    for line in read_proc("self", "cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if {"memory", "pids", "cpu", "cpuacct"} & set(controllers.split(",")):
            parent = f"/sys/fs/cgroup/{controllers}{path}"
            groups.append(Path(tempfile.mkdtemp(prefix="delegated-", dir=parent)))
    if not groups:
        pytest.skip("only cgroup v1 is delegated by these tests")
    for path in (*groups, *(group / "tasks" for group in groups)):
        os.chown(path, ORDINARY_UID, ORDINARY_UID)
    try:
        yield {"preexec_fn": lambda: [(group / "tasks").write_text("0") for group in groups]}
    finally:
        for group in groups:
            wait_until(lambda group=group: not (group / "tasks").read_text())
            group.rmdir()


def skip_without_gvisor():
    if not IS_ROOT:
        pytest.skip("gVisor needs cgroups, which only root can give these tests")


@contextlib.contextmanager
def installation(started_as, config="", env=None, parent=None):
    """A gateway, not yet started, whose programs lie in a folder that no other user can enter."""
    with private_folder(started_as, parent) as folder, contextlib.ExitStack() as stack:
        for program in (BINARY, BINARY.with_name("sandgate-executor")):
            try:
                os.link(program, folder / program.name)
            except OSError:
                shutil.copy(program, folder)
        options = identity(started_as)
        if "gvisor" in f"{config} {EVERY_TEST_BACKEND}":
            skip_without_gvisor()
            options |= stack.enter_context(delegated_cgroups()) if options else {}
        gateway = Gateway(folder, config, env, folder / BINARY.name, cwd=folder, **options)
        if options:
            os.chown(gateway.home, ORDINARY_UID, ORDINARY_UID)
        yield gateway


@contextlib.contextmanager
def serving(started_as, config="", env=None):
    with installation(started_as, config, env) as gateway, gateway:
        yield gateway


def request_body(code, language="python", **fields):
    return {"language": language, "code": textwrap.dedent(code).lstrip("\n"), **fields}


def run(user, code, language="python", **fields):
    return user.call("POST", "/v1/executions", request_body(code, language, **fields))


def output(user, code, language="python", **fields):
    """The standard output of code that has to succeed."""
    result = run(user, code, language, **fields)
    assert result["status"] == "ok", result
    return result["stdout"]


@contextlib.contextmanager
def streamed(user, code, language="python", **fields):
    """Yields an iterator over the data of the events."""
    body = request_body(code, language, stream=True, **fields)
    with user.stream("POST", "/v1/executions", json=body) as reply:
        assert reply.status_code == 200, reply.read()
        yield (json.loads(line[5:]) for line in reply.iter_lines() if line.startswith("data:"))


def put_file(user, path, content):
    user.call("PUT", f"/v1/workspaces/default/files/{path}", content=content)


def get_file(user, path):
    return user.get(f"/v1/workspaces/default/files/{path}").raise_for_status().content


def allow_hosts(gateway, user, *hosts):
    return gateway.admin.call("PUT", f"/admin/accounts/{user.account_id}/hosts", {"hosts": hosts})


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


def read_proc(pid, name):
    try:
        return Path(f"/proc/{pid}/{name}").read_text()
    except OSError:
        return ""


def is_alive(pid):
    return read_proc(pid, "stat").rpartition(") ")[2][:1] not in ("", "Z", "X")


def descendants(root):
    """Parents come before their children."""
    parents = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        if fields := read_proc(pid, "stat").rpartition(") ")[2].split():
            parents[int(pid)] = int(fields[1])
    found = [root]
    for parent in found:
        found.extend(pid for pid in parents if parents[pid] == parent)
    return found[1:]


def cgroups_of(server_pid):
    found = []
    for line in read_proc("self", "cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        found += Path(f"/sys/fs/cgroup/{controllers}{path}").glob(f"sandgate-{server_pid}-*")
    return found
