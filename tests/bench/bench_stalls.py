"""A short request's 99th percentile, alone and beside each kind of slow work."""

import contextlib
import json
import tempfile
import threading
from pathlib import Path

from bench_gateway import chat
from harness import Gateway
from load import Target, fixed_provider, provider_environment, wrk
from web_client import WebUser, invite

SECONDS = 5


@contextlib.contextmanager
def repeating(work):
    """Gives a list that has an item for each time that the work was done."""
    done, stop = [], threading.Event()

    def repeat():
        while not stop.is_set():
            done.append(work())

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield done
        assert thread.is_alive(), "the slow work failed"
    finally:
        stop.set()
        thread.join()


def slow_works(gateway, user):
    line = 'One "line" of a long report, in plain words.\n'
    large = json.dumps(chat("claude-sonnet-4-6", line * (3 * 10**6 // len(line)))).encode()
    person, token = invite(gateway)
    WebUser(gateway).join(token, person["name"])
    code = {"language": "python", "code": "sum(range(10**7))"}
    return {
        "nothing": lambda: threading.Event().wait(0.1),
        "translating 3 MB": lambda: user.post(
            "/v1/chat/completions", content=large
        ).raise_for_status(),
        "Argon2": lambda: WebUser(gateway).sign_in(person["name"]),
        "a report": lambda: user.get("/v1/usage", params={"format": "csv"}).raise_for_status(),
        "a sandbox": lambda: user.call("POST", "/v1/executions", code),
    }


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        fixed_provider(folder) as provider,
        Gateway(Path(folder) / "sandgate", env=provider_environment(provider)) as gateway,
    ):
        user = gateway.new_user("1000000")
        short = Target(gateway.url, {"Authorization": f"Bearer {user.key}"}, chat("gpt-4.1-mini"))
        wrk(folder, short, 64, 20)  # So that the ledger is long.
        print(f"{'beside':24}{'its ms':>8}{'median ms':>11}{'99% ms':>8}")
        for name, work in slow_works(gateway, user).items():
            with repeating(work) as done:
                measured = wrk(folder, short, 4, SECONDS)
            print(
                f"{name:24}{SECONDS * 1000 / len(done):8.0f}"
                f"{measured.median_us / 1000:11.1f}{measured.p99_us / 1000:8.1f}"
            )


if __name__ == "__main__":
    main()
