"""/v1/images, through OpenAI's SDK."""

import base64
from decimal import Decimal

import openai
import pytest
from media_support import MILLION, gateway, last_charge  # noqa: F401
from paid_requests import entries_of
from sdk_clients import openai_client
from standin import Gate, Reply
from standin.media import IMAGE, Upload

MODEL = "gpt-image-2.6-sunburst"
PHOTO = ("year=2026; café.png", IMAGE[::-1], "image/png")


def price_of(usage):
    details = usage.input_tokens_details
    return (5 * details.text_tokens + 8 * details.image_tokens + 30 * usage.output_tokens) / MILLION


def test_a_request_without_a_model_gets_the_newest_and_pays_for_its_tokens(user, providers):
    reply = openai_client(user).images.generate(prompt="A red kite", background="transparent")
    assert base64.b64decode(reply.data[0].b64_json) == IMAGE
    sent = {"model": "gpt-image-2.6-flare", "prompt": "A red kite", "background": "transparent"}
    assert providers.requests[0].body == sent
    assert last_charge(user) == ("image", price_of(reply.usage), False)
    assert Decimal(str(reply.usage.cost)) == price_of(reply.usage)
    assert reply.sandgate["route"]["model"] == "openai/gpt-image-2.6-flare"


@pytest.mark.parametrize("size", ["1024x1024", "2880x2880", "3840x1280", "auto"])
@pytest.mark.parametrize("quality", ["low", "high", "max"])
def test_the_hold_covers_every_size_and_quality(user, providers, size, quality):
    images = openai_client(user).images
    reply = images.generate(model=MODEL, prompt="A kite", n=10, size=size, quality=quality)
    assert len(reply.data) == 10
    assert last_charge(user)[1] == price_of(reply.usage)


def test_partial_images_arrive_as_they_are_made_and_the_last_has_the_cost(user, providers):
    gate = Gate(after=1)
    providers.queue(Reply(gate=gate, seed=3))
    images = openai_client(user).images
    stream = images.generate(model=MODEL, prompt="A kite", stream=True, partial_images=2, n=2)
    assert next(stream).type == "image_generation.partial_image"
    assert user.held() > 0
    gate.open()
    events = list(stream)
    kinds = [event.type.partition(".")[2] for event in events]
    assert kinds == ["partial_image", "completed", "partial_image", "partial_image", "completed"]
    cost = price_of(events[1].usage) + price_of(events[-1].usage)
    assert last_charge(user) == ("image", cost, False)
    assert Decimal(str(events[-1].usage.cost)) == cost


@pytest.mark.parametrize("stream", [False, True])
def test_an_edit_sends_its_uploads_on_whole(user, providers, stream):
    reply = openai_client(user).images.edit(
        model=f"openai/{MODEL}",
        prompt="Add a hat",
        image=[PHOTO, PHOTO],
        mask=PHOTO,
        stream=stream,
        extra_body={"max_cost": "5", "fallbacks": ["gpt-image-2"]},
    )
    usage = list(reply)[-1].usage if stream else reply.usage
    body, photo = providers.requests[0].body, Upload(PHOTO[0], PHOTO[2], PHOTO[1])
    assert (body["model"], body["image"], body["mask"]) == (MODEL, [photo, photo], photo)
    assert usage.input_tokens_details.image_tokens > 0
    assert last_charge(user) == ("image", price_of(usage), False)


def test_an_edit_takes_the_callers_own_files_and_no_others(gateway, user, providers):  # noqa: F811
    file = openai_client(user).files.create(file=PHOTO, purpose="vision")
    edit = {"model": MODEL, "prompt": "Add a hat", "images": [{"file_id": file.id}]}
    with pytest.raises(openai.NotFoundError):
        openai_client(gateway.new_user()).images.edit(**edit)
    assert providers.requests == []
    openai_client(user).images.edit(**edit)
    url = "data:image/png;base64," + base64.b64encode(PHOTO[1]).decode()
    assert providers.requests[0].body["images"] == [{"image_url": url}]
    assert providers.requests[0].body["store"] is False


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"previous_request_id": "req_of_another_tenant"}, "previous_request_id"),
        ({"store": True}, "store"),
        ({"markup": {"file_id": "file-of-another-tenant"}}, "file_id"),
        ({"output_format": "svg"}, "output_format"),
        ({"n": 11}, "n"),
        ({"n": "10 "}, "n"),
        ({"size": "huge"}, "size"),
        ({"prompt": ""}, "prompt"),
        ({"model": "openai/gpt-4.1-mini"}, "model"),
    ],
)
@pytest.mark.parametrize("is_form", [False, True])
def test_what_is_not_the_callers_or_cannot_be_priced_is_refused(
    user, providers, fields, named, is_form
):
    upload = {"image": PHOTO} if is_form else {"images": [{"image_url": "https://a.example/b.png"}]}
    with pytest.raises(openai.BadRequestError) as refusal:
        openai_client(user).images.edit(model=MODEL, prompt="A hat", **upload, extra_body=fields)
    assert (refusal.value.param, providers.requests) == (named, [])


def test_a_count_that_is_given_twice_is_refused(user, providers):
    twice = user.post("/v1/images/generations", content=b'{"prompt": "A", "n": 1, "n": 10}')
    form = {"data": {"prompt": "A", "n": ["1", "10"]}, "files": {"image": PHOTO}}
    for reply in (twice, user.post("/v1/images/edits", **form)):
        assert (reply.status_code, reply.json()["error"]["param"]) == (400, "n")


def test_a_compatible_server_is_paid_for_each_image(user, providers):
    images = openai_client(user).images
    images.generate(model="local/painter", prompt="A", n=3, size="512x512", response_format="url")
    assert providers.requests[0].body["model"] == "painter"
    assert last_charge(user) == ("image", Decimal("0.06"), False)


def test_images_without_a_count_are_charged_as_their_size_and_quality_usually_are(user, providers):
    providers.queue(Reply(report_usage=False))
    openai_client(user).images.generate(model=MODEL, prompt="Kite", size="1024x1024", quality="low")
    usage = providers.requests[0].usage
    assert last_charge(user) == ("image", (5 * usage.input + 30 * usage.output) / MILLION, True)


@pytest.mark.parametrize("ending", ["cut_after", "reset_after", "error_after"])
def test_a_stream_that_breaks_is_an_error_and_costs_only_what_came(user, providers, ending):
    providers.queue(Reply(**{ending: 1}))
    images = openai_client(user).images
    stream = images.generate(model=MODEL, prompt="Kite", stream=True, partial_images=3)
    assert next(stream).partial_image_index == 0
    with pytest.raises(openai.APIError, match="openai"):
        next(stream)
    assert last_charge(user) == ("image", (5 * 1 + 30 * 100) / MILLION, True)
    assert len(entries_of(user)) == len(providers.requests) == 1
