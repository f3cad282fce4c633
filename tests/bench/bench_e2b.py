"""Sandboxes through E2B's Python SDK, on the host's kernel and under gVisor."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from e2b_code_interpreter import Sandbox
from e2b_support import aim_sdk
from sandbox_support import descendants, read_proc, serving

AT_ONCE = 100
# By backend: the goal, the rounds, and the pause in which the pool makes its next sandbox.
PLANS = {"local": (50, 100, 0.1), "gvisor": (150, 20, 3.0)}


def create_print_and_kill():
    start = time.perf_counter()
    sandbox = Sandbox.create()
    assert sandbox.run_code("print(1)").logs.stdout == ["1\n"]
    assert sandbox.kill()
    return (time.perf_counter() - start) * 1000


def median_of(rounds, pause_s):
    times = []
    for _ in range(rounds):
        time.sleep(pause_s)
        times.append(create_print_and_kill())
    return statistics.median(times)


def memory_mb(gateway):
    rollups = (read_proc(pid, "smaps_rollup") for pid in descendants(gateway.process.pid))
    return sum(int(text.partition("\nPss:")[2].split()[0]) for text in rollups if text) / 1024


def create_and_mark(number):
    sandbox = Sandbox.create(timeout=900, request_timeout=300)
    sandbox.run_code(f"mark = {number}")
    return sandbox


def many_at_once(gateway):
    with ThreadPoolExecutor(AT_ONCE) as pool:
        start = time.perf_counter()
        sandboxes = list(pool.map(create_and_mark, range(AT_ONCE)))
        seconds = time.perf_counter() - start
        marks = list(pool.map(lambda each: each.run_code("mark").text, sandboxes))
        assert marks == [str(number) for number in range(AT_ONCE)]
        megabytes = memory_mb(gateway)
        assert all(pool.map(lambda each: each.kill(), sandboxes))
    return f"all started in {seconds:.1f} s, and hold {megabytes:.0f} MB"


def main():
    for backend, (goal, rounds, pause_s) in PLANS.items():
        config = f'[sandbox]\nbackend = "{backend}"'
        with serving("root", config) as gateway, pytest.MonkeyPatch.context() as patch:
            aim_sdk(patch, gateway.new_user())
            create_print_and_kill()
            time.sleep(15)  # The other pools fill.
            print(f"{backend}: create, print(1) and kill, at the median (goal {goal} ms)")
            print(f"  {pause_s} s apart: {median_of(rounds, pause_s):.1f} ms")
            print(f"  back to back: {median_of(rounds, 0):.1f} ms")
            print(f"  {AT_ONCE} at once: {many_at_once(gateway)}", flush=True)


if __name__ == "__main__":
    main()
