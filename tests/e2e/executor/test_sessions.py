"""What lasts between the cells of a session, and what holds however work is spread over them."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from loopback_registry import Registry
from sandbox_support import STARTED_AS, allow_hosts, output, request_body, serving, wait_until
from session_support import Box, sleeper_in
from workspace_client import MIB, changed, packs

CONFIG = """
[executions]
price_per_second = "0.001"
[workspaces]
quota_mb = 300
[sandbox]
pool_size = 0
memory_mb = 200
max_memory_mb = 800
processes = 40
tmp_mb = 8
output_mb = 4
[sandbox.packages]
pypi_url = "{registry}/simple"
"""
PRICE_PER_MS = Decimal("0.000001")
SET = {"python": "x = 41", "node": "let x = 41", "bash": "x=41"}
NEXT = {"python": "x + 1", "node": "x + 1", "bash": "echo $((x + 1))"}
FOREVER = {"python": "while True: pass", "node": "while (true) {}", "bash": "sleep 60"}
# Programs that count for as long as they run. The second has a timer send it SIGCONT, and the
# third asks the kernel to leave its child untraced.
COUNT = "\nfile = os.open('/tmp/count', os.O_WRONLY | os.O_CREAT | os.O_APPEND)\nwhile True: "
COUNT += "os.write(file, b'.'); time.sleep(0.01)"
COUNTERS = {
    "plain": "",
    "woken by a timer": (
        "timer = ctypes.c_void_p(); event = struct.pack('qii48x', 0, signal.SIGCONT, 0)\n"
        "assert libc.timer_create(1, event, ctypes.byref(timer)) == 0\n"
        "assert libc.timer_settime(timer, 0, struct.pack('4q', 0, 10**7, 0, 10**7), None) == 0"
    ),
    "untraced": (
        "clone = ctypes.CDLL('libseccomp.so.2').seccomp_syscall_resolve_name(b'clone')\n"
        "if libc.syscall(clone, 0x800000 | signal.SIGCHLD, 0, 0, 0, 0) > 0: os._exit(0)"
    ),
}


@pytest.fixture(scope="module")
def registry():
    with Registry() as running:
        running.add_wheel("leaf", "1.0")
        running.add_wheel("twig", "1.0")
        yield running


# Root has cgroups where the machine allows them, and an ordinary user has the watchdog.
@pytest.fixture(scope="module", params=STARTED_AS)
def gateway(request, registry):
    with serving(request.param, CONFIG.format(registry=registry.url)) as started:
        yield started


@pytest.fixture
def box(user):
    made = Box(user)
    yield made
    user.delete(f"/v1/containers/{made.id}")


def test_each_language_keeps_its_variables_beside_the_others(box):
    for language, code in SET.items():
        box.output(code, language)
    for language, code in NEXT.items():
        result = box.run(code, language)
        assert (result["stdout"], result["stderr"], result["state_lost"]) == ("42\n", "", False)


def test_a_second_cell_finds_a_table_a_temporary_file_and_a_server(box):
    box.output("""
        import pandas, subprocess, sys
        df = pandas.DataFrame({"n": [1, 2, 3]})
        open("/tmp/job.py", "w").write("print('job')")
        command = [sys.executable, "-m", "http.server", "8000", "-d", "/tmp"]
        server = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    """)
    fetch = "curl -s --retry 30 --retry-connrefused --retry-delay 1 localhost:8000/job.py"
    assert box.output(f"{fetch} | python3", "bash") == "job\n"
    assert box.output("int(df.n.sum()), server.poll()") == "(6, None)\n"


@pytest.mark.parametrize(
    ("cells", "folder"),
    [
        (["mkdir app && cd app && touch x", "true"], "/mnt/data/app"),
        (["mkdir app && cd app && touch x", "ls", "cd app && ls x"], "/mnt/data/app"),
        (["mkdir -p app/src && cd app/src && touch x", "ls ./app/src/x"], "/mnt/data"),
        (["mkdir -p app/app && cd app && touch x", "ls app"], "/mnt/data/app"),
        (["mkdir app && cd app && touch x", "echo app.py my-app /mnt/data/app"], "/mnt/data/app"),
        (["mkdir app; cd app", "ls app || true"], "/mnt/data/app"),
        (["mkdir app && cd app && touch x", "# Clean the app up\nrm -f x app"], "/mnt/data/app"),
        (["mkdir app && cd app && touch x", "cat > y <<END\n app = 1\nEND"], "/mnt/data/app"),
        (["mkdir app && cd app && touch x", "# Look.\nls -l app"], "/mnt/data"),
    ],
)
def test_a_shell_stays_in_its_folder_unless_the_cell_names_it_from_outside(box, cells, folder):
    for cell in cells:
        box.output(cell, "bash")
    assert box.output("pwd", "bash") == f"{folder}\n"


def test_nothing_of_a_session_is_in_another_or_in_a_run_without_one(box, user, gateway):
    box.output("import json; json.mark = 1; open('/tmp/mark', 'w'); open('/dev/shm/mark', 'w')")
    look = (
        "import glob, json; hasattr(json, 'mark'), glob.glob('/*/mark') + glob.glob('/d*/*/mark')"
    )
    assert box.output(look) == "(True, ['/tmp/mark', '/dev/shm/mark'])\n"
    assert output(user, look, workspace=box.id) == "(False, [])\n"
    assert Box(user).output(look) == "(False, [])\n"
    stranger = gateway.new_user()
    reply = stranger.post("/v1/executions", json=request_body(look, container=box.id))
    assert reply.status_code == 404


def test_both_paths_are_the_workspace(box):
    box.output("echo 1 > /mnt/data/a; echo 2 > /workspace/b; ln -s /mnt/data/b link", "bash")
    listing = box.output("pwd; find /workspace /mnt/data -name a", "bash")
    assert listing.split() == ["/mnt/data", "/workspace/a", "/mnt/data/a"]
    assert [box.files.get(name) for name in ("a", "link")] == [b"1\n", b"2\n"]


@pytest.mark.parametrize("language", SET)
def test_a_timeout_interrupts_the_cell_and_keeps_the_variables(box, language):
    box.output(SET[language], language)
    result = box.run(FOREVER[language], language, timeout_s=0.2)
    assert (result["status"], result["state_lost"]) == ("timeout", False)
    assert box.output(NEXT[language], language) == "42\n"


def test_stop_interrupts_even_system_and_keeps_the_variables(box):
    with box.streamed("import os; x = 41; os.system('echo; sleep 60')") as events:
        next(events)
    assert box.output("x + 1") == "42\n"


def test_code_that_ignores_the_interrupt_is_killed_and_pays_for_the_delay(box):
    box.output("x = 41; open('early', 'w').write('kept')")
    deaf = "import signal, time; signal.signal(signal.SIGINT, signal.SIG_IGN); time.sleep(60)"
    before = box.user.balance()
    result = box.run(deaf, timeout_s=0.3)
    assert (result["status"], result["state_lost"]) == ("timeout", True)
    assert result["duration_ms"] == 2300
    assert before - box.user.balance() == 2300 * PRICE_PER_MS
    after = box.run("print(open('early').read()); x")
    assert after["stdout"].startswith("kept\n") and after["state_lost"]
    assert "NameError" in after["stderr"] and "new sandbox" in after["stderr"]
    assert not box.run("1")["state_lost"]


def test_an_interpreter_that_dies_takes_only_its_own_variables(box):
    box.output("x=41", "bash")
    crashed = box.run("import os; x = 1; os._exit(3)")
    assert (crashed["exit_code"], crashed["state_lost"]) == (3, True)
    again = box.run("'x' in globals()")
    assert (again["stdout"], again["state_lost"]) == ("False\n", True)
    assert box.output("echo $x", "bash") == "41\n"


def test_a_session_that_kills_all_that_it_can_goes_on(box):
    box.output("echo kept > file", "bash")
    box.run("import os, socket\nif socket.gethostname() == 'sandbox': os.kill(-1, 9)")
    result = box.run("cat file", "bash")
    if result["status"] != "ok":  # The shell's end was not yet known.
        result = box.run("cat file", "bash")
    assert result["stdout"] == "kept\n"


@pytest.mark.parametrize("trick", COUNTERS)
def test_an_idle_session_gets_no_cpu_and_costs_nothing(box, trick):
    program = "import ctypes, os, signal, struct, time; libc = ctypes.CDLL(None)\n"
    box.files.put("count.py", (program + COUNTERS[trick] + COUNT).encode())
    size = "os.path.getsize('/tmp/count')"
    box.output("python3 count.py & until test -s /tmp/count; do sleep 0.01; done", "bash")
    first = box.run(f"import os, time; {size}")
    balance = box.user.balance()
    time.sleep(0.5)
    assert (box.user.balance(), box.user.held()) == (balance, 0)
    second = box.run(size)
    # It counts at most once in 10 ms of the time that was paid for.
    paid_ms = first["duration_ms"] + second["duration_ms"]
    assert int(second["stdout"]) - int(first["stdout"]) <= paid_ms / 10 + 2
    box.output(f"while {size} == {second['stdout'].strip()}: time.sleep(0.01)")


def test_connections_end_with_the_cell_and_hosts_change_with_the_next(box, gateway):
    with Registry("127.0.0.2") as outside:
        outside.pages["/"] = ("text/plain", b"page")
        fetch = f"curl -s -o /dev/null -w %{{http_code}} {outside.url}/"
        assert box.output(fetch, "bash") == "403"
        allow_hosts(gateway, box.user, f"127.0.0.2:{outside.server_port}")
        assert box.output(fetch, "bash") == "200"

        outside.gate.clear()
        asked = len(outside.requests)
        box.output(f"{fetch} > /tmp/status & waiting=$!", "bash")
        while len(outside.requests) == asked:
            box.output("sleep 0.02", "bash")
        assert box.output("wait $waiting; cat /tmp/status", "bash", timeout_s=10) == "000"
        allow_hosts(gateway, box.user)
        assert box.output(fetch, "bash") == "403"


def test_memory_adds_up_over_cells(box):
    take = "held.append(b'x' * (70 << 20))"
    box.output(f"held = []; {take}")
    box.output(take)
    result = box.run(take)
    assert (result["status"], result["state_lost"]) == ("memory", True)


def test_background_processes_add_up_over_cells(box):
    start = "for n in {1..15}; do sleep 60 & done"
    statuses = [box.run(start, "bash")["status"] for _ in range(3)]
    assert statuses == ["ok", "ok", "processes"]


def test_temporary_files_add_up_over_cells(box):
    fill = "head -c 3M /dev/zero >> /tmp/filler"
    assert [box.run(fill, "bash")["status"] for _ in range(3)] == ["ok", "ok", "disk"]


def test_endless_output_is_interrupted(box):
    result = box.run("x = 41\nwhile True: print('y' * 9999)")
    assert (result["status"], result["state_lost"]) == ("output", False)
    assert box.output("x") == "41\n"


def test_more_memory_is_asked_for_kept_and_paid_for(box):
    def rate(result):
        assert result["status"] == "ok", result
        return Decimal(result["cost"]) / result["duration_ms"] / PRICE_PER_MS

    assert rate(box.run("1")) == 1
    assert rate(box.run("held = b'x' * (300 << 20)", memory_mb=600)) == 3
    assert rate(box.run("len(held)")) == 3
    assert rate(box.run("del held", memory_mb=200)) == 3
    assert rate(box.run("1", memory_mb=200)) == 1
    reply = box.user.post("/v1/executions", json=request_body("1", memory_mb=801))
    assert reply.status_code == 400 and "at most 800" in reply.text


def test_more_memory_is_held_for(gateway):
    user = gateway.new_user(credit="0.002")
    reply = user.post("/v1/executions", json=request_body("true", "bash", memory_mb=600))
    assert reply.status_code == 402
    assert output(user, "echo ran", "bash", memory_mb=400) == "ran\n"


def test_changes_from_outside_show_in_the_next_cell(box):
    box.output("import os; x = 41")
    box.files.put("folder/new", b"uploaded")
    assert box.output("open('folder/new').read()") == "'uploaded'\n"
    box.files.put("folder/new", b"replaced")
    box.files.run("echo other > other")
    assert box.output("open('folder/new').read(), open('other').read()") == (
        "('replaced', 'other\\n')\n"
    )
    box.files.delete("folder")
    result = box.run("x, os.listdir()")
    assert (result["stdout"], result["files"]) == ("(41, ['other'])\n", [])


@pytest.mark.parametrize("ending", ["", "; view.close()", "; file.close()"])
def test_a_write_through_a_mapping_is_saved_with_its_cell(box, ending):
    box.files.put("data", b"old")
    box.output("import mmap; file = open('data', 'r+b'); view = mmap.mmap(file.fileno(), 0)")
    assert changed(box.run(f"view[:] = b'new'{ending}")) == ["data"]
    assert box.files.get("data") == b"new"
    assert changed(box.run("1")) == []


def test_moving_a_large_file_stores_nothing_again(box, gateway):
    content = os.urandom(2 * MIB)
    box.files.put("large", content)
    stored = packs(gateway)
    assert changed(box.run("mkdir done; mv large done/", "bash")) == ["done/large"]
    box.files.run("mv /mnt/data/done/large /workspace/moved")
    assert packs(gateway) <= stored
    assert box.files.get("moved") == content


def test_files_that_cannot_be_saved_do_not_stay_in_the_session(box):
    result = box.run("truncate -s 1G sparse; echo kept > small", "bash")
    assert (result["status"], result["state_lost"]) == ("disk", True)
    assert box.output("ls", "bash") == "small\n"


def test_secrets_follow_their_changes_and_stay_masked(box):
    box.user.call("PUT", "/v1/secrets/TOKEN", {"value": "first-made-up-value"})
    box.output("import os; old = os.environ['TOKEN']")
    box.output("old=$TOKEN", "bash")
    box.user.call("PUT", "/v1/secrets/TOKEN", {"value": "second-made-up-value"})
    assert box.output("os.environ['TOKEN'][:3]") == "'sec'\n"
    box.user.call("DELETE", "/v1/secrets/TOKEN")
    assert box.output("print(os.getenv('TOKEN'), old)") == "None [secret TOKEN]\n"
    assert box.output("echo ${TOKEN-gone} $old", "bash") == "gone [secret TOKEN]\n"
    shown = box.run("from IPython.display import HTML; HTML(f'<b>{old}</b>')")["results"]
    assert [result["data"]["text/html"] for result in shown] == ["<b>[secret TOKEN]</b>"]


def test_packages_come_and_go_between_cells(box):
    box.output("x = 41")
    assert box.output("import leaf; x, leaf.version", packages=["leaf"]) == "(41, '1.0')\n"
    assert box.output("import twig; x", packages=["twig"]) == "41\n"
    gone = box.run("python3 -c 'import twig'", "bash", packages=["remove:leaf", "remove:twig"])
    assert "ModuleNotFoundError" in gone["stderr"]


def test_cells_that_come_at_once_take_turns(box):
    box.output("import time; n = 0")
    with ThreadPoolExecutor() as pool:
        add = "seen = n; time.sleep(0.01); n = seen + 1; n"
        assert sorted(pool.map(lambda _: int(box.output(add)), range(6))) == [1, 2, 3, 4, 5, 6]


def test_deleting_a_container_ends_its_processes(box, gateway):
    sleeper = sleeper_in(box, gateway)
    box.delete()
    wait_until(lambda: not sleeper.pids())
