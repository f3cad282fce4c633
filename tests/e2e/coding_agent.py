"""Runs the real Claude Code and Codex, from npm, with a base URL and a key and nothing else.

Both also call their makers' hosts. So each runs in a network namespace of its own, where the only
address that answers is the gateway's.
"""

import contextlib
import shutil
import socket
import subprocess
import sys
import threading
from pathlib import Path

PACKAGES = Path(__file__).parent / "coding_agents" / "node_modules"
TIMEOUT_S = 120
# In the new namespace: bring its loopback up, hand the test a listener there, and run the command.
ENTER = """
import fcntl, os, socket, struct, sys
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
with socket.socket() as listener, socket.socket(fileno=int(sys.argv[1])) as test:
    fcntl.ioctl(listener, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    listener.bind(("127.0.0.1", int(sys.argv[2])))
    listener.listen()
    socket.send_fds(test, [b"."], [listener.fileno()])
os.execvp(sys.argv[3], sys.argv[3:])
"""


def _copy(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def _connect(agent, port):
    with agent, socket.create_connection(("127.0.0.1", port)) as gateway:
        threading.Thread(target=_copy, args=(agent, gateway), daemon=True).start()
        _copy(gateway, agent)


def _relay(listener, port):
    with contextlib.suppress(OSError):
        while True:
            threading.Thread(
                target=_connect, args=(listener.accept()[0], port), daemon=True
            ).start()


class Agent:
    def __init__(self, user, folder):
        self.port = int(user.url.rpartition(":")[2])
        self.project = folder / "project"
        self.home = folder / "home"
        self.project.mkdir()
        self.home.mkdir()
        node = Path(shutil.which("node")).parent
        self.env = {"PATH": f"{node}:/usr/bin:/bin", "HOME": str(self.home)}

    def run(self, *command, typed=""):
        ours, theirs = socket.socketpair()
        offline = ["unshare", "--map-root-user", "--net", sys.executable, "-I", "-S", "-c", ENTER]
        with ours, theirs:
            process = subprocess.Popen(
                [*offline, str(theirs.fileno()), str(self.port), *command],
                cwd=self.project,
                env=self.env,
                pass_fds=[theirs.fileno()],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
            )
            theirs.close()
            handed = socket.recv_fds(ours, 1, 1)[1]
        assert handed, process.communicate()[1]
        with process, socket.socket(fileno=handed[0]) as listener:
            threading.Thread(target=_relay, args=(listener, self.port), daemon=True).start()
            try:
                output, errors = process.communicate(typed, TIMEOUT_S)
            finally:
                process.kill()
                listener.shutdown(socket.SHUT_RDWR)
        assert process.returncode == 0, f"{output}\n{errors}"
        return subprocess.CompletedProcess(command, 0, output, errors)


class ClaudeCode(Agent):
    def __init__(self, user, folder):
        super().__init__(user, folder)
        self.env |= {"ANTHROPIC_BASE_URL": user.url, "ANTHROPIC_AUTH_TOKEN": user.key}

    def ask(self, prompt, model=None, *flags):
        """Nobody is there to approve a tool, so the two that the tests use are allowed."""
        launcher = PACKAGES / "@anthropic-ai" / "claude-code" / "cli-wrapper.cjs"
        named = ["--model", model] if model else []
        allowed = ["--allowedTools", "Bash", "WebSearch"]
        return self.run("node", launcher, "--print", prompt, *named, *flags, *allowed)


class Codex(Agent):
    LAUNCHER = PACKAGES / "@openai" / "codex" / "bin" / "codex.js"

    def __init__(self, user, folder):
        super().__init__(user, folder)
        (self.home / ".codex").mkdir()
        (self.home / ".codex" / "config.toml").write_text(f'openai_base_url = "{user.url}/v1"\n')
        self.run("node", self.LAUNCHER, "login", "--with-api-key", typed=user.key)

    def ask(self, prompt, model=None, *flags):
        named = ["--model", model] if model else []
        return self.run(
            "node", self.LAUNCHER, "exec", "--skip-git-repo-check", *named, *flags, prompt
        )
