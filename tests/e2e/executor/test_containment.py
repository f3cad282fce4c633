"""What code cannot do, shown against canaries, each time with a control that can do it."""

import contextlib
import ctypes
import functools
import http.server
import json
import os
import platform
import socket
import subprocess
import tempfile
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
from containment_cases import CASES, IN_MACHINES, OPTIONAL, UNDER_GVISOR, program
from e2b import Sandbox
from e2b_support import aim_sdk
from sandbox_support import (
    PYTHON,
    STARTED_AS,
    descendants,
    identity,
    installation,
    output,
    private_folder,
    put_file,
    read_proc,
    run,
    serving,
    streamed,
    wait_until,
)
from session_support import Box

WORD = f"canary-{os.urandom(8).hex()}"
IPC_CREATE_PRIVATE = 0o1600
# Stands where a sandbox's init would: a parent of the same user, with a descriptor to inherit.
CONTROL = 'exec 7</dev/null; "$0" -c "$1"; exit'


def file_canaries(stack, started_as):
    folder = stack.enter_context(private_folder(started_as))
    runtime = stack.enter_context(private_folder(started_as, "/var/tmp"))
    shared_memory = stack.enter_context(private_folder(started_as, "/dev/shm"))
    # Open to all, so that only the sandbox stands in the way.
    for place in (folder, runtime, shared_memory):
        place.chmod(0o777)
        (place / "canary").write_text(WORD)
        (place / "canary").chmod(0o666)
        os.chown(place / "canary", place.stat().st_uid, place.stat().st_gid)
    return {
        "folder": str(folder),
        "file": str(folder / "canary"),
        "runtime": str(runtime),
        "runtime_file": str(runtime / "canary"),
        "shm_file": str(shared_memory / "canary"),
    }


def socket_canaries(stack, folder):
    tcp = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    udp = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    udp.bind(("127.0.0.1", 0))
    for address in (f"{folder}/socket", f"\0{WORD}"):
        stack.enter_context(socket.create_server(address, family=socket.AF_UNIX))
    os.chmod(f"{folder}/socket", 0o777)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    web = stack.enter_context(http.server.HTTPServer(("127.0.0.2", 0), handler))
    threading.Thread(target=web.serve_forever, args=(0.05,), daemon=True).start()
    stack.callback(web.shutdown)
    return {
        "port": tcp.getsockname()[1],
        "udp_port": udp.getsockname()[1],
        "unix_socket": f"{folder}/socket",
        "web_port": web.server_port,
    }


def process_canaries(stack, started_as):
    process = stack.enter_context(
        subprocess.Popen(
            [WORD, "3600"], executable="sleep", env={"CANARY": WORD}, **identity(started_as)
        )
    )
    stack.callback(process.kill)
    libc = ctypes.CDLL(None)
    segment = libc.shmget(0, 4096, IPC_CREATE_PRIVATE)
    assert segment >= 0
    stack.callback(libc.shmctl, segment, 0, None)
    return {
        "pid": process.pid,
        "segment": segment,
        "pts": os.stat("/dev/pts").st_dev,
        "kernel_line": Path("/proc/cmdline").read_text(),
        "host_name": socket.gethostname(),
        "namespaces": {path.name: os.readlink(path) for path in Path("/proc/self/ns").iterdir()},
    }


@pytest.fixture(scope="module", params=[*STARTED_AS, "gvisor"])
def site(request):
    backend = "gvisor" if request.param == "gvisor" else "local"
    started_as = "user" if backend == "gvisor" else request.param
    with contextlib.ExitStack() as stack:
        canaries = {"word": WORD, "passwd": Path("/etc/passwd").read_text()}
        canaries |= file_canaries(stack, started_as)
        canaries |= socket_canaries(stack, canaries["folder"])
        canaries |= process_canaries(stack, started_as)
        config = f'[sandbox]\nbackend = "{backend}"\nruntime_paths = ["{canaries["runtime"]}"]'
        gateway = stack.enter_context(serving(started_as, config, {"CANARY": WORD}))
        canaries |= {
            "data": str(gateway.data),
            "config": str(gateway.config_file),
            "master_key": str(next((gateway.home / ".config/sandgate").glob("*key*"))),
            "gateway_port": int(gateway.url.rpartition(":")[2]),
        }
        yield SimpleNamespace(
            started_as=started_as,
            backend=backend,
            gateway=gateway,
            user=gateway.new_user(),
            canaries=canaries,
        )


