"""How OpenAI, DeepSeek and OpenRouter differ in Chat Completions."""

from dataclasses import replace

from . import openai_rules
from .chat import DONE, Chat, parts_of
from .hosted import Search, billed
from .wire import data_event, matches, only_fields, require, sign

OPENAI_FIELDS = """model messages audio frequency_penalty logit_bias logprobs max_completion_tokens
    max_tokens metadata modalities n parallel_tool_calls prediction presence_penalty
    prompt_cache_key prompt_cache_options prompt_cache_retention reasoning_effort response_format
    safety_identifier seed service_tier stop store stream stream_options temperature tool_choice
    tools top_logprobs top_p user verbosity web_search_options moderation functions function_call"""
OPENAI_MESSAGE_FIELDS = (
    "role content name refusal tool_calls tool_call_id audio annotations function_call parsed"
)
OPENAI_PART_FIELDS = "type text refusal image_url file input_audio prompt_cache_breakpoint"


def _assistant_messages(request):
    return [message for message in request.body["messages"] if message["role"] == "assistant"]


def _call_ids(message):
    return [call["id"] for call in message.get("tool_calls") or []]


class OpenAiChat(Chat):
    roles = (*Chat.roles, "developer")
    cap_fields = ("max_completion_tokens", "max_tokens")
    reasoning_field = None
    tool_types = ("function", "custom")

    def read(self, request):
        super().read(request)
        if "-search" in request.model:
            request.hosted["web_search"] = request.body.get("web_search_options") or {}

    def envelope_fields(self, request, answer):
        return {"service_tier": openai_rules.served_tier(request, answer)}

    def is_thinking(self, request):
        return openai_rules.is_reasoning(request.model, request.body.get("reasoning_effort"))

    def check(self, request):
        super().check(request)
        body = request.body
        only_fields(body, OPENAI_FIELDS, "request")
        require(len(request.stop) <= 4, "stop: at most 4 sequences")
        is_known = body.get("service_tier") in openai_rules.SERVICE_TIERS
        require(is_known, "service_tier: Invalid value")
        can_search = request.hosted or "web_search_options" not in body
        require(can_search, "Web search options not supported with this model.")
        is_few = len(request.tools) <= openai_rules.MAX_CHAT_TOOLS
        require(is_few, "Invalid 'tools': array too long. Expected a maximum length of 128.")
        openai_rules.check_media(request)
        has_tools = bool(request.tools)
        require(has_tools or "parallel_tool_calls" not in body, "parallel_tool_calls: needs tools")
        self._check_model(request)
        self._check_formats(request)
        for message in body["messages"]:
            self._check_content(message)

    @staticmethod
    def _check_model(request):
        body, model = request.body, request.model
        require(not matches(r".*-(pro|codex).*", model), "This model is only in v1/responses.")
        if openai_rules.can_reason(model):
            require("max_tokens" not in body, "Unsupported parameter: 'max_tokens'.")
        if matches(r"o3|o4-mini", model):
            require(not request.stop, "Unsupported parameter: 'stop'.")
        effort = body.get("reasoning_effort")
        require(effort != "max", "Unsupported value: 'reasoning_effort' does not support 'max'.")
        openai_rules.check_reasoning(request, effort)
        version = openai_rules.gpt_version(model)
        reasons = effort != "none" if version >= (5, 6) else effort not in (None, "none")
        require(
            not (request.tools and version >= (5, 4) and reasons),
            "Function tools with reasoning_effort are not supported in /v1/chat/completions.",
        )

    @staticmethod
    def _check_formats(request):
        for tool in request.body.get("tools") or []:
            only_fields(tool, f"type {tool['type']}", "tools")
            if tool["type"] == "function":
                openai_rules.check_parameters(tool["function"])
        output = request.body.get("response_format") or {"type": "text"}
        if output["type"] == "json_object":
            openai_rules.check_mentions_json(request)
        if output["type"] == "json_schema":
            is_named = matches(openai_rules.TOOL_NAME, output["json_schema"].get("name"))
            require(is_named, "response_format.json_schema.name: is required")
            if output["json_schema"].get("strict"):
                openai_rules.check_strict_schema(request.schema)

    @staticmethod
    def _check_content(message):
        only_fields(message, OPENAI_MESSAGE_FIELDS, "messages")
        for call_id in _call_ids(message):
            require(len(call_id) <= openai_rules.MAX_CALL_ID, "tool_calls: the id is too long")
        for part in parts_of(message):
            only_fields(part, OPENAI_PART_FIELDS, "content")
            if part["type"] == "file" and "file_id" not in part["file"]:
                is_inline = part["file"].get("file_data", "").startswith("data:")
                require(is_inline, "file.file_data: must be a data URL")
                require(part["file"].get("filename"), "file.filename: is required")


