"""OpenAI's Responses API."""

import secrets
import time
from dataclasses import replace

from . import openai_rules, responses_tools
from .hosted import web_citations
from .received import ToolResult
from .responses_tools import CLIENT_CALLS
from .responses_tools import item as _item
from .script import Call
from .wire import Wire, in_range, named_event, only_fields, require, sign

FIELDS = """model input instructions include max_output_tokens max_tool_calls metadata
    parallel_tool_calls previous_response_id prompt_cache_key prompt_cache_options
    prompt_cache_retention reasoning safety_identifier service_tier store stream stream_options
    temperature text tool_choice tools top_logprobs top_p truncation user access_programs
    background background_options client_metadata context_management conversation image moderation
    prompt storage_routing"""
INCLUDES = """file_search_call.results web_search_call.results web_search_call.action.sources
    message.input_image.image_url computer_call_output.output.image_url
    code_interpreter_call.outputs reasoning.encrypted_content message.output_text.logprobs"""
SHARED_ITEM_FIELDS = "type id status internal_chat_message_metadata_passthrough"
ITEM_FIELDS = {
    "message": "role content phase",
    "function_call": "call_id name namespace arguments caller async",
    "function_call_output": "call_id output name namespace caller",
    "custom_tool_call": "call_id name namespace input caller async",
    "custom_tool_call_output": "call_id output name caller",
    "reasoning": "summary content encrypted_content",
    "web_search_call": "action results",
    "additional_tools": "role tools",
    "tool_search_call": "arguments call_id execution",
    "tool_search_output": "tools call_id execution",
    "item_reference": "",
}
UNCHECKED_ITEMS = """file_search_call computer_call computer_call_output configuration_update
    compaction compaction_trigger image_generation_call code_interpreter_call local_shell_call
    local_shell_call_output shell_call shell_call_output apply_patch_call apply_patch_call_output
    mcp_list_tools mcp_approval_request mcp_approval_response mcp_call program program_output
    clock_call clock_call_output current_time_reminder reasoning_deadline"""
CALLS = ("function_call", "custom_tool_call", *(f"{kind}_call" for kind in CLIENT_CALLS))
OUTPUTS = ("tool_search_output", *(f"{call}_output" for call in CALLS))
INPUT_PARTS = ("input_text", "input_image", "input_file", "input_audio")
OUTPUT_PARTS = ("output_text", "refusal")
MIN_OUTPUT_TOKENS = 16
NOT_PERSISTED = "Item not found. Items are not persisted when `store` is false."
INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}


def _items(body):
    items = body.get("input") or []
    items = [{"role": "user", "content": items}] if isinstance(items, str) else items
    return [{"type": "message" if "role" in item else "item_reference", **item} for item in items]


def _tools(body):
    return list(responses_tools.all_tools(body, _items(body)))


def _is_clients(item, kinds):
    return item["type"] in kinds and item.get("execution") != "server"


def _call_id(output):
    return output.get("call_id") or output["id"]


def _text_and_media(content):
    if isinstance(content, str):
        return content, []
    text = "\n".join(part["text"] for part in content if "text" in part)
    names = ("image_url", "file_data", "file_url", "file_id")
    return text, [part[name] for part in content for name in names if part.get(name)]


