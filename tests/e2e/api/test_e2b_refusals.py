"""Calls to /e2b without the right, malformed or too large."""

import gzip
import json
import struct

import e2b
import httpx
import pytest
from e2b_code_interpreter import Sandbox
from e2b_support import aim_sdk, envelope, messages_in
from sandbox_support import private_folder, serving

STREAM = {"Content-Type": "application/connect+json"}
START = "/e2b/process.Process/Start"
PROCESS_CALLS = "Start Connect List SendInput SendSignal CloseStdin Update StreamInput"
FILE_CALLS = (
    "Stat ListDir MakeDir Move Remove WatchDir CreateWatcher GetWatcherEvents RemoveWatcher"
)
INTO_SANDBOX = [
    *(f"POST /e2b/process.Process/{name}" for name in PROCESS_CALLS.split()),
    *(f"POST /e2b/filesystem.Filesystem/{name}" for name in FILE_CALLS.split()),
    *(f"{method} {path}" for method in ("GET", "POST") for path in ("/files", "/e2b/files")),
    "GET /e2b/health",
    "POST /e2b/execute",
    "GET /e2b/contexts",
    "POST /e2b/contexts",
    "DELETE /e2b/contexts/any",
    "POST /e2b/contexts/any/restart",
]
ABOUT_SANDBOX = [
    "GET /e2b/sandboxes/ID",
    "DELETE /e2b/sandboxes/ID",
    "POST /e2b/v2/sandboxes/ID/connect",
    *(f"POST /e2b/sandboxes/ID/{name}" for name in ("connect", "resume", "timeout", "pause")),
]
ABOUT_ALL = [f"{verb} /e2b{v}/sandboxes" for verb in ("GET", "POST") for v in ("", "/v2")]


@pytest.fixture(scope="module")
def gateway():
    with serving("user", "[server]\nmax_body_mb = 1\n[workspaces]\nquota_mb = 8") as running:
        yield running


@pytest.fixture
def sandbox(monkeypatch, user):
    aim_sdk(monkeypatch, user)
    with Sandbox.create() as made:
        yield made


@pytest.fixture
def inside(user, sandbox):
    token = user.call("GET", f"/e2b/sandboxes/{sandbox.sandbox_id}")["envdAccessToken"]
    headers = {"E2b-Sandbox-Id": sandbox.sandbox_id, "X-Access-Token": token}
    with httpx.Client(base_url=user.url, headers=headers, trust_env=False) as client:
        yield client


def test_every_call_needs_its_credential(gateway, user, sandbox):
    stranger = gateway.new_user()
    own = stranger.call("POST", "/e2b/v2/sandboxes", {})
    tokens = {
        "X-Access-Token": own["envdAccessToken"],
        "E2B-Traffic-Access-Token": own["trafficAccessToken"],
    }
    named = {"E2b-Sandbox-Id": sandbox.sandbox_id}
    with httpx.Client(base_url=gateway.url, trust_env=False) as anyone:

        def status(route, headers):
            method, path = route.replace("ID", sandbox.sandbox_id).split()
            return anyone.request(method, path, headers=headers).status_code

        for route in INTO_SANDBOX:
            for headers in (named, named | tokens, named | {"X-API-Key": stranger.key}):
                assert status(route, headers) == 401, route
            traffic = named | {"E2B-Traffic-Access-Token": sandbox.traffic_access_token}
            assert (status(route, traffic) == 401) == ("/contexts" not in route), route
        assert {status(route, {}) for route in ABOUT_SANDBOX + ABOUT_ALL} == {401}
        assert {status(route, {"X-API-Key": stranger.key}) for route in ABOUT_SANDBOX} == {404}
    assert sandbox.is_running()


def test_another_users_sandbox_is_not_found(gateway, sandbox):
    stranger = {"api_key": gateway.new_user().key}
    with pytest.raises(e2b.NotFoundException):
        Sandbox.connect(sandbox.sandbox_id, **stranger)
    assert not Sandbox.kill(sandbox.sandbox_id, **stranger)
    assert Sandbox.list(**stranger).next_items() == []


def test_a_signed_link_is_for_one_path_and_one_direction(sandbox):
    sandbox.files.write_files([{"path": name, "data": name} for name in ("open", "closed")])
    link = sandbox.download_url("open")
    assert httpx.get(link).text == "open"
    assert httpx.get(link.replace("path=open", "path=closed")).status_code == 401
    assert httpx.post(link, content=b"changed").status_code == 401


