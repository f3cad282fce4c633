"""The server's limits, and how it treats malformed, slow and too many requests."""

import contextlib
import gzip
import json
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from harness import ADMIN_KEY, Client, Gateway
from standin import MODELS, NO_RETRIES, Gate, Reply, wait_until

ORIGIN = "https://app.example"
LIMITS = f"""[server]
max_body_mb = 1
read_timeout_s = 2
write_timeout_s = 1
cors_origins = ["{ORIGIN}"]
"""
CHAT = "/v1/chat/completions"

pytestmark = pytest.mark.concurrent


def chat(text="Hello", **fields):
    return {"model": MODELS["openai"], "messages": [{"role": "user", "content": text}], **fields}


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, stand_in):
    with Gateway(tmp_path_factory.mktemp("gateway"), LIMITS + NO_RETRIES, stand_in.env) as running:
        yield running


def connect(gateway):
    url = httpx.URL(gateway.url)
    return socket.create_connection((url.host, url.port), timeout=30)


def until_closed(connection):
    return b"".join(iter(lambda: connection.recv(65536), b"")).decode()


def send_raw(gateway, request):
    with connect(gateway) as connection:
        connection.sendall(request.encode() if isinstance(request, str) else request)
        return until_closed(connection)


def post_head(key, *headers, path=CHAT):
    lines = [f"POST {path} HTTP/1.1", "Host: x", f"Authorization: Bearer {key}", *headers]
    return "\r\n".join([*lines, "", ""])


SMUGGLED = "GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n"
CHUNKED = "Transfer-Encoding: chunked"