class Responses(Wire):
    preamble_events = 2

    def __init__(self, memory):
        super().__init__(memory)
        self._begun = {}

    def read(self, request):
        body = request.body
        request.model = body["model"]
        request.stream = bool(body.get("stream"))
        request.cap = body.get("max_output_tokens")
        request.system = body.get("instructions") or ""
        responses_tools.read_tools(request, _tools(body))
        choice = body.get("tool_choice") or "auto"
        if not isinstance(choice, str):
            choice = choice.get("name") or choice.get("mode") or choice["type"]
        request.tool_choice = "web_search" if choice == "web_search_preview" else choice
        request.schema = (body.get("text") or {}).get("format", {}).get("schema")
        reasoning = body.get("reasoning") or {}
        request.thinking = openai_rules.is_reasoning(request.model, reasoning.get("effort"))
        request.shows_reasoning = request.thinking and bool(reasoning.get("summary"))
        for item in self._conversation(body):
            self._read_item(request, item)

    def _conversation(self, body):
        """The items, with the stored ones that they follow or refer to."""
        stored, previous = self.memory.stored, body.get("previous_response_id")
        require(not previous or previous in stored, "Previous response not found.")
        items = list(stored.get(previous, []))
        for item in _items(body):
            is_reference = item["type"] == "item_reference"
            require(not is_reference or item["id"] in stored, "Item not found.")
            items.append(stored[item["id"]] if is_reference else item)
        return items

    @staticmethod
    def _read_item(request, item):
        if _is_clients(item, CALLS):
            name = item.get("name", item["type"].removesuffix("_call"))
            call = Call(name, responses_tools.arguments_of(item), item["call_id"])
            request.turn("assistant").calls.append(call)
        elif _is_clients(item, OUTPUTS):
            text, media = _text_and_media(item.get("output") or "")
            request.turn("user").results.append(ToolResult(_call_id(item), text))
            request.turn("user").media += media
        elif item["type"] == "reasoning":
            request.turn("assistant").reasoning += _text_and_media(item["summary"])[0]
        elif item["type"] != "message":
            return
        elif item["role"] in ("system", "developer"):
            request.add_system(_text_and_media(item["content"])[0])
        else:
            text, media = _text_and_media(item["content"])
            request.turn(item["role"]).add_text(text)
            request.turn(item["role"]).media += media

    def check(self, request):
        body = request.body
        only_fields(body, FIELDS, "request")
        in_range(body, "temperature", 0, 2)
        in_range(body, "max_output_tokens", MIN_OUTPUT_TOKENS, 2**31)
        in_range(body, "max_tool_calls", 1, 2**31)
        require(
            body.get("service_tier") in openai_rules.SERVICE_TIERS, "service_tier: Invalid value"
        )
        for name in body.get("include") or []:
            require(name in INCLUDES.split(), f"include: Invalid value: '{name}'")
        openai_rules.check_media(request)
        openai_rules.check_reasoning(request, (body.get("reasoning") or {}).get("effort"))
        if request.tool_choice not in ("auto", "none"):
            openai_rules.check_tool_choice(request)
        responses_tools.check_definitions(request, _tools(body))
        output = (body.get("text") or {}).get("format", {})
        if output.get("type") == "json_schema":
            require(output.get("name"), "text.format.name: is required")
        if output.get("strict"):
            openai_rules.check_strict_schema(request.schema)
        for item in _items(body):
            self._check_item(item)
        self._check_order(request, self._conversation(body))

    def _check_item(self, item):
        if item["type"] == "image_generation_call":
            require(item["id"] in self.memory.stored, NOT_PERSISTED)
        if item["type"] in UNCHECKED_ITEMS.split():
            return
        require(item["type"] in ITEM_FIELDS, f"input: unknown item type {item['type']}")
        only_fields(item, f"{SHARED_ITEM_FIELDS} {ITEM_FIELDS[item['type']]}", "input")
        if item["type"] == "message" and not isinstance(item["content"], str):
            kinds = OUTPUT_PARTS if item["role"] == "assistant" else INPUT_PARTS
            for part in item["content"]:
                require(part["type"] in kinds, f"input: invalid {item['role']} part {part['type']}")
        if item["type"] == "reasoning" and item.get("id") not in self.memory.stored:
            content = item.get("encrypted_content")
            require(content, NOT_PERSISTED)
            is_valid = content[24:] == sign("responses", content[:24])
            is_valid |= self.memory.was_replayed(content)
            require(is_valid, "The encrypted content could not be verified.")

    def _check_order(self, request, items):
        unanswered, reasoning_seen = [], []
        for item in items:
            if item["type"] == "reasoning":
                whole = self.memory.stored.get(item.get("id"), item)
                reasoning_seen.append(whole["encrypted_content"])
            elif _is_clients(item, CALLS):
                issued = self.memory.state_of(request, item["call_id"])
                has_reasoning = issued is None or issued in reasoning_seen
                require(has_reasoning, "A function_call lacks its required 'reasoning' item.")
                unanswered.append(item["call_id"])
            elif _is_clients(item, OUTPUTS):
                require(_call_id(item) in unanswered, "No tool call found for the output.")
                unanswered.remove(_call_id(item))
        require(not unanswered, f"No tool output found for function call {unanswered}.")

    def billable(self, usage):
        written = usage.cache_write + usage.cache_write_1h
        return replace(usage, cache_write=written, cache_write_1h=0)

    def _output(self, request, answer):
        """Pairs of a finished item and its tokens."""
        if any(item["type"] == "compaction_trigger" for item in _items(request.body)[-1:]):
            yield _item("cmp", "compaction", encrypted_content=sign("compaction", answer.text)), []
            return
        tools = _tools(request.body)
        if answer.reasoning:
            tokens = answer.reasoning if request.shows_reasoning else []
            summary = [{"type": "summary_text", "text": "".join(tokens)}] if tokens else []
            item = _item("rs", "reasoning", summary=summary)
            nonce = secrets.token_hex(12)
            content = nonce + sign("responses", nonce)
            self.memory.remember(request, answer.calls, content)
            self._store(request, item["id"], {**item, "encrypted_content": content})
            if "reasoning.encrypted_content" in (request.body.get("include") or []):
                item["encrypted_content"] = content
            yield item, tokens
        for use in answer.uses:
            yield from ((item, []) for item in responses_tools.items_for(use, request, tools))
        if answer.text:
            part = {"type": "output_text", "text": "".join(answer.text)}
            part["annotations"] = [_annotation(*cited) for cited in web_citations(answer)]
            yield _message(part), answer.text
        if answer.refusal:
            yield _message({"type": "refusal", "refusal": "".join(answer.refusal)}), answer.refusal
        for call in answer.calls:
            yield responses_tools.call_item(call, tools), call.pieces

    def _store(self, request, identifier, value):
        if request.body.get("store") is not False:
            self.memory.stored.setdefault(identifier, value)

    def _finish(self, request, answer, output):
        items = [item for item, _ in output]
        response = _response(request, answer, items)
        self._store(request, response["id"], self._conversation(request.body) + items)
        for item in items:
            self._store(request, item["id"], item)
        return response

    def whole(self, request, answer):
        return self._finish(request, answer, self._output(request, answer))

    def frames(self, request, answer):
        for number, (event, tokens) in enumerate(self._events(request, answer)):
            yield named_event({**event, "sequence_number": number}, tokens)

    def _events(self, request, answer):
        output = list(self._output(request, answer))
        final = self._finish(request, answer, output)
        begun = {**final, "status": "in_progress", "output": [], "usage": None}
        begun |= {"incomplete_details": None, "tool_usage": responses_tools.tool_usage([])}
        self._begun = begun
        yield {"type": "response.created", "response": begun}, 0
        yield {"type": "response.in_progress", "response": begun}, 0
        for index, (item, tokens) in enumerate(output):
            for event in _item_events(item, tokens):
                yield {**event, "output_index": index}, int("delta" in event)
        yield {"type": f"response.{final['status']}", "response": final}, 0

    def failure_event(self):
        error = {"code": "server_error", "message": "The server had an error."}
        failed = self._begun | {"status": "failed", "error": error, "output": [], "usage": None}
        events = [
            {"type": "error", "error": error, **error, "sequence_number": 998},
            {"type": "response.failed", "response": failed, "sequence_number": 999},
        ]
        return b"".join(named_event(event).data for event in events)


