"""A server on loopback that stands for a host on the internet."""

import contextlib
import gzip
import json
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import quote

# 127.0.0.1 is the sandbox's own loopback, which clients do not send to the proxy.
OUTSIDE = "127.0.0.2"


def make_certificate(folder):
    """It is its own authority, and its key lies beside it."""
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    command += f" -keyout key.pem -out ca.pem -addext subjectAltName=IP:{OUTSIDE},DNS:localhost"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder / "ca.pem"


class Mirror(BaseHTTPRequestHandler):
    """Answers with the request, in the framing that the path names."""

    protocol_version = "HTTP/1.1"

    def answer(self):
        if self.path == "/full":
            return self.send_error(413)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        while "Transfer-Encoding" in self.headers and (size := int(self.rfile.readline(), 16)):
            body += self.rfile.read(size + 2)[:-2]
        if "Transfer-Encoding" in self.headers:
            self.rfile.readline()
        self.server.requests.append(
            SimpleNamespace(path=self.path, headers=self.headers, body=body)
        )
        credentials = self.headers.get("Authorization", "")
        if "/repo.git" in self.path:
            return self.answer_git(credentials)
        content = json.dumps([self.path, credentials]).encode() + body
        content = self.server.files.get(self.path, content)
        self.send_response(200)
        self.send_header("X-Echo", credentials)
        self.send_header("X-Folded", "one\r\n two")
        self.send_header("Link", f"/login?next={quote(self.path, safe='')}")
        if self.path.startswith(("/gzip", "/br")):
            content = gzip.compress(content, mtime=0)
            self.send_header("Content-Encoding", self.path[1:])
        if self.path.startswith("/chunks"):
            self.send_header("Transfer-Encoding", "chunked")
            content = b"".join(b"1\r\n%c\r\n" % byte for byte in content) + b"0\r\n\r\n"
        elif self.path.startswith("/unframed"):
            self.close_connection = True
        else:
            self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else content)

    def answer_git(self, credentials):
        content = b"1" * 40 + b"\trefs/heads/main\n" if "info/refs" in self.path else b""
        self.send_response((200 if content else 404) if credentials else 401)
        self.send_header("WWW-Authenticate", 'Basic realm="git"')
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_HEAD = do_POST = answer

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def outside_host(certificate=None, address=OUTSIDE, port=0):
    with ThreadingHTTPServer((address, port), Mirror) as server:
        if certificate:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            context.load_cert_chain(certificate, certificate.with_name("key.pem"))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.requests, server.files = [], {}
        server.authority = f"{address}:{server.server_port}"
        server.url = f"{'https' if certificate else 'http'}://{server.authority}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()
