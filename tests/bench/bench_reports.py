"""What the request log and tags cost, and the time of reports at a million requests."""

import contextlib
import tempfile
import time
from pathlib import Path
from statistics import median

from bench_gateway import chat
from harness import Gateway
from load import Target, fixed_provider, provider_environment, wrk

ENTRIES = 1_000_000
PEOPLE = 30
REPORTS = (
    "/admin/usage?group_by=tag:project",
    "/admin/usage?group_by=day,user,tag:project&tags=team=t1",
    "/admin/requests",
    "/admin/requests?failed=true",
    "/admin/requests?error_code=model_not_found",
    "/admin/requests?user_id=person0",
    "/admin/requests?model=anthropic/claude-haiku-4-5",
    "/admin/requests?user_id=person1&model=anthropic/claude-haiku-4-5",
)


def target_of(gateway, key, tags=""):
    headers = {"Authorization": f"Bearer {key}"} | ({"X-Sandgate-Tags": tags} if tags else {})
    return Target(gateway.url, headers, chat("gpt-4.1-mini"))


def compare_rates(folder, plain, logging):
    targets = [
        target_of(plain, plain.new_user("1000000").key),
        target_of(logging, logging.new_user("1000000").key, "project=apollo,team=x"),
    ]
    rounds = [[wrk(folder, target, 64, 2).per_second for target in targets] for _ in range(9)]
    without, with_both = (median(column) for column in zip(*rounds, strict=True))
    ratio = median(second / first for first, second in rounds)
    print(f"Requests/s: {without:,.0f} without log and tags, {with_both:,.0f} with: {ratio:.2f}")


def fill(folder, gateway):
    """Returns the id of the oldest request, which failed."""
    user = gateway.new_user("1000000")
    oldest = user.post("/v1/chat/completions", json=chat("none")).headers["X-Request-Id"]
    account = f"/admin/accounts/{user.account_id}"
    keys = []
    for number in range(PEOPLE):
        gateway.admin.call("POST", f"{account}/users", {"name": f"person{number}"})
        keys.append(gateway.admin.call("POST", f"{account}/keys", {"user_id": f"person{number}"}))
    turn = 0
    while gateway.admin.call("GET", "/admin/usage?group_by=none")["data"][0]["charges"] < ENTRIES:
        tags = f"project=p{turn % 20},team=t{turn % 3}"
        wrk(folder, target_of(gateway, keys[turn % PEOPLE]["key"], tags), 128, 1)
        turn += 1
    return oldest


def main():
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        env = provider_environment(stack.enter_context(fixed_provider(folder)))
        plain = stack.enter_context(Gateway(folder / "a", "[request_log]\nkeep_days = 0\n", env))
        gateway = stack.enter_context(Gateway(folder / "b", env=env))
        compare_rates(folder, plain, gateway)
        oldest = fill(folder, gateway)
        for path in (*REPORTS, f"/admin/requests/{oldest}"):
            times = []
            for _ in range(5):
                began = time.perf_counter()
                gateway.admin.call("GET", path)
                times.append((time.perf_counter() - began) * 1000)
            print(f"{median(times):7.1f} ms  {path}")
        assert "sandgate_request_notes_dropped 0" in gateway.admin.get("/metrics").text


if __name__ == "__main__":
    main()
