"""What the gateway's benchmarks share: nginx, wrk, and a look at a process."""

import contextlib
import getpass
import json
import os
import re
import signal
import socket
import subprocess
import time
import urllib.request
from dataclasses import dataclass
from pathlib import Path

CHAT_REPLY = {
    "id": "chatcmpl-1",
    "object": "chat.completion",
    "created": 1,
    "model": "gpt-4.1-mini",
    "choices": [
        {"index": 0, "message": {"role": "assistant", "content": "Paris."}, "finish_reason": "stop"}
    ],
    "usage": {"prompt_tokens": 14, "completion_tokens": 3, "total_tokens": 17},
}
MESSAGES_REPLY = {
    "id": "msg_1",
    "type": "message",
    "role": "assistant",
    "model": "claude-haiku-4-5",
    "content": [{"type": "text", "text": "Paris."}],
    "stop_reason": "end_turn",
    "usage": {"input_tokens": 14, "output_tokens": 3},
}
MICROSECONDS = {"us": 1, "ms": 1e3, "s": 1e6}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def listening(command, port, log, scheme="http", **options):
    """Runs a server in its own process group for as long as the block lasts."""
    with open(log, "ab") as output:
        process = subprocess.Popen(
            command, stdout=output, stderr=output, start_new_session=True, **options
        )
    try:
        deadline = time.monotonic() + 120
        while True:
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} did not start:\n{Path(log).read_text()[-2000:]}")
            time.sleep(0.05)
        yield f"{scheme}://127.0.0.1:{port}"
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def nginx(folder, locations, upstreams="", tls=False):
    """With `tls`, it uses the folder's certificate and offers HTTP/2, as hosted providers do."""
    port = free_port()
    secure = (
        f" ssl http2; ssl_certificate {folder}/certificate.pem; "
        f"ssl_certificate_key {folder}/key.pem; ssl_protocols TLSv1.3"
    )
    prefix = Path(folder) / f"nginx-{port}"
    prefix.mkdir()
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (prefix / "nginx.conf").write_text(f"""
        daemon off; user {getpass.getuser()}; worker_processes auto;
        pid nginx.pid; error_log stderr;
        events {{ worker_connections 50000; }}
        http {{
            access_log off; keepalive_requests 100000000; client_max_body_size 64m;
            client_body_buffer_size 256k;
            {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
            {upstreams}
            server {{
                listen 127.0.0.1:{port} backlog=4096{secure if tls else ""};
                default_type application/json; {locations}
            }}
        }}""")
    command = ["/usr/sbin/nginx", "-p", prefix, "-c", "nginx.conf", "-e", "stderr"]
    return listening(command, port, prefix / "log", "https" if tls else "http")


def fixed_provider(folder):
    return nginx(
        folder,
        f"location /v1/messages {{ return 200 '{json.dumps(MESSAGES_REPLY)}'; }}"
        f"location / {{ return 200 '{json.dumps(CHAT_REPLY)}'; }}",
    )


def plain_proxy(folder, provider):
    return nginx(
        folder,
        "location / { proxy_pass http://p; proxy_http_version 1.1;"
        'proxy_set_header Connection ""; }',
        f"upstream p {{ server {provider.removeprefix('http://')};"
        "keepalive 128; keepalive_requests 100000000; }",
    )


def provider_environment(provider):
    return {
        "OPENAI_API_KEY": "made-up",
        "SANDGATE_OPENAI_BASE_URL": f"{provider}/v1",
        "ANTHROPIC_API_KEY": "made-up",
        "SANDGATE_ANTHROPIC_BASE_URL": provider,
        # Every model that `auto` may pick has to answer in one of the two fixed forms.
        "DEEPSEEK_API_KEY": "made-up",
        "SANDGATE_DEEPSEEK_BASE_URL": provider,
    }


@dataclass
class Target:
    url: str
    headers: dict
    body: dict
    path: str = "/v1/chat/completions"


@dataclass
class Measured:
    per_second: float
    median_us: float
    p99_us: float


def answer_of(target):
    headers = {"Content-Type": "application/json", **target.headers}
    request = urllib.request.Request(
        target.url + target.path, json.dumps(target.body).encode(), headers
    )
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        return reply.read().decode()


def wrk(folder, target, connections, seconds):
    script = Path(folder) / "request.lua"
    headers = {"Content-Type": "application/json", **target.headers}
    script.write_text(
        f'wrk.method = "POST"\nwrk.body = [==[{json.dumps(target.body)}]==]\n'
        + "".join(f'wrk.headers["{name}"] = "{value}"\n' for name, value in headers.items())
    )
    options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "30s", "--latency"]
    report = subprocess.check_output(
        ["wrk", *options, "-s", script, target.url + target.path], text=True
    )
    if "Non-2xx" in report or "Socket errors" in report:
        raise RuntimeError(f"some requests failed:\n{report}")
    shares = re.findall(r"(?m)^\s+(?:50|99)%\s+([\d.]+)(\w+)", report)
    per_second = float(re.search(r"Requests/sec:\s+([\d.]+)", report).group(1))
    return Measured(per_second, *(float(time) * MICROSECONDS[unit] for time, unit in shares))


def status_of(pid, field):
    """A number from /proc/PID/status; sizes are in kB."""
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text()).group(1))


def resident_mb(pid):
    return status_of(pid, "VmRSS") / 1024
