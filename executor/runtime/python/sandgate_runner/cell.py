"""The Python runner. It runs one cell and exits, or stays for the cells of a session."""

import atexit
import contextlib
import importlib
import io
import json
import os
import re
import signal
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

from sandgate_runner import channel, ending, figures, notebook, previews, search_path, shell

START_FOLDER = "/mnt/data"
# Where the "spawn" method of multiprocessing finds the code again.
MODULE_FOLDER = "/tmp/.cells"
MODULE_NAME = "sandgate_cell"
HANDOVER_FILE = f"{MODULE_FOLDER}/handover.json"
OPENING_INSTALLS = re.compile(r"(?:(?:[ \t]*(?:#.*)?\n)*[!%]pip3? install .*(?<!\\)(?:\n|\Z))*")


class Runner:
    def __init__(self) -> None:
        figures.watch_pyplot()
        previews.watch_pillow()
        self.shell = shell.make_shell()
        atexit.unregister(self.shell.atexit_operations)
        self.shell.register_magic_function(self.ask_for_restart, "line", "restart")
        self.shell.user_ns["__file__"] = f"{START_FOLDER}/<cell>"
        self.shell.user_ns["__spec__"] = ModuleSpec(MODULE_NAME, None)
        self.cell_count = 0
        self.is_interruptible = False
        self.should_restart = False
        self.replaced: list[str] = []
        # A cell's own wrapper would close the real stream once the next cell had replaced it.
        self.streams: set[object] = set()
        self.rehearse()
        self.own_names = {*self.shell.user_ns, "_exit_code"}

    def rehearse(self) -> None:
        """Has the zygote import and set up what the shell needs on first use."""
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            for source in ("print(1); 1", "%pwd", "1 / 0"):
                self.shell.execute(source, shell.THIS_CELL)

    def ask_for_restart(self, _: str) -> None:
        """The next cell gets a new interpreter, without this one's variables."""
        self.should_restart = True

    def interrupt(self, *_: object) -> None:
        if self.is_interruptible or not channel.is_runner():
            raise KeyboardInterrupt

    def serve(self, job: dict[str, Any] | None = None) -> NoReturn:
        """`job` is the cell that an earlier interpreter of this process has handed over."""
        channel.take()
        signal.signal(signal.SIGINT, self.interrupt)
        search_path.add_working_folder()
        sys.path.append(MODULE_FOLDER)
        sys.argv = [shell.THIS_CELL]
        if job:
            self.take_over(job)
        else:
            channel.announce()
            # While it waits in the pool, it copies the shared pages that every cell writes to.
            self.shell.execute("pass", shell.THIS_CELL)
            job = self.await_job()
            os.chdir(job.get("notebook_in", START_FOLDER))
        if "notebook_in" in job:
            notebook.turn_on()
        while job.get("stay"):
            exit_code = self.run(job)
            ending.flush_files(list(self.shell.user_ns.values()))
            self.streams |= {sys.stdout, sys.stderr}
            if not channel.is_runner():
                os._exit(exit_code)
            channel.send({"type": "done", "exit_code": exit_code})
            job = self.await_job()
        self.run_last(job)

    def await_job(self) -> dict[str, Any]:
        job = channel.receive()
        if job is None:
            os._exit(0)
        for name, value in job.pop("environment").items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        self.cell_count += 1
        if job.get("stay"):
            channel.send({"type": "started", "pid": os.getpid()})
        return job

    def run_last(self, job: dict[str, Any]) -> NoReturn:
        exit_code = 1
        try:
            exit_code = self.run(job)
            ending.finalize(self.shell.user_ns)
        finally:
            # Tearing down pandas and pyplot in the normal way takes 200 ms.
            os._exit(exit_code)

    def run(self, job: dict[str, Any]) -> int:
        outputs = os.environ.get("OUTPUT_DIR", "")
        try:
            try:
                self.is_interruptible = True
                if outputs:
                    os.makedirs(outputs, exist_ok=True)
                exit_code = self.execute(job)
                if not job.get("stay"):
                    ending.join_threads()
                if channel.is_runner():
                    figures.show()
                    if not notebook.is_on:
                        previews.send()
            finally:
                self.is_interruptible = False
        except BaseException as error:
            exit_code = shell.report(error)
        if outputs and channel.is_runner():
            with contextlib.suppress(OSError):  # Only empty folders go.
                if os.getcwd() != outputs:
                    os.rmdir(outputs)
                    os.rmdir(os.path.dirname(outputs))
        return exit_code

    def execute(self, job: dict[str, Any]) -> int:
        name = f"<cell {self.cell_count}>" if job.get("stay") else shell.THIS_CELL
        # They run first and alone, so that the rest can get an interpreter with the new versions.
        opening = OPENING_INSTALLS.match(job["code"])
        if opening and (installs := opening.group()):
            if exit_code := self.shell.execute(installs, name):
                return exit_code
            job["code"] = "\n" * installs.count("\n") + job["code"].removeprefix(installs)
        self.take_in_packages(job)
        with contextlib.suppress(OSError):  # The cell may be the one that frees /tmp.
            os.makedirs(MODULE_FOLDER, exist_ok=True)
            with open(f"{MODULE_FOLDER}/{MODULE_NAME}.py", "wb") as module:
                module.write(job["code"].encode())
        return self.shell.execute(job["code"], name)

    def take_in_packages(self, job: dict[str, Any]) -> None:
        """An imported module cannot be replaced, but an interpreter without variables can."""
        if self.should_restart:
            self.restart(job, {})
        search_path.refresh()
        replaced = search_path.replaced_modules()
        if not replaced or replaced == self.replaced:
            return
        self.replaced = replaced
        made = {
            name: self.shell.user_ns[name] for name in self.shell.user_ns.keys() - self.own_names
        }
        if all(isinstance(value, ModuleType) for value in made.values()):
            self.restart(job, {name: module.__name__ for name, module in made.items()})
        print(
            f"sandgate: this session still uses the earlier version of {', '.join(replaced)}. To "
            "get the installed one, run `%restart` in a cell of its own. Variables are then lost.",
            file=sys.stderr,
        )

    def restart(self, job: dict[str, Any], imports: dict[str, str]) -> NoReturn:
        os.makedirs(MODULE_FOLDER, exist_ok=True)
        with open(HANDOVER_FILE, "w") as file:
            json.dump(job | {"imports": imports, "number": self.cell_count}, file)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        os.set_inheritable(channel.DESCRIPTOR, True)
        start = "from sandgate_runner.cell import resume; resume()"
        os.execv(sys.executable, [sys.executable, "-P", "-c", start])

    def take_over(self, job: dict[str, Any]) -> None:
        self.cell_count = job["number"]
        self.replaced = search_path.replaced_modules()  # Another restart would not change them.
        for name, module in job["imports"].items():
            with contextlib.suppress(Exception):
                self.shell.user_ns[name] = importlib.import_module(module)


def main() -> NoReturn:
    Runner().serve()


def resume() -> NoReturn:
    with open(HANDOVER_FILE) as file:
        job = json.load(file)
    Runner().serve(job)
