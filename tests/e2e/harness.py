"""Starts the built program with a clean environment and talks to it as its users do."""

import os
import re
import select
import signal
import subprocess
import tty
from decimal import Decimal
from pathlib import Path

import httpx
import postgres

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("SANDGATE_BINARY", ROOT / "build" / "sandgate"))
SHARED = ROOT.parent / "shared"
EVERY_TEST_BACKEND = os.environ.get("SANDGATE_TEST_BACKEND")
ADMIN_KEY = "sg-admin-made-up-for-the-tests-0123456789"
START_TIMEOUT_S = 60
SANITIZER_SETTINGS = ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS")


def with_backend(config, backend):
    """Settings that name a backend themselves keep it."""
    if not backend or "backend =" in config:
        return config
    line = f'[sandbox]\nbackend = "{backend}"\n'
    return config.replace("[sandbox]\n", line) if "[sandbox]\n" in config else f"{config}\n{line}"


def error_in(reply):
    assert reply.is_error, reply.text
    return reply.json()["error"]


class Client(httpx.Client):
    """An HTTP client with one key."""

    def __init__(self, url, key):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        # The gateway speaks plain HTTP here, and loading the CA bundle costs time.
        super().__init__(base_url=url, headers=headers, timeout=120, trust_env=False, verify=False)
        self.key = key

    def call(self, method, path, body=None, **options):
        """The JSON reply of a request that has to succeed."""
        reply = self.request(method, path, json=body, **options)
        assert reply.is_success, f"{method} {path}: {reply.status_code} {reply.text}"
        return reply.json() if reply.content else None


class User(Client):
    def __init__(self, url, key, account_id, key_id):
        super().__init__(url, key)
        self.url = url
        self.account_id = account_id
        self.key_id = key_id

    def balance(self):
        return Decimal(self.call("GET", "/v1/credits")["balance"])

    def held(self):
        return Decimal(self.call("GET", "/v1/credits")["held"])


class Gateway:
    """One installation in `folder`. A value of None in `env` removes that variable."""

    def __init__(self, folder, config="", env=None, binary=BINARY, **popen_options):
        self.folder = Path(folder)
        self.data = self.folder / "data"
        self.home = self.folder / "home"
        self.home.mkdir(parents=True, exist_ok=True)
        self.config_file = self.folder / "sandgate.toml"
        self.config_file.write_text(with_backend(config, EVERY_TEST_BACKEND))
        self.log_file = self.folder / "server.log"
        self.binary = binary
        self.popen_options = popen_options
        settings = {
            "PATH": "/usr/local/bin:/usr/bin:/bin",
            "HOME": str(self.home),
            "SANDGATE_ADMIN_KEY": ADMIN_KEY,
            "SANDGATE_OFFLINE": "1",
            **{name: os.environ.get(name) for name in SANITIZER_SETTINGS},
            **(env or {}),
        }
        if postgres.EVERY_TEST_SERVER and "SANDGATE_DATABASE_URL" not in settings:
            settings["SANDGATE_DATABASE_URL"] = postgres.database_of(self.folder)
        self.env = {name: value for name, value in settings.items() if value is not None}
        self.process = None
        self.output = None
        self.url = None
        self.greeting = ""
        self.admin = None

    def start(self, in_terminal=True):
        """Starts the server. A restart keeps the port, so that clients stay valid."""
        self.output, server_end = os.openpty() if in_terminal else os.pipe()
        if in_terminal:
            tty.setraw(server_end)
        address = self.url.split("//")[1] if self.url else "127.0.0.1:0"
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(
                [self.binary, "serve", *self._locations(), "--listen", address],
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=server_end,
                stderr=log,
                **self.popen_options,
            )
        os.close(server_end)
        self.greeting = self._read_greeting()
        self.url = re.search(r"ready at (\S+)", self.greeting).group(1)
        self.admin = Client(self.url, ADMIN_KEY)
        return self

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status."""
        if self.process is None:
            return None
        process, self.process = self.process, None
        process.send_signal(how)
        try:
            return process.wait(timeout=60)
        finally:
            process.kill()
            os.close(self.output)

    def kill(self):
        self.stop(signal.SIGKILL)

    def restart(self):
        self.stop()
        return self.start()

    def run(self, *arguments, **options):
        """Runs another command of the program on this installation."""
        return subprocess.run(
            [self.binary, *arguments, *self._locations()],
            env=self.env,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
            **{**self.popen_options, **options},
        )

    def log(self):
        return self.log_file.read_text(errors="replace")

    def new_user(self, credit="10.00"):
        """A new account with one key."""
        name = f"team-{os.urandom(4).hex()}"
        account = self.admin.call("POST", "/admin/accounts", {"name": name})["id"]
        key = self.admin.call("POST", f"/admin/accounts/{account}/keys", {"name": "test"})
        if Decimal(credit) > 0:
            self.admin.call("POST", f"/admin/accounts/{account}/topups", {"amount": credit})
        return User(self.url, key["key"], account, key["id"])

    def _locations(self):
        return ["--data", self.data, "--config", self.config_file]

    def _read_greeting(self):
        greeting = b""
        output = select.poll()
        output.register(self.output, select.POLLIN)
        # It ends with the example request and an empty line.
        while not greeting.endswith(b"'\n\n"):
            events = output.poll(START_TIMEOUT_S * 1000)
            if not events or not events[0][1] & select.POLLIN:
                self.kill()
                raise RuntimeError(f"the server did not start:\n{self.log()}")
            greeting += os.read(self.output, 65536)
        return greeting.decode()

    def __enter__(self):
        return self.start()

    def __exit__(self, kind, *_):
        status = self.stop()
        # pytest keeps its folders, and this file takes 16 MB in each.
        (self.data / "reserve").unlink(missing_ok=True)
        if kind is None:
            assert status in (0, None), f"the server ended with {status}:\n{self.log()[-4000:]}"