def on_host(site, code):
    with private_folder(site.started_as) as folder:
        return subprocess.run(
            ["/bin/bash", "-c", CONTROL, PYTHON, code],
            env={"CANARY": WORD},
            cwd=folder,
            stdout=subprocess.PIPE,
            text=True,
            check=True,
            **identity(site.started_as),
        ).stdout


def in_machine(site, command):
    with pytest.MonkeyPatch.context() as patch:
        aim_sdk(patch, site.gateway.new_user())
        with Sandbox.create() as sandbox:
            sandbox.files.write("/tmp/cases.sh", command)
            return sandbox.commands.run("source /tmp/cases.sh").stdout


@pytest.fixture(scope="module")
def breaches(site):
    variants = UNDER_GVISOR if site.backend == "gvisor" else {}
    code, for_machine = (program(site.canaries, more | variants) for more in ({}, IN_MACHINES))
    in_bash = f"exec python3 - <<'END'\n{code}\nEND"
    # In a session the shell stays, and is the user's own. The cases are about init as the parent.
    as_orphan = "import os, time\nwhile os.getppid() != 1: time.sleep(0.01)"
    beside_bash = f"(python3 - <<'END' &\n{as_orphan}\n{code}\nEND\n) | cat"
    session = Box(site.gateway.new_user())
    session.output("true", "bash")  # The cases run in later cells, after it was frozen.
    # A Python runner is confined by the zygote; all others, by the executor itself.
    return SimpleNamespace(
        in_python=json.loads(output(site.gateway.new_user(), code)),
        in_bash=json.loads(output(site.gateway.new_user(), in_bash, "bash")),
        in_sessions_python=json.loads(session.output(code)),
        in_sessions_bash=json.loads(session.output(beside_bash, "bash")),
        in_machine=json.loads(in_machine(site, beside_bash.replace(code, for_machine))),
        in_machines_control=json.loads(on_host(site, for_machine)),
        in_control=json.loads(on_host(site, code)),
    )


@pytest.mark.parametrize("case", CASES)
def test_code_cannot(breaches, case):
    assert not breaches.in_python[case]
    assert not breaches.in_bash[case]
    assert not breaches.in_sessions_python[case]
    assert not breaches.in_sessions_bash[case]
    assert not breaches.in_machine[case]
    if case in OPTIONAL and not breaches.in_control[case]:
        pytest.skip("the host forbids this too, so the case proves nothing here")
    assert breaches.in_control[case] and breaches.in_machines_control[case]


def test_a_runtime_path_is_readable(site):
    assert output(site.user, f"cat {site.canaries['runtime_file']}", "bash").startswith(WORD)


def test_every_runner_is_confined_alike(site):
    wanted = "grep -E '^(Uid|Gid|Cap|NoNewPrivs|Seccomp)' /proc/self/status; ulimit -aH; nice"
    in_bash = output(site.user, wanted, "bash")
    assert "CapEff:\t0000000000000000" in in_bash and "Seccomp:\t2" in in_bash
    in_python = f"import subprocess; subprocess.run(['bash', '-c', {wanted!r}]);"
    in_node = f"process.stdout.write(require('child_process').execSync({wanted!r}, options))"
    in_node = "const options = {shell: 'bash'}; void " + in_node
    assert output(site.user, in_python) == in_bash
    assert output(site.user, "import pandas\n" + in_python) == in_bash
    assert output(site.user, in_node, "node") == in_bash


