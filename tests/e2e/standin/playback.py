"""Plays one scripted action on a connection."""

import asyncio
import random
from decimal import Decimal

from .answer import plan_answer
from .embeddings import count_inputs
from .errors import render_fault
from .hosted import Search, billed
from .script import Fault, Raw, Reply, Reset, Stall
from .wire import encode

JSON = {"content-type": "application/json"}
EVENTS = {"content-type": "text/event-stream"}
COST_PER_TOKEN = Decimal("0.0000001")
COST_PER_SEARCH = Decimal("0.005")
PIECE_SIZES = (1, 2, 3, 7, 20, 60, 200, 900)
# Long enough for the peer to read what came before, so that it is not lost with a reset.
SETTLING_TIME_S = 0.1


class Playback:
    def __init__(self, connection, wire, request):
        self.connection = connection
        self.wire = wire
        self.request = request
        self.splitter = None

    async def play(self, action):
        match action:
            case Reply():
                await self._reply(action)
            case Fault():
                self.send_fault(action)
            case Raw():
                self._raw(action)
            case Stall():
                await self._stall(action)
            case Reset():
                self.connection.reset()
            case _:
                raise TypeError(f"{action!r} is nothing that a provider can do")

    def send_fault(self, fault):
        status, headers, body = render_fault(self.request.provider, fault, self.request.key)
        self.connection.send(status, {**JSON, **headers}, encode(body))

    def _raw(self, raw):
        body = raw.body.encode() if isinstance(raw.body, str) else raw.body
        if raw.status is None:
            self.connection.write(body)
            self.connection.close()
            return
        self.wire.memory.replayed_bodies.add(body.decode(errors="replace"))
        self._split_by(raw.seed)
        self.connection.begin_chunks(raw.status, {"content-type": raw.content_type, **raw.headers})
        self._write(body)
        self._complete()

    async def _stall(self, stall):
        if stall.keep_alive:
            self._begin()
        await self._wait(asyncio.Event(), stall.keep_alive)

    async def _reply(self, reply):
        request = self.request
        answer = plan_answer(reply, request, self.wire.call_prefix)
        request.uses = answer.uses
        if request.api == "embeddings":
            answer.usage = reply.usage or count_inputs(request)
        request.usage = answer.usage = self.wire.billable(answer.usage)
        if request.provider == "openrouter":
            tokens = answer.usage.total_input + answer.usage.output
            cost = tokens * COST_PER_TOKEN + billed(answer.uses, Search) * COST_PER_SEARCH
            request.cost = cost if reply.cost is None else Decimal(reply.cost)
        self._split_by(reply.seed)
        await asyncio.sleep(reply.delay)
        if request.stream:
            await self._stream(reply, list(self.wire.frames(request, answer)))
        else:
            await self._whole(reply, encode(self.wire.whole(request, answer)))

    async def _whole(self, reply, body):
        if reply.keep_alive:
            self._begin()
        if reply.gate:
            await self._hold(reply.gate, reply.keep_alive)
        if not reply.keep_alive:
            self._begin()
        if reply.error_after is not None:
            self._write(encode(render_fault(self.request.provider, Fault(503), "")[2]))
            self.connection.end_chunks()
        elif _breaking_point(reply) is not None:
            self._write(body[: len(body) // 2])
            await self._break_off(reply)
        else:
            self.request.tokens_sent = self.request.usage.output
            self.request.completed = True
            self._write(body)
            self._complete()

    async def _stream(self, reply, frames):
        self._begin()
        gate = reply.gate
        gate_position = _position_after(self.wire, frames, gate.after) if gate else None
        break_position = _position_after(self.wire, frames, _breaking_point(reply))
        for position, frame in enumerate(frames):
            data = frame.data
            if position == gate_position:
                half = len(data) // 2 if gate.mid_line else 0
                self._write(data[:half])
                await self._hold(gate, reply.keep_alive)
                data = data[half:]
            if position == break_position:
                await self._break_off(reply)
                return
            if frame.tokens and reply.pace:
                await asyncio.sleep(reply.pace)
            self.request.tokens_sent += frame.tokens
            self._write(data)
        self._complete()

    async def _break_off(self, reply):
        if reply.reset_after is not None:
            await asyncio.sleep(SETTLING_TIME_S)
            self.connection.reset()
            return
        if reply.error_after is not None:
            self._write(self.wire.failure_event())
        self.connection.end_chunks()

    async def _hold(self, gate, keep_alive):
        loop, opened = asyncio.get_running_loop(), asyncio.Event()
        gate.arrive(lambda: loop.is_closed() or loop.call_soon_threadsafe(opened.set))
        await self._wait(opened, keep_alive)

    async def _wait(self, event, keep_alive):
        while keep_alive and not event.is_set():
            self.connection.write_chunk(self.wire.keep_alive if self.request.stream else b"\n")
            await asyncio.sleep(keep_alive)
        await event.wait()

    def _begin(self):
        self.connection.begin_chunks(200, EVENTS if self.request.stream else JSON)

    def _complete(self):
        self.request.completed = True
        self.connection.end_chunks()

    def _split_by(self, seed):
        self.splitter = None if seed is None else random.Random(seed)

    def _write(self, data):
        # Each piece is an HTTP chunk, which a client hands on by itself however packets merge.
        start = 0
        while start < len(data):
            size = self.splitter.choice(PIECE_SIZES) if self.splitter else len(data)
            self.connection.write_chunk(data[start : start + size])
            start += size


def _breaking_point(reply):
    points = (reply.cut_after, reply.reset_after, reply.error_after)
    return next((point for point in points if point is not None), None)


def _position_after(wire, frames, tokens):
    """The first event after that many tokens; for none, the first event with any content."""
    if tokens is None:
        return None
    if tokens == 0:
        return min(wire.preamble_events, len(frames) - 1)
    sent = 0
    for position, frame in enumerate(frames):
        if sent >= tokens:
            return position
        sent += frame.tokens
    return len(frames) - 1
