"""Azure, Bedrock and Vertex: each checks its own rules, and has the maker's stand-in answer."""

import base64
import json
import re
import struct
import zlib
from dataclasses import dataclass
from urllib.parse import unquote

from .cloud_sign_in import SignIns
from .control import KEYS, StandIn
from .playback import JSON
from .server import HttpRequest
from .wire import Refused, encode, require

CLOUD_KEY = "made-up-cloud-key-0123456789"
REGION = "eu-west-1"
PLACE = "/projects/acme-1/locations/global"
OPERATOR = "arn:aws:iam::123456789012:user/operator"
# Some that Claude Code sends, and that Bedrock and Vertex refuse.
REFUSED_BETAS = {"prompt-caching-scope-2026-01-05", "advanced-tool-use-2025-11-20"}
EXCEPTIONS = {"rate_limit_error": "throttlingException"}


@dataclass
class CloudCall:
    cloud: str
    model: str  # As the cloud names it.
    betas: list


class Clouds(StandIn):
    """`requests` has each call as its maker would have got it, and `calls` as the cloud saw it."""

    def __init__(self):
        super().__init__()
        self.sign_ins = SignIns(self.url)

    def reset(self):
        super().reset()
        self.calls = []
        self.cloud_refusals = []
        self.deployments = {}  # The model behind each of Azure's names that is not the model's.
        self.barred_models = set()

    async def _serve(self, http, connection):
        cloud, _, path = http.target[1:].partition("/")
        try:
            if (reply := self.sign_ins.answer(http)) is not None:
                connection.send(200, JSON, reply)
                return
        except Refused as refusal:
            connection.send(400, JSON, encode({"error": str(refusal), "detail": OPERATOR}))
            return
        if not self._is_known(cloud, http):
            _send_error(connection, cloud, 403 if cloud == "bedrock" else 401, "Unknown caller")
            return
        is_json = http.body and "json" in http.headers.get("content-type", "")
        body = json.loads(http.body) if is_json else None
        headers = {n: v for n, v in http.headers.items() if n not in ("x-api-key", "authorization")}
        try:
            name, target = getattr(self, f"_{cloud}")(f"/{path}", headers, body)
        except Refused as refusal:
            if body != {}:  # An empty request is how a sign-in is tested.
                self.cloud_refusals.append(str(refusal))
            _send_error(connection, cloud, 400, str(refusal))
            return
        self.calls.append(CloudCall(cloud, name, _betas(headers)))
        if name in self.barred_models:
            _bar_model(connection, cloud, name)
            return
        maker = target.split("/")[1]
        headers |= {"authorization": f"Bearer {KEYS[maker]}", "x-goog-api-key": KEYS[maker]}
        inner = HttpRequest(http.method, target, headers, encode(body) if is_json else http.body)
        is_framed = path.endswith("-with-response-stream")
        await super()._serve(inner, _Framing(connection) if is_framed else connection)

    def _is_known(self, cloud, http):
        bearer = http.headers.get("authorization", "").removeprefix("Bearer ")
        if cloud == "bedrock":
            return bearer == CLOUD_KEY or self.sign_ins.is_signed(http, REGION)
        key_header = "x-api-key" if "/anthropic/" in http.target else "api-key"
        has_key = cloud == "azure" and http.headers.get(key_header) == CLOUD_KEY
        return has_key or bearer in self.sign_ins.granted[cloud]

    def _azure(self, path, _, body):
        if found := re.fullmatch(r"/openai/deployments/([^/]+)(/[a-z/]+)\?api-version=.+", path):
            return unquote(found[1]), f"/openai/v1{found[2]}"
        require(path.startswith(("/openai/v1/", "/anthropic/v1/")), f"Unknown path {path}")
        name = body["model"] if body else ""
        if body:
            body["model"] = self.deployments.get(name, name)
        return name, path

    def _bedrock(self, path, headers, body):
        found = re.fullmatch(r"/model/([^/]+)/invoke(-with-response-stream)?", path)
        require(found, f"Unknown path {path}")
        name = unquote(found[1])
        model = re.fullmatch(r"(?:global|us|eu)\.anthropic\.(claude-.+?)(?:-v1(?::0)?)?", name)
        require(model, "Invocation of model ID with on-demand throughput isn't supported.")
        require("stream" not in body, "stream: Extra inputs are not permitted")
        headers["anthropic-beta"] = ",".join(body.pop("anthropic_beta", []))
        _read_claude(headers, body, "bedrock-2023-05-31", model[1])
        body["stream"] = bool(found[2])
        return name, "/anthropic/v1/messages"

    def _vertex(self, path, headers, body):
        pattern = rf"/v1(?:beta1)?{PLACE}/publishers/(anthropic|google)/models/([^/:]+):(.+)"
        found = re.fullmatch(pattern, path)
        require(found, f"Unknown path {path}")
        name = unquote(found[2])
        if found[1] == "google":
            return name, f"/gemini/v1beta/models/{name}:{found[3]}"
        verb = "streamRawPredict" if body.get("stream") else "rawPredict"
        require(found[3] == verb, f"The request is one for {verb}")
        is_count = name == "count-tokens"
        model = body.pop("model", "") if is_count else name
        _read_claude(headers, body, "vertex-2023-10-16", model.replace("@", "-"))
        return model, "/anthropic/v1/messages" + "/count_tokens" * is_count


