"""Calls that share HTTP/2 connections, with nginx in front of the stand-in."""

import contextlib
import os
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from harness import Gateway
from server.test_cluster import is_listening
from server.test_http import CHAT, chat, connect, post_head
from server.test_tls import NGINX, make_certificate
from standin import NO_RETRIES, Fault, Gate, Reply, wait_until

pytestmark = [
    pytest.mark.concurrent,
    pytest.mark.skipif(not NGINX.exists(), reason="nginx is not installed"),
]
FRONT = """
daemon off; master_process off; pid nginx.pid;
events {{}}
http {{
  log_format protocol $server_protocol; access_log protocols protocol;
  client_body_temp_path .; proxy_temp_path .;
  fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server {{
    listen 127.0.0.1:{port} ssl {protocol};
    ssl_certificate certificate.pem; ssl_certificate_key key.pem;
    keepalive_requests {requests};
    location / {{ proxy_pass {target}; proxy_http_version 1.1; proxy_buffering off; }}
  }}
}}
"""


@contextlib.contextmanager
def behind_nginx(folder, providers, protocol="http2", requests=100_000):
    make_certificate(folder)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    scheme, _, host, path = providers.base_url("openai").split("/", 3)
    (folder / "nginx.conf").write_text(
        FRONT.format(port=port, protocol=protocol, requests=requests, target=f"{scheme}//{host}")
    )
    env = {**providers.env, "SANDGATE_OPENAI_BASE_URL": f"https://127.0.0.1:{port}/{path}"}
    config = f'{NO_RETRIES}http2_above_calls = 0\nca_file = "{folder}/certificate.pem"\n'
    with subprocess.Popen([NGINX, "-p", folder, "-c", "nginx.conf", "-e", "error.log"]) as front:
        try:
            wait_until(lambda: is_listening(port))
            with Gateway(folder / "gateway", config, env) as gateway:
                yield SimpleNamespace(
                    gateway=gateway,
                    user=gateway.new_user("1000"),
                    front=front,
                    protocols=lambda: (folder / "protocols").read_text().split(),
                )
        finally:
            front.kill()


def warm_up(site):
    """Each loop opens its own connections, and new clients go to the loops in turn."""
    in_a_row = 2 * os.cpu_count()

    def uses_http2():
        site.user.post(CHAT, json=chat(), headers={"Connection": "close"}).raise_for_status()
        return site.protocols()[-in_a_row:] == ["HTTP/2.0"] * in_a_row

    wait_until(uses_http2)


@pytest.fixture
def site(tmp_path, providers):
    with behind_nginx(tmp_path, providers) as running:
        warm_up(running)
        yield running


def text_of(reply):
    return reply.raise_for_status().json()["choices"][0]["message"]["content"]


def echo_many(site, providers):
    providers.responder = lambda request: Reply(request.last_text[-20:])
    texts = [f"{'padding ' * 1000 * (n % 20)}end of number {n:06}" for n in range(120)]
    with ThreadPoolExecutor(30) as pool:
        answers = pool.map(lambda text: text_of(site.user.post(CHAT, json=chat(text))), texts)
        assert list(answers) == [text[-20:] for text in texts]


def test_calls_that_share_a_connection_get_their_own_answers(site, providers):
    before = len(site.protocols())
    echo_many(site, providers)
    assert set(site.protocols()[before:]) == {"HTTP/2.0"}
    assert site.user.held() == 0


def test_no_call_is_lost_or_repeated_when_the_provider_retires_connections(tmp_path, providers):
    with behind_nginx(tmp_path, providers, requests=5) as site:
        echo_many(site, providers)
        assert "HTTP/2.0" in site.protocols()
    assert len(providers.requests) == 120


def test_a_provider_without_http2_is_served_as_before(tmp_path, providers):
    with behind_nginx(tmp_path, providers, protocol="") as site:
        echo_many(site, providers)
        assert set(site.protocols()) == {"HTTP/1.1"}


def test_a_refusal_keeps_its_status_and_headers(site, providers):
    providers.queue(Fault(429, retry_after=50))
    reply = site.user.post(CHAT, json=chat())
    assert (reply.status_code, reply.headers["Retry-After"]) == (429, "50")


def test_a_slow_reader_holds_back_its_own_answer_and_no_other(site, providers):
    words = 4000
    providers.queue(Reply(("x" * 20_000 + " ") * words))
    body = '{"model": "%s", "stream": true, "messages": [{"role": "user", "content": "Hi"}]}'
    body %= chat()["model"]
    head = post_head(site.user.key, f"Content-Length: {len(body)}", "Connection: close")
    with connect(site.gateway) as slow:
        slow.sendall((head + body).encode())
        received = bytearray(slow.recv(1))
        ended = len(site.protocols())
        for _ in range(200):
            assert text_of(site.user.post(CHAT, json=chat(), headers={"Connection": "close"}))
        assert len(site.protocols()) <= ended + 200, "nginx was able to send all of it"
        while piece := slow.recv(1 << 20):
            received += piece
    assert received.count(b"x" * 20_000) == words and b"[DONE]" in received[-100:]
    assert site.protocols()[-1] == "HTTP/2.0"


def test_a_client_that_leaves_ends_only_its_own_stream(site, providers):
    gate = Gate(after=1)
    providers.queue(*(Reply("a b c", gate=gate) for _ in range(2)))
    with site.user.stream("POST", CHAT, json=chat(stream=True)) as staying:
        before = len(site.protocols())
        with site.user.stream("POST", CHAT, json=chat(stream=True)):
            gate.wait_reached(2)
        wait_until(lambda: site.protocols()[before:] == ["HTTP/2.0"])
        gate.open()
        assert b"[DONE]" in staying.read()
    assert site.user.held() == 0


def test_a_lost_connection_ends_its_streams_with_an_error(site, providers):
    gate = Gate(after=1)
    providers.queue(Reply("a b c", gate=gate))
    with site.user.stream("POST", CHAT, json=chat(stream=True)) as reply:
        site.front.send_signal(signal.SIGKILL)
        assert b"The HTTP/2 connection was lost" in reply.read()
    gate.open()
    assert site.user.held() == 0
