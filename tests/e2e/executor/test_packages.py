"""`packages`, through the real pip and npm, against a registry on loopback."""

import shutil

import pytest
from loopback_registry import Registry, tarball
from sandbox_support import STARTED_AS, output, put_file, request_body, run, serving


@pytest.fixture(scope="module")
def registry():
    with Registry() as server:
        server.add_wheel("leaf", "1.0")
        server.add_wheel("graphs", "1.0", requires=["leaf", "requests"])
        server.add_wheel("numpy", "99.0")
        server.add_npm_package("tiny", "1.0.0", scripts={"postinstall": "touch script-ran"})
        yield server


def config_for(registry, more=""):
    return registry.config + more


@pytest.fixture(scope="module")
def gateway(registry):
    with serving("user", config_for(registry)) as started:
        yield started


@pytest.mark.parametrize("started_as", STARTED_AS)
def test_a_package_is_installed_stays_and_is_cached(registry, started_as):
    code = "import graphs, leaf; graphs.version"
    # The registry is the one that the host's pip uses.
    with serving(started_as, env={"PIP_INDEX_URL": f"{registry.url}/simple"}) as gateway:
        user = gateway.new_user()
        assert "`packages`" in run(user, "import leaf")["stderr"]
        result = run(user, code, packages=["graphs"])
        assert (result["stdout"], result["files"]) == ("'1.0'\n", []), result

        registry.requests.clear()
        gateway.restart()
        assert output(user, code) == "'1.0'\n"
        assert output(user, "graphs; python3 -c 'import leaf'", "bash") == "graphs ran\n"
        assert run(user, "import leaf", workspace="other")["status"] == "error"
        assert output(gateway.new_user(), code, packages=["graphs"]) == "'1.0'\n"
        assert registry.requests == []
        assert "Read-only" in run(user, "import leaf; open(leaf.__file__, 'w')")["stderr"]


def test_a_workspace_keeps_its_versions_when_the_cache_is_lost(registry):
    code = "import moving; moving.version"
    registry.add_wheel("moving", "1.0")
    with serving("user", config_for(registry)) as gateway:
        user = gateway.new_user()
        assert output(user, code, packages=["moving"]) == "'1.0'\n"
        registry.add_wheel("moving", "2.0")
        gateway.stop()
        shutil.rmtree(gateway.data / "packages")
        gateway.start()
        assert output(user, code, packages=["moving"]) == "'1.0'\n"
        assert output(user, code, packages=["moving>=2"]) == "'2.0'\n"


def test_the_cache_is_bounded(registry):
    for name in ("bulky", "hefty"):
        registry.add_wheel(name, "1.0", padding=700_000)
    with serving("user", config_for(registry, "cache_mb = 1")) as gateway:
        for name in ("bulky", "hefty"):
            output(gateway.new_user(), f"import {name}", packages=[name])
        kept = [path.name for path in gateway.data.glob("packages/*/lib/*/*/*.py")]
        assert kept == ["hefty.py"]


def test_a_package_that_overrides_a_preloaded_library_wins(gateway):
    user = gateway.new_user()
    user.call("PUT", "/v1/secrets/TOKEN", {"value": "still-there"})
    code = "import numpy, os; numpy.version, len(os.environ['TOKEN'])"
    assert output(user, code, packages=["numpy==99.0"]) == "('99.0', 11)\n"
    assert output(gateway.new_user(), "import numpy; numpy.zeros(1).size") == "1\n"


def test_an_npm_package_is_installed_without_its_scripts(gateway):
    user = gateway.new_user()
    assert output(user, "require('tiny').version", "node", packages=["tiny"]) == "1.0.0\n"
    assert output(user, "import { version } from 'tiny'; version", "node") == "1.0.0\n"
    listing = output(user, "ls /node_modules/tiny", "bash", packages=["npm:tiny"])
    assert listing == "index.js\npackage.json\n"


def test_a_source_package_is_refused_and_nothing_is_lost(gateway, registry):
    source = tarball({"source-1.0/setup.py": "raise SystemExit('setup ran')"})
    registry.add_python_file("source", "source-1.0.tar.gz", source)
    user = gateway.new_user()
    output(user, "import leaf", packages=["leaf"])
    result = run(user, "print('ran')", packages=["source"])
    assert (result["status"], result["stdout"]) == ("error", "")
    assert "source could not be installed" in result["stderr"]
    assert "/files/source-1.0.tar.gz" not in registry.requests
    assert output(user, "import leaf; leaf.version") == "'1.0'\n"


def test_the_installer_sees_no_user_files_and_the_cache_holds_none(gateway, registry):
    registry.add_wheel("clean", "1.0")
    user = gateway.new_user()
    put_file(user, "pip.py", b"raise SystemExit('private-words')")
    user.call("PUT", "/v1/secrets/PIP_CONSTRAINT", {"value": "/no/such/file.txt"})
    output(user, "import clean", packages=["clean"])
    files = [path for path in (gateway.data / "packages").rglob("*") if path.is_file()]
    assert files and not any(b"private-words" in path.read_bytes() for path in files)


def test_the_installer_reaches_only_its_registry(gateway, registry):
    with Registry() as elsewhere:
        link = f'<a href="{elsewhere.url}/stray-1.0-py3-none-any.whl">stray</a>'
        registry.pages["/simple/stray/"] = ("text/html", link.encode())
        result = run(gateway.new_user(), "1", packages=["stray"])
        assert "sandbox.packages.extra_hosts" in result["stderr"]
        assert elsewhere.requests == []


@pytest.mark.parametrize("spec", ["--pre", "http://x.invalid/a.whl", "./a", "npm:a@file:.."])
def test_only_names_and_versions_are_taken(gateway, spec):
    reply = gateway.new_user().post("/v1/executions", json=request_body("1", packages=[spec]))
    assert reply.status_code == 400 and spec in reply.json()["error"]["message"]
