"""Anthropic's Messages API."""

import json
import re
import secrets

from .hosted import Fetch, Search, billed
from .messages_rules import (
    blocks_of,
    blocks_within,
    check_request,
    merged_turns,
    signature_for,
    version_of,
)
from .messages_tools import blocks_for, citation_for, read_tools
from .received import ToolResult
from .script import Call
from .wire import Wire, arguments_object, named_event

STOP_REASONS = {
    "stop": "end_turn",
    "length": "max_tokens",
    "tool_calls": "tool_use",
    "content_filter": "refusal",
    "pause": "pause_turn",
}
TOOL_CHOICES = {"auto": "auto", "none": "none", "any": "required"}
DELTAS = {
    "text": ("text_delta", "text"),
    "thinking": ("thinking_delta", "thinking"),
    "tool_use": ("input_json_delta", "partial_json"),
    "server_tool_use": ("input_json_delta", "partial_json"),
}


def _text_of(blocks):
    texts = (b["text"] if b["type"] == "text" else _document_text(b) for b in blocks)
    return "\n".join(text for text in texts if text is not None)


def _document_text(block):
    is_plain = block["type"] == "document" and block["source"]["type"] == "text"
    return block["source"]["data"] if is_plain else None


def _media_of(blocks):
    sources = [block["source"] for block in blocks if block["type"] in ("image", "document")]
    return [
        s.get("url") or s.get("file_id") or f"data:{s['media_type']};base64,{s['data']}"
        for s in sources
        if s["type"] not in ("text", "content")
    ]


class Messages(Wire):
    call_prefix = "toolu_"
    preamble_events = 2
    keep_alive = named_event({"type": "ping"}).data

    def read(self, request):
        body = request.body
        request.model = body["model"]
        request.stream = bool(body.get("stream"))
        request.cap = body.get("max_tokens")
        request.stop = body.get("stop_sequences") or []
        request.system = _text_of(blocks_of(body.get("system")))
        read_tools(request)
        choice = body.get("tool_choice") or {"type": "auto"}
        is_named = choice["type"] == "tool"
        request.tool_choice = choice["name"] if is_named else TOOL_CHOICES[choice["type"]]
        request.schema = (body.get("output_config") or {}).get("format", {}).get("schema")
        version = version_of(request.model)
        thinking = body.get("thinking") or {"type": "adaptive" if version >= (5, 0) else "disabled"}
        request.thinking = thinking["type"] not in ("disabled", "between_tools")
        display = thinking.get("display", "omitted" if version >= (4, 7) else "summarized")
        request.shows_reasoning = request.thinking and display == "summarized"
        for message in body["messages"]:
            self._read_message(request, message["role"], blocks_of(message["content"]))

    @staticmethod
    def _read_message(request, role, blocks):
        if role == "system":
            request.add_system(_text_of(blocks))
            return
        turn = request.turn(role)
        turn.add_text(_text_of(blocks))
        for block in blocks:
            turn.reasoning += block.get("thinking", "")
            if block["type"] == "tool_use":
                turn.calls.append(Call(block["name"], block["input"], block["id"]))
            if block["type"] == "tool_result":
                inner = blocks_of(block.get("content"))
                is_error = bool(block.get("is_error"))
                turn.results.append(ToolResult(block["tool_use_id"], _text_of(inner), is_error))
                turn.media += _media_of(inner)
        turn.media += _media_of(blocks)

    def check(self, request):
        check_request(request, self.memory)

    def _content(self, request, answer):
        """Pairs of a finished block and its tokens."""
        content, signatures = [(result, []) for result in _late_results(request)], []
        if answer.reasoning:
            tokens = answer.reasoning if request.shows_reasoning else []
            text = "".join(tokens)
            signatures.append(signature_for(request, text, merged_turns(request.body)))
            block = {"type": "thinking", "thinking": text, "signature": signatures[-1]}
            content.append((block, tokens))
        if answer.redacted_reasoning:
            signatures.append(signature_for(request, "", merged_turns(request.body)))
            content.append(({"type": "redacted_thinking", "data": signatures[-1]}, []))
        self.memory.remember(request, answer.calls, signatures)
        for use in answer.uses:
            call, result = blocks_for(use, request)
            content += [(call, [json.dumps(call["input"])]), (result, [])]
        if answer.finish == "pause" and not answer.text:
            content.pop()  # A turn is paused with its last use still to run.
        content += _text_blocks(request, answer)
        for call in answer.calls:
            arguments = arguments_object(call.arguments)
            block = {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments}
            content.append((block, [""] if call.arguments == "{}" else call.pieces))
        return content

    def whole(self, request, answer):
        content = [block for block, _ in self._content(request, answer)]
        usage = _usage(request, answer) if answer.report_usage else None
        return {**_envelope(request), "content": content, **_ending(answer), "usage": usage}

    def frames(self, request, answer):
        usage = _usage(request, answer) if answer.report_usage else {}
        early = {**usage, "output_tokens": 1, "output_tokens_details": None} if usage else {}
        early.pop("server_tool_use", None)
        message = {**_envelope(request), "content": [], "stop_reason": None, "usage": early}
        yield named_event({"type": "message_start", "message": message})
        yield named_event({"type": "ping"})
        for index, (block, tokens) in enumerate(self._content(request, answer)):
            yield from _block_frames(index, block, tokens)
        usage.pop("cache_creation", None)  # The split by lifetime comes at the start only.
        yield named_event({"type": "message_delta", "delta": _ending(answer), "usage": usage})
        yield named_event({"type": "message_stop"})

    def failure_event(self):
        error = {"type": "overloaded_error", "message": "Overloaded"}
        return named_event({"type": "error", "error": error}).data


