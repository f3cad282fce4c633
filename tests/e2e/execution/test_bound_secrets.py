"""Secrets that are bound to hosts: code has a placeholder, and the egress process the value."""

import base64
import gzip
import json
import os
import signal
from pathlib import Path

import pytest
from e2b import Sandbox
from e2b_support import aim_sdk
from outside_host import OUTSIDE, make_certificate, outside_host
from sandbox_support import (
    IS_ROOT,
    STARTED_AS,
    allow_hosts,
    descendants,
    get_file,
    output,
    private_folder,
    read_proc,
    run,
    serving,
    wait_until,
)
from session_support import Box

VALUE = "tok/made+up&value=7291"
BEARER = "'Bearer ' + os.environ['TOKEN']"
CLIENTS = {
    "requests": ("python", f"requests.get(URL, headers={{'Authorization': {BEARER}}}).text"),
    "urllib": (
        "python",
        f"u.urlopen(u.Request(URL, headers={{'Authorization': {BEARER}}})).read()",
    ),
    "curl": ("bash", 'curl -sS -H "Authorization: Bearer $TOKEN" URL'),
    "fetch": (
        "node",
        "(await fetch(URL, {headers: {authorization: `Bearer ${process.env.TOKEN}`}})).text()",
    ),
    "node's https": (
        "node",
        "const headers = {authorization: `Bearer ${process.env.TOKEN}`};\n"
        "require(URL.split(':')[0]).get(URL, {headers}, (reply) => reply.pipe(process.stdout))",
    ),
}
IMPORTS = "import os, requests, urllib.request as u\n"


@pytest.fixture(scope="module")
def certificate():
    with private_folder("user") as folder:
        yield make_certificate(folder)


@pytest.fixture(scope="module")
def gateway(certificate):
    with serving("user", env={"SSL_CERT_FILE": str(certificate)}) as started:
        yield started


def bind(gateway, user, *hosts, value=VALUE):
    authorities = [host.authority for host in hosts]
    allow_hosts(gateway, user, *authorities)
    user.call("PUT", "/v1/secrets/TOKEN", {"value": value, "hosts": authorities[:1]})


@pytest.fixture
def host(gateway, user, certificate):
    with outside_host(certificate) as server:
        bind(gateway, user, server)
        yield server


def call(user, client, url):
    language, code = CLIENTS[client]
    return run(user, IMPORTS * (language == "python") + code.replace("URL", repr(url)), language)


def python(user, url, code):
    return output(user, f"{IMPORTS}URL, TOKEN = {url!r}, os.environ['TOKEN']\n{code}")


@pytest.mark.parametrize("has_tls", [True, False])
@pytest.mark.parametrize("client", CLIENTS)
def test_the_host_gets_the_value_and_code_no_echo(gateway, user, certificate, client, has_tls):
    with outside_host(certificate if has_tls else None) as host:
        bind(gateway, user, host)
        result = call(user, client, f"{host.url}/echo")
        assert "Bearer [secret TOKEN]" in result["stdout"], result
        assert host.requests[0].headers["Authorization"] == f"Bearer {VALUE}"


def test_git_sends_it_as_a_password(user, host):
    listed = output(user, f"git ls-remote https://me:$TOKEN@{host.authority}/repo.git", "bash")
    assert "refs/heads/main" in listed
    sent = host.requests[-1].headers["Authorization"].removeprefix("Basic ")
    assert base64.b64decode(sent).decode() == f"me:{VALUE}"


@pytest.mark.parametrize("framing", ["echo", "chunks", "gzip", "unframed"])
def test_no_framing_of_an_echo_lets_the_value_into_the_sandbox(user, host, framing):
    # Reversed, so that the masking of output cannot be what hides it.
    code = """
with requests.Session() as link:
    for auth in (None, ('me', TOKEN)):
        reply = link.post(URL, json={'key': TOKEN}, headers={'Authorization': TOKEN}, auth=auth)
        print((reply.headers['X-Echo'] + reply.text)[::-1])"""
    seen = python(user, f"{host.url}/{framing}", code)[::-1]
    assert seen.count("[secret TOKEN]") == 6
    assert "7291" not in seen and base64.b64encode(f"me:{VALUE}".encode()).decode()[8:] not in seen


def test_the_value_is_nowhere_in_the_sandbox(user, host):
    search = "echo $TOKEN; grep -rls 'value=729[1]' /proc/[0-9]*/environ /tmp /sandgate; true"
    [placeholder] = output(user, search, "bash").split()
    assert placeholder.startswith("sgsecret_")


