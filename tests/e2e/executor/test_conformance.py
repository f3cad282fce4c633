"""What holds for sessions on every backend. The backend e2b runs on a second Sandgate."""

import io
import os
from decimal import Decimal

import pytest
from e2b_support import serving_on
from loopback_registry import Registry
from outside_host import outside_host
from PIL import Image
from sandbox_support import allow_hosts, output, run
from session_support import Box
from standin import MODELS, NO_RETRIES, Call, Reply
from workspace_client import changed

LANGUAGES = ["python", "node", "bash"]
PLOT = "import matplotlib.pyplot as plt\nplt.bar(['a', 'b'], [3, 5])\nplt.show()"


@pytest.fixture(scope="module", params=["local", "gvisor", "e2b"])
def backend(request):
    return request.param


@pytest.fixture(scope="module")
def gateway(backend, stand_in):
    with Registry() as registry:
        registry.add_wheel("leaf", "1.0")
        registry.add_wheel("twig", "1.0")
        registry.add_npm_package("tiny", "1.0.0")
        limits = "pool_size = 0\nmemory_mb = 400\nprocesses = 48\noutput_mb = 2\n"
        config = f"{limits}{registry.config}\n{NO_RETRIES}[workspaces]\nquota_mb = 32\n"
        with serving_on(backend, config, stand_in.env) as running:
            yield running


@pytest.fixture
def box(user):
    made = Box(user)
    yield made
    made.delete()


def test_output_errors_and_exit_codes(user):
    cells = {
        "python": "import sys; print('é'); print('e', file=sys.stderr); sys.exit(3)",
        "node": "console.log('é'); console.error('e'); process.exit(3)",
        "bash": "echo é; echo e >&2; exit 3",
    }
    for language, code in cells.items():
        result = run(user, code, language)
        shown = [result[field] for field in ("status", "exit_code", "stdout", "stderr")]
        assert shown == ["error", 3, "é\n", "e\n"], language


def test_an_exception_has_its_traceback_and_spares_the_variables(box):
    result = box.run("x = 41\n1 / 0")
    assert result["status"] == "error" and "line 2" in result["stderr"]
    assert "ZeroDivisionError" in result["stderr"]
    assert box.output("x + 1") == "42\n"


def test_three_languages_keep_their_variables_and_share_files(box):
    box.output("a = 1; open('shared', 'w').write('from python');")
    box.output("const b = 2", "node")
    box.output("c=3; echo kept > /tmp/note", "bash")
    assert box.output("a") == "1\n"
    assert box.output("b + require('fs').readFileSync('shared').length", "node") == "13\n"
    assert box.output("echo $c $PWD; cat /tmp/note; ls /workspace", "bash") == (
        "3 /mnt/data\nkept\nshared\n"
    )


def test_sessions_share_nothing(user, box):
    box.output("secret = 1; open('/tmp/mark', 'w');")
    other = Box(user)
    assert other.output("import os; 'secret' in dir(), os.path.exists('/tmp/mark')") == (
        "(False, False)\n"
    )


def test_files_go_both_ways_with_their_modes_and_links(box):
    large = os.urandom(9 * 1024 * 1024)
    box.files.put("in/large.bin", large)
    box.files.put("old.txt", b"old")
    script = """cp in/large.bin copy.bin; rm old.txt; mkdir -p 'a b/empty'; ln -s copy.bin link
        printf '#!/bin/sh\\necho ran' > 'a b/año.sh'; chmod 750 'a b/año.sh'"""
    assert changed(box.run(script, "bash")) == ["a b/año.sh", "copy.bin"]
    assert box.files.get("link") == large and "old.txt" not in box.files.paths()
    look = "'a b/año.sh'; stat -c %a 'a b/año.sh'; readlink link; test -d 'a b/empty'"
    assert box.files.run(look)["stdout"] == "ran\n750\ncopy.bin\n"


def test_a_change_between_cells_shows_in_the_next(box):
    box.output("mkdir d; echo 1 > d/gone; echo 1 > changed", "bash")
    box.files.put("changed", b"2")
    box.files.delete("d")
    box.files.put("d", b"now a file")
    result = box.run("cat changed d", "bash")
    assert (result["stdout"], result["files"]) == ("2now a file", [])


def test_a_profile_and_locked_folders_are_files_like_others(box):
    box.output("x=1; echo 'echo welcome' > .profile; mkdir ro; touch ro/old; chmod 555 ro", "bash")
    box.files.put("ro/new", b"new")
    box.files.delete("ro/old")
    result = box.run("echo $x; ls ro; stat -c %a ro", "bash")
    assert (result["stdout"], result["state_lost"]) == ("1\nnew\n555\n", False)


def test_files_that_come_and_go_in_the_background_harm_no_cell(box):
    box.output("while :; do touch t{1..20}; rm t*; done >/dev/null 2>&1 &", "bash")
    for number in range(5):
        assert not box.run(f"echo 1 > out{number}", "bash")["state_lost"]
    assert {f"out{number}" for number in range(5)} <= set(box.files.paths())


def test_a_moved_folder_and_a_write_through_a_mapping_are_saved(box):
    box.output("import os, mmap; os.mkdir('a'); open('a/f', 'wb').write(b'0000');")
    box.output("os.rename('a', 'b'); f = open('b/f', 'r+b'); m = mmap.mmap(f.fileno(), 4); m[0];")
    box.output("m[:2] = b'11'")
    assert (box.files.paths(), box.files.get("b/f")) == (["b/f"], b"1100")


