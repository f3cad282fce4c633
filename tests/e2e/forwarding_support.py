"""A small request in each dialect, to a model whose provider speaks it."""

import pytest
from standin import MODELS

CHAT, RESPONSES, MESSAGES = "/v1/chat/completions", "/v1/responses", "/v1/messages"
GPT, CLAUDE = MODELS["openai"], MODELS["anthropic"]
HELLO = [{"role": "user", "content": "Hello"}]
BODIES = {
    CHAT: {"model": GPT, "messages": HELLO},
    RESPONSES: {"model": GPT, "input": HELLO},
    MESSAGES: {"model": CLAUDE, "messages": HELLO, "max_tokens": 2000},
}

every_dialect = pytest.mark.parametrize("path", BODIES)


def post(user, path, /, headers=None, **fields):
    return user.post(path, json={**BODIES[path], **fields}, headers=headers)


def saying(path, *parts):
    return {"input" if path == RESPONSES else "messages": [{"role": "user", "content": parts}]}
