"""Start time, idle memory, 20,000 streams at once, and growth with the size of a request."""

import asyncio
import json
import resource
import tempfile
import time
from pathlib import Path
from statistics import median

import httpx
from harness import Gateway
from load import fixed_provider, nginx, provider_environment, resident_mb, status_of
from server.test_tls import make_certificate

STREAMS = 20_000
OPENING_AT_ONCE = 200
CHAT = "/v1/chat/completions"


def start_and_idle(folder):
    gateway = Gateway(folder)
    times = []
    for _ in range(6):
        gateway.stop()
        began = time.perf_counter()
        gateway.start()
        times.append((time.perf_counter() - began) * 1000)
    time.sleep(8)  # For the sandbox pool to fill.
    print(f"Ready in {median(times[1:]):.0f} ms ({times[0]:.0f} ms on the first start)")
    print(f"Idle: {resident_mb(gateway.process.pid):.1f} MB resident")
    gateway.stop()


def event(delta, **more):
    choice = {"index": 0, "delta": delta, "finish_reason": None if delta else "stop"}
    return f"data: {json.dumps({'choices': [choice], **more})}\n\n"


def chunk(text):
    return f"{len(text):x}\r\n{text}\r\n".encode()


class HoldingProvider:
    """Sends one token, and the rest only once every client has seen that one."""

    def __init__(self):
        self.release = asyncio.Event()

    async def serve(self, reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n")
        writer.write(chunk(event({"content": "first"})))
        await self.release.wait()
        usage = {"prompt_tokens": 5, "completion_tokens": 2}
        rest = event({"content": "last"}) + event({}, usage=usage) + "data: [DONE]\n\n"
        writer.write(chunk(rest) + chunk(""))
        await reader.read()
        writer.close()


def streams_that_descriptors_allow():
    """The gateway needs two for each, and keeps a part of its connections spare."""
    return min(STREAMS, resource.getrlimit(resource.RLIMIT_NOFILE)[1] * 9 // 20)


async def hold_streams(folder, scheme):
    count = streams_that_descriptors_allow()
    folder.mkdir()
    make_certificate(folder)
    provider = HoldingProvider()
    server = await asyncio.start_unix_server(provider.serve, folder / "provider", backlog=4096)
    relay = f"location / {{ proxy_pass http://unix:{folder}/provider; proxy_buffering off; }}"
    config = f'[upstream]\nca_file = "{folder}/certificate.pem"\n'
    with (
        nginx(folder, relay, tls=scheme == "https") as url,
        Gateway(folder, config, provider_environment(url)) as gateway,
    ):
        keys = [gateway.new_user("100000").key for _ in range(2)]
        idle = resident_mb(gateway.process.pid)
        body = json.dumps(chat(["Hello"], stream=True))
        head = f"POST {CHAT} HTTP/1.1\r\nContent-Length: {len(body)}\r\nAuthorization: Bearer "
        opening = asyncio.Semaphore(OPENING_AT_ONCE)

        async def open_stream(key):
            async with opening:
                stream = await asyncio.open_connection("127.0.0.1", httpx.URL(gateway.url).port)
                stream[1].write(f"{head}{key}\r\n\r\n{body}".encode())
                await stream[0].readuntil(b'"first"')
                return stream

        async with asyncio.timeout(120):
            streams = await asyncio.gather(*(open_stream(keys[n % 2]) for n in range(count)))
            await asyncio.sleep(5)
            provider.release.set()
            await asyncio.gather(*(reader.readuntil(b"[DONE]") for reader, _ in streams))
        peak = status_of(gateway.process.pid, "VmHWM") / 1024
        for _, writer in streams:
            writer.close()
        print(
            f"{len(streams):,} streams from {scheme}, all whole: {peak:.0f} MB at the peak, "
            f"{(peak - idle) * 1024 / count:.0f} KB each"
        )
    server.close()


def chat(texts, **fields):
    roles = ("user", "assistant")
    messages = [{"role": roles[i % 2], "content": text} for i, text in enumerate(texts)]
    return {"model": "gpt-4.1-mini", "messages": messages, **fields}


def growth(folder, provider):
    line = "One line of a long report, in plain words.\n"
    cases = {
        "1 MB": chat([line * (10**6 // len(line))]),
        "10 MB": chat([line * (10**7 // len(line))]),
        "200 messages": chat([line * 10] * 201),
        "2,000 messages": chat([line * 10] * 2001),
    }
    for name, request in cases.items():
        with Gateway(folder / name, env=provider_environment(provider)) as gateway:
            user = gateway.new_user("100000")
            user.call("POST", CHAT, chat(["Warm up"]))
            before = resident_mb(gateway.process.pid)
            content = json.dumps(request).encode()
            times = [user.post(CHAT, content=content).raise_for_status().elapsed for _ in range(9)]
            grown = status_of(gateway.process.pid, "VmHWM") / 1024 - before
            print(f"{name:>15}: {median(times).total_seconds() * 1000:6.1f} ms, +{grown:.1f} MB")


def main():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with tempfile.TemporaryDirectory() as name, fixed_provider(name) as provider:
        start_and_idle(Path(name) / "idle")
        for scheme in ("http", "https"):
            asyncio.run(hold_streams(Path(name) / scheme, scheme))
        growth(Path(name), provider)


if __name__ == "__main__":
    main()
