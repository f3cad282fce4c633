"""The newest models and dated ids are served, each under its own rules."""

from decimal import Decimal

import pytest
from provider_calls import ask, text_of
from standin import Reply
from test_catalogue import cost_of

TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}]
PRICES = {  # Input and output.
    "claude-opus-5-6": (4, 20),
    "claude-sonnet-5-6": (2, 10),
    "gpt-6.3-astra": (8, 40),
    "gpt-6.1-sol": (2, 10),
    "gpt-6-sol": (2, 10),
    "gemini-4-carbon": (4, 20),
    "gemini-4-hydrogen": (1.5, 7.5),
    "gemini-4-neon": (3, 15),
    "gemini-helium": (1.5, 7.5),
    "gemini-pro-latest": (2, 12),
    "gpt-5.5-2026-04-23": (5, 30),
    "gpt-5.4-mini-2026-03-17": (0.75, 4.5),
}


@pytest.mark.parametrize("model", PRICES)
def test_a_new_model_is_served_at_its_price_and_by_its_rules(user, providers, model):
    input_price, output_price = (Decimal(str(price)) for price in PRICES[model])
    assert cost_of(user, providers, model) == 10 * input_price + output_price
    assert providers.requests[0].model == model
    # The stand-in refuses what the vendor refuses of these.
    for effort in ("none", "minimal", "xhigh"):
        providers.queue(Reply("Sunny."))
        reply = ask(user, model, tools=TOOLS, temperature=0, reasoning_effort=effort)
        assert text_of(reply) == "Sunny."


@pytest.mark.parametrize("model", ["claude-opus-5-5", "claude-opus-5-6", "claude-sonnet-5-6"])
def test_a_model_that_cannot_be_forced_is_asked_to_call_the_tool(user, providers, model):
    reply = ask(user, model, tools=TOOLS, tool_choice="required")
    assert reply.headers["x-sandgate-dropped"] == "tool_choice"
    assert "Answer by calling one of your tools." in providers.requests[0].last_text
