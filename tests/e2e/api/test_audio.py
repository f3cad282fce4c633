"""/v1/audio, through OpenAI's SDK.

Each file in audio/ is five seconds of a tone or of silence, written by ffmpeg.
"""

import base64
import random
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import httpx
import openai
import pytest
from media_support import MILLION, gateway, last_charge, wav  # noqa: F401
from sdk_clients import openai_client, read_events
from standin import Gate, Reply
from standin.media import speech_for

RECORDINGS = {path.name: path.read_bytes() for path in (Path(__file__).parent / "audio").iterdir()}
MINUTE = ("talk.wav", wav(60))
WORDS = "Good morning, everyone."
SCRIPT = "Bonjour à tous"
LOCAL_SECOND = Decimal("0.01")


def transcribe(user, file, **fields):
    return openai_client(user).audio.transcriptions.create(file=file, **fields)


def hold_for(user, providers, file):
    """The seconds that are held for, and those that are charged when the server tells none."""
    gate = Gate()
    providers.queue(Reply(WORDS, gate=gate))
    with ThreadPoolExecutor() as pool:
        call = pool.submit(transcribe, user, file, model="local/listener")
        gate.wait_reached()
        held = user.held()
        gate.open()
        call.result()
    return held / LOCAL_SECOND, last_charge(user)[1] / LOCAL_SECOND


def test_a_transcript_is_charged_by_the_providers_seconds(user, providers):
    providers.queue(Reply(WORDS))
    reply = transcribe(user, MINUTE, model="gpt-transcribe", languages=["en", "fr"])
    body = providers.requests[0].body
    assert (reply.text, body["languages"], body["file"].content) == (WORDS, ["en", "fr"], MINUTE[1])
    assert last_charge(user) == ("transcription", Decimal("0.0045"), False)
    assert reply.usage.cost == 0.0045


@pytest.mark.parametrize("route", ["transcriptions", "translations"])
@pytest.mark.parametrize("form", ["json", "verbose_json", "text", "srt", "vtt"])
def test_every_format_arrives_as_it_was_sent_and_costs_the_same(user, providers, route, form):
    providers.queue(Reply(WORDS))
    audio = getattr(openai_client(user).audio, route).with_raw_response
    raw = audio.create(file=MINUTE, model="whisper-1", response_format=form)
    expected = {"text": f"{WORDS}\n", "srt": f"1\n00:00:00,000 --> 00:00:01,000\n{WORDS}\n\n"}
    text = raw.parse().text if form.endswith("json") else raw.parse()
    assert WORDS in text and text == expected.get(form, text)
    has_count = form == "verbose_json" or (route, form) == ("transcriptions", "json")
    assert last_charge(user) == ("transcription", Decimal("0.006"), not has_count)
    assert raw.headers["x-sandgate-cost"] == "0.006"


def test_a_streamed_transcript_is_charged_by_its_tokens(user, providers):
    gate = Gate(after=1)
    providers.queue(Reply(WORDS, gate=gate, seed=1))
    stream = transcribe(user, MINUTE, model="gpt-4o-transcribe", stream=True)
    assert next(stream).delta == "Good"
    gate.open()
    *_, done = stream
    cost = (6 * done.usage.input_tokens + 10 * done.usage.output_tokens) / MILLION
    assert (done.text, Decimal(str(done.usage.cost))) == (WORDS, cost)
    assert last_charge(user) == ("transcription", cost, False)


def test_a_transcript_that_breaks_off_is_an_error_and_its_audio_is_owed(user, providers):
    providers.queue(Reply(WORDS, cut_after=2))
    with pytest.raises(openai.APIError, match="openai"):
        list(transcribe(user, MINUTE, model="gpt-transcribe", stream=True))
    assert last_charge(user) == ("transcription", Decimal("0.0045"), True)


@pytest.mark.parametrize("name", sorted(RECORDINGS))
def test_the_length_of_each_kind_of_file_is_measured(user, providers, name):
    held, charged = hold_for(user, providers, (name, RECORDINGS[name]))
    assert (5 < held < 9, charged) == (True, 5)


def repeated(name, start, times=100):
    """The file with its packets repeated, while its head still states five seconds."""
    data = RECORDINGS[name]
    return name, data + data[start(data) :] * (times - 1)


def third(mark):
    return lambda data: data.index(mark, data.index(mark, data.index(mark) + 1) + 1)


