"""E2B's code interpreter: contexts, each with an interpreter of its own, and running code."""

import asyncio
import contextlib
import os
import shutil
import signal
import subprocess
import uuid

from sandgate_runner import cell

from sandgate_envd import children
from sandgate_envd.calls import HOME, Call, CallError, Fields, absolute
from sandgate_envd.interpreters import Interpreter

LANGUAGES = {"python": "python", "javascript": "javascript", "bash": "bash"}
LANGUAGES |= {"js": "javascript", "typescript": "typescript", "ts": "typescript"}
RESULT_FIELDS = {
    "text/plain": "text",
    "text/html": "html",
    "text/markdown": "markdown",
    "text/latex": "latex",
    "image/svg+xml": "svg",
    "image/png": "png",
    "image/jpeg": "jpeg",
    "application/pdf": "pdf",
    "application/json": "json",
    "application/javascript": "javascript",
    "e2b/data": "data",
}
MAX_CONTEXTS = 64
INTERRUPTS = 10
INTERRUPT_INTERVAL_S = 0.5
ESBUILD_OPTIONS = [
    "--loader=ts",
    "--log-level=error",
    "--sourcefile=cell",
    # A later cell may use what this one only imports.
    '--tsconfig-raw={"compilerOptions": {"preserveValueImports": true}}',
]


def language_named(name: str | None) -> str:
    language = LANGUAGES.get((name or "python").strip().lower())
    if not language:
        served = "python, javascript, typescript and bash"
        raise CallError("invalid_argument", f"Sandgate runs {served}, but not '{name}'")
    return language


def error_event(name: str, value: str, traceback: str = "") -> Fields:
    return {"type": "error", "name": name, "value": value, "traceback": traceback}


def result_event(frame: Fields) -> Fields:
    event = {"type": "result", "is_main_result": bool(frame.get("main"))}
    extra = {}
    for kind, form in frame["data"].items():
        if kind in RESULT_FIELDS:
            event[RESULT_FIELDS[kind]] = form
        else:
            extra[kind] = form
    return event | {"extra": extra} if extra else event


def without_types(code: str) -> str:
    if not shutil.which("esbuild"):
        raise CallError("invalid_argument", "TypeScript needs esbuild on the server")
    command = ["esbuild", *ESBUILD_OPTIONS]
    done = subprocess.run(
        command, input=code, capture_output=True, text=True, timeout=30, check=False
    )
    if done.returncode != 0:
        raise SyntaxError(done.stderr.strip())
    return done.stdout