def test_a_query_a_form_and_json_get_it_escaped_but_a_text_does_not(user, host):
    python(
        user,
        f"{host.url}/echo",
        """requests.get(URL, params={'key': TOKEN})
requests.post(URL, data={'a': 1, 'key': TOKEN})
requests.post(URL, json={'key': TOKEN, 'log': f'TOKEN={TOKEN}'})
requests.post(URL, data=iter([b'{"key":', f'"{TOKEN}"}}'.encode()]),
              headers={'Content-Type': 'application/json'})
requests.post(URL, files={'file': TOKEN}, data={'key': TOKEN});""",
    )
    query, form, whole, chunked, upload = host.requests
    escaped = "tok%2Fmade%2Bup%26value%3D7291"
    assert (query.path, form.body.decode()) == (f"/echo?key={escaped}", f"a=1&key={escaped}")
    assert json.loads(whole.body)["key"] == json.loads(chunked.body)["key"] == VALUE
    assert json.loads(whole.body)["log"].startswith("TOKEN=sgsecret_")
    assert upload.body.index(VALUE.encode()) < upload.body.index(b"sgsecret_")


def test_a_url_that_comes_back_quoted_has_no_value(gateway, user, host):
    bind(gateway, user, host, value="key-id:Ab3/xY+z9Qw==")
    code = "r = requests.get(f'{URL}?key={TOKEN}'); print((r.text + r.headers['Link'])[::-1])"
    seen = python(user, f"{host.url}/echo", code)[::-1]
    assert seen.count("[secret TOKEN]") == 2 and "z9Qw" not in seen


def test_a_download_stays_as_it_is(gateway, user, host):
    bind(gateway, user, host, value='{"user": "analytics", "password": "made-up-password"}')
    content = b"analytics,production\n" + os.urandom(900_000)
    host.files |= {"/plain": content, "/gzip": content, "/chunks": content[:21]}
    fetch = f"curl -sS -D head -O {host.url}/plain -O {host.url}/gzip; curl -sS0O {host.url}/chunks"
    assert output(user, f"{fetch}; grep -ci content-length head", "bash") == "2\n"
    assert (get_file(user, "plain"), get_file(user, "chunks")) == (content, content[:21])
    assert get_file(user, "gzip") == gzip.compress(content, mtime=0)


def test_a_hosts_early_refusal_of_an_upload_arrives(user, host):
    send = "head -c 20M /dev/zero | curl -s -o /dev/null -w '%{http_code}' --data-binary @- "
    send += f"{host.url}/full"
    assert run(user, send, "bash")["stdout"] == "413"


def test_large_bodies_and_head_requests_pass(user, host):
    code = """body = os.urandom(3_000_000)
with requests.Session() as link:
    print(link.head(URL).status_code, link.post(URL, data=body).content.endswith(body),
          link.post(URL, data=iter([body, body])).content.endswith(body * 2))"""
    assert python(user, f"{host.url}/echo", code) == "200 True True\n"


def test_another_allowed_host_gets_only_the_placeholder(gateway, user, host):
    with outside_host() as other:
        bind(gateway, user, host, other)
        call(user, "curl", f"{other.url}/echo")
        assert other.requests[0].headers["Authorization"].startswith("Bearer sgsecret_")


def test_binding_a_secret_allows_no_host(gateway, user, host):
    allow_hosts(gateway, user)
    assert "allowed hosts" in call(user, "curl", f"{host.url}/echo")["stderr"]
    assert host.requests == []


@pytest.mark.parametrize(
    ("flags", "path", "cause"),
    [
        ("-H 'Host: elsewhere.example'", "echo", "name that host"),
        ("--request-target https://elsewhere.example/", "echo", "name that host"),
        ("-H 'Upgrade: websocket'", "echo", "no WebSocket"),
        ("", "br", "cannot be masked"),
    ],
)
def test_what_could_leak_it_is_refused(user, host, flags, path, cause):
    result = run(user, f'curl -s -H "Authorization: $TOKEN" {flags} {host.url}/{path}', "bash")
    assert cause in result["stdout"] and cause in result["stderr"]
    assert len(host.requests) == (path == "br")


def test_a_host_that_cannot_prove_its_name_gets_nothing(gateway, user, certificate, tmp_path):
    for shown, address in ((make_certificate(tmp_path), OUTSIDE), (certificate, "127.0.0.3")):
        with outside_host(shown, address) as impostor:
            bind(gateway, user, impostor)
            assert "is not trusted" in call(user, "curl", f"{impostor.url}/echo")["stderr"]
            assert impostor.requests == []


