"""Programs on E2B's SDKs, with only the three variables set."""

import asyncio
import io
import os
import shutil
import subprocess
import time
from pathlib import Path

import e2b
import httpx
import pytest
from e2b import CommandExitException, PtySize, SandboxException, SandboxQuery
from e2b_code_interpreter import AsyncSandbox, Sandbox
from e2b_support import aim_sdk, sdk_variables, serving_on
from loopback_registry import Registry
from outside_host import outside_host
from sandbox_support import allow_hosts, wait_until


@pytest.fixture(scope="module", params=["local", "gvisor"])
def gateway(request):
    with Registry() as registry:
        registry.add_wheel("leaf", "1.0")
        with serving_on(request.param, f"pool_size = 1\n{registry.config}") as running:
            yield running


@pytest.fixture(autouse=True)
def sdk(monkeypatch, user):
    aim_sdk(monkeypatch, user)


@pytest.fixture
def sandbox():
    with Sandbox.create(envs={"GREETING": "hello"}) as made:
        yield made


def test_code_runs_in_contexts_with_rich_results(sandbox):
    lines = []
    code = "import os; x = [1]; print(os.environ['GREETING']); x"
    first = sandbox.run_code(code, on_stdout=lambda message: lines.append(message.line))
    assert (lines, first.results[0].json, first.execution_count) == (["hello\n"], [1], 1)
    table = sandbox.run_code("import pandas as pd; pd.DataFrame({'a': [1.5, None]})").results[0]
    assert table.data == {"a": [1.5, None]} and "<table" in table.html
    chart = sandbox.run_code("import matplotlib.pyplot as plt; plt.plot(x); plt.show()").results[0]
    assert chart.png.startswith("iVBOR") and sandbox.files.list("/home/user") == []

    other = sandbox.create_code_context(cwd="/tmp")
    error = sandbox.run_code("x", context=other).error
    assert (error.name, error.value) == ("NameError", "name 'x' is not defined")
    assert sandbox.run_code("import os; os.getcwd()", context=other).text == "/tmp"
    assert sandbox.run_code("const n: number = 2; n * 3", language="ts").text == "6"
    assert sandbox.run_code("null.x", language="js").error.name == "TypeError"
    assert sandbox.run_code("echo $A; exit 3", language="bash", envs={"A": "b"}).error.value == "3"
    assert sandbox.run_code("echo $A.", language="bash").logs.stdout == [".\n"]


def test_a_client_that_leaves_interrupts_its_code_and_a_crash_ends_only_a_context(sandbox):
    sandbox.run_code("x = 1")
    with pytest.raises(e2b.TimeoutException):
        sandbox.run_code("while True: pass", timeout=1)
    assert sandbox.run_code("x").text == "1"
    assert sandbox.run_code("import os; os._exit(9)").error.name == "ContextEnded"
    assert sandbox.run_code("'x' in dir()").text == "False"


def test_commands_run_side_by_side_and_a_server_stays_up(sandbox):
    server = sandbox.commands.run("python -m http.server 8000", background=True)
    sandbox.files.write("page.txt", "served")
    fetch = "curl -s --retry 30 --retry-connrefused --retry-delay 1 localhost:8000/page.txt"
    assert sandbox.commands.run(fetch).stdout == "served"
    assert [each.pid for each in sandbox.commands.list()] == [server.pid]
    assert server.kill() and sandbox.commands.list() == []
    with pytest.raises(CommandExitException) as failure:
        sandbox.commands.run("echo $GREETING $USER $HOME >&2; exit 4")
    assert (failure.value.exit_code, failure.value.stderr) == (4, "hello user /home/user\n")


def test_a_command_is_not_held_up_by_its_client_and_ends_with_its_output(sandbox):
    loud = sandbox.commands.run("yes | head -c 12000000; touch /tmp/done", background=True)
    wait_until(lambda: sandbox.files.exists("/tmp/done"))
    assert len(loud.wait().stdout) == 12_000_000
    assert sandbox.commands.run("(sleep 0.6; echo late) & echo early").stdout == "early\nlate\n"


def test_no_mode_stops_a_call_and_a_large_upload_is_a_write(sandbox):
    watch = sandbox.files.watch_dir("/home/user")
    sandbox.files.write("large", bytes(5_000_000))
    events = {(event.name, event.type.value) for event in watch.get_new_events()}
    assert events == {("large", "create"), ("large", "write")}
    sandbox.commands.run("mkdir -p m/n; touch m/n/f locked; chmod -R a-w m locked")
    sandbox.files.write("locked", "new")
    sandbox.files.remove("m")
    assert (sandbox.files.read("locked"), sandbox.files.exists("m")) == ("new", False)


