"""The pictures that code makes stay within what every vendor takes."""

import base64
import io
import random

import pytest
from PIL import Image, ImageChops, ImageDraw
from provider_calls import CLAUDE
from standin import Call, Reply
from web_client import WebUser


def picture(size, mode="RGB"):
    """Gradients and shapes, for which an encoder uses each of the format's row filters."""
    bands = [Image.linear_gradient("L"), Image.radial_gradient("L"), Image.new("L", (1, 1), 200)]
    image = Image.merge("RGB", [band.resize(size) for band in bands])
    ImageDraw.Draw(image).ellipse((10, 10, size[0] - 10, size[1] - 10), outline="red", width=5)
    return image.convert(mode)


def png_of(image):
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=1)
    return file.getvalue()


def seen(request):
    return [Image.open(io.BytesIO(base64.b64decode(u.partition(",")[2]))) for u in request.media]


def copy_charts(user, providers, png, turns, each=4):
    """In each turn, code makes copies of the picture. Returns the requests that came after code."""
    user.call("PUT", "/v1/workspaces/charts/files/source.bin", content=png)
    messages, after_code = [], []
    for turn in range(turns):
        code = f"for n in $(seq {each}); do cp source.bin {turn}-$n.png; done"
        call = Call("run_code", {"language": "bash", "code": code})
        providers.queue(Reply(calls=[call]), Reply(f"Here is set {turn}."))
        messages.append({"role": "user", "content": "More charts."})
        body = {"model": f"{CLAUDE}:agent", "messages": messages, "workspace": "charts"}
        reply = user.call("POST", "/v1/chat/completions", body)
        messages.append({"role": "assistant", "content": reply["choices"][0]["message"]["content"]})
        after_code.append(providers.requests[-1])
    return after_code


def test_six_turns_of_four_large_charts_all_stay_in_view(user, providers):
    *_, fifth, sixth = copy_charts(user, providers, png_of(picture((3000, 1800), "L")), turns=6)
    assert [image.size for image in seen(sixth)] == [(1500, 900)] * 24
    assert sixth.turns[: len(fifth.turns)] == fifth.turns
    kept = user.get("/v1/workspaces/charts/files/5-4.png").content
    assert Image.open(io.BytesIO(kept)).size == (3000, 1800)


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA"])
def test_a_chart_that_was_made_smaller_shows_the_same(user, providers, mode):
    image = picture((4200, 300), mode)
    (request,) = copy_charts(user, providers, png_of(image), turns=1, each=1)
    (smaller,) = seen(request)
    assert (smaller.mode, smaller.size) == (mode, (1400, 100))
    difference = ImageChops.difference(smaller, image.reduce(3))
    assert max(band.getextrema()[1] for band in difference.split()) <= 1


def test_damaged_pixel_data_does_no_harm(user, providers):
    whole, rng = png_of(picture((2400, 60))), random.Random(14)
    for _ in range(5):
        damaged = bytearray(whole)
        for _ in range(3):
            damaged[rng.randrange(24, len(whole) - 12)] = rng.randrange(256)
        (request,) = copy_charts(user, providers, bytes(damaged), turns=1, each=1)
        assert "status: ok" in request.tool_results[0].text


def test_the_oldest_charts_go_in_one_step_when_there_are_too_many(user, providers):
    with_palette = png_of(picture((2400, 60), "P"))  # This form is not made smaller.
    requests = copy_charts(user, providers, with_palette, turns=7)
    assert [len(request.media) for request in requests] == [4, 8, 12, 16, 20, 4, 8]
    assert "no longer shown" in requests[-1].tool_results[0].text
    assert requests[-1].turns[: len(requests[-2].turns)] == requests[-2].turns


def test_a_chat_goes_on_when_its_photos_pass_claudes_limits(gateway, providers):
    chat = WebUser.new(gateway, credit="50.00").chat()
    photo = png_of(picture((2400, 60)))
    for turn in range(2):
        names = [chat.upload(f"{turn}-{number}.png", photo) for number in range(11)]
        assert chat.ask("Look.", model=CLAUDE, attachments=names)["status"] == "done"
    assert [len(request.media) for request in providers.requests] == [11, 11]
