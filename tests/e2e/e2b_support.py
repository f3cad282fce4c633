"""E2B's SDKs, aimed at a gateway, and gateways that run their code at another."""

import contextlib
import json
import os
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import httpx
from sandbox_support import installation, serving


def sdk_variables(user, url=None):
    address = f"{url or user.url}/e2b"
    return {"E2B_API_URL": address, "E2B_SANDBOX_URL": address, "E2B_API_KEY": user.key}


def aim_sdk(monkeypatch, user, url=None):
    """Nothing of this machine's environment may lead the SDK elsewhere."""
    for name in list(os.environ):
        if name.startswith("E2B_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for name, value in sdk_variables(user, url).items():
        monkeypatch.setenv(name, value)


def envelope(message, flags=0):
    content = message if isinstance(message, bytes) else json.dumps(message).encode()
    return struct.pack(">BI", flags, len(content)) + content


def messages_in(body):
    while body:
        _, size = struct.unpack_from(">BI", body)
        yield json.loads(body[5 : 5 + size])
        body = body[5 + size :]


@contextlib.contextmanager
def recorder(target):
    """Passes requests on to the gateway at `target`, and keeps them with their replies' sizes.

    The next request that has the first of `faults` in its first line gets a 502 in its place.
    """
    seen, faults = [], []

    class Forwarder(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def read_body(self):
            if "Transfer-Encoding" not in self.headers:
                return self.rfile.read(int(self.headers.get("Content-Length", 0)))
            body = b""
            while size := int(self.rfile.readline(), 16):
                body += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
            return body

        def forward(self):
            body = self.read_body()
            own = ("host", "transfer-encoding", "content-length", "expect")
            headers = {k.lower(): v for k, v in self.headers.items() if k.lower() not in own}
            if faults and faults[0] in f"{self.command} {self.path}":
                del faults[0]
                return self.send_error(502)
            reply = client.request(self.command, self.path, headers=headers, content=body)
            seen.append(
                SimpleNamespace(
                    method=self.command,
                    url=httpx.URL(self.path),
                    headers=headers,
                    body=body,
                    reply_bytes=len(reply.content),
                )
            )
            self.send_response(reply.status_code)
            self.send_header("Content-Type", reply.headers.get("Content-Type", "text/plain"))
            self.send_header("Content-Length", str(len(reply.content)))
            self.end_headers()
            self.wfile.write(reply.content)

        do_GET = do_POST = do_DELETE = forward

        def log_message(self, *_):
            pass

    with (
        httpx.Client(base_url=target, timeout=120, trust_env=False) as client,
        ThreadingHTTPServer(("127.0.0.1", 0), Forwarder) as server,
    ):
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield SimpleNamespace(
            url=f"http://127.0.0.1:{server.server_port}", requests=seen, faults=faults
        )
        server.shutdown()


def remote_installation(tenant, config="", env=None, url=None):
    """A gateway whose backend is the one that `tenant` is a user of."""
    variables = sdk_variables(tenant, url) | (env or {})
    return installation("user", f'[sandbox]\nbackend = "e2b"\n{config}', variables)


@contextlib.contextmanager
def serving_on(backend, config="", env=None):
    """`config` continues the section [sandbox]. `sandbox_host` is where the code runs."""
    if backend != "e2b":
        with serving("user", f'[sandbox]\nbackend = "{backend}"\n{config}', env) as gateway:
            gateway.sandbox_host = gateway
            yield gateway
        return
    with serving("user", f"[sandbox]\n{config}") as second:
        tenant = second.new_user(credit="1000.00")
        with remote_installation(tenant, config, env) as gateway, gateway:
            gateway.sandbox_host, gateway.tenant = second, tenant
            yield gateway
