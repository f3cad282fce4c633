"""The stand-in as a test holds it: its addresses, its script and what it saw."""

import asyncio
import re
import time
from collections import deque

from .chat import Chat
from .chat_vendors import DeepSeekChat, OpenAiChat, OpenRouterChat
from .counts import COUNT_ROUTES
from .embeddings import GeminiEmbeddings, OpenAiEmbeddings
from .gemini import Gemini
from .media import MEDIA_ROUTES
from .messages import Messages
from .playback import JSON, Playback
from .received import Received
from .responses import Responses
from .script import Fault, Reply, Usage
from .server import Server
from .wire import Memory, Refused, encode

# What follows the host in the base URL that each vendor's SDK takes.
BASE_PATHS = {
    "openai": "/v1",
    "anthropic": "",
    "gemini": "",
    "deepseek": "",
    "openrouter": "/api/v1",
    "compatible": "/v1",
}
VENDORS = [name for name in BASE_PATHS if name != "compatible"]
# Any longer key that starts like one of these is good too.
KEYS = {name: f"sk-standin-{name}-made-up" for name in BASE_PATHS}
# One model of the catalogue for each wire format.
MODELS = {
    "openai": "openai/gpt-4.1-mini",
    "responses": "openai/gpt-5-pro",
    "anthropic": "anthropic/claude-haiku-4-5",
    "gemini": "gemini/gemini-3.5-flash",
    "deepseek": "deepseek/deepseek-v4-pro",
    "openrouter": "openrouter/anthropic/claude-haiku-4.5",
}
# A section of the gateway's config, under which one scripted fault is one failed call.
NO_RETRIES = "[upstream]\nmax_attempts = 1\nbreaker_failures = 0\n"

ROUTES = [
    ("openai", r"POST /v1/chat/completions", "chat", OpenAiChat),
    ("openai", r"POST /v1/responses", "responses", Responses),
    ("openai", r"POST /v1/embeddings", "embeddings", OpenAiEmbeddings),
    ("openai", r"GET /v1/models", "models", None),
    ("anthropic", r"POST /v1/messages", "messages", Messages),
    ("anthropic", r"GET /v1/models", "models", None),
    ("gemini", r"POST /v1beta/models/[^/:]+:(streamG|g)enerateContent", "generate", Gemini),
    ("gemini", r"POST /v1beta/models/[^/:]+:batchEmbedContents", "embeddings", GeminiEmbeddings),
    ("gemini", r"GET /v1beta/models", "models", None),
    ("deepseek", r"POST (/v1)?/chat/completions", "chat", DeepSeekChat),
    ("deepseek", r"GET (/v1)?/models", "models", None),
    ("openrouter", r"POST /api/v1/chat/completions", "chat", OpenRouterChat),
    ("openrouter", r"POST /api/v1/embeddings", "embeddings", OpenAiEmbeddings),
    ("openrouter", r"GET /api/v1/key", "models", None),
    ("compatible", r"POST /v1/chat/completions", "chat", Chat),
    ("compatible", r"POST /v1/embeddings", "embeddings", OpenAiEmbeddings),
    ("compatible", r"GET /v1/models", "models", None),
    *COUNT_ROUTES,
    *MEDIA_ROUTES,
]


def wait_until(condition, timeout=30):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition did not come true in time"
        time.sleep(0.02)
    return value


