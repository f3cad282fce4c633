"""IPython's shell, made to write for a model: plain text, short tracebacks, and no history."""

import ast
import asyncio
import contextlib
import re
import subprocess
import sys
import traceback
import warnings
from collections.abc import Coroutine
from types import CodeType
from typing import Any

from IPython.core.async_helpers import get_asyncio_loop
from IPython.core.compilerop import CachingCompiler
from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.error import UsageError
from IPython.core.inputtransformer2 import leading_empty_lines
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from sandgate_runner import channel, figures, notebook, results, search_path

THIS_CELL = "<cell>"
INTERRUPTED = 130
OUR_CODE = re.compile(r"/sandgate/|.*/site-packages/IPython/")
PACKAGES_ADVICE = (
    "sandgate: to install a package, run `!pip install NAME`, or name it in the `packages` field "
    "of the request. It stays with the workspace."
)


def tidy(report: traceback.TracebackException) -> None:
    """Leaves out our frames. Only earlier cells keep their numbers."""
    report.stack[:] = [frame for frame in report.stack if not OUR_CODE.match(frame.filename)]
    for place in (*report.stack, report):
        if getattr(place, "filename", None) == Compiler.name:
            place.filename = THIS_CELL
    for inner in (report.__cause__, report.__context__, *(report.exceptions or ())):
        if inner:
            tidy(inner)


def report(error: BaseException) -> int:
    """Says what went wrong as Python itself would, and returns the exit code."""
    if isinstance(error, SystemExit):
        if error.code is None or isinstance(error.code, int):
            return (error.code or 0) & 0xFF
        print(error.code, file=sys.stderr)
        return 1
    if isinstance(error, UsageError):
        print(f"UsageError: {error}", file=sys.stderr)
        return 1
    described = traceback.TracebackException.from_exception(error)
    tidy(described)
    text = "".join(described.format())
    if notebook.is_on and channel.is_runner():
        notebook.send_error(error, text)
    else:
        sys.stderr.write(text)
        if isinstance(error, ModuleNotFoundError):
            print(PACKAGES_ADVICE, file=sys.stderr)
    return INTERRUPTED if isinstance(error, KeyboardInterrupt) else 1


def run_awaiting(cell: Coroutine[Any, Any, Any]) -> Any:
    loop = get_asyncio_loop()
    task = loop.create_task(cell)
    try:
        return loop.run_until_complete(task)
    except KeyboardInterrupt:
        # Otherwise the rest of this cell would run during the next one that awaits.
        task.cancel()
        loop.run_until_complete(asyncio.wait([task]))
        raise


def is_plain_python(source: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(source)
    except (SyntaxError, ValueError):
        return False
    return True


class Compiler(CachingCompiler):
    name = THIS_CELL

    def get_code_name(self, raw_code: str, transformed_code: str, number: int) -> str:
        return self.name


class LastValue(DisplayHook):
    def __call__(self, result: object = None) -> None:
        if result is None or self.shell.is_quiet or figures.is_part_of_a_figure(result):
            return
        self.shell.user_ns["_"] = result
        bundle, _ = self.shell.display_formatter.format(result)
        if bundle:
            bundle |= notebook.data_forms_of(result) if notebook.is_on else {}
            results.publish(bundle, is_main=True)


class Displays(DisplayPublisher):
    def publish(self, data: dict[str, Any], *_: Any, **__: Any) -> None:
        results.publish(data)

    def clear_output(self, wait: bool = False) -> None:
        """What has been written is already on its way."""


class Shell(InteractiveShell):
    is_quiet = False
    exit_code = 0

    def execute(self, source: str, name: str) -> int:
        Compiler.name = name
        self.is_quiet = source.rstrip().endswith(";")
        self.exit_code = 0
        self.run_cell(source)
        return self.exit_code

    def transform_cell(self, raw_cell: str) -> str:
        # A single word such as `ls` may be a magic. IPython's rewriting of the rest could only harm
        # it, by taking the `>>>` out of a docstring.
        if not raw_cell.strip().isidentifier() and is_plain_python(raw_cell):
            return raw_cell
        rest = "".join(leading_empty_lines(raw_cell.splitlines(keepends=True)))
        skipped = raw_cell.count("\n") - rest.count("\n")
        return "\n" * skipped + str(super().transform_cell(rest))

    async def run_code(self, code: CodeType, result: Any = None, *, async_: bool = False) -> bool:
        try:
            outcome = eval(code, self.user_global_ns, self.user_ns)
            if async_:
                await outcome
        except BaseException as error:
            if result is not None:
                result.error_in_exec = error
            self.exit_code = report(error)
            return True
        return False

    def showtraceback(self, exc_tuple: Any = None, *_: Any, **__: Any) -> None:
        if (error := (exc_tuple or sys.exc_info())[1]) is not None:
            self.exit_code = report(error)

    def showsyntaxerror(self, *_: Any, **__: Any) -> None:
        self.showtraceback()

    showindentationerror = showsyntaxerror

    def system(self, command: str) -> None:
        """Runs a `!` line. Unlike IPython's own, it takes a closing `&` and needs no terminal."""
        bash = ["/bin/bash", "-c", self.var_expand(command, depth=1)]
        self.user_ns["_exit_code"] = subprocess.call(bash)
        search_path.refresh()

    def enable_gui(self, gui: str | None = None) -> None:
        """There are no windows."""

    def enable_matplotlib(self, gui: str | None = None) -> tuple[str, str]:
        return "inline", "inline"

    def init_virtualenv(self) -> None:
        """The runtime is the environment."""

    def _tee(self, channel: str) -> contextlib.nullcontext[None]:
        """IPython would keep a copy of all output in memory."""
        return contextlib.nullcontext()


def make_shell() -> Shell:
    config = Config()
    config.HistoryManager.enabled = False
    config.PlainTextFormatter.pprint = False
    shell: Shell = Shell.instance(
        config=config,
        ipython_dir="/tmp/.ipython",
        colors="nocolor",
        cache_size=0,
        compiler_class=Compiler,
        displayhook_class=LastValue,
        display_pub_class=Displays,
        loop_runner=run_awaiting,
    )
    shell.user_ns.update(exit=sys.exit, quit=sys.exit)
    shell.set_hook("show_in_pager", lambda _, data, **__: results.publish(as_bundle(data)))
    # IPython's own advises a restart, which is not needed.
    shell.register_magic_function(lambda line: shell.system(f"pip {line}"), "line", "pip")
    return shell


def as_bundle(page: str | dict[str, Any]) -> dict[str, Any]:
    return {"text/plain": page if isinstance(page, str) else page["text/plain"]}
