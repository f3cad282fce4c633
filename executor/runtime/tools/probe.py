"""Prints, as JSON, what a sandbox has and how it is confined, as seen from inside."""

import json
import os
import platform
import shutil
import subprocess
from importlib import metadata
from pathlib import Path

# Those that a model would not take for granted.
LIBRARIES = (
    "numpy pandas pyarrow duckdb scipy statsmodels scikit-learn sympy networkx matplotlib seaborn "
    "plotly wordcloud pillow opencv-python-headless scikit-image qrcode openpyxl xlsxwriter xlrd "
    "python-docx python-pptx reportlab fpdf2 pypdf pdfplumber pypdfium2 pdf2image img2pdf "
    "beautifulsoup4 lxml jinja2 tabulate pyyaml requests pytest"
)
# Each with Debian's package.
TOOLS = {
    "git": "git",
    "jq": "jq",
    "sqlite3": "sqlite3",
    "make": "make",
    "gcc": "gcc",
    "g++": "g++",
    "curl": "curl",
    "node": "nodejs",
    "npm": "npm",
    "soffice": "libreoffice-writer-nogui libreoffice-calc-nogui libreoffice-impress-nogui",
    "pdftotext": "poppler-utils",
    "ffmpeg": "ffmpeg",
    "rg": "ripgrep",
    "fdfind": "fd-find",
    "bc": "bc",
    "zip": "zip",
    "unzip": "unzip",
    "unrar": "unrar-free",
    "7z": "p7zip-full",
}
FONTS = {
    "NotoSansCJK*": "fonts-noto-cjk",
    "NotoSansDevanagari*": "fonts-noto-core",
    "NotoColorEmoji*": "fonts-noto-color-emoji",
    "Symbola*": "fonts-symbola",
}
FONT_FOLDER = Path("/usr/share/fonts")
GUEST_PROGRAM = "/sandgate/guest"
NAMESPACES = ("user", "mnt", "pid", "net", "ipc", "uts")


def output_of(*command: str) -> str:
    try:
        return subprocess.check_output(command, text=True).strip()
    except (OSError, subprocess.CalledProcessError):
        return ""


def confinement() -> dict[str, object]:
    lines = Path("/proc/self/status").read_text().splitlines()
    status = {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}
    return {
        "namespaces": {name: os.readlink(f"/proc/self/ns/{name}") for name in NAMESPACES},
        "no_capabilities": not any(int(status[key], 16) for key in ("CapPrm", "CapBnd")),
        "no_new_privs": status["NoNewPrivs"] == "1",
        "seccomp": status["Seccomp"] == "2",
        "read_only": all(os.statvfs(path).f_flag & os.ST_RDONLY for path in ("/", "/usr")),
        "no_nesting": Path("/proc/sys/user/max_user_namespaces").read_text().strip() == "0",
        "no_routes": len(Path("/proc/net/route").read_text().splitlines()) <= 1,
    }


def confinement_in_gvisor() -> dict[str, object]:
    """Its /proc has less to say, but the host's kernel would not answer under this release."""
    return {"kernel": platform.release()}


def main() -> None:
    real_tools = os.environ["PATH"].removeprefix("/sandgate/bin:")
    tools = [name for name in TOOLS if shutil.which(name, path=real_tools)]
    lacking = [package for name, package in TOOLS.items() if name not in tools]
    lacking += [package for name, package in FONTS.items() if not any(FONT_FOLDER.rglob(name))]
    report = {
        "python": platform.python_version(),
        "node": output_of("node", "--version").removeprefix("v"),
        "libraries": {name: metadata.version(name) for name in LIBRARIES.split()},
        "tools": tools,
        "lacking": lacking,
        **(confinement_in_gvisor() if os.path.exists(GUEST_PROGRAM) else confinement()),
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main()