def test_output_comes_while_the_code_runs(box):
    with box.streamed("import time; print('first'); time.sleep(200)", timeout_s=250) as events:
        assert "first" in str(next(events))


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_timeout_keeps_variables_and_files(box, language):
    start, wait, look = {
        "python": ("x = 7", "open('f', 'w').close()\nwhile True: pass", "x"),
        "node": ("let x = 7", "require('fs').writeFileSync('f', ''); for (;;);", "x"),
        "bash": ("x=7", "touch f; sleep 100", "echo $x"),
    }[language]
    box.output(start, language)
    result = box.run(wait, language, timeout_s=1.5)
    assert (result["status"], result["state_lost"], changed(result)) == ("timeout", False, ["f"])
    assert box.output(look, language) == "7\n"


def test_code_that_ignores_the_interrupt_loses_its_variables_but_no_file(box):
    box.output("x = 1; open('kept', 'w').close()")
    deaf = "import signal; signal.signal(2, signal.SIG_IGN)\nwhile True: pass"
    result = box.run(deaf, timeout_s=0.5)
    assert (result["status"], result["state_lost"]) == ("timeout", True)
    assert box.output("import os; 'x' in dir(), os.listdir()") == "(False, ['kept'])\n"


def test_a_run_is_charged_and_holds_nothing_afterwards(user):
    before = user.balance()
    result = run(user, "sleep 0.3", "bash")
    assert result["duration_ms"] >= 300
    assert Decimal(result["cost"]) == Decimal("0.0000001") * result["duration_ms"]
    assert (before - user.balance(), user.held()) == (Decimal(result["cost"]), 0)


def test_a_secret_is_in_the_environment_and_masked(user):
    user.call("PUT", "/v1/secrets/TOKEN", {"value": "made-up-value-1"})
    assert output(user, "echo $TOKEN ${#TOKEN}", "bash") == "[secret TOKEN] 15\n"


def test_packages_are_installed_and_stay_with_the_workspace(box, user):
    assert box.output("import leaf; print(leaf.version)", packages=["leaf"]) == "1.0\n"
    assert box.output("!pip install -q twig\nimport twig; print(twig.version)").endswith("1.0\n")
    box.output("require('tiny')", "node", packages=["tiny"])
    assert output(user, "import leaf; print(leaf.version)", workspace=box.id) == "1.0\n"
    missing = box.run("print('ran')", packages=["missing"])
    assert (missing["status"], missing["stdout"]) == ("error", "") and "missing" in missing[
        "stderr"
    ]


def test_only_allowed_hosts_are_reached(gateway, user, backend):
    with outside_host() as host:
        if backend == "e2b":
            allow_hosts(gateway.sandbox_host, gateway.tenant, host.authority)
        fetch = f"curl -sf {host.url}/echo >/dev/null; echo $?"
        assert output(user, fetch, "bash") == "22\n" and host.requests == []
        allow_hosts(gateway, user, host.authority)
        assert output(user, fetch, "bash") == "0\n"


def test_a_bound_secret_reaches_its_host_only_from_this_machine(gateway, user, backend):
    with outside_host() as host:
        allow_hosts(gateway, user, host.authority)
        if backend == "e2b":
            allow_hosts(gateway.sandbox_host, gateway.tenant, host.authority)
        user.call("PUT", "/v1/secrets/TOKEN", {"value": "made-up-value", "hosts": [host.authority]})
        output(user, f'curl -sf -H "Authorization: $TOKEN" {host.url}/echo', "bash")
        sent = host.requests[0].headers["Authorization"]
        assert sent.startswith("sgsecret_") if backend == "e2b" else sent == "made-up-value"


def test_the_limits_stop_the_code_and_keep_earlier_files(box, backend):
    box.output("echo 1 > kept", "bash")
    # A remote service does not say which of its limits was met.
    cells = {
        "output": "while True: print('x' * 10_000)",
        "memory": "hog = [bytearray(b'x') * 10**7 for _ in range(100)]",
        "processes": "import threading, time\ntry:\n"
        "  for _ in range(80): threading.Thread(target=time.sleep, args=[3]).start()\n"
        "finally: time.sleep(1)",
        "disk": "open('big', 'wb').write(bytes(40 * 2**20))",
    }
    for limit, code in cells.items():
        expected = "error" if backend == "e2b" and limit != "output" else limit
        assert run(box.user, code, workspace=box.id)["status"] == expected
    assert box.output("cat kept", "bash") == "1\n"


def test_the_agent_loop_draws_a_chart(user, providers):
    providers.queue(Reply(calls=[Call("run_code", {"language": "python", "code": PLOT})]))
    body = {
        "model": f"{MODELS['openai']}:agent",
        "messages": [{"role": "user", "content": "Plot."}],
    }
    made = user.call("POST", "/v1/chat/completions", body)["sandgate"]
    assert [file["path"] for file in made["files"]] == ["figure_1.png"]
    picture = user.get(f"/v1/workspaces/{made['workspace']}/files/figure_1.png").content
    assert len(Image.open(io.BytesIO(picture)).convert("RGB").getcolors(2**24)) > 2
    assert [url[:22] for url in providers.requests[-1].media] == ["data:image/png;base64,"]