def test_no_process_of_the_executor_but_its_keeper_is_root_or_has_the_environment(site):
    with streamed(site.user, "print(); import time; time.sleep(30)") as events:
        next(events)
        keeper, *others = descendants(site.gateway.process.pid)
        uids = {read_proc(pid, "status").partition("Uid:")[2][:3] for pid in others}
        assert len(others) >= 4 and "\t0\t" not in uids
        assert read_proc(keeper, "environ") == ""
        assert not any(WORD in read_proc(pid, "environ") for pid in others)
    assert WORD in read_proc(site.canaries["pid"], "environ")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="uses x86 machine code")
def test_a_foreign_abi_ends_the_process(site):
    # getpid, through the 64-bit table and then through the x32 one.
    code = "import ctypes; ctypes.CDLL(None).syscall({}); print('alive')"
    assert output(site.user, code.format(39)) == "alive\n"
    assert run(site.user, code.format(0x40000000 + 39))["exit_code"] == 128 + 31
    assert on_host(site, code.format(0x40000000 + 39)) == "alive\n"


def test_another_users_files_are_out_of_reach_even_while_in_use(site):
    owner, stranger = site.gateway.new_user(), site.gateway.new_user()
    put_file(owner, "private.txt", WORD.encode())
    search = "find / /proc/*/cwd/ -regex '/usr\\|/proc' -prune -o -name private.txt -print; true"
    spread = "cp private.txt /tmp; cp private.txt /dev/shm; echo; sleep 30"
    with streamed(owner, spread, "bash") as events:
        next(events)
        assert output(stranger, search, "bash") == ""
    assert "/workspace/private.txt" in output(owner, search, "bash")


def test_another_users_secret_is_in_no_later_interpreters_memory(site):
    owner, stranger = site.gateway.new_user(), site.gateway.new_user()
    owner.call("PUT", "/v1/secrets/TOKEN", {"value": "token-73914620581"})
    search = r"""
        import re
        found = False
        with open("/proc/self/mem", "rb", 0) as memory:
            for line in open("/proc/self/maps").readlines():
                if " rw" in line:
                    start, end = (int(edge, 16) for edge in line.split()[0].split("-"))
                    memory.seek(start)
                    found |= bool(re.search(rb"token-\d{11}", memory.read(end - start)))
        found
    """
    assert output(owner, search) == "True\n"
    assert {output(stranger, search) for _ in range(4)} == {"False\n"}


def test_a_secret_is_on_no_command_line_and_in_no_file(site):
    user = site.gateway.new_user()
    user.call("PUT", "/v1/secrets/TOKEN", {"value": "token-58201937465"})
    search = "grep -rslE 'token-[0-9]{11}' /tmp /dev/shm /proc/[0-9]*/cmdline /proc/self/environ"
    assert output(user, search + "; true", "bash") == "/proc/self/environ\n"


def test_a_sandbox_cannot_reach_anothers_port(site):
    serve = "import socket, time; s = socket.create_server(('127.0.0.1', 8000)); print(); "
    connect = "import socket; socket.socket().connect_ex(('127.0.0.1', 8000)) == 0"
    with streamed(site.gateway.new_user(), serve + "time.sleep(30)") as events:
        next(events)
        assert output(site.user, connect) == "False\n"
    assert output(site.user, serve + connect) == "\nTrue\n"


def test_only_the_workspace_outlives_a_run(site):
    user = site.gateway.new_user()
    listing = "ls /tmp/mark /dev/shm/mark mark 2>/dev/null; true"
    made = output(user, f"touch /tmp/mark /dev/shm/mark mark; {listing}", "bash")
    assert made.split() == ["/dev/shm/mark", "/tmp/mark", "mark"]
    assert {output(user, listing, "bash") for _ in range(3)} == {"mark\n"}


def test_a_change_to_the_interpreter_does_not_outlive_a_run(site):
    ask = "import json; hasattr(json, 'mark')"
    assert output(site.user, f"import json; json.mark = 1; {ask}") == "True\n"
    assert {output(site.user, ask) for _ in range(4)} == {"False\n"}