def _late_results(request):
    """For the searches that a paused turn left open."""
    last = merged_turns(request.body)[-1]["content"]
    answered = {block.get("tool_use_id") for block in last}
    for block in last:
        if block["type"] == "server_tool_use" and block["id"] not in answered:
            yield {"type": "web_search_tool_result", "tool_use_id": block["id"], "content": []}


def _text_blocks(request, answer):
    """A cited passage is a block of its own."""
    documents = blocks_within(merged_turns(request.body), "document")
    rest, blocks = "".join(answer.text), []
    for cite in answer.citations:
        citation = citation_for(cite, documents) if answer.uses or not cite.page else None
        if citation and cite.passage in rest:
            before, _, rest = rest.partition(cite.passage)
            blocks += [{"text": before}, {"text": cite.passage, "citations": [citation]}]
    for block in (*blocks, {"text": rest}):
        if block["text"]:
            yield {"type": "text", **block}, re.findall(r"\s*\S+|\s+", block["text"])


def _envelope(request):
    identifier = f"msg_{secrets.token_hex(12)}"
    return {"id": identifier, "type": "message", "role": "assistant", "model": request.model}


def _ending(answer):
    if answer.refusal:
        details = {"type": "refusal", "category": None, "explanation": "".join(answer.refusal)}
        return {"stop_reason": "refusal", "stop_sequence": None, "stop_details": details}
    reason = "stop_sequence" if answer.stop_sequence else STOP_REASONS[answer.finish]
    return {"stop_reason": reason, "stop_sequence": answer.stop_sequence}


def _usage(request, answer):
    usage = answer.usage
    uses = {
        "web_search_requests": billed(answer.uses, Search),
        "web_fetch_requests": billed(answer.uses, Fetch),
    }
    return {
        **({"server_tool_use": uses} if answer.uses else {}),
        **({"speed": request.body["speed"]} if request.body.get("speed") else {}),
        "service_tier": answer.service_tier or "standard",
        "input_tokens": usage.input,
        "cache_read_input_tokens": usage.cache_read,
        "cache_creation_input_tokens": usage.cache_write + usage.cache_write_1h,
        "cache_creation": {
            "ephemeral_5m_input_tokens": usage.cache_write,
            "ephemeral_1h_input_tokens": usage.cache_write_1h,
        },
        "output_tokens": usage.output,
        "output_tokens_details": {"thinking_tokens": usage.reasoning},
    }


def _block_frames(index, block, tokens):
    blanks = {"text": "", "thinking": "", "signature": "", "input": {}, "citations": []}
    begun = {name: blanks.get(name, value) for name, value in block.items()}
    yield named_event({"type": "content_block_start", "index": index, "content_block": begun})
    event = {"type": "content_block_delta", "index": index}
    for citation in block.get("citations", []):
        yield named_event({**event, "delta": {"type": "citations_delta", "citation": citation}})
    for token in tokens:
        kind, field = DELTAS[block["type"]]
        yield named_event({**event, "delta": {"type": kind, field: token}}, 1)
    if "signature" in block:
        delta = {"type": "signature_delta", "signature": block["signature"]}
        yield named_event({**event, "delta": delta})
    yield named_event({"type": "content_block_stop", "index": index})
