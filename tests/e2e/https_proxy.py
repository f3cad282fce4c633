"""The example nginx configuration, on loopback and with a certificate of its own."""

import contextlib
import socket
import ssl
import subprocess
from pathlib import Path

from harness import ROOT
from standin import wait_until

NGINX = Path("/usr/sbin/nginx")


def make_certificate(folder):
    """Writes certificate.pem and key.pem, and returns what a client needs to trust them."""
    options = "-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-out", folder / "certificate.pem", "-keyout", folder / "key.pem"]
    subprocess.run(
        ["openssl", "req", *options.split(), *names, *files], check=True, capture_output=True
    )
    return ssl.create_default_context(cafile=folder / "certificate.pem")


@contextlib.contextmanager
def example_nginx(folder, gateway):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    example = (
        (ROOT / "config" / "nginx.conf")
        .read_text()
        .replace("127.0.0.1:8080", gateway.url.removeprefix("http://"))
        .replace("listen 443", f"listen {address}")
        .replace("/etc/ssl/sandgate", str(folder))
    )
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    paths = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        f"daemon off; pid nginx.pid; events {{}} http {{ access_log off; {paths}\n{example} }}"
    )
    with subprocess.Popen([NGINX, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            wait_until((folder / "nginx.pid").exists)
            yield f"https://{address}"
        finally:
            process.terminate()
