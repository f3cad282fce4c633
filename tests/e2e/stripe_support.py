"""Stripe's stand-in. stripe-mock checks each call but keeps no state, so this keeps it."""

import contextlib
import fcntl
import json
import os
import shutil
import socket
import subprocess
import time
from urllib.parse import parse_qsl, urlsplit

import httpx
import pytest
import stripe
from harness import Client
from local_service import LocalService
from seaweed import CACHE, free_ports
from standin import wait_until

MOCK_MODULE = "github.com/stripe/stripe-mock@v0.203.0"
SECRET_KEY = "sk_test_123"
WEBHOOK_SECRET = "whsec_made_up"


def find_mock():
    program = CACHE / "stripe-mock" / "stripe-mock"
    go = shutil.which("go") or shutil.which("go", path="/usr/local/go/bin")
    program.parent.mkdir(parents=True, exist_ok=True)
    with (program.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if go and not program.exists():
            env = {**os.environ, "GOBIN": str(program.parent)}
            subprocess.run([go, "install", MOCK_MODULE], env=env, cwd=program.parent, check=True)
    if not program.exists():
        pytest.skip("stripe-mock is built with Go, which is not installed")
    return program


@contextlib.contextmanager
def stripe_mock():
    plain, secure = (f"127.0.0.1:{port}" for port in free_ports(2))
    command = [find_mock(), "-http-addr", plain, "-https-addr", secure]
    with subprocess.Popen(command, env={}, stdout=subprocess.DEVNULL) as process:

        def is_up():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", int(plain.split(":")[1]))) == 0

        try:
            wait_until(is_up)
            yield f"http://{plain}"
        finally:
            process.kill()


class Stripe(LocalService):
    def __init__(self, mock_url=None):
        self.mock_url = mock_url
        self.checkouts = {}
        self.gateway = None  # Where its events go.

    @property
    def env(self):
        return {
            "STRIPE_SECRET_KEY": SECRET_KEY,
            "STRIPE_WEBHOOK_SECRET": WEBHOOK_SECRET,
            "SANDGATE_STRIPE_BASE_URL": self.url,
        }

    def answer(self, request, body):
        path = urlsplit(request.path).path
        if not path.startswith("/v1/"):
            return self._page(request.command, self.checkouts.get(path.rpartition("/")[2]))
        if self.mock_url:
            headers = dict(request.headers)
            checked = httpx.request(
                request.command,
                self.mock_url + request.path,
                content=body,
                headers=headers,
                trust_env=False,
            )
            if not checked.is_success:
                return checked.status_code, checked.json()
        if request.command == "POST":
            return 200, self._create(dict(parse_qsl(body.decode())))
        checkout = self.checkouts[path.rpartition("/")[2]]
        charge = {"receipt_url": f"{self.url}/receipts/{checkout['id']}"}
        intent = checkout["payment_intent"] and {
            "id": checkout["payment_intent"],
            "latest_charge": charge,
        }
        return 200, {**checkout, "payment_intent": intent}

    def _create(self, form):
        name = f"cs_test_{os.urandom(8).hex()}"
        self.checkouts[name] = {
            "id": name,
            "url": f"{self.url}/pay/{name}",
            "success_url": form["success_url"],
            "status": "open",
            "payment_status": "unpaid",
            "payment_intent": None,
            "currency": form["line_items[0][price_data][currency]"],
            "amount_total": int(form["line_items[0][price_data][unit_amount]"]),
        }
        return self.checkouts[name]

    def _page(self, method, checkout):
        if checkout is None:
            return 404, ""
        if method == "GET":
            return 200, '<form method="post"><button>Pay</button></form>'
        self.send("checkout.session.completed", self.pay(checkout)).raise_for_status()
        return 303, "", ("Location", checkout["success_url"])

    def begin(self, user, amount="20.00"):
        url = user.call("POST", "/v1/credits/checkout", {"amount": amount})["url"]
        return self.checkouts[url.rpartition("/")[2]]

    @staticmethod
    def paid(checkout):
        """What it would be once paid. Stripe itself does not change."""
        intent = checkout["id"].replace("cs_", "pi_")
        return {
            **checkout,
            "status": "complete",
            "payment_status": "paid",
            "payment_intent": intent,
        }

    def pay(self, checkout):
        checkout.update(self.paid(checkout))
        return checkout

    def send(self, kind, subject, created=0, secret=WEBHOOK_SECRET, age=0, to=None):
        event = {
            "id": f"evt_{os.urandom(8).hex()}",
            "type": kind,
            "created": 1_800_000_000 + created,
        }
        body = json.dumps({**event, "data": {"object": subject}})
        signature = stripe.WebhookSignature.generate_signature_header(
            payload=body, secret=secret, timestamp=int(time.time()) - age
        )
        with Client((to or self.gateway).url, None) as client:
            return client.post(
                "/webhooks/stripe", content=body, headers={"Stripe-Signature": signature}
            )
