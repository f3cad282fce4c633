"""`build_runtime.py FOLDER LOCK` builds the runtime, a virtual environment, from its lock's text.

`sandgate runtime install` runs this with the interpreter that sandboxes use. FOLDER appears whole
or not at all.
"""

import fcntl
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PLACE_IN_SANDBOX = "/runtime"
STARTUP = """\
import sys; sys.prefix == "/runtime" and sys.path.append("/sandgate/python")
import sys; sys.prefix == "/runtime" and __import__("sandgate_runner.startup")
"""
UNFINISHED = "unfinished-runtime-"
RUNTIME_NAME = rf"(?!{UNFINISHED}).*-[0-9a-f]{{16}}"
# The one before the newest may belong to a server that is still running.
KEPT_RUNTIMES = 2


def check_system(lock: str) -> None:
    served = dict(re.findall(r"^# (python|machines): (.*)$", lock, re.MULTILINE))
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    if version not in served["python"].split():
        sys.exit(
            f"The runtime is for Python {served['python'].replace(' ', ', ')}, and "
            f"{sys.executable} is {version}. Name another in sandbox.python."
        )
    if platform.machine() not in served["machines"].split():
        sys.exit(
            f"The runtime is for {served['machines'].replace(' ', ' and ')}. "
            f"Its libraries are not published for {platform.machine()}."
        )


def run(*command: str | Path, failure: str) -> None:
    if subprocess.run(command, stdout=sys.stderr, check=False).returncode != 0:
        sys.exit(failure)


def build(folder: Path, lock: str) -> None:
    run(sys.executable, "-I", "-m", "venv", folder, failure="Fix: apt-get install python3-venv")
    (folder / "requirements.lock").write_text(lock)
    python = folder / "bin/python"
    pip = ["-I", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-input"]
    pip += ["--require-hashes", "--only-binary=:all:", "--no-deps", "--no-compile", "--no-user"]
    pip += ["--no-cache-dir", f"--requirement={folder}/requirements.lock"]
    run(python, *pip, failure="pip could not install the libraries.")
    # Sandboxes cannot write bytecode, and would compile each module at every import. The few files
    # that do not compile are samples in the libraries' tests.
    compile_all = [str(python), "-I", "-W", "ignore", "-m", "compileall", "-qq", "-j0"]
    subprocess.run([*compile_all, "-x", "/tests/", str(folder / "lib")], check=False)
    list_fonts(folder)
    adapt_to_sandbox(folder)


def list_fonts(folder: Path) -> None:
    """Otherwise each process that draws a chart would first read every font of the system."""
    # Sandboxes do not see the fonts in the operator's home.
    variables = ["env", "-i", f"PATH={os.defpath}", f"HOME={folder}/matplotlib"]
    variables.append(f"MPLCONFIGDIR={folder}/matplotlib")
    python = [f"{folder}/bin/python", "-I", "-c", "import matplotlib.pyplot"]
    run(*variables, *python, failure="matplotlib does not start.")


def adapt_to_sandbox(folder: Path) -> None:
    for script in (folder / "bin").iterdir():
        if not script.is_symlink():
            text = script.read_bytes()
            script.write_bytes(text.replace(bytes(folder), PLACE_IN_SANDBOX.encode()))
    # Unlike PYTHONPATH, this holds whatever options and variables a script is started with.
    (site_folder,) = folder.glob("lib/*/site-packages")
    (site_folder / "sandgate.pth").write_text(STARTUP)


def remove_old(parent: Path) -> None:
    runtimes = [path.parent for path in parent.glob("*/requirements.lock")]
    runtimes = [path for path in runtimes if re.fullmatch(RUNTIME_NAME, path.name)]
    runtimes.sort(key=lambda path: path.stat().st_mtime, reverse=True)
    for path in runtimes[KEPT_RUNTIMES:]:
        path.rename(parent / f"{UNFINISHED}{path.name}")
    for path in parent.glob(f"{UNFINISHED}*"):
        shutil.rmtree(path)


def install(target: Path, lock: str) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    # Held until this process ends, so that a second installation waits for the first.
    fcntl.flock(os.open(target.parent, os.O_RDONLY), fcntl.LOCK_EX)
    if target.exists():
        return
    print(f"Installing the sandbox's libraries in {target}. This takes a minute.", file=sys.stderr)
    scratch = Path(tempfile.mkdtemp(prefix=UNFINISHED, dir=target.parent))
    try:
        scratch.chmod(0o755)
        build(scratch, lock)
        os.sync()
        scratch.rename(target)
    finally:
        remove_old(target.parent)


def main() -> None:
    folder, lock = sys.argv[1:]
    check_system(lock)
    os.umask(0o022)  # Sandboxes run as another user.
    try:
        install(Path(folder), lock)
    except OSError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
