"""A small HTTP/1.1 server on a thread of its own, with control over every byte that it sends."""

import asyncio
import socket
import struct
import threading
import traceback
from dataclasses import dataclass

BACKLOG = 4096


@dataclass
class HttpRequest:
    method: str
    target: str
    headers: dict
    body: bytes


class Connection(asyncio.Protocol):
    """Runs the handler for each request, and cancels it when the peer hangs up."""

    def __init__(self, server):
        self.server = server
        self.number = 0
        self._buffer = bytearray()
        self._transport = None
        self._task = None

    def connection_made(self, transport):
        self._transport = transport
        self.server.accepted += 1
        self.number = self.server.accepted
        self.server.open.add(self)

    def connection_lost(self, _):
        self.server.open.discard(self)
        if self._task:
            self._task.cancel()

    def data_received(self, data):
        self._buffer += data
        head_size = self._buffer.find(b"\r\n\r\n")
        if head_size < 0:
            return
        first, *lines = self._buffer[:head_size].decode("latin-1").split("\r\n")
        pairs = (line.partition(":") for line in lines)
        headers = {}
        for name, _, value in pairs:
            earlier = f"{headers[name.lower()]}," if name.lower() in headers else ""
            headers[name.lower()] = earlier + value.strip()
        end = head_size + 4 + int(headers.get("content-length", 0))
        if len(self._buffer) < end:
            return
        method, target, _ = first.split(" ")
        request = HttpRequest(method, target, headers, bytes(self._buffer[head_size + 4 : end]))
        del self._buffer[:end]
        self._task = asyncio.ensure_future(self._serve(request))

    async def _serve(self, request):
        try:
            await self.server.handler(request, self)
        except Exception:
            self.server.crashes.append(traceback.format_exc())
            self.reset()

    def write(self, data):
        if not self._transport.is_closing():
            self._transport.write(data)

    def send(self, status, headers, body):
        self.write(_head(status, {**headers, "content-length": len(body)}) + body)

    def begin_chunks(self, status, headers):
        self.write(_head(status, {**headers, "transfer-encoding": "chunked"}))

    def write_chunk(self, data):
        if data:
            self.write(b"%x\r\n%s\r\n" % (len(data), data))

    def end_chunks(self):
        self.write(b"0\r\n\r\n")

    def close(self):
        self._transport.close()

    def reset(self):
        if not self._transport.is_closing():
            no_linger = struct.pack("ii", 1, 0)
            plain = self._transport.get_extra_info("socket")
            plain.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, no_linger)
        self._transport.abort()


def _head(status, headers):
    lines = [f"HTTP/1.1 {status} Status", *(f"{name}: {value}" for name, value in headers.items())]
    return "\r\n".join([*lines, "", ""]).encode()


class Server:
    def __init__(self, handler, tls):
        self.handler = handler
        self.accepted = 0
        self.open = set()
        self.crashes = []
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._listener = self._run(
            self._loop.create_server(
                lambda: Connection(self), "127.0.0.1", 0, backlog=BACKLOG, ssl=tls
            )
        )
        self.port = self._listener.sockets[0].getsockname()[1]

    def drop_connections(self):
        self._run(self._drop_connections())

    def stop(self):
        self._loop.call_soon_threadsafe(self._listener.close)
        self.drop_connections()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _drop_connections(self):
        handlers = asyncio.all_tasks() - {asyncio.current_task()}
        for connection in list(self.open):
            connection.reset()
        for handler in handlers:
            handler.cancel()
        await asyncio.gather(*handlers, asyncio.sleep(0), return_exceptions=True)

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()
