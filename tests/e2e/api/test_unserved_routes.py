"""Every call of the vendors' SDKs is served, or gets a 4xx that says that it is not."""

import re
from pathlib import Path

import anthropic
import openai
import pytest
from sdk_clients import anthropic_client, openai_client

METHODS = {
    "_get": "GET",
    "_get_api_list": "GET",
    "_post": "POST",
    "_put": "PUT",
    "_patch": "PATCH",
    "_delete": "DELETE",
}


def calls_of(sdk):
    """The method and path of each request in the SDK's source."""
    pattern = r'self\.(\w+)\(\s*(?:path_template\(\s*)?f?"(/[^"?]*)'
    for source in (Path(sdk.__file__).parent / "resources").rglob("*.py"):
        for function, path in re.findall(pattern, source.read_text()):
            if function in METHODS:
                yield METHODS[function], re.sub(r"\{\w+\}", "x1", path)


@pytest.mark.parametrize("sdk", [openai, anthropic], ids=["openai", "anthropic"])
def test_no_route_of_an_sdk_is_unknown(user, providers, sdk):
    is_openai = sdk is openai
    headers = {} if is_openai else {"anthropic-version": "2023-06-01"}
    served = [
        (method.upper(), re.sub(r"\{\w+\}", "x1", path))
        for path, item in user.call("GET", "/openapi.json")["paths"].items()
        for method in item
    ]
    calls = {(method, "/v1" * is_openai + path) for method, path in calls_of(sdk)}
    assert len(calls) > 150
    for method, path in sorted(calls - set(served)):
        reply = user.request(method, path, headers=headers)
        body = reply.json()
        assert reply.status_code == 404, (method, path)
        assert body["error"]["message"].startswith("Sandgate does not serve "), (method, path)
        assert body.get("type") == (None if is_openai else "error")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_sdks_raise_their_own_errors_with_what_to_use_instead(user, providers):
    gpt, claude = openai_client(user), anthropic_client(user)
    with pytest.raises(openai.NotFoundError, match="Use /v1/chat/completions") as refusal:
        gpt.completions.create(model="gpt-3.5-turbo-instruct", prompt="Once")
    assert refusal.value.code == "unsupported_route"
    with pytest.raises(openai.NotFoundError, match="image variations"):
        gpt.images.create_variation(image=("a.png", bytes(3_000_000)))
    with pytest.raises(openai.NotFoundError, match="stored chat completions"):
        gpt.chat.completions.list()
    with pytest.raises(anthropic.NotFoundError, match="does not serve batches"):
        claude.messages.batches.create(requests=[])
    with pytest.raises(anthropic.NotFoundError, match="does not serve skills"):
        claude.beta.skills.list()


def test_other_wrong_requests_keep_their_errors(user):
    assert user.get("/v1/nothing").json()["error"]["code"] == "unknown_route"
    assert user.put("/v1/chat/completions").status_code == 405