def test_no_path_leads_outside(sandbox):
    with private_folder("user") as folder:
        canary = folder / "canary"
        canary.write_text("of the host")
        sandbox.commands.run(f"ln -s {canary} link; mkfifo pipe")
        for path in (str(canary), f"../../../..{canary}", "link", f"/proc/self/root{canary}"):
            with pytest.raises(e2b.FileNotFoundException):
                sandbox.files.read(path)
        sandbox.files.write(f"../../../..{canary}", "of the sandbox")
        assert canary.read_text() == "of the host"
    for attempt in (
        lambda: sandbox.files.write("/usr/bin/new", ""),
        lambda: sandbox.files.remove("/"),
        lambda: sandbox.files.remove(""),
        lambda: sandbox.files.make_dir("/usr/new"),
        lambda: sandbox.files.read("pipe"),
        lambda: sandbox.files.read("/dev/zero"),
        lambda: sandbox.files.read("a\0b"),
        lambda: sandbox.commands.run("true", cwd="/missing"),
    ):
        with pytest.raises(e2b.SandboxException):
            attempt()
    assert sandbox.files.exists("link")


def test_what_is_too_large_is_refused_and_spoils_nothing(sandbox):
    sandbox.files.write("file", "whole")
    with pytest.raises(e2b.SandboxException, match="larger than"):
        sandbox.files.write("/tmp/bomb", bytes(9 * 2**20), gzip=True)
    sandbox.files.write("filler", bytes(6 * 2**20))
    for megabytes in (3, 5):
        with pytest.raises(e2b.NotEnoughSpaceException):
            sandbox.files.write("file", bytes(megabytes * 2**20))
    with pytest.raises(e2b.InvalidArgumentException, match="larger than"):
        sandbox.commands.run("#" * 2**20)
    with pytest.raises(e2b.SandboxException, match="larger than"):
        sandbox.run_code("#" * 2**20)
    assert sandbox.files.read("file") == "whole"
    assert [entry.name for entry in sandbox.files.list(".")] == ["file", "filler"]


def test_a_malformed_stream_ends_in_an_error_of_connect(inside):
    good = envelope({"process": {"cmd": "/bin/true"}})
    bodies = {
        "exactly one": [b"", good * 2],
        "within a message": [good[:3], good[:-1]],
        "unknown flags": [envelope({}, flags=1)],
        "the limit is": [struct.pack(">BI", 0, 2**31)],
        "JSON": [envelope(b"{"), envelope([])],
        "malformed": [envelope({}), envelope({"process": 1}), envelope({"process": {"cmd": 1}})],
    }
    for cause, attempts in bodies.items():
        for body in attempts:
            [last] = messages_in(inside.post(START, content=body, headers=STREAM).content)
            assert last["error"]["code"] == "invalid_argument" and cause in last["error"]["message"]
    *_, end, last = messages_in(inside.post(START, content=good, headers=STREAM).content)
    assert (end["event"]["end"]["exitCode"], last) == (0, {})


def test_an_upload_that_is_cut_off_writes_nothing(inside, sandbox):
    form = b'--b\r\nContent-Disposition: form-data; name="file"; filename="cut"\r\n\r\nhalf'
    for headers, body in (
        ({"Content-Type": "multipart/form-data; boundary=b"}, form),
        ({"Content-Encoding": "gzip"}, gzip.compress(b"half")[:-4]),
    ):
        assert inside.post("/e2b/files?path=cut", content=body, headers=headers).status_code == 400
    assert not sandbox.files.exists("cut")


def test_input_can_be_streamed(inside, sandbox):
    reader = sandbox.commands.run("head -c 2", background=True, stdin=True)
    parts = [
        {"start": {"process": {"pid": reader.pid}}},
        *[{"data": {"input": {"stdin": "YQ=="}}}] * 2,
    ]
    body = b"".join(map(envelope, parts))
    inside.post("/e2b/process.Process/StreamInput", content=body, headers=STREAM)
    assert reader.wait().stdout == "aa"


def test_a_port_of_the_sandbox_is_refused(inside):
    for path in ("/e2b/index.html", "/e2b/health"):
        reply = inside.get(path, headers={"E2b-Sandbox-Port": "3000"})
        assert reply.status_code == 400 and "no public ports" in reply.text


@pytest.mark.parametrize(
    "body",
    [
        [],
        {"timeout": -1},
        {"timeout": "1"},
        {"metadata": {"a": 1}},
        {"envVars": {"A=": "b"}},
        {"memoryMB": 10**9},
    ],
)
def test_a_bad_wish_makes_no_sandbox(user, body):
    reply = user.post("/e2b/v2/sandboxes", content=json.dumps(body))
    assert (reply.status_code, reply.json()["code"], user.held()) == (400, 400, 0)