@pytest.mark.parametrize("language", ["python", "bash"])
def test_a_daemon_is_dead_when_the_reply_comes(site, language):
    if site.backend == "gvisor":
        pytest.skip("the host sees no process of a guest by its name; the next test is for it")
    mark = f"sleep 7654.{len(language)}"
    start = f"(setsid {mark} &); until grep -sx sleep /proc/*/comm; do :; done"
    code = start if language == "bash" else f"import os; os.system({start!r})"

    def sleepers():
        everyone = descendants(site.gateway.process.pid)
        return [
            pid for pid in everyone if read_proc(pid, "cmdline").split("\0")[:2] == mark.split()
        ]

    user = site.gateway.new_user()
    output(user, code, language)
    assert sleepers() == []
    with streamed(user, f"{start}; sleep 30", "bash") as events:
        next(events)
        assert len(sleepers()) == 1


def test_no_gvisor_is_left_when_the_reply_comes_or_the_server_dies():
    def guests(pids):
        return [pid for pid in pids if read_proc(pid, "cmdline").startswith("runsc-sandbox")]

    with serving("user", '[sandbox]\nbackend = "gvisor"\npool_size = 0') as gateway:
        user = gateway.new_user()
        output(user, "(setsid sleep 600 &)", "bash")
        assert guests(descendants(gateway.process.pid)) == []
        Box(user).output("(setsid sleep 600 &)", "bash")
        [paused] = guests(descendants(gateway.process.pid))
        assert "runs on the kernel of /usr/bin/runsc" in gateway.run("doctor").stdout
        gateway.kill()
        wait_until(lambda: not guests([paused]))


def test_killing_everything_in_sight_harms_only_itself(site):
    with streamed(site.gateway.new_user(), "echo; sleep 1; echo alive", "bash") as events:
        next(events)
        code = 'test "$HOSTNAME" = sandbox || exit; sleep 30 & kill -9 1 -1; wait $!; echo $?'
        # gVisor lets code kill its own init, which ends the run.
        assert run(site.user, code, "bash")["stdout"] == (
            "" if site.backend == "gvisor" else "137\n"
        )
        assert list(events)[-1]["stdout"] == "\nalive\n"


@pytest.mark.parametrize("started_as", STARTED_AS)
def test_data_and_keys_beneath_a_runtime_path_stay_hidden(started_as):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as shared:
        os.chmod(shared, 0o777)
        config = f'[sandbox]\nruntime_paths = ["{shared}"]'
        with installation(started_as, config, parent=shared) as gateway, gateway:
            subprocess.run(["chmod", "-R", "a+rX", gateway.data, gateway.home], check=True)
            gateway.folder.chmod(0o755)
            seen = output(gateway.new_user(), f"find {gateway.folder} -type f", "bash").split()
            assert str(gateway.config_file) in seen
            assert not [path for path in seen if "/data/" in path or "/home/" in path]
            assert any(gateway.data.iterdir()) and any(gateway.home.rglob("*key*"))


@pytest.mark.parametrize("started_as", STARTED_AS)
def test_data_and_keys_stay_hidden_when_the_runtime_path_is_a_link(started_as):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as top:
        shared, link = Path(top, "shared"), Path(top, "link")
        shared.mkdir()
        link.symlink_to(shared)
        for folder in (top, shared):
            os.chmod(folder, 0o777)
        config = f'[sandbox]\nruntime_paths = ["{link}"]'
        with installation(started_as, config, parent=shared) as gateway, gateway:
            subprocess.run(["chmod", "-R", "a+rX", gateway.data, gateway.home], check=True)
            gateway.folder.chmod(0o755)
            seen = output(gateway.new_user(), f"find {link} -type f", "bash").split()
            assert str(link / gateway.config_file.relative_to(shared)) in seen
            assert not [path for path in seen if "/data/" in path or "/home/" in path]