def _annotation(cite, start, end):
    page = {"url": cite.page.url, "title": cite.page.title}
    return {"type": "url_citation", **page, "start_index": start, "end_index": end}


def _message(part):
    return _item("msg", "message", role="assistant", status="completed", content=[part])


def _item_events(item, tokens):
    blanks = {"summary": [], "content": [], "input": "", "status": "in_progress"}
    blanks |= {"arguments": ""} if item["type"] == "function_call" else {}
    begun = {name: blanks.get(name, value) for name, value in item.items()}
    late = {"web_search_call": "action", "image_generation_call": "result"}
    begun.pop(late.get(item["type"], "encrypted_content"), None)
    yield {"type": "response.output_item.added", "item": begun}
    for event in _content_events(item, tokens):
        yield {**event, "item_id": item["id"]}
    yield {"type": "response.output_item.done", "item": item}


def _content_events(item, tokens):
    if item["type"] == "function_call":
        for token in tokens:
            yield {"type": "response.function_call_arguments.delta", "delta": token}
        whole = {"name": item["name"], "arguments": item["arguments"]}
        yield {"type": "response.function_call_arguments.done", **whole}
        return
    if item["type"] == "custom_tool_call":
        yield {"type": "response.custom_tool_call_input.delta", "delta": item["input"]}
        yield {"type": "response.custom_tool_call_input.done", "input": item["input"]}
    if item["type"] in ("web_search_call", "image_generation_call"):
        work = "searching" if item["type"] == "web_search_call" else "generating"
        for stage in ("in_progress", work, "completed"):
            yield {"type": f"response.{item['type']}.{stage}"}
    if item["type"] not in ("message", "reasoning"):
        return
    is_summary = item["type"] == "reasoning"
    holder = "reasoning_summary_part" if is_summary else "content_part"
    place = {"summary_index" if is_summary else "content_index": 0}
    for part in item["summary" if is_summary else "content"]:
        kind = "reasoning_summary_text" if is_summary else part["type"]
        field = "refusal" if kind == "refusal" else "text"
        blank = {**part, field: ""} | ({"annotations": []} if kind == "output_text" else {})
        yield {"type": f"response.{holder}.added", "part": blank, **place}
        extra = {"logprobs": []} if kind == "output_text" else {}
        for token in tokens:
            yield {"type": f"response.{kind}.delta", "delta": token, **place, **extra}
        for index, annotation in enumerate(part.get("annotations", [])):
            added = {"annotation": annotation, "annotation_index": index, **place}
            yield {"type": "response.output_text.annotation.added", **added}
        yield {"type": f"response.{kind}.done", field: part[field], **place, **extra}
        yield {"type": f"response.{holder}.done", "part": part, **place}


def _response(request, answer, output):
    usage = answer.usage
    reason = INCOMPLETE.get(answer.finish)
    counts = {
        "input_tokens": usage.total_input,
        "input_tokens_details": {
            "cached_tokens": usage.cache_read,
            "cache_write_tokens": usage.cache_write,
        },
        "output_tokens": usage.output,
        "output_tokens_details": {"reasoning_tokens": usage.reasoning},
        "total_tokens": usage.total_input + usage.output,
    }
    return {
        "id": f"resp_{secrets.token_hex(12)}",
        "object": "response",
        "created_at": int(time.time()),
        "model": request.model,
        "status": "incomplete" if reason else "completed",
        "incomplete_details": {"reason": reason} if reason else None,
        "error": None,
        "output": output,
        "metadata": request.body.get("metadata") or {},
        "store": request.body.get("store") is not False,
        "parallel_tool_calls": True,
        "tool_choice": request.body.get("tool_choice") or "auto",
        "tools": request.body.get("tools") or [],
        "service_tier": openai_rules.served_tier(request, answer),
        "tool_usage": responses_tools.tool_usage(answer.uses) if answer.report_usage else None,
        "usage": counts if answer.report_usage else None,
    }
