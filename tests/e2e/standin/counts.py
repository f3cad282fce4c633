"""The routes that take a model's request and give no answer to it: token counts and compaction."""

import secrets
import time

from .messages import Messages
from .responses import Responses
from .wire import only_fields, sign

COUNTED_BY_ANTHROPIC = """model messages system tools tool_choice thinking output_config
    cache_control context_management speed"""
COUNTED_BY_OPENAI = """model input instructions parallel_tool_calls previous_response_id reasoning
    text tool_choice tools truncation conversation"""
COMPACTED = """model input instructions previous_response_id prompt_cache_key service_tier tools
    parallel_tool_calls reasoning text"""


class MessagesCount(Messages):
    def check(self, request):
        only_fields(request.body, COUNTED_BY_ANTHROPIC, "request")

    def whole(self, request, answer):
        return {"input_tokens": answer.usage.total_input}


class ResponsesCount(Responses):
    def check(self, request):
        only_fields(request.body, COUNTED_BY_OPENAI, "request")

    def whole(self, request, answer):
        return {"object": "response.input_tokens", "input_tokens": answer.usage.total_input}


class Compaction(Responses):
    def check(self, request):
        only_fields(request.body, COMPACTED, "request")

    def whole(self, request, answer):
        item = {"type": "compaction", "id": f"cmp_{secrets.token_hex(12)}"}
        return {
            "id": f"resp_{secrets.token_hex(12)}",
            "object": "response.compaction",
            "created_at": int(time.time()),
            "output": [item | {"encrypted_content": sign(request.body["input"])}],
            "usage": super().whole(request, answer)["usage"],
        }


COUNT_ROUTES = [
    ("anthropic", r"POST /v1/messages/count_tokens", "count", MessagesCount),
    ("openai", r"POST /v1/responses/input_tokens", "count", ResponsesCount),
    ("openai", r"POST /v1/responses/compact", "compact", Compaction),
]
