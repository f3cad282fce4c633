"""OpenAI's images, audio and moderations, which compatible servers copy.

Of a Reply, they use `text` (the transcript), `usage`, `report_usage`, `delay`, `gate`, `seed` and
the three ways to break off. A partial image, a word or a tenth of a second of speech is one token.
"""

import asyncio
import base64
import email.parser
import email.policy
import json
import math
import re
from dataclasses import dataclass

from .playback import Playback
from .script import Usage
from .wire import Frame, Wire, data_event, encode, in_range, named_event, only_fields, require

IMAGE = b"\x89PNG\r\n\x1a\n" + bytes(range(256))
GRIDS = {"low": 16, "medium": 24, "high": 48, "auto": 48, "xhigh": 64, "max": 96}
TOKENS_PER_INPUT_IMAGE = 1024
SECONDS_OF_OTHER_AUDIO = 5  # Only a WAV file is looked into.
AUDIO_EXTENSIONS = ("flac", "mp3", "mp4", "mpeg", "mpga", "m4a", "ogg", "oga", "wav", "webm", "aac")
AUDIO_TYPES = {
    "mp3": "audio/mpeg",
    **{name: f"audio/{name}" for name in ["opus", "aac", "flac", "wav", "pcm"]},
}
VOICES = [
    "alloy",
    "ash",
    "ballad",
    "coral",
    "echo",
    "fable",
    "onyx",
    "nova",
    "sage",
    "shimmer",
    "verse",
    "marin",
    "cedar",
]
SPEECH_PIECE_BYTES = 4800  # A tenth of a second, in the format pcm.
DONE = Frame(b"data: [DONE]\n\n")


@dataclass
class Upload:
    filename: str
    content_type: str
    content: bytes


def parse_form(content_type, body):
    """A name that ends in [] gives a list."""
    parser = email.parser.BytesParser(policy=email.policy.HTTP)
    message = parser.parsebytes(f"Content-Type: {content_type}\r\n\r\n".encode() + body)
    require(message.is_multipart() and not message.defects, "The form could not be parsed.")
    fields = {}
    for part in message.iter_parts():
        name = part.get_param("name", header="content-disposition")
        content, filename = part.get_payload(decode=True), part.get_filename()
        value = Upload(filename, part.get_content_type(), content) if filename else content.decode()
        if name.endswith("[]"):
            fields.setdefault(name[:-2], []).append(value)
        else:
            require(name not in fields, f"Duplicate parameter: {name}")
            fields[name] = value
    return fields


def speech_for(text):
    """The audio that the stand-in gives: a tenth of a second for each word."""
    return b"".join(
        (word.encode() * SPEECH_PIECE_BYTES)[:SPEECH_PIECE_BYTES] for word in text.split()
    )


class MediaPlayback(Playback):
    async def _reply(self, reply):
        request = self.request
        request.usage = reply.usage or self.wire.count(request, reply)
        self._split_by(reply.seed)
        await asyncio.sleep(reply.delay)
        if request.stream:
            await self._stream(reply, list(self.wire.frames(request, reply)))
        else:
            body = self.wire.whole(request, reply)
            await self._whole(reply, body.encode() if isinstance(body, str) else encode(body))

    def _begin(self):
        self.connection.begin_chunks(200, {"content-type": self.wire.content_type(self.request)})


class MediaWire(Wire):
    playback = MediaPlayback
    preamble_events = 0

    def parse(self, headers, body):
        content_type = headers["content-type"]
        if content_type.startswith("multipart/form-data"):
            return parse_form(content_type, body)
        require(content_type == "application/json", "Unsupported content type.")
        return json.loads(body)

    def read(self, request):
        request.model = request.body["model"]
        request.stream = request.body.get("stream") in (True, "true")

    def content_type(self, request):
        return "text/event-stream" if request.stream else "application/json"

    def failure_event(self):
        error = {"type": "server_error", "message": "The server had an error."}
        return named_event({"type": "error", "error": error}).data