def test_a_terminal(sandbox):
    terminal = sandbox.pty.create(PtySize(rows=24, cols=80))
    sandbox.pty.resize(terminal.pid, PtySize(rows=24, cols=123))
    sandbox.pty.send_stdin(terminal.pid, b"stty size; exit\n")
    shown = []
    assert terminal.wait(on_pty=shown.append).exit_code == 0
    assert b"24 123" in b"".join(shown)


def test_files_are_read_written_and_watched(sandbox):
    large = os.urandom(6_000_000)
    watch = sandbox.files.watch_dir("/home/user", recursive=True)
    sandbox.files.write("large.bin", io.BytesIO(large), gzip=True)
    assert sandbox.files.read("large.bin", format="bytes") == large
    many = [{"path": f"src/año {number}.txt", "data": str(number)} for number in range(300)]
    assert len(sandbox.files.write_files(many)) == len(sandbox.files.list("src")) == 300
    sandbox.commands.run("mkdir /app && mv src /app && echo 1 > made")
    assert sandbox.files.read("/app/src/año 7.txt") == "7"
    assert {"large.bin", "made"} <= {event.name for event in watch.get_new_events()}
    httpx.post(sandbox.upload_url("sent"), files={"file": b"by link"}).raise_for_status()
    fetched = httpx.get(sandbox.download_url("sent"))
    assert (fetched.text, fetched.headers["Content-Disposition"]) == ("by link", "attachment")


def test_a_pause_keeps_variables_and_processes_and_runs_nothing(sandbox):
    sandbox.run_code("x = 1")
    ticks = "while sleep 0.05; do date +%s.%N >> /tmp/ticks; done"
    ticking = sandbox.commands.run(ticks, background=True)
    wait_until(lambda: sandbox.files.exists("/tmp/ticks"))
    assert sandbox.pause() and not sandbox.pause() and not sandbox.is_running()
    paused_at = time.time()
    time.sleep(1.5)
    resumed = Sandbox.connect(sandbox.sandbox_id)
    assert resumed.run_code("x").text == "1"
    assert [each.pid for each in resumed.commands.list()] == [ticking.pid]
    times = map(float, resumed.files.read("/tmp/ticks").split())
    assert [tick for tick in times if paused_at + 0.2 < tick < paused_at + 1.3] == []


def test_packages_and_allowed_hosts(gateway, user, sandbox):
    sandbox.commands.run("sudo pip install leaf")
    assert sandbox.run_code("import leaf; leaf.version").text == "1.0"
    with outside_host() as host:
        fetch = f"curl -sf {host.url}/echo >/dev/null; echo $?"
        assert sandbox.commands.run(fetch).stdout == "22\n"
        allow_hosts(gateway, user, host.authority)
        assert sandbox.commands.run(fetch).stdout == "0\n"
        with Sandbox.create(allow_internet_access=False) as closed:
            assert closed.commands.run(fetch).stdout == "22\n"


def test_what_is_not_served_is_refused_by_name(sandbox):
    refusals = {
        "no templates": lambda: Sandbox.create("my-template"),
        "no snapshots": sandbox.create_snapshot,
        "but not 'r'": lambda: sandbox.run_code("1", language="r"),
        "can only deny all": lambda: Sandbox.create(network={"deny_out": ["8.8.8.8"]}),
    }
    for cause, attempt in refusals.items():
        with pytest.raises(SandboxException, match=cause):
            attempt()
    with pytest.raises(e2b.BuildException, match="no templates"):
        e2b.Template.build(e2b.Template().from_base_image(), "mine")
    assert sandbox.get_host(3000).endswith(".sandgate-has-no-public-ports.invalid")


def test_the_async_sdk():
    async def program():
        sandbox = await AsyncSandbox.create(metadata={"job": "a b&c=%41"})
        changes = asyncio.Queue()
        watch = await sandbox.files.watch_dir("/home/user", on_event=changes.put_nowait)
        reader = await sandbox.commands.run("cat", background=True, stdin=True)
        slow, _ = await asyncio.gather(
            sandbox.run_code(
                "import os, time\nwhile not os.path.exists('go'): time.sleep(0.01)\n1"
            ),
            sandbox.files.write("go", ""),
        )
        assert (slow.text, (await changes.get()).name) == ("1", "go")
        await watch.stop()
        await reader.send_stdin("typed")
        await reader.close_stdin()
        assert (await reader.wait()).stdout == "typed"
        found = await AsyncSandbox.list(SandboxQuery(metadata={"job": "a b&c=%41"})).next_items()
        assert [each.sandbox_id for each in found] == [sandbox.sandbox_id]
        await sandbox.set_timeout(100)
        assert await sandbox.pause() and await (await sandbox.connect()).is_running()
        assert await sandbox.kill() and not await sandbox.is_running()

    asyncio.run(program())


def test_the_javascript_sdk(user):
    command = [shutil.which("node"), "e2b.test.js"]
    folder = Path(__file__).parents[1] / "js"
    done = subprocess.run(
        command, cwd=folder, env=sdk_variables(user), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
