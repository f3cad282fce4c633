"""A restart under a service manager refuses no connection. The test plays systemd's part."""

import os
import signal
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from harness import BINARY, ROOT, Client, Gateway
from seaweed import free_ports
from server.test_http import CHAT, chat
from standin import Gate, Reply, wait_until
from workspace_client import NO_POOL

PASS_SOCKET = f"""#!{sys.executable} -I
import os, sys
if kept := os.environ.pop("KEPT", None):
    os.dup2(int(kept), 3)
    os.close(int(kept))
    os.environ.update(LISTEN_FDS="1", LISTEN_PID=str(os.getpid()))
os.execv("{BINARY}", ["sandgate", *sys.argv[1:]])
"""


class FileDescriptorStore:
    def __init__(self, folder):
        self.name = self.descriptor = None
        self.inbox = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.inbox.bind(f"\0sandgate-test-{os.urandom(8).hex()}")
        (folder / "start").write_text(PASS_SOCKET)
        (folder / "start").chmod(0o755)
        env = {"NOTIFY_SOCKET": "@" + self.inbox.getsockname()[1:].decode()}
        self.start_options = {"env": env, "binary": folder / "start"}
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        while True:
            message, descriptors, *_ = socket.recv_fds(self.inbox, 4096, 1)
            fields = dict(line.split("=") for line in message.decode().splitlines())
            if "FDSTORE" in fields:
                self.name, (self.descriptor,) = fields["FDNAME"], descriptors
            elif "FDSTOREREMOVE" in fields and fields["FDNAME"] == self.name:
                os.close(self.descriptor)
                self.name = None
            else:
                os.close(descriptors[0])  # A barrier.

    def start_again(self, gateway):
        gateway.env.update(KEPT=str(self.descriptor), LISTEN_FDNAMES=self.name)
        gateway.popen_options["pass_fds"] = [self.descriptor]
        gateway.start()


@pytest.fixture
def service(tmp_path, providers):
    store = FileDescriptorStore(tmp_path)
    store.start_options["env"].update(providers.env)
    gateway = Gateway(tmp_path, NO_POOL, **store.start_options)
    gateway.url = f"http://127.0.0.1:{free_ports(1)[0]}"
    with gateway:
        wait_until(lambda: store.name)
        yield gateway, store
    os.close(store.descriptor)


def test_the_unit_asks_systemd_to_keep_the_socket():
    lines = (ROOT / "config/sandgate.service").read_text().splitlines()
    assert {"FileDescriptorStoreMax=1", "NotifyAccess=main"} <= set(lines)


def test_no_request_fails_during_a_restart_with_a_job_running(service, providers):
    gateway, store = service
    user, gate, stop, answered = gateway.new_user(), Gate(after=1), threading.Event(), []
    providers.queue(Reply("a b c", gate=gate))

    def keep_asking(headers):
        with Client(gateway.url, user.key) as client:
            while not stop.is_set():
                answered.append(client.post(CHAT, json=chat(), headers=headers).status_code)

    def wait_for_answers():
        count = len(answered)
        wait_until(lambda: len(answered) > count + 20 or any(each.done() for each in clients))

    with ThreadPoolExecutor(4) as pool, user.stream("POST", CHAT, json=chat(stream=True)) as job:
        clients = [
            pool.submit(keep_asking, headers) for headers in ({}, {"Connection": "close"}) * 2
        ]
        try:
            gateway.process.send_signal(signal.SIGTERM)
            wait_until(lambda: '"stopping"' in gateway.log())
            wait_for_answers()  # Nobody waits for the job.
            gate.open()
            assert b"[DONE]" in job.read()
            assert gateway.stop() == 0
            store.start_again(gateway)
            wait_for_answers()
        finally:
            stop.set()
    assert [client.result() for client in clients] == [None] * 4
    assert set(answered) == {200}


def test_a_new_address_in_the_settings_replaces_the_kept_one(service):
    gateway, store = service
    old_url = gateway.url
    gateway.stop()
    gateway.url = f"http://127.0.0.1:{free_ports(1)[0]}"
    store.start_again(gateway)
    assert gateway.url != old_url and gateway.admin.get("/healthz").status_code == 200
    with pytest.raises(httpx.ConnectError):
        Client(old_url, None).get("/healthz")
    wait_until(lambda: store.name)