class Images(MediaWire):
    FIELDS = (
        "model prompt n size quality background complexity moderation output_format frame_count "
        "frame_duration_ms output_compression partial_images stream user safety_identifier"
    )
    EDIT_FIELDS = " image images mask markup input_fidelity encrypted_edit_state store"

    def read(self, request):
        super().read(request)
        body = request.body
        request.choices = int(body.get("n") or 1)
        given = body.get("image", body.get("images", []))
        request.inputs = given if isinstance(given, list) else [given]

    def check(self, request):
        body, is_edit = request.body, request.path.endswith("/edits")
        legacy = " response_format style" * (request.provider == "compatible")
        only_fields(body, self.FIELDS + self.EDIT_FIELDS * is_edit + legacy, "request")
        require(0 < len(body["prompt"]) <= 32_000, "prompt: must have 1 to 32000 characters")
        require(1 <= request.choices <= 10, "n: must be between 1 and 10")
        require(body.get("quality", "auto") in GRIDS, "quality: is not supported")
        require(not is_edit or 1 <= len(request.inputs) <= 16, "image: 1 to 16 are required")
        for image in request.inputs:
            if isinstance(image, Upload):
                is_image = re.fullmatch("image/(png|jpeg|webp)", image.content_type)
                require(is_image, f"unsupported mimetype ('{image.content_type}')")
            else:
                only_fields(image, "image_url", "images")  # This account has no files.
        if request.provider == "openai":
            require("gpt-image" in request.model, f"{request.model} makes no images")
            width, height = self._size(request)
            is_valid = width % 16 == height % 16 == 0 and 655_360 <= width * height <= 8_294_400
            require(is_valid and max(width, height) <= 3840, "size: is not supported")

    def _size(self, request):
        size = request.body.get("size", "auto")
        return (1536, 1024) if size == "auto" else tuple(map(int, size.split("x")))

    def _partials(self, request):
        return int(request.body.get("partial_images", 0)) if request.stream else 0

    def count(self, request, reply):
        width, height = self._size(request)
        grid = GRIDS[request.body.get("quality", "auto")]
        cells = grid * round(grid * min(width, height) / max(width, height))
        output = math.ceil(cells * (2_000_000 + width * height) / 4_000_000)
        given = len(request.body["prompt"].split()) + TOKENS_PER_INPUT_IMAGE * len(request.inputs)
        return Usage(
            given * request.choices, (output + 100 * self._partials(request)) * request.choices
        )

    def _usage(self, request, reply, images):
        if not reply.report_usage or request.provider == "compatible":
            return {}
        given, output = (
            n * images // request.choices for n in (request.usage.input, request.usage.output)
        )
        seen = TOKENS_PER_INPUT_IMAGE * len(request.inputs) * images
        details = {"image_tokens": seen, "text_tokens": given - seen}
        usage = {"input_tokens": given, "output_tokens": output, "total_tokens": given + output}
        return {"usage": {**usage, "input_tokens_details": details}}

    def whole(self, request, reply):
        data = [{"b64_json": base64.b64encode(IMAGE).decode()}] * request.choices
        return {"created": 1, "data": data, **self._usage(request, reply, request.choices)}

    def frames(self, request, reply):
        kind = "image_edit" if request.inputs else "image_generation"
        image = {
            "b64_json": base64.b64encode(IMAGE).decode(),
            "created_at": 1,
            "background": "opaque",
            "output_format": "png",
            "quality": request.body.get("quality", "high"),
            "size": "{}x{}".format(*self._size(request)),
        }
        for _ in range(request.choices):
            for index in range(self._partials(request)):
                partial = {"type": f"{kind}.partial_image", "partial_image_index": index}
                yield named_event({**partial, **image}, tokens=1)
            usage = self._usage(request, reply, 1)
            yield named_event({"type": f"{kind}.completed", **image, **usage}, tokens=1)


class Transcriptions(MediaWire):
    FIELDS = "model file prompt response_format temperature"
    MORE_FIELDS = (
        " language languages keywords include stream timestamp_granularities chunking_strategy"
        " known_speaker_names known_speaker_references"
    )

    def read(self, request):
        super().read(request)
        request.stream = request.stream and request.model != "whisper-1"
        self.format = request.body.get("response_format", "json")
        self.is_translation = request.path.endswith("/translations")
        audio = request.body["file"].content
        self.seconds = SECONDS_OF_OTHER_AUDIO
        if audio.startswith(b"RIFF"):
            self.seconds = (len(audio) - 44) / int.from_bytes(audio[28:32], "little")

    def check(self, request):
        only_fields(
            request.body, self.FIELDS + self.MORE_FIELDS * (not self.is_translation), "form"
        )
        upload, model = request.body["file"], request.model
        require(upload.filename.rpartition(".")[2] in AUDIO_EXTENSIONS, "Invalid file format.")
        require(len(upload.content) <= 25 * 2**20, "Maximum content size limit exceeded")
        formats = ["json", "text"] + ["diarized_json"] * model.endswith("diarize")
        if model == "whisper-1" or request.provider == "compatible":
            formats += ["srt", "vtt", "verbose_json"]
        else:
            require(not self.is_translation, f"{model} does not translate")
        require(self.format in formats, f"response_format '{self.format}' is not compatible")

    def count(self, request, reply):
        return Usage(input=round(self.seconds * 10), output=len(reply.text.split()))

    def _usage(self, request, reply):
        if not reply.report_usage or self.is_translation or request.provider == "compatible":
            return {}
        if "4o" not in request.model:
            return {"usage": {"type": "duration", "seconds": math.ceil(self.seconds)}}
        heard, written = request.usage.input, request.usage.output
        usage = {"input_tokens": heard, "output_tokens": written, "total_tokens": heard + written}
        details = {"audio_tokens": heard, "text_tokens": 0}
        return {"usage": {"type": "tokens", **usage, "input_token_details": details}}

    def content_type(self, request):
        is_text = not request.stream and not self.format.endswith("json")
        return "text/plain; charset=utf-8" if is_text else super().content_type(request)

    def whole(self, request, reply):
        text, usage = reply.text, self._usage(request, reply)
        timed = {"text": text, "duration": self.seconds, "segments": [], **usage}
        return {
            "json": {"text": text, **usage},
            "verbose_json": {"language": "english", **timed},
            "diarized_json": {"task": "transcribe", **timed},
            "text": f"{text}\n",
            "srt": f"1\n00:00:00,000 --> 00:00:01,000\n{text}\n\n",
            "vtt": f"WEBVTT\n\n00:00:00.000 --> 00:00:01.000\n{text}\n\n",
        }[self.format]

    def frames(self, request, reply):
        for word in re.findall(r"\s*\S+", reply.text):
            yield data_event({"type": "transcript.text.delta", "delta": word}, tokens=1)
        done = {"type": "transcript.text.done", "text": reply.text}
        yield data_event({**done, **self._usage(request, reply)})
        yield DONE