def _betas(headers):
    return [beta for beta in headers.get("anthropic-beta", "").split(",") if beta]


def _read_claude(headers, body, first_version, model):
    versions = {first_version: "2023-06-01", "2026-10-21": "2026-10-21"}
    version = versions.get(body.pop("anthropic_version", None))
    require(version, "Invalid API version")
    require("model" not in body, "model: Extra inputs are not permitted")
    require(not REFUSED_BETAS & set(_betas(headers)), "invalid beta flag")
    require(not re.fullmatch(r"claude-\w+-4-5", model), "This model's id needs its date")
    if not _betas(headers):
        headers.pop("anthropic-beta", None)
    body["model"] = model
    headers["anthropic-version"] = version


def _send_error(connection, cloud, status, message, code=None):
    error = {"code": code or status, "message": message}
    body = {"azure": {"error": error}, "bedrock": {"message": message}}.get(cloud)
    connection.send(status, JSON, encode(body or [{"error": error}]))


def _bar_model(connection, cloud, name):
    status, message, code = {
        "azure": (
            404,
            "The API deployment for this resource does not exist.",
            "DeploymentNotFound",
        ),
        "bedrock": (403, f"User: {OPERATOR} is not authorized to perform: bedrock:InvokeModel", ""),
        "vertex": (404, f"Publisher Model `{PLACE}/{name}` was not found", ""),
    }[cloud]
    _send_error(connection, cloud, status, message, code)


def aws_frame(headers, payload):
    packed = b"".join(
        struct.pack("B", len(name)) + name.encode() + struct.pack(">BH", 7, len(v)) + v.encode()
        for name, v in headers.items()
    )
    frame = struct.pack(">II", 16 + len(packed) + len(payload), len(packed))
    frame += struct.pack(">I", zlib.crc32(frame)) + packed + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


class _Framing:
    """A connection that sends server-sent events as AWS's frames, in small pieces."""

    PIECE = 37

    def __init__(self, connection):
        self._connection = connection
        self._unsent = b""

    def __getattr__(self, name):
        return getattr(self._connection, name)

    def begin_chunks(self, status, _):
        self._connection.begin_chunks(
            status, {"content-type": "application/vnd.amazon.eventstream"}
        )

    def write_chunk(self, data):
        *events, self._unsent = (self._unsent + data).split(b"\n\n")
        frames = b"".join(_frame_of(json.loads(e.partition(b"data: ")[2])) for e in events)
        for start in range(0, len(frames), self.PIECE):
            self._connection.write_chunk(frames[start : start + self.PIECE])


def _frame_of(event):
    if event["type"] == "error":
        name = EXCEPTIONS.get(event["error"]["type"], "serviceUnavailableException")
        headers = {":exception-type": name, ":message-type": "exception"}
        return aws_frame(headers, encode({"message": event["error"]["message"]}))
    if event["type"] == "message_stop":
        event["amazon-bedrock-invocationMetrics"] = {"invocationLatency": 1}
    payload = {"bytes": base64.b64encode(encode(event)).decode(), "p": "abcdefgh"}
    return aws_frame({":event-type": "chunk", ":message-type": "event"}, encode(payload))