@pytest.mark.parametrize(
    ("headers", "body", "status"),
    [
        (["Content-Length: 9000000000000"], "", 413),
        (["Content-Length: 99999999999999999999999"], "", 400),
        (["Content-Length: -1"], "", 400),
        (["Content-Length: +2"], "{}", 400),
        (["Content-Length: %32"], "{}", 400),
        (["Content-Length: 2", "Content-Length: 2"], "{}", 400),
        (["Content-Length: 0", CHUNKED], "0\r\n\r\n", 400),
        (["Transfer-Encoding: gzip, chunked"], "0\r\n\r\n", 400),
        (["Transfer-Encoding : chunked"], "0\r\n\r\n", 400),
        (["X-A: 1\nContent-Length: 2"], "{}", 400),
        (["X-A: 1", " Content-Length: 2"], "{}", 400),
        ([CHUNKED], "2" + "0" * 40_000, 400),
        ([CHUNKED], "2;" + "a" * 100_000, 400),
        ([CHUNKED], "-2\r\n{}\r\n0\r\n\r\n", 400),
        ([CHUNKED], "0x2\r\n{}\r\n0\r\n\r\n", 400),
        ([CHUNKED], "ffffffffffffffffff\r\n", 400),
        ([CHUNKED], "1\r\n{}\r\n0\r\n\r\n", 400),
        ([CHUNKED], "2;a\nb\r\n{}\r\n0\r\n\r\n", 400),
        ([CHUNKED], "7fffffffffffffff\r\n", 413),
        (["X-Long: " + "a" * 40_000], "", 431),
        ([f"X-{n}: 1" for n in range(200)], "", 400),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_doubtful_framing_is_refused_and_ends_the_connection(gateway, user, headers, body, status):
    reply = send_raw(gateway, post_head(user.key, *headers) + body + SMUGGLED)
    assert reply.startswith(f"HTTP/1.1 {status} ")
    assert reply.count("HTTP/1.1 ") == 1
    assert json.loads(reply.split("\r\n\r\n")[1])["error"]["message"]


def test_chunked_and_pipelined_requests_are_served(gateway, user, providers):
    text = json.dumps(chat())
    chunks = f"5;note=x\r\n{text[:5]}\r\n{len(text) - 5:x}\r\n{text[5:]}\r\n0\r\nTrailer: 1\r\n\r\n"
    last = "GET /healthz HTTP/1.1\r\nConnection: close\r\n\r\n"
    assert send_raw(gateway, post_head(user.key, CHUNKED) + chunks + last).count(" 200 OK") == 2


def test_a_bad_key_is_refused_before_the_body_is_sent(gateway):
    reply = send_raw(gateway, post_head("sg-wrong", "Content-Length: 1000", "Expect: 100-continue"))
    assert reply.startswith("HTTP/1.1 401 ")


def test_header_values_are_not_percent_decoded(gateway):
    disguised = "%" + ADMIN_KEY[0].encode().hex() + ADMIN_KEY[1:]
    assert Client(gateway.url, disguised).get("/metrics").status_code == 401
    assert gateway.admin.get("/metrics").status_code == 200


@pytest.mark.parametrize(
    ("options", "status", "named"),
    [
        ({"json": chat("a" * 1_100_000)}, 413, "1048576 bytes"),
        ({"content": "[" * 100_000}, 400, "deeper than 128"),
        ({"content": "[" + "0," * 510_000 + "0]"}, 400, "500000 values"),
        ({"content": b'{"model": "\xff"}'}, 400, "not valid JSON"),
        ({"content": gzip.compress(b"{}"), "headers": {"Content-Encoding": "gzip"}}, 400, "uncomp"),
        ({"files": {"a" * 100_000: b"x"}}, 400, "not valid JSON"),
    ],
    ids=["size", "depth", "values", "encoding", "compressed", "multipart"],
)
def test_a_body_past_a_limit_gets_an_error_that_names_it(user, options, status, named):
    reply = user.post(CHAT, **options)
    assert reply.status_code == status
    assert named in reply.json()["error"]["message"]


def test_the_deepest_allowed_json_fits_the_stack(user, providers):
    schema = {"type": "string"}
    for _ in range(120):
        schema = {"type": "array", "items": schema}
    parameters = {"type": "object", "properties": {"deep": schema}}
    tools = [{"type": "function", "function": {"name": "f", "parameters": parameters}}]
    for model in MODELS.values():
        assert user.post(CHAT, json=chat(tools=tools, model=model)).status_code == 200


def test_long_and_odd_paths_are_answered(user):
    assert user.get("/v1/workspaces/a/files/" + "a/" * 4000).status_code == 400
    assert user.get("/" + "a" * 9000).status_code == 400
    assert user.get("/v1/workspaces/a/files/%ff").status_code == 400
    assert user.get("/v1/nothing").status_code == 404
    assert user.get("/v1/embeddings").headers["Allow"] == "POST"


def test_slow_senders_are_cut_off(gateway, user):
    with connect(gateway) as in_head, connect(gateway) as in_body:
        in_head.sendall(b"GET /healthz HTTP/1.1\r\n")
        in_body.sendall(post_head(user.key, "Content-Length: 100").encode() + b"{")
        assert until_closed(in_head).startswith("HTTP/1.1 408 ")
        assert until_closed(in_body).startswith("HTTP/1.1 408 ")


def test_a_client_that_stops_reading_is_dropped_and_charged(gateway, user, providers):
    providers.queue(Reply(("x" * 20_000 + " ") * 1000, gate=Gate(after=999)))
    text = json.dumps(chat(stream=True))
    with connect(gateway) as connection:
        connection.sendall((post_head(user.key, f"Content-Length: {len(text)}") + text).encode())
        wait_until(lambda: user.call("GET", "/v1/usage")["data"] and user.held() == 0)
    assert user.call("GET", "/v1/usage")["data"][0]["is_estimate"]


def test_only_listed_origins_may_call_the_api(gateway, user):
    def preflight(origin, path=CHAT):
        headers = {"Origin": origin, "Access-Control-Request-Headers": "authorization"}
        return Client(gateway.url, None).options(path, headers=headers).headers

    assert preflight(ORIGIN)["Access-Control-Allow-Headers"] == "authorization"
    assert "Access-Control-Allow-Origin" not in preflight("https://other.example")
    assert "Access-Control-Allow-Origin" not in preflight(ORIGIN, "/admin/accounts")
    reply = user.get("/v1/credits", headers={"Origin": ORIGIN})
    assert reply.headers["Access-Control-Allow-Origin"] == ORIGIN
    assert "Access-Control-Allow-Credentials" not in reply.headers


def test_logs_and_metrics_show_a_request_but_not_its_key_or_prompt(gateway, user, providers):
    request_id = user.post(CHAT, json=chat("a confidential prompt")).headers["X-Request-Id"]
    wait_until(lambda: request_id in gateway.log())
    (line,) = (json.loads(line) for line in gateway.log().splitlines() if request_id in line)
    assert (line["route"], line["status"], line["account"]) == (CHAT, 200, user.account_id)
    assert user.call("GET", "/v1/usage")["data"][0]["request_id"] == request_id
    assert "confidential" not in gateway.log() and user.key not in gateway.log()

    metrics = gateway.admin.get("/metrics").text
    assert f'sandgate_requests_total{{method="POST",route="{CHAT}",status="200"}}' in metrics
    assert f'sandgate_tokens_total{{model="{MODELS["openai"]}",kind="output"}}' in metrics
    assert user.get("/readyz").status_code == 200


@contextlib.contextmanager
def held_requests(providers, users, text="Hello"):
    """One request of each user, kept waiting at the provider."""
    gate = Gate()
    providers.queue(*(Reply("Late.", gate=gate) for _ in users))
    with ThreadPoolExecutor(len(users)) as pool:
        replies = [pool.submit(user.post, CHAT, json=chat(text)) for user in users]
        try:
            gate.wait_reached(len(users))
            yield
        finally:
            gate.open()
    assert [reply.result().status_code for reply in replies] == [200] * len(users)


def test_a_full_server_keeps_room_for_other_accounts_health_and_admins(tmp_path, providers):
    config = "[server]\nmax_connections = 16\nmax_requests_per_account = 8\n"
    with Gateway(tmp_path, config, providers.env) as gateway:
        greedy, other, late = (gateway.new_user() for _ in range(3))
        with held_requests(providers, [greedy] * 8):
            assert greedy.post(CHAT, json=chat()).status_code == 429
            with held_requests(providers, [other] * 6):
                # New connections close idle ones, once those are no longer new themselves.
                def answered(key, path, status):
                    with contextlib.suppress(httpx.TransportError):
                        reply = Client(gateway.url, key).get(path)
                        assert reply.status_code != 503 or reply.headers["Retry-After"]
                        return reply.status_code == status

                wait_until(lambda: answered(None, "/healthz", 200))
                wait_until(lambda: answered(ADMIN_KEY, "/admin/accounts", 200))
                assert answered(late.key, "/v1/credits", 503)


def test_idle_connections_cannot_fill_the_server(tmp_path):
    with Gateway(tmp_path, "[server]\nmax_connections = 8\nread_timeout_s = 600\n") as gateway:
        idle = [connect(gateway) for _ in range(8)]
        request = "GET /healthz HTTP/1.1\r\nConnection: close\r\n\r\n"

        def is_served():
            with contextlib.suppress(ConnectionError):
                return " 200 OK" in send_raw(gateway, request)

        wait_until(is_served)
        assert until_closed(idle[0]) == ""


def test_bodies_share_one_memory_budget(tmp_path, providers):
    with Gateway(tmp_path, "[server]\nmemory_budget_mb = 3\n", providers.env) as gateway:
        user = gateway.new_user()
        large = "word " * 100_000
        with held_requests(providers, [user], large):
            refused = user.post(CHAT, json=chat(large))
            assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
            assert user.post(CHAT, json=chat()).status_code == 200
        wait_until(lambda: user.post(CHAT, json=chat(large)).status_code == 200)


def test_sigterm_lets_streams_finish_until_the_deadline_and_settles_the_rest(tmp_path, providers):
    with Gateway(tmp_path, "[server]\ndrain_timeout_s = 4\n", providers.env) as gateway:
        user = gateway.new_user()
        prompt_gate, stuck_gate = Gate(after=2), Gate(after=2)
        providers.queue(Reply("a b c d", gate=prompt_gate), Reply("a b c d", gate=stuck_gate))
        with (
            user.stream("POST", CHAT, json=chat(stream=True)) as prompt,
            user.stream("POST", CHAT, json=chat(stream=True)) as stuck,
        ):
            gateway.process.send_signal(signal.SIGTERM)
            wait_until(lambda: '"stopping"' in gateway.log())
            prompt_gate.open()
            assert b"[DONE]" in prompt.read()
            assert b'"server_stopping"' in stuck.read()
        assert gateway.stop() == 0

        gateway.start()
        entries = user.call("GET", "/v1/usage")["data"]
        assert [entry["is_estimate"] for entry in entries] == [True, False]
        assert user.held() == 0
