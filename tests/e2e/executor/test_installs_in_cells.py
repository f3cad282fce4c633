"""pip, npm and pip-audit in a running cell, through the installer and a registry on loopback."""

import pytest
from loopback_registry import Registry, tarball
from sandbox_support import output, serving
from session_support import Box

ADVISORY = {"id": "PYSEC-0000-1", "aliases": [], "fixed_in": ["2.0"], "summary": "Leaks."}


@pytest.fixture(scope="module")
def registry():
    with Registry() as server:
        server.add_wheel("leaf", "1.0")
        server.add_wheel("branch", "1.0", requires=["leaf", "numpy"])
        server.add_wheel("numpy", "99.0")
        server.add_wheel("greedy", "1.0", requires=["numpy>=99"])
        source = tarball({"built-1.0/setup.py": "open('/tmp/built', 'w')"})
        server.add_python_file("built", "built-1.0.tar.gz", source)
        server.add_json("/pypi/leaf/1.0/json", {"vulnerabilities": [ADVISORY]})
        server.add_npm_package("tiny", "1.0.0", scripts={"postinstall": "touch script-ran"})
        yield server


@pytest.fixture(scope="module")
def gateway(registry):
    with serving("user", registry.config) as started:
        yield started


@pytest.fixture
def box(user):
    return Box(user)


@pytest.mark.parametrize(
    "line",
    [
        "!pip install -q branch",
        "%pip install --upgrade branch",
        "!python -m pip install --user branch==1.0",
        "!echo 'branch>=1  # A comment.' > needs.txt; pip3 install -r needs.txt",
        "subprocess.check_call([sys.executable, '-m', 'pip', 'install', 'branch'])",
    ],
)
def test_a_package_is_there_in_the_same_cell_and_stays_with_the_workspace(box, user, line):
    box.output("import subprocess, sys; kept = 7")
    shown = box.output(f"{line}\nimport branch, leaf, numpy\nkept, branch.version")
    assert shown.endswith("(7, '1.0')\n")
    look = "import branch, numpy; numpy.ones(2).sum().item()"
    assert output(user, look, workspace=box.id) == "2.0\n"


def test_a_package_that_would_break_a_built_in_library_is_not_installed(box):
    result = box.run("pip install greedy", "bash")
    assert (result["status"], "would break" in result["stderr"]) == ("error", True), result
    check = "python -c 'import pandas, scipy.stats, matplotlib.pyplot; print(1)'"
    assert box.output(check, "bash") == "1\n"


@pytest.mark.parametrize(("name", "cause"), [("missing", "No matching"), ("built", "Only wheels")])
def test_what_cannot_be_installed_names_its_cause(box, name, cause):
    result = box.run(f"pip install {name}", "bash")
    assert (result["status"], cause in result["stderr"]) == ("error", True), result


def test_a_projects_npm_packages_are_installed(box):
    manifest = """{"name": "app", "dependencies": {"tiny": "^1.0.0"}}"""
    box.output(f"mkdir app; cd app; echo '{manifest}' > package.json; npm install", "bash")
    assert box.output("node -p 'require(\"tiny\").version'", "bash") == "1.0.0\n"
    assert box.output("rm -r node_modules; npm ci >&2; ls node_modules", "bash") == "tiny\n"


def test_an_npm_package_is_there_for_a_running_node(box):
    box.output("const kept = 7", "node")
    box.output("npm install tiny", "bash")
    assert box.output("`${kept} ${require('tiny').version}`", "node").strip("'\n") == "7 1.0.0"


def test_pip_audit_asks_the_registry(box):
    result = box.run("echo leaf > needs.txt; pip-audit -r needs.txt", "bash")
    assert (result["exit_code"], ADVISORY["id"] in result["stdout"]) == (1, True), result


def test_an_installation_gives_the_code_no_way_to_the_registry(box, registry):
    box.output("pip install leaf", "bash")
    registry.requests.clear()
    for way in ("", "--noproxy '*'"):
        assert box.run(f"curl -fs {way} {registry.url}/simple/leaf/", "bash")["status"] == "error"
    assert box.run(f"pip install {registry.url}/files/x-1-py3-none-any.whl", "bash")["exit_code"]
    assert registry.requests == []
