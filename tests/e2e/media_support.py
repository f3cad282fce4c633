"""What the tests of images, audio and moderation share."""

import io
import wave
from decimal import Decimal

import pytest
from harness import Gateway
from paid_requests import entries_of
from standin import NO_RETRIES

MILLION = Decimal(1_000_000)
LOCAL_MODELS = """models = [
  { id = "painter", kind = "image", per_image = 0.02 },
  { id = "listener", kind = "transcription", per_minute = 0.6 },
  { id = "speaker", kind = "speech", per_million_characters = 1000 },
  { id = "narrator", kind = "speech", per_minute = 0.6 },
  { id = "guard", kind = "moderation", input = 1000 },
]
"""


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, stand_in):
    """Has a compatible server, `local`, with a model of each kind."""
    local = f'[providers.local]\nbase_url = "{stand_in.base_url("compatible")}"\n{LOCAL_MODELS}'
    config = NO_RETRIES + local + "[sandbox]\npool_size = 0\n"
    with Gateway(tmp_path_factory.mktemp("gateway"), config, stand_in.env) as running:
        yield running


def wav(seconds):
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as writer:
        writer.setparams((1, 1, 8000, 0, "NONE", ""))
        writer.writeframes(bytes(8000 * seconds))
    return buffer.getvalue()


def last_charge(user):
    """Its kind, its cost, and whether that is an estimate."""
    assert user.held() == 0
    entry = entries_of(user)[0]
    return entry["kind"], Decimal(entry["cost"]), entry["is_estimate"]
