"""Stands in front of pip, and leads the commands that need a registry to the installer."""

import importlib
import os
import sys

OUR_FOLDER = os.path.dirname(os.path.dirname(__file__))

is_program = sys.argv[0] == "-m" or os.path.basename(sys.argv[0]).startswith("pip")
words = [word for word in sys.argv[1:] if not word.startswith("-")]
needs_registry = words[:1] in (["install"], ["uninstall"], ["download"], ["wheel"])
if is_program and needs_registry and "SANDGATE_PLAIN_TOOLS" not in os.environ:
    # This may be the Python of a virtual environment, which lacks the runtime's libraries.
    python = "/runtime/bin/python"
    command = ["-m", "sandgate_runner.installs.pip_command", sys.executable, *sys.argv[1:]]
    os.execv(python, [python, "-P", *command])

whole_path = sys.path[:]
sys.path[:] = [path for path in whole_path if path != OUR_FOLDER]
del sys.modules[__name__]
try:
    importlib.import_module(__name__)
finally:
    sys.path[:] = whole_path