class Speech(MediaWire):
    def read(self, request):
        request.model = request.body["model"]
        request.stream = True  # The audio comes in pieces, with or without events around them.
        self.has_events = request.body.get("stream_format") == "sse"

    def check(self, request):
        body = request.body
        only_fields(
            body, "model input voice instructions response_format speed stream_format", "request"
        )
        require(0 < len(body["input"]) <= 4096, "input: must have 1 to 4096 characters")
        require(body["voice"] in VOICES, "voice: is not a built-in voice")
        require(body.get("response_format", "mp3") in AUDIO_TYPES, "response_format: is unknown")
        in_range(body, "speed", 0.25, 4)
        require(not self.has_events or "4o" in request.model, "sse is not supported for this model")

    def count(self, request, reply):
        words = len(request.body["input"].split())
        return Usage(input=words, output=3 * words)

    def content_type(self, request):
        audio_type = AUDIO_TYPES[request.body.get("response_format", "mp3")]
        return "text/event-stream" if self.has_events else audio_type

    def frames(self, request, reply):
        for piece in map(speech_for, request.body["input"].split()):
            delta = {"type": "speech.audio.delta", "audio": base64.b64encode(piece).decode()}
            yield data_event(delta, tokens=1) if self.has_events else Frame(piece, tokens=1)
        if self.has_events:
            read, spoken = request.usage.input, request.usage.output
            usage = {"input_tokens": read, "output_tokens": spoken, "total_tokens": read + spoken}
            yield data_event(
                {"type": "speech.audio.done", **({"usage": usage} if reply.report_usage else {})}
            )
            yield DONE


class Moderations(MediaWire):
    CATEGORIES = [
        "harassment",
        "harassment/threatening",
        "hate",
        "hate/threatening",
        "illicit",
        "illicit/violent",
        "self-harm",
        "self-harm/instructions",
        "self-harm/intent",
        "sexual",
        "sexual/minors",
        "violence",
        "violence/graphic",
    ]

    def read(self, request):
        super().read(request)
        given = request.body["input"]
        is_batch = isinstance(given, list) and all(isinstance(item, str) for item in given)
        request.inputs = given if is_batch else [given]

    def check(self, request):
        only_fields(request.body, "model input", "request")

    def count(self, request, reply):
        return Usage()

    def whole(self, request, reply):
        results = [
            {
                "flagged": "hurt" in str(item),
                "categories": {
                    name: name == "violence" and "hurt" in str(item) for name in self.CATEGORIES
                },
                "category_scores": dict.fromkeys(self.CATEGORIES, 1.25e-06),
                "category_applied_input_types": {name: ["text"] for name in self.CATEGORIES},
            }
            for item in request.inputs
        ]
        return {"id": "modr-standin", "model": request.model, "results": results}


MEDIA_ROUTES = [
    (provider, f"POST /v1/{path}", api, wire)
    for provider in ("openai", "compatible")
    for path, api, wire in [
        ("images/(generations|edits)", "images", Images),
        ("audio/(transcriptions|translations)", "transcriptions", Transcriptions),
        ("audio/speech", "speech", Speech),
        ("moderations", "moderations", Moderations),
    ]
]
