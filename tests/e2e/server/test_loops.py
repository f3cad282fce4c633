"""Requests share a few threads, and none that waits holds up another."""

import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import postgres
import pytest
from server.test_http import CHAT, chat, held_requests
from standin import Gate, Reply

pytestmark = pytest.mark.concurrent


def threads_of(gateway):
    return len(os.listdir(f"/proc/{gateway.process.pid}/task"))


def test_a_request_that_waits_for_its_provider_has_no_thread(gateway, user, providers):
    before = threads_of(gateway)
    with held_requests(providers, [user] * 80):
        assert threads_of(gateway) < before + 20


@pytest.mark.skipif(bool(postgres.EVERY_TEST_SERVER), reason="it locks SQLite's file")
def test_streams_go_on_while_other_requests_wait_for_the_database(gateway, user, providers):
    count = os.cpu_count()
    gate = Gate(after=1)
    providers.queue(*(Reply("first second", gate=gate) for _ in range(count)))
    with ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor(count))
        streams = [
            stack.enter_context(user.stream("POST", CHAT, json=chat(stream=True))).iter_lines()
            for _ in range(count)
        ]
        with closing(sqlite3.connect(next(gateway.data.glob("*.db")))) as database:
            database.execute("BEGIN IMMEDIATE")
            waiting = [pool.submit(user.post, CHAT, json=chat()) for _ in range(count)]
            assert user.get("/healthz").status_code == 200
            gate.open()
            for lines in streams:
                assert any("second" in line for line in lines)
            assert not any(reply.done() for reply in waiting)
        assert {reply.result().status_code for reply in waiting} == {200}
        assert all("data: [DONE]" in lines for lines in streams)
