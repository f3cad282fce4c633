"""What is done after a cell, so that nothing it wrote is lost, and before the runner exits."""

import atexit
import contextlib
import ctypes
import gc
import io
import sys
import threading
import types
from collections.abc import Iterable
from typing import Any

BUFFERED_FILES = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)

flush_c_files = ctypes.CDLL(None).fflush


def flush_files(objects: Iterable[object]) -> None:
    files: list[Any] = [item for item in objects if type(item) in BUFFERED_FILES]
    for file in (*files, sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            file.flush()
    flush_c_files(None)


def join_threads() -> None:
    vars(threading)["_shutdown"]()
    # Daemon threads are about to lose their variables.
    threading.excepthook = lambda _: None


def finalize(variables: dict[str, Any]) -> None:
    """Lets finalizers run, as at a normal exit, and flushes what is open even then."""
    atexit._run_exitfuncs()
    for name in reversed(list(variables)):
        if not isinstance(variables.get(name), types.ModuleType) and not name.startswith("__"):
            variables[name] = None
    flush_files(gc.get_objects())
    gc.collect()
    flush_c_files(None)
