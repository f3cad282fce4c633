"""`sandgate runtime install`, and a server without the runtime. `./run test` does a whole one."""

import re
from pathlib import Path

import pytest
from harness import ROOT, Gateway
from loopback_registry import Registry
from sandbox_support import STARTED_AS, installation, output, request_body, wait_until
from standin import MODELS, Reply

LOCK = (ROOT / "executor/libraries/requirements.lock").read_text()


def folder_in(outcome):
    assert outcome.returncode == 0, outcome.stderr
    return Path(outcome.stdout.split()[-1])


@pytest.mark.parametrize("started_as", STARTED_AS)
def test_an_installed_runtime_is_found_from_any_home_and_left_alone(started_as):
    with installation(started_as, env={"PIP_NO_INDEX": "1"}) as gateway:
        outcome = gateway.run("runtime", "install")
        folder = folder_in(outcome)
        assert outcome.stderr == "" and (folder / "requirements.lock").read_text() == LOCK
        assert re.search(rf"ok +runtime +{folder}\n", gateway.run("doctor").stdout)


def test_without_the_runtime_chat_works_and_code_says_what_to_do(tmp_path, providers):
    config = f'[sandbox]\npool_size = 0\nruntime_folder = "{tmp_path}/runtimes"'
    with Gateway(tmp_path, config, providers.env) as gateway:
        user = gateway.new_user()
        providers.queue(Reply("Hello."))
        chat = {"model": MODELS["openai"], "messages": [{"role": "user", "content": "Hi."}]}
        assert "Hello." in str(user.call("POST", "/v1/chat/completions", chat)["choices"])
        balance = user.balance()
        refusal = user.post("/v1/executions", json=request_body("1"))
        assert refusal.status_code == 503 and "`sandgate runtime install`" in refusal.text
        assert user.balance() == balance
        doctor = gateway.run("doctor")
        assert doctor.returncode == 1 and "Fix: sandgate runtime install" in doctor.stdout


def test_a_running_server_takes_up_a_runtime_that_appears(tmp_path):
    installed = folder_in(Gateway(tmp_path / "other").run("runtime", "install"))
    with installation("user", '[sandbox]\npool_size = 0\nruntime_folder = "FOLDER"') as gateway:
        config = gateway.config_file.read_text().replace("FOLDER", str(gateway.home))
        gateway.config_file.write_text(config)
        with gateway:
            user = gateway.new_user()
            assert user.post("/v1/executions", json=request_body("1")).status_code == 503
            (gateway.home / installed.name).symlink_to(installed)
            wait_until(lambda: user.post("/v1/executions", json=request_body("1")).is_success)
            assert output(user, "import tabulate; 1") == "1\n"


def test_a_wheel_with_another_hash_is_refused_and_nothing_is_left(tmp_path):
    with Registry() as registry:
        for name, version in re.findall(r"^([\w-]+)==(\S+)", LOCK, re.MULTILINE):
            registry.add_wheel(name.replace("-", "_"), version)
            registry.pages[f"/simple/{name}/"] = registry.pages[
                f"/simple/{name.replace('-', '_')}/"
            ]
        config = f'[sandbox]\nruntime_folder = "{tmp_path}/runtimes"'
        env = {"PIP_INDEX_URL": f"{registry.url}/simple", "PIP_CONFIG_FILE": "/dev/null"}
        outcome = Gateway(tmp_path, config, env).run("runtime", "install")
    assert outcome.returncode == 1 and "DO NOT MATCH THE HASHES" in outcome.stderr
    assert list((tmp_path / "runtimes").iterdir()) == []


def test_a_python_that_the_lock_does_not_serve_is_named(tmp_path):
    python = tmp_path / "python3.9"
    pretend = "import sys, types; sys.version_info = types.SimpleNamespace(major=3, minor=9)"
    python.write_text(
        f"#!/bin/sh\nexec /usr/bin/python3 -c \"$(echo 'import platform, shutil, subprocess, "
        f'tempfile, pathlib; {pretend}\'; printf %s "$3")" "$4" "$5"'
    )
    python.chmod(0o755)
    config = f'[sandbox]\npython = "{python}"\nruntime_folder = "{tmp_path}/runtimes"'
    outcome = Gateway(tmp_path, config).run("runtime", "install")
    assert outcome.returncode == 1 and "is for Python 3.11, 3.12, 3.13" in outcome.stderr
    assert not (tmp_path / "runtimes").exists()
