"""What one caller's request brings about must not mark a key or pause a model for the others."""

import json

import pytest
from harness import Gateway
from provider_calls import (
    CLAUDE,
    GPT,
    LOCAL,
    NO_POOL,
    ask,
    failure_of,
    request_for,
    spent,
    text_of,
)
from standin import MODELS, Fault, Raw

CONFIG = "[upstream]\nretry_delay_s = 0\nbreaker_failures = 2\nbreaker_cooldown_s = 600\n"


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, stand_in):
    config = NO_POOL + CONFIG + stand_in.compatible_config()
    with Gateway(tmp_path_factory.mktemp("faults"), config, stand_in.env) as running:
        yield running


def refusal(status, **error):
    return Raw(json.dumps({"error": {"message": "Stopped.", **error}}), status)


def in_stream(event):
    return Raw(f"data: {json.dumps(event)}\n\n", content_type="text/event-stream")


def failed_response(code):
    response = {"status": "failed", "error": {"code": code, "message": "Stopped."}}
    return in_stream({"type": "response.failed", "response": response})


FAULTS = {
    "misalignment": (GPT, refusal(403, code="misalignment_policy_violation")),
    "policy in a stream": (GPT, in_stream({"error": {"code": "cyber_policy"}})),
    "policy in a response": (MODELS["responses"], failed_response("bio_policy")),
    "image in a response": (MODELS["responses"], failed_response("failed_to_download_image")),
    "openrouter's filter": (
        MODELS["openrouter"],
        refusal(403, code=403, metadata={"error_type": "content_policy_violation"}),
    ),
    "anthropic's filter": (
        CLAUDE,
        in_stream({"type": "error", "error": {"message": "Blocked by content filtering policy"}}),
    ),
    "image on a local server": (LOCAL, Fault(500, "Failed to load image or audio file")),
    "quoted words of a bad key": (GPT, Fault(400, "Invalid value: 'invalid api key'.")),
    "quoted words of no quota": (CLAUDE, Fault(400, "tools.0.insufficient_quota: not permitted")),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_of_the_request_is_not_retried_and_leaves_no_mark(gateway, user, providers, name):
    model, fault = FAULTS[name]
    providers.responder = lambda _: fault
    for _ in range(3):
        reply = ask(user, model, stream=True, fallbacks=[MODELS["gemini"]])
        is_forwarded_400 = name == "quoted words of a bad key"  # It keeps the provider's own code.
        assert failure_of(reply) == (400, None if is_forwarded_400 else "provider_refused")
    assert (len(providers.requests), spent(user)) == (3, 0)
    state = gateway.admin.call("GET", f"/admin/providers/{model.partition('/')[0]}")
    assert state["health"] == "ok"
    assert all(key["state"] == "ok" for key in state["keys"])


def test_one_accounts_failures_pause_a_model_for_that_account_alone(tmp_path, providers):
    with Gateway(tmp_path, NO_POOL + CONFIG, providers.env) as gateway:
        first, second, third = (gateway.new_user() for _ in range(3))
        model = first.call("POST", "/v1/route", request_for("auto"))["model"]
        providers.queue(Fault(500), Fault(500))
        assert ask(first, model).status_code == 502
        assert failure_of(ask(first, model)) == (503, "provider_unavailable")
        assert second.call("POST", "/v1/route", request_for("auto"))["model"] == model
        assert text_of(ask(second, model))

        providers.responder = lambda _: Fault(500)
        assert [ask(user, model).status_code for user in (first, second)] == [502, 502]
        assert failure_of(ask(third, model)) == (503, "provider_unavailable")