@pytest.mark.parametrize(
    "file",
    [
        ("empty.wav", wav(0) + bytes(8000 * 500)),
        repeated("cbr.mp3", lambda data: data.index(b"\xff\xf3")),
        repeated("silence.flac", lambda data: data.index(b"\xff\xf8")),
        repeated("opus.ogg", third(b"OggS")),
        repeated("vorbis.ogg", third(b"OggS")),
        repeated("live.webm", lambda data: data.index(b"\x1f\x43\xb6\x75")),
        repeated("fragments.mp4", lambda data: data.index(b"moof") - 4),
    ],
    ids=lambda file: file[0],
)
def test_the_length_that_a_file_states_is_not_believed(user, providers, file):
    held, charged = hold_for(user, providers, file)
    assert 500 <= charged <= held < 560


def test_a_file_that_is_not_understood_is_held_by_its_size(gateway, user, providers):  # noqa: F811
    noise = ("noise.mpeg", random.Random(1).randbytes(100_000))
    assert hold_for(user, providers, noise) == (1002, 2)
    with pytest.raises(openai.APIStatusError, match="could not be measured") as refusal:
        transcribe(gateway.new_user("1.00"), noise, model="local/listener")
    assert refusal.value.status_code == 402


def test_damaged_files_are_held_for_or_refused(user, providers):
    generator = random.Random(14)
    for name, data in sorted({**RECORDINGS, "talk.wav": wav(1)}.items()) * 4:
        damaged = bytearray(data[: generator.randint(len(data) // 2, len(data))])
        for _ in range(8):
            damaged[generator.randrange(4, len(damaged))] = generator.choice([0, 1, 127, 255])
        form = {"data": {"model": "whisper-1"}, "files": {"file": ("a.mp3", bytes(damaged))}}
        providers.queue(Reply(WORDS, report_usage=False))
        assert user.post("/v1/audio/transcriptions", **form).status_code in (200, 402), name


def speak(user, model, **fields):
    speech = openai_client(user).audio.speech.with_streaming_response
    return speech.create(model=model, voice="coral", input=SCRIPT, **fields)


@pytest.mark.parametrize(
    ("model", "cost", "is_estimate"),
    [
        ("tts-1", 15 * len(SCRIPT) / MILLION, False),
        ("gpt-4o-mini-tts", (Decimal("0.6") * 3 + 12 * 9) / MILLION, False),
        ("local/speaker", 1000 * len(SCRIPT) / MILLION, False),
        ("local/narrator", LOCAL_SECOND * Decimal("0.3"), True),
    ],
)
def test_speech_is_relayed_as_it_comes(user, providers, model, cost, is_estimate):
    gate = Gate(after=1)
    providers.queue(Reply(gate=gate))
    with speak(user, model, response_format="pcm") as reply:
        pieces = reply.iter_bytes()
        first = next(pieces)
        gate.open()
        assert first + b"".join(pieces) == speech_for(SCRIPT)
        assert reply.headers["content-type"] == "audio/pcm"
    assert last_charge(user) == ("speech", cost, is_estimate)


def test_speech_as_events_ends_with_its_cost(user, providers):
    body = {"model": "gpt-4o-mini-tts", "voice": "coral", "input": SCRIPT, "stream_format": "sse"}
    *deltas, done, end = [data for _, data in read_events(user.post("/v1/audio/speech", json=body))]
    assert b"".join(base64.b64decode(delta["audio"]) for delta in deltas) == speech_for(SCRIPT)
    assert (Decimal(str(done["usage"]["cost"])), end) == (last_charge(user)[1], "[DONE]")


@pytest.mark.parametrize(
    ("model", "ending"), [("tts-1", "reset_after"), ("gpt-4o-mini-tts", "cut_after")]
)
def test_speech_that_breaks_off_cannot_be_taken_for_whole(user, providers, model, ending):
    providers.queue(Reply(**{ending: 1}))
    with pytest.raises(httpx.RemoteProtocolError):
        user.post("/v1/audio/speech", json={"model": model, "voice": "coral", "input": SCRIPT})
    assert last_charge(user)[1] > 0


@pytest.mark.parametrize("voice", [{"id": "voice_1234"}, "voice_1234"])
def test_a_voice_of_the_providers_account_cannot_be_named(user, providers, voice):
    with pytest.raises(openai.BadRequestError, match="built-in voice"):
        openai_client(user).audio.speech.create(model="tts-1", voice=voice, input=SCRIPT)
    assert providers.requests == []