class StandIn:
    """Every provider, on one loopback port. `tls` is a server's ssl.SSLContext.

    A request that passes the rules takes the first queued action that is meant for it. When there
    is none, `responder(request)` gives the action; it runs on the server's thread, so it must not
    block. With `strict` off, the rules are not checked.
    """

    def __init__(self, tls=None):
        self.in_flight = 0
        self.reset()
        self._server = Server(self._serve, tls)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.port}"

    def reset(self):
        """Forgets the script and the requests, for the next test."""
        self.requests = []
        self.responder = lambda request: Reply("Hello from the stand-in.")
        self.strict = True
        self.revoked_keys = set()
        self._queue = deque()
        self._memory = Memory()

    def base_url(self, provider):
        return f"{self.url}/{provider}{BASE_PATHS[provider]}"

    def env_for(self, *providers):
        env = {}
        for provider in providers:
            env[f"{provider.upper()}_API_KEY"] = KEYS[provider]
            env[f"SANDGATE_{provider.upper()}_BASE_URL"] = self.base_url(provider)
        return env

    @property
    def env(self):
        return self.env_for(*VENDORS)

    def compatible_config(self, name="local", model="tiny"):
        """A compatible server with the model `name/model`, at 1 and 2 credits a million tokens."""
        return (
            f'[providers.{name}]\nbase_url = "{self.base_url("compatible")}"\n'
            f'models = [{{ id = "{model}", input = 1, output = 2 }}]\n'
        )

    def queue(self, *actions, provider=None):
        self._queue.extend((provider, action) for action in actions)

    @property
    def served(self):
        """The summed usage of the answers that were sent whole."""
        return sum((r.usage for r in list(self.requests) if r.completed and r.usage), Usage())

    @property
    def refusals(self):
        return [request.refusal for request in list(self.requests) if request.refusal]

    @property
    def connections(self):
        """How many were ever accepted."""
        return self._server.accepted

    @property
    def open_connections(self):
        return len(self._server.open)

    def drop_connections(self):
        self._server.drop_connections()

    def close(self):
        self._server.stop()
        assert not self._server.crashes, "the stand-in failed:\n" + self._server.crashes[0]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    async def _serve(self, http, connection):
        provider, _, rest = http.target[1:].partition("/")
        request = Received(provider, "", f"/{rest}", http.headers, {}, connection.number)
        request.key = _key_of(request)
        request.api, wire_class = _route(provider, http.method, request.path)
        wire = wire_class(self._memory) if wire_class else None
        fault = self._admit(request, wire, http.body)
        self.requests.append(request)
        playback = getattr(wire, "playback", Playback)(connection, wire, request)
        if fault:
            playback.send_fault(fault)
            return
        if request.api == "models":
            connection.send(200, JSON, encode({"object": "list", "data": [], "models": []}))
            return
        self.in_flight += 1
        try:
            await playback.play(self._next_action(request))
        except asyncio.CancelledError:
            request.client_left = True
            raise
        finally:
            self.in_flight -= 1

    def _admit(self, request, wire, body):
        """Reads the request, and returns the fault with which the provider refuses it, if any."""
        if not request.api:
            request.refusal = f"Unknown path {request.path}"
            return Fault(404, request.refusal)
        is_known = request.key.startswith(KEYS[request.provider])
        is_keyless = request.provider == "compatible" and not request.key
        if request.key in self.revoked_keys or not (is_known or is_keyless):
            return Fault(kind="bad_key")
        if wire is None:
            return None
        try:
            request.body = wire.parse(request.headers, body)
            wire.read(request)
            if self.strict:
                wire.check(request)
        except Refused as refusal:
            request.refusal = str(refusal)
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            request.refusal = f"Malformed request: {error!r}"
        return Fault(400, request.refusal) if request.refusal else None

    def _next_action(self, request):
        for position, (provider, action) in enumerate(list(self._queue)):
            if provider in (None, request.provider):
                del self._queue[position]
                return action
        return self.responder(request)


def _key_of(request):
    if request.provider == "gemini":
        return request.headers.get("x-goog-api-key", "")
    if request.provider == "anthropic" and "x-api-key" in request.headers:
        return request.headers["x-api-key"]
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    return key if scheme == "Bearer" else ""


def _route(provider, method, path):
    line = f"{method} {path.partition('?')[0]}"
    for owner, pattern, api, wire_class in ROUTES:
        if owner == provider and re.fullmatch(pattern, line):
            return api, wire_class
    return "", None
