"""Sessions through HTTP, beside a cold interpreter and a local Jupyter kernel, in one run."""

import http.client
import json
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from bench_sandbox import IMPORTS, PAUSE_S, median_ms, on_host, print_row, runtime_python, time_ms
from harness import Gateway
from sandbox_support import descendants, read_proc

FIRST_CELLS = 30
ROUNDS = 10
CELLS_A_ROUND = 50
IDLE_SESSIONS = 200
MOST_IDLE_MB = 4096
JUPYTER = ["ipykernel", "jupyter_client"]


class Sessions:
    def __init__(self, user):
        self.user = user
        self.link = http.client.HTTPConnection(user.url.removeprefix("http://"))
        self.headers = {"Authorization": f"Bearer {user.key}"}

    def new(self):
        return self.user.call("POST", "/v1/containers", {"name": "bench"})["id"]

    def delete(self, container):
        self.user.call("DELETE", f"/v1/containers/{container}")

    def run(self, container, code, printed=""):
        body = json.dumps({"language": "python", "code": code, "container": container})
        self.link.request("POST", "/v1/executions", body, self.headers)
        result = json.load(self.link.getresponse())
        assert (result["status"], result["stdout"], result["state_lost"]) == ("ok", printed, False)


@contextmanager
def jupyter_kernel(folder):
    """A function that runs a cell and waits for its output and its reply."""
    packages = f"{folder}/jupyter"
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--target", packages]
    subprocess.run([*install, *JUPYTER], check=True)
    sys.path.insert(0, packages)
    from jupyter_client.manager import start_new_kernel

    settings = {"PATH": "/usr/bin:/bin", "HOME": folder, "PYTHONPATH": packages}
    manager, client = start_new_kernel(env=settings, stderr=subprocess.DEVNULL)

    def run(code, printed):
        shown = []
        client.execute_interactive(code, output_hook=lambda m: shown.append(m["content"]))
        assert "".join(content.get("text", "") for content in shown) == printed

    try:
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def first_cells(sessions, cold_imports):
    cold_imports()  # Fills the font cache.
    ours, cold = [], []
    for number in range(-1, FIRST_CELLS):
        container = sessions.new()
        time.sleep(PAUSE_S)
        ours.append(time_ms(partial(sessions.run, container, IMPORTS)))
        sessions.delete(container)
        if number % 3 == 0:
            time.sleep(PAUSE_S)
            cold.append(time_ms(cold_imports))
    name = "a first cell with pandas and pyplot (cold)"
    print_row(name, statistics.median(ours), statistics.median(cold), 0.02)


def later_cells(sessions, in_jupyter):
    container = sessions.new()
    sessions.run(container, IMPORTS)
    for code, printed in [("x = 1", ""), ("print(1)", "1\n")]:
        ours, theirs = [], []
        for _ in range(ROUNDS):
            ours.append(median_ms(partial(sessions.run, container, code, printed), CELLS_A_ROUND))
            theirs.append(median_ms(partial(in_jupyter, code, printed), CELLS_A_ROUND))
        name = f"a later cell: {code} (Jupyter)"
        print_row(name, statistics.median(ours), statistics.median(theirs), 1)
    sessions.delete(container)


def kilobytes(text, name):
    return next((int(line.split()[1]) for line in text.splitlines() if line.startswith(name)), 0)


def idle_memory(gateway, sessions):
    def available_mb():
        return kilobytes(Path("/proc/meminfo").read_text(), "MemAvailable:") // 1024

    before = available_mb()
    containers = [sessions.new() for _ in range(IDLE_SESSIONS)]
    for container in containers:
        sessions.run(container, "import pandas; table = pandas.DataFrame({'n': range(100)})")
    time.sleep(2)
    processes = [gateway.process.pid, *descendants(gateway.process.pid)]
    own = sum(kilobytes(read_proc(pid, "smaps_rollup"), "Pss:") for pid in processes) // 1024
    taken = before - available_mb()
    for container in containers:  # None was ended to make room.
        sessions.run(container, "len(table)", "100\n")
    verdict = "met" if max(own, taken) <= MOST_IDLE_MB else "MISSED"
    print(
        f"{IDLE_SESSIONS} idle sessions that imported pandas, at most {MOST_IDLE_MB} MB: {verdict}"
    )
    print(f"  the server and all its processes (PSS): {own} MB")
    print(f"  the fall in the machine's available memory: {taken} MB")


def main():
    with tempfile.TemporaryDirectory() as folder, Gateway(folder) as gateway:
        sessions = Sessions(gateway.new_user("1000"))
        print(f"{'median, ms':<46}{'Sandgate':>9}{'beside':>10}{'ratio':>8}{'target':>8}")
        first_cells(sessions, on_host([runtime_python(gateway), "-c", IMPORTS], folder))
        with jupyter_kernel(folder) as in_jupyter:
            later_cells(sessions, in_jupyter)
        idle_memory(gateway, sessions)


if __name__ == "__main__":
    main()