@pytest.mark.skipif(not IS_ROOT, reason="needs port 80")
def test_plain_http_needs_the_port_to_be_named(gateway, user):
    with outside_host(address="127.0.0.77", port=80) as host:
        allow_hosts(gateway, user, "127.0.0.77")
        user.call("PUT", "/v1/secrets/TOKEN", {"value": VALUE, "hosts": ["127.0.0.77"]})
        assert "only over HTTPS" in call(user, "curl", "http://127.0.0.77/echo")["stderr"]
        assert host.requests == []


def test_a_value_with_lines_cannot_add_a_header(gateway, user, host):
    bind(gateway, user, host, value="first line\r\nX-Added: 1")
    assert "several lines" in call(user, "curl", f"{host.url}/echo")["stderr"]
    assert host.requests == []


def test_a_new_value_keeps_the_hosts_and_reaches_a_session_that_has_the_placeholder(user, host):
    box = Box(user)
    box.output("kept=$TOKEN", "bash")
    assert user.call("PUT", "/v1/secrets/TOKEN", {"value": "second-value"})["hosts"] == [
        host.authority
    ]
    box.output(f'curl -s -H "Authorization: $kept" {host.url}/echo', "bash")
    assert host.requests[0].headers["Authorization"] == "second-value"
    user.call("PUT", "/v1/secrets/TOKEN", {"value": "third-value", "hosts": []})
    assert box.output("echo ${#TOKEN}", "bash") == "11\n"


@pytest.mark.parametrize(
    "fields", [{"hosts": ["https://a.example/v1"]}, {"hosts": "a.example"}, {"host": ["a.example"]}]
)
def test_bad_hosts_store_nothing(user, fields):
    reply = user.put("/v1/secrets/TOKEN", json={"value": VALUE, **fields})
    assert reply.status_code == 400 and "host" in reply.json()["error"]["message"]
    assert user.call("GET", "/v1/secrets")["data"] == []


def test_a_sandbox_of_e2bs_sdk_gets_the_placeholder_and_no_other_secret(user, host, monkeypatch):
    aim_sdk(monkeypatch, user)
    user.call("PUT", "/v1/secrets/PLAIN", {"value": "made-up-plain"})
    with Sandbox.create() as sandbox:
        sandbox.commands.run(f'curl -s -H "Authorization: $TOKEN$PLAIN" {host.url}/echo')
    assert host.requests[0].headers["Authorization"] == VALUE


def egress_pids(gateway):
    everyone = descendants(gateway.process.pid)
    return [pid for pid in everyone if read_proc(pid, "cmdline") == "sandgate-egress\0"]


def memory_of(pid):
    with open(f"/proc/{pid}/mem", "rb", 0) as memory:
        for line in read_proc(pid, "maps").splitlines():
            start, end = (int(edge, 16) for edge in line.split()[0].split("-"))
            # A sanitizer reserves terabytes.
            if " rw" in line and end - start < 2**28:
                memory.seek(start)
                yield memory.read(end - start)


@pytest.mark.skipif(not IS_ROOT, reason="reads the memory of processes that forbid it")
@pytest.mark.parametrize("started_as", STARTED_AS)
def test_the_proxy_is_a_process_without_the_servers_keys_and_comes_back(started_as):
    key = f"sk-made-up-{os.urandom(8).hex()}"
    with serving(started_as, env={"OPENAI_API_KEY": key}) as gateway, outside_host() as host:
        user = gateway.new_user()
        bind(gateway, user, host)
        call(user, "curl", f"{host.url}/echo")
        [proxy] = egress_pids(gateway)
        assert any(key.encode() in part for part in memory_of(gateway.process.pid))
        assert not any(key.encode() in part for part in memory_of(proxy))
        status = read_proc(proxy, "status")
        assert "Uid:\t0\t" not in status and "NoNewPrivs:\t1" in status
        opened = [os.path.realpath(link) for link in Path(f"/proc/{proxy}/fd").iterdir()]
        assert not [path for path in opened if str(gateway.data) in path]

        os.kill(proxy, signal.SIGKILL)
        wait_until(lambda: not egress_pids(gateway))
        assert "[secret TOKEN]" in call(user, "curl", f"{host.url}/echo")["stdout"]
        [proxy] = egress_pids(gateway)
        gateway.kill()
        wait_until(lambda: not read_proc(proxy, "cmdline"))