class DeepSeekChat(Chat):
    """It ignores `max_completion_tokens`, as the real one may, so that leaves output uncapped."""

    def is_thinking(self, request):
        default = "disabled" if request.model == "deepseek-chat" else "enabled"
        return (request.body.get("thinking") or {"type": default})["type"] == "enabled"

    def check(self, request):
        super().check(request)
        body = request.body
        require(request.choices == 1, "Invalid n value (currently only n = 1 is supported)")
        require(len(request.tools) <= 128, "Invalid 'tools': expected a maximum length of 128.")
        effort = body.get("reasoning_effort")
        require(effort in (None, "low", "high", "max"), f"reasoning_effort: unknown {effort}")
        output = (body.get("response_format") or {"type": "text"})["type"]
        require(output in ("text", "json_object"), "This response_format type is unavailable now")
        if output == "json_object":
            openai_rules.check_mentions_json(request)
        kinds = ("text", "image_url") if request.model == "deepseek-flash" else ("text",)
        for message in body["messages"]:
            for part in parts_of(message):
                require(part["type"] in kinds, f"unknown variant `{part['type']}`, expected `text`")
        if request.thinking and request.tools:
            is_free = request.tool_choice in ("auto", "none")
            require(is_free, "Thinking mode does not support this tool_choice")
            self._check_reasoning_is_back(request)

    def _check_reasoning_is_back(self, request):
        problem = "The `reasoning_content` in the thinking mode must be passed back to the API."
        for message in _assistant_messages(request):
            returned = message.get("reasoning_content")
            require(isinstance(returned, str), problem)
            for call_id in _call_ids(message):
                require(self.memory.state_of(request, call_id) in (None, returned), problem)

    def billable(self, usage):
        missed = usage.total_input - usage.cache_read
        return replace(usage, input=missed, cache_write=0, cache_write_1h=0)

    def usage_json(self, request, usage):
        return {
            **super().usage_json(request, usage),
            "prompt_tokens_details": {"cached_tokens": usage.cache_read},
            "prompt_cache_hit_tokens": usage.cache_read,
            "prompt_cache_miss_tokens": usage.input,
        }

    def _remember(self, request, answer):
        if answer.reasoning:
            self.memory.remember(request, answer.calls, "".join(answer.reasoning))

    def message(self, request, answer):
        self._remember(request, answer)
        message = super().message(request, answer)
        message["content"] = message["content"] or ""
        for index, call in enumerate(message.get("tool_calls", [])):
            call["index"] = index
        return message

    def deltas(self, request, answer):
        self._remember(request, answer)
        return super().deltas(request, answer)

    def closing_chunks(self, request, answer):
        choice = {"index": 0, "delta": {"content": ""}, "finish_reason": answer.finish}
        usage = self.usage_json(request, answer.usage) if answer.report_usage else None
        yield {"choices": [choice], "usage": usage}

    def failure_event(self):
        choice = {"index": 0, "delta": {}, "finish_reason": "insufficient_system_resource"}
        return data_event({"choices": [choice]}).data + DONE.data


class OpenRouterChat(Chat):
    roles = OpenAiChat.roles
    cap_fields = ("max_tokens", "max_completion_tokens")
    reasoning_field = "reasoning"
    keep_alive = b": OPENROUTER PROCESSING\n\n"

    def read_hosted_tool(self, request, tool):
        require(tool["type"].startswith("openrouter:"), f"tools: unknown type {tool['type']}")
        request.hosted[tool["type"].removeprefix("openrouter:")] = tool.get("parameters") or {}

    def is_thinking(self, request):
        asked = request.body.get("reasoning")
        if asked is None:
            return not request.model.startswith("anthropic/")
        return asked.get("effort") != "none" and asked.get("enabled", True)

    def check(self, request):
        super().check(request)
        require("/" in request.model, f"{request.model} is not a valid model ID")
        asked = request.body.get("reasoning") or {}
        has_both = "effort" in asked and "max_tokens" in asked
        require(not has_both, "Only one of reasoning.effort and reasoning.max_tokens can be given")
        hosts = request.body.get("provider", {})
        require(hosts.get("data_collection") in (None, "allow", "deny"), "invalid data_collection")
        for unit, price in hosts.get("max_price", {}).items():
            is_known = unit in ("prompt", "completion", "request", "image", "audio")
            require(is_known and float(price) >= 0, f"provider.max_price.{unit}: invalid")
        for message in _assistant_messages(request):
            self._check_details(request, message)

    def _check_details(self, request, message):
        details = message.get("reasoning_details") or []
        signatures = [detail.get("signature") for detail in details]
        for detail in details:
            if signature := detail.get("signature"):
                is_valid = signature == sign("openrouter", detail.get("text", ""))
                is_valid |= self.memory.was_replayed(signature)
                require(is_valid, "Invalid `signature` in `thinking` block")
        for call_id in _call_ids(message):
            issued = self.memory.state_of(request, call_id)
            require(issued is None or issued in signatures, "reasoning_details must be passed back")

    def usage_json(self, request, usage):
        counts = {**super().usage_json(request, usage), "cost": float(request.cost)}
        if request.uses:
            searches = billed(request.uses, Search)
            counts["server_tool_use_details"] = {"web_search_requests": searches}
        return {**counts, "is_byok": False}

    def _signature(self, request, answer):
        signature = sign("openrouter", "".join(answer.reasoning))
        self.memory.remember(request, answer.calls, signature)
        return signature

    def message(self, request, answer):
        message = super().message(request, answer)
        if answer.reasoning:
            signature = self._signature(request, answer)
            message["reasoning_details"] = _details(text=message["reasoning"], signature=signature)
        return message

    def reasoning_deltas(self, request, answer):
        for token in answer.reasoning:
            yield {"reasoning": token, "reasoning_details": _details(text=token)}, 1
        if answer.reasoning:
            yield {"reasoning_details": _details(signature=self._signature(request, answer))}, 0

    def deltas(self, request, answer):
        for delta, tokens in super().deltas(request, answer):
            yield {"role": "assistant", "content": "", **delta}, tokens

    def closing_chunks(self, request, answer):
        choice = {
            "index": 0,
            "delta": {"role": "assistant", "content": ""},
            "finish_reason": answer.finish,
            "native_finish_reason": answer.finish,
        }
        yield {"choices": [choice]}
        if answer.report_usage:
            yield {"choices": [choice], "usage": self.usage_json(request, answer.usage)}

    def failure_event(self):
        choice = {"index": 0, "delta": {"content": ""}, "finish_reason": "error"}
        error = {"code": 502, "message": "Provider returned error"}
        return data_event({"error": error, "choices": [choice]}).data + DONE.data


def _details(**fields):
    return [{"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0, **fields}]