class Context:
    def __init__(self, language: str, folder: str, python: cell.Runner) -> None:
        self.id = str(uuid.uuid4())
        self.language = language
        self.folder = folder
        self.python = python
        self.turn = asyncio.Lock()
        self.count = 0
        self.interpreter: Interpreter | None = None

    def describe(self) -> Fields:
        return {"id": self.id, "language": self.language, "cwd": self.folder}

    def provide_interpreter(self) -> Interpreter:
        if not self.interpreter or self.interpreter.exit.done():
            language = "javascript" if self.language == "typescript" else self.language
            self.interpreter = Interpreter(language, self.python)
        return self.interpreter

    def end_interpreter(self) -> None:
        if self.interpreter:
            children.signal_group(self.interpreter.pid)
            with contextlib.suppress(ProcessLookupError):  # It may have no group of its own yet.
                if not self.interpreter.exit.done():
                    os.kill(self.interpreter.pid, signal.SIGKILL)
        self.interpreter, self.count = None, 0

    async def execute(self, call: Call, code: str, variables: dict[str, str]) -> None:
        async with self.turn:
            if self.interpreter and self.interpreter.exit.done():
                note = (
                    "sandgate: this context's interpreter had ended, and its variables are gone\n"
                )
                call.send({"type": "stderr", "text": note, "timestamp": 0})
            interpreter = self.provide_interpreter()
            self.count += 1
            call.send({"type": "number_of_executions", "execution_count": self.count})
            interpreter.flush_output()
            interpreter.call = call
            started = asyncio.Event()
            relay = asyncio.create_task(self.relay(interpreter, code, variables, started))
            try:
                await asyncio.shield(relay)
            except asyncio.CancelledError:  # The client has left.
                interpreter.call = None
                await self.interrupt(interpreter, relay, started)
                raise
            finally:
                interpreter.call = None

    async def relay(
        self, interpreter: Interpreter, code: str, variables: dict[str, str], started: asyncio.Event
    ) -> None:
        has_error = False
        with contextlib.suppress(ConnectionError):
            await interpreter.submit(code, self.folder, variables)
            while (frame := await interpreter.next_frame()) is not None:
                kind = frame.get("type")
                if kind == "started":  # The code may be in the middle of its first line by now.
                    started.set()
                    continue
                interpreter.flush_output()
                if kind == "result":
                    interpreter.send(result_event(frame))
                elif kind == "error":
                    has_error = True
                    interpreter.send(frame)
                elif kind == "done":
                    if frame["exit_code"] and not has_error:
                        interpreter.send(error_event("SystemExit", str(frame["exit_code"])))
                    return
                else:
                    interpreter.lines[1].take(b"sandgate: a result was too large to show\n")
                await interpreter.catch_up()
        children.signal_group(interpreter.pid)
        exit_code = await interpreter.exit
        interpreter.flush_output()
        cause = (
            "was killed, perhaps for its memory" if exit_code < 0 else f"exited with {exit_code}"
        )
        interpreter.send(
            error_event("ContextEnded", f"The interpreter {cause}; its variables are gone")
        )
        if self.interpreter is interpreter:
            self.end_interpreter()

    async def interrupt(
        self, interpreter: Interpreter, relay: asyncio.Task[None], started: asyncio.Event
    ) -> None:
        """The runner alone at first, which spares the processes of earlier runs."""
        send_signal = os.kill
        for _ in range(INTERRUPTS):
            if started.is_set() and not interpreter.exit.done():
                send_signal(interpreter.pid, signal.SIGINT)
                send_signal = children.signal_group
            if (await asyncio.wait([relay], timeout=INTERRUPT_INTERVAL_S))[0]:
                return
        children.signal_group(interpreter.pid)
        await relay
        self.interpreter = interpreter  # So that the next run is told of the loss.


class Contexts:
    def __init__(self, python: cell.Runner) -> None:
        self.python = python
        self.by_id: dict[str, Context] = {}
        self.defaults = {name: self.add(name, HOME) for name in ("python", "javascript")}
        self.calls = {
            "execute": self.execute,
            "create_context": self.create,
            "list_contexts": self.list_all,
            "remove_context": self.remove,
            "restart_context": self.restart,
        }

    def add(self, language: str, folder: str) -> Context:
        if len(self.by_id) >= MAX_CONTEXTS:
            raise CallError("invalid_argument", f"a sandbox can have {MAX_CONTEXTS} contexts")
        context = Context(language, folder, self.python)
        self.by_id[context.id] = context
        return context

    def named(self, name: str) -> Context:
        if name not in self.by_id:
            raise CallError("not_found", f"Context {name} not found")
        return self.by_id[name]

    def default_for(self, name: str | None) -> Context:
        language = language_named(name)
        if language not in self.defaults or self.defaults[language].id not in self.by_id:
            self.defaults[language] = self.add(language, HOME)
        return self.defaults[language]

    async def execute(self, call: Call) -> None:
        code, name = call.request["code"], call.request.get("context_id")
        variables = call.environment | (call.request.get("env_vars") or {})
        context = self.named(name) if name else self.default_for(call.request.get("language"))
        try:
            code = without_types(code) if context.language == "typescript" else code
        except SyntaxError as error:
            call.send(error_event("SyntaxError", str(error), str(error)))
        else:
            await context.execute(call, code, variables)
            call.ask_to_save()
        call.send({"type": "end_of_execution"})

    async def create(self, call: Call) -> None:
        language, folder = (
            language_named(call.request.get("language")),
            absolute(call.request.get("cwd")),
        )
        os.makedirs(folder, exist_ok=True)
        call.send(self.add(language, folder).describe())

    async def list_all(self, call: Call) -> None:
        call.send([context.describe() for context in self.by_id.values()])

    async def remove(self, call: Call) -> None:
        self.by_id.pop(self.named(call.request["id"]).id).end_interpreter()
        call.send({})

    async def restart(self, call: Call) -> None:
        self.named(call.request["id"]).end_interpreter()
        call.send({})
