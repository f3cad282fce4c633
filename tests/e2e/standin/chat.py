"""Chat Completions, as any compatible server speaks it. chat_vendors.py has the differences."""

import secrets
import time
from dataclasses import replace

from .hosted import web_citations
from .openai_rules import TOOL_NAME, check_tool_choice
from .received import ToolResult
from .script import Call
from .wire import Frame, Refused, Wire, data_event, in_range, matches, parse_arguments, require

DONE = Frame(b"data: [DONE]\n\n")


def parts_of(message):
    content = message.get("content")
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _text_of(message):
    return "\n".join(part["text"] for part in parts_of(message) if part["type"] == "text")


def _media_url(part):
    if part["type"] == "image_url":
        return part["image_url"]["url"]
    if part["type"] == "file":
        return part["file"].get("file_data", "")
    if part["type"] != "input_audio":
        return part["type"]
    audio = part["input_audio"]
    return f"data:audio/{audio['format']};base64,{audio['data']}"


def _chosen(choice):
    chosen = choice[choice["type"]]
    return chosen["mode"] if choice["type"] == "allowed_tools" else chosen["name"]


class Chat(Wire):
    tool_types = ("function",)
    roles = ("system", "user", "assistant", "tool")
    cap_fields = ("max_tokens",)
    reasoning_field = "reasoning_content"

    def read(self, request):
        body = request.body
        request.model = body["model"]
        request.stream = bool(body.get("stream"))
        request.cap = next((body[name] for name in self.cap_fields if body.get(name)), None)
        request.choices = body.get("n") or 1
        stop = body.get("stop") or []
        request.stop = [stop] if isinstance(stop, str) else stop
        tools = body.get("tools") or []
        functions = [tool[tool["type"]] for tool in tools if tool["type"] in self.tool_types]
        for tool in tools:
            if tool["type"] not in self.tool_types:
                self.read_hosted_tool(request, tool)
        request.tools = {function["name"]: function.get("parameters") for function in functions}
        choice = body.get("tool_choice") or "auto"
        request.tool_choice = choice if isinstance(choice, str) else _chosen(choice)
        request.schema = (body.get("response_format") or {}).get("json_schema", {}).get("schema")
        request.thinking = self.is_thinking(request)
        request.shows_reasoning = request.thinking and self.reasoning_field is not None
        for message in body["messages"]:
            self._read_message(request, message)

    def _read_message(self, request, message):
        role, text = message["role"], _text_of(message)
        if role in ("system", "developer"):
            request.add_system(text)
            return
        turn = request.turn("assistant" if role == "assistant" else "user")
        if role == "tool":
            turn.results.append(ToolResult(message["tool_call_id"], text))
        else:
            turn.add_text(text)
        turn.reasoning += message.get("reasoning_content") or ""
        turn.reasoning += "".join(d.get("text", "") for d in message.get("reasoning_details") or [])
        others = [part for part in parts_of(message) if part["type"] not in ("text", "refusal")]
        turn.media += [_media_url(part) for part in others]
        for call in message.get("tool_calls") or []:
            if call.get("type") == "custom":
                turn.calls.append(Call(call["custom"]["name"], call["custom"]["input"], call["id"]))
                continue
            function = call["function"]
            require(isinstance(function["arguments"], str), "arguments: must be a string")
            arguments = parse_arguments(function["arguments"])
            turn.calls.append(Call(function["name"], arguments, call["id"]))

    def read_hosted_tool(self, request, tool):
        raise Refused(f"tools: unknown type {tool['type']}")

    def envelope_fields(self, request, answer):
        return {}

    def is_thinking(self, request):
        return True

    def check(self, request):
        body = request.body
        require(body["messages"], "messages: must not be empty")
        require(request.stream or not body.get("stream_options"), "stream_options: needs stream")
        require(body.get("tools") != [], "tools: must not be empty")
        in_range(body, "temperature", 0, 2)
        in_range(body, "top_p", 0, 1)
        in_range(body, "frequency_penalty", -2, 2)
        in_range(body, "presence_penalty", -2, 2)
        for name in ("max_tokens", "max_completion_tokens"):
            in_range(body, name, 1, 2**31)
        for name in request.tools:
            require(matches(TOOL_NAME, name), f"tools: the name must match {TOOL_NAME}")
        check_tool_choice(request)
        for message in body["messages"]:
            self._check_message(message)
        self._check_pairing(body["messages"])
        if request.provider == "compatible" and "qwen" in request.model.lower():
            is_late = any(message["role"] == "system" for message in body["messages"][1:])
            require(not is_late, "System message must be at the beginning.")

    def _check_message(self, message):
        role = message["role"]
        require(role in self.roles, f"messages: unknown role {role}")
        has_content = message.get("content") is not None
        has_other = role == "assistant" and (message.get("tool_calls") or message.get("refusal"))
        require(has_content or has_other, "messages: content is required")
        require(message.get("tool_calls") != [], "tool_calls: must not be empty")
        if role != "user":
            is_text = all(part["type"] in ("text", "refusal") for part in parts_of(message))
            require(is_text, f"messages: a {role} message carries text only")

    @staticmethod
    def _check_pairing(messages):
        unanswered = []
        for message in [*messages, {"role": "end"}]:
            if message["role"] == "tool":
                call_id = message["tool_call_id"]
                require(call_id in unanswered, f"the tool message {call_id} answers no tool call")
                unanswered.remove(call_id)
                continue
            require(not unanswered, f"tool calls have no tool message after them: {unanswered}")
            unanswered = [call["id"] for call in message.get("tool_calls") or []]

    def billable(self, usage):
        written = usage.cache_write + usage.cache_write_1h
        return replace(usage, cache_write=written, cache_write_1h=0)

    def usage_json(self, request, usage):
        return {
            "prompt_tokens": usage.total_input,
            "completion_tokens": usage.output,
            "total_tokens": usage.total_input + usage.output,
            "prompt_tokens_details": {
                "cached_tokens": usage.cache_read,
                "cache_write_tokens": usage.cache_write,
            },
            "completion_tokens_details": {"reasoning_tokens": usage.reasoning},
        }

    def message(self, request, answer):
        message = {"role": "assistant", "content": "".join(answer.text)}
        if not answer.text and (answer.calls or answer.refusal):
            message["content"] = None
        message["refusal"] = "".join(answer.refusal) or None
        if answer.reasoning and request.shows_reasoning:
            message[self.reasoning_field] = "".join(answer.reasoning)
        if annotations := _annotations(answer):
            message["annotations"] = annotations
        if answer.calls:
            message["tool_calls"] = [_call_json(call, call.arguments) for call in answer.calls]
        return message

    def whole(self, request, answer):
        choice = {"message": self.message(request, answer), "finish_reason": answer.finish}
        body = _envelope(request, "chat.completion") | self.envelope_fields(request, answer)
        body["choices"] = [{"index": index, **choice} for index in range(request.choices)]
        if answer.report_usage:
            body["usage"] = self.usage_json(request, answer.usage)
        return body

    def reasoning_deltas(self, request, answer):
        """Pairs of a delta and its tokens."""
        if request.shows_reasoning:
            for token in answer.reasoning:
                yield {self.reasoning_field: token}, 1

    def deltas(self, request, answer):
        yield {"role": "assistant", "content": ""}, 0
        yield from self.reasoning_deltas(request, answer)
        for token in answer.text:
            yield {"content": token}, 1
        if annotations := _annotations(answer):
            yield {"annotations": annotations}, 0
        for token in answer.refusal:
            yield {"refusal": token}, 1
        for index, call in enumerate(answer.calls):
            yield {"tool_calls": [{"index": index, **_call_json(call, "")}]}, 0
            for piece in call.pieces:
                yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}, 1

    def closing_chunks(self, request, answer):
        for index in range(request.choices):
            yield {"choices": [{"index": index, "delta": {}, "finish_reason": answer.finish}]}
        if answer.report_usage and (request.body.get("stream_options") or {}).get("include_usage"):
            yield {"choices": [], "usage": self.usage_json(request, answer.usage)}

    def frames(self, request, answer):
        envelope = _envelope(request, "chat.completion.chunk")
        envelope |= self.envelope_fields(request, answer)
        for delta, tokens in self.deltas(request, answer):
            for index in range(request.choices):
                choice = {"index": index, "delta": delta, "finish_reason": None}
                yield data_event({**envelope, "choices": [choice]}, tokens)
        for chunk in self.closing_chunks(request, answer):
            yield data_event({**envelope, **chunk})
        yield DONE

    def failure_event(self):
        error = {"message": "The server had an error.", "type": "server_error", "code": None}
        return data_event({"error": error}).data


def _envelope(request, kind):
    identifier = f"chatcmpl-{secrets.token_hex(12)}"
    return {"id": identifier, "object": kind, "created": int(time.time()), "model": request.model}


def _annotations(answer):
    cited = (
        {"url": cite.page.url, "title": cite.page.title, "start_index": start, "end_index": end}
        for cite, start, end in web_citations(answer)
    )
    return [{"type": "url_citation", "url_citation": citation} for citation in cited]


def _call_json(call, arguments):
    function = {"name": call.name, "arguments": arguments}
    return {"id": call.id, "type": "function", "function": function}
