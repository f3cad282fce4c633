"""The hosts that an admin allows, with servers on loopback standing for the outside."""

import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from loopback_registry import Registry
from outside_host import OUTSIDE, make_certificate
from sandbox_support import allow_hosts, output, put_file, run, serving

CLIENTS = {
    "curl": ("bash", "curl -sSf --cacert ca.pem -d ping {url}"),
    "requests": (
        "python",
        "import requests; reply = requests.post('{url}', 'ping', verify='ca.pem')\n"
        "reply.raise_for_status(); print(reply.text, end='')",
    ),
    "fetch": (
        "bash",
        "NODE_EXTRA_CA_CERTS=ca.pem node -e \"fetch('{url}', {{method: 'POST', body: 'ping'}})"
        '.then((reply) => reply.text()).then((text) => process.stdout.write(text))"',
    ),
    "node's http": (
        "node",
        "const options = {{method: 'POST', ca: require('fs').readFileSync('ca.pem')}};\n"
        "require('{url}'.split(':')[0])\n"
        "  .request('{url}', options, (reply) => reply.pipe(process.stdout)).end('ping')",
    ),
}
TUNNEL = """
import socket, ssl
link = socket.create_connection(("127.0.0.1", 3128))
link.sendall(b"CONNECT localhost:{port} HTTP/1.1\\r\\n\\r\\n")
assert b" 200 " in link.recv(100)
context = ssl.create_default_context(cafile="ca.pem")
context.check_hostname = False
context.wrap_socket(link, server_hostname={name!r}).version()[:3]
"""


class Echo(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.hosts.append(self.headers.get_all("Host"))
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def gateway():
    with serving("user") as started:
        yield started


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("tls"))


@pytest.fixture
def user(gateway, certificate):
    user = gateway.new_user()
    put_file(user, "ca.pem", certificate.read_bytes())
    return user


@pytest.fixture
def start_echo(certificate):
    servers = []

    def start(scheme, host=OUTSIDE):
        server = ThreadingHTTPServer((host, 0), Echo)
        if scheme == "https":
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_name("key.pem"))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.hosts = []
        server.authority = f"{host}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("client", CLIENTS)
def test_a_host_is_refused_by_name_until_it_is_allowed(gateway, user, start_echo, client, scheme):
    server = start_echo(scheme)
    language, template = CLIENTS[client]
    code = template.format(url=f"{scheme}://{server.authority}/echo")
    refused = run(user, code, language)
    assert refused["status"] == "error" and server.hosts == []
    assert f"{server.authority} is not in the account's allowed hosts" in refused["stderr"]
    assert f"/admin/accounts/{user.account_id}/hosts" in refused["stderr"]

    allow_hosts(gateway, user, server.authority)
    assert output(user, code, language) == "ping"


def test_a_grant_covers_one_account_and_one_port_and_can_be_withdrawn(gateway, user, start_echo):
    allowed, other = start_echo("http"), start_echo("http")
    allow_hosts(gateway, user, allowed.authority, OUTSIDE)

    def reaches(who, server):
        return run(who, f"curl -sf -d x http://{server.authority}", "bash")["status"] == "ok"

    assert reaches(user, allowed)
    assert not reaches(user, other)
    assert not reaches(gateway.new_user(), allowed)
    allow_hosts(gateway, user)
    assert not reaches(user, allowed)


def test_a_name_with_a_private_address_needs_that_address_listed(gateway, user, start_echo):
    server = start_echo("http", "127.0.0.1")
    name = f"localhost:{server.server_port}"
    code = f"curl -s --noproxy '' -H 'Host: elsewhere.invalid' -d ping http://{name}"
    allow_hosts(gateway, user, name)
    assert "has a private address" in run(user, code, "bash")["stderr"]
    allow_hosts(gateway, user, name, server.authority)
    assert output(user, code, "bash") == "ping"
    assert server.hosts == [[name]]


def test_a_tunnel_must_name_its_host_in_tls(gateway, user, start_echo):
    server = start_echo("https", "127.0.0.1")
    port = server.server_port
    allow_hosts(gateway, user, f"localhost:{port}", server.authority)
    assert output(user, TUNNEL.format(port=port, name="localhost")) == "'TLS'\n"
    for name in ("elsewhere.invalid", None):
        result = run(user, TUNNEL.format(port=port, name=name))
        assert result["status"] == "error" and "must name that host" in result["stderr"]


def test_large_bodies_pass_whole(gateway, user, start_echo):
    server = start_echo("https")
    allow_hosts(gateway, user, server.authority)
    code = "head -c 8M /dev/urandom > /tmp/sent; curl -s --cacert ca.pem -H Expect: "
    code += f"--data-binary @/tmp/sent https://{server.authority} | cmp - /tmp/sent && echo same"
    assert output(user, code, "bash") == "same\n"


def test_garbage_and_floods_do_not_harm_the_proxy(user):
    code = r"""
        import socket
        def connect():
            return socket.create_connection(("127.0.0.1", 3128))
        def status(request):
            link = connect()
            link.sendall(request)
            return link.recv(12)[9:].decode()
        for request in (b"", b"\xff\0", b"GET / HTTP/1.1", b"CONNECT a.invalid:0 HTTP/1.1",
                        b"CONNECT \xff%41 HTTP/1.1", b"x" * 50_000):
            print(status(request + b"\r\n\r\n"), end=" ")
        idle = [connect() for _ in range(100)]
        print(idle[-1].recv(12)[9:].decode())
    """
    assert output(user, code) == "400 " * 6 + "503\n"


def test_npm_audit(gateway, user):
    packages = {"": {"dependencies": {"tiny": "1.0.0"}}, "node_modules/tiny": {"version": "1.0.0"}}
    put_file(user, "package.json", json.dumps(packages[""]))
    put_file(user, "package-lock.json", json.dumps({"lockfileVersion": 3, "packages": packages}))
    advisory = {"id": 1, "title": "Made-up flaw", "severity": "high", "vulnerable_versions": "*"}
    with Registry(OUTSIDE) as registry:
        registry.add_npm_package("tiny", "1.0.0")
        registry.add_json("/-/npm/v1/security/advisories/bulk", {"tiny": [advisory]})
        allow_hosts(gateway, user, registry.url.removeprefix("http://"))
        result = run(user, f"npm audit --registry {registry.url}", "bash")
    assert "Made-up flaw" in result["stdout"], result


def test_the_list_is_an_admins_to_set_by_api_or_command(gateway, user):
    path = f"/admin/accounts/{user.account_id}/hosts"
    stored = {"hosts": ["*.example.org", "api.example.com"]}
    assert gateway.admin.call("GET", path) == {"hosts": []}
    assert (
        allow_hosts(gateway, user, "API.example.com", "*.example.org", "api.example.com") == stored
    )
    assert user.put(path, json={"hosts": []}).status_code == 403
    assert gateway.admin.get("/admin/accounts/nobody/hosts").status_code == 404
    for body in ({"hosts": ["ok.example", "https://a.example"]}, {"hosts": ["*"]}, {}):
        assert gateway.admin.put(path, json=body).status_code == 400
    assert gateway.admin.call("GET", path) == stored
    assert "account.hosts" in gateway.admin.get("/admin/audit").text

    assert (
        gateway.run("admin", "hosts", "set", user.account_id, "b.example, a.example").returncode
        == 0
    )
    assert gateway.run("admin", "hosts", "list", user.account_id).stdout == "a.example\nb.example\n"
    assert gateway.run("admin", "hosts", "set", user.account_id, "").returncode == 0
    assert gateway.admin.call("GET", path) == {"hosts": []}
