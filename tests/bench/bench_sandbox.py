"""Executions through HTTP, side by side with cold interpreters on the same machine."""

import http.client
import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time

from harness import Gateway

PYTHON = "/usr/bin/python3"
IMPORTS = "import pandas, matplotlib.pyplot"
BUBBLEWRAP = (
    "bwrap --unshare-all --die-with-parent --ro-bind /usr /usr --symlink usr/lib /lib "
    "--symlink usr/lib64 /lib64 --proc /proc --dev /dev --tmpfs /tmp"
)
PAUSE_S = 0.1  # Lets the pool refill, and the baseline's teardown finish.
RUNS = 50
COLD_IMPORT_RUNS = 9


def time_ms(action):
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1000


def median_ms(action, runs=RUNS, pause_s=0.0):
    times = []
    for _ in range(runs):
        time.sleep(pause_s)
        times.append(time_ms(action))
    return statistics.median(times)


def runtime_python(gateway):
    """The interpreter that has the sandbox's own libraries."""
    folder = re.search(r"^ok +runtime +(.+)$", gateway.run("doctor").stdout, re.MULTILINE)[1]
    return f"{folder}/bin/python"


def on_host(command, home):
    settings = {"PATH": "/usr/bin:/bin", "HOME": home, "MPLBACKEND": "Agg"}
    return lambda: subprocess.run(command, env=settings, check=True, stdout=subprocess.DEVNULL)


def through_http(user, language, code, printed):
    # The standard library's client adds the least time of its own.
    link = http.client.HTTPConnection(user.url.removeprefix("http://"))
    headers = {"Authorization": f"Bearer {user.key}", "Content-Type": "application/json"}
    body = json.dumps({"language": language, "code": code}).encode()

    def execute():
        link.request("POST", "/v1/executions", body, headers)
        result = json.load(link.getresponse())
        assert (result["status"], result["stdout"]) == ("ok", printed), result

    execute()
    return execute


def print_row(name, ours, baseline=None, target=None):
    row = f"{name:<46}{ours:>9.1f}"
    if baseline:
        row += f"{baseline:>10.1f}{ours / baseline:>8.3f}"
    if target:
        row += f"{target:>8}  {'met' if ours / baseline <= target else 'MISSED'}"
    print(row, flush=True)


def measure(user, home, python):
    print(f"{'median, ms':<46}{'Sandgate':>9}{'cold':>10}{'ratio':>8}{'target':>8}")
    cold_imports = on_host([python, "-c", IMPORTS], home)
    cold_imports()  # Fills the font cache.
    cold = median_ms(cold_imports, COLD_IMPORT_RUNS)
    imports = through_http(user, "python", IMPORTS, "")
    print_row("pandas and pyplot (cold: bare)", median_ms(imports, pause_s=PAUSE_S), cold, 0.1)
    print_row(f"  {RUNS} back to back", median_ms(imports), cold, 0.1)

    wrapped = on_host([*BUBBLEWRAP.split(), PYTHON, "-c", "print(1)"], home)
    for name, pause_s in [("print(1) (cold: bubblewrap)", PAUSE_S), (f"  {RUNS} back to back", 0)]:
        cold = median_ms(wrapped, pause_s=pause_s)
        one = through_http(user, "python", "print(1)", "1\n")
        print_row(name, median_ms(one, pause_s=pause_s), cold, 0.5)

    for language, code in [("node", "console.log(1)"), ("bash", "echo 1")]:
        execute = through_http(user, language, code, "1\n")
        print_row(f"{language}: {code}", median_ms(execute, runs=20, pause_s=PAUSE_S))


def main():
    if not shutil.which("bwrap"):
        sys.exit("The baseline needs bubblewrap: apt-get install bubblewrap")
    with tempfile.TemporaryDirectory() as folder, Gateway(folder) as gateway:
        measure(gateway.new_user(), folder, runtime_python(gateway))


if __name__ == "__main__":
    main()
