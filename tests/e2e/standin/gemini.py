"""Gemini's generateContent and streamGenerateContent."""

import json
import re
from dataclasses import replace
from urllib.parse import unquote

from .gemini_rules import TEXT_SIGNATURE, check_request, draws, signature_for, version_of
from .gemini_tools import metadata_for, parts_for
from .hosted import Drawing, of_kind
from .received import ToolResult
from .script import Call
from .wire import Wire, arguments_object, data_event, require

FINISH_REASONS = {
    "stop": "STOP",
    "tool_calls": "STOP",
    "length": "MAX_TOKENS",
    "content_filter": "SAFETY",
}
MODES = {"AUTO": "auto", "VALIDATED": "auto", "NONE": "none", "ANY": "required"}
CRLF = b"\r\n"


def model_in(path):
    return unquote(re.search(r"/models/([^/:]+):", path)[1])


def _media_url(part):
    if "fileData" in part:
        return part["fileData"]["fileUri"]
    return f"data:{part['inlineData']['mimeType']};base64,{part['inlineData']['data']}"


def _result(result):
    response = result["response"]
    is_error = isinstance(response, dict) and "error" in response
    is_wrapped = isinstance(response, dict) and len(response) == 1
    value = next(iter(response.values())) if is_wrapped else response
    text = value if isinstance(value, str) else json.dumps(response)
    return ToolResult(result.get("id", result["name"]), text, is_error)


class Gemini(Wire):
    call_prefix = ""
    preamble_events = 0
    keep_alive = CRLF

    def read(self, request):
        body = request.body
        config = body.get("generationConfig") or {}
        request.model = model_in(request.path)
        request.stream = ":streamGenerateContent" in request.path
        require(not request.stream or "alt=sse" in request.path, "only alt=sse is stood in for")
        request.cap = config.get("maxOutputTokens")
        request.choices = config.get("candidateCount") or 1
        request.stop = config.get("stopSequences") or []
        request.schema = config.get("responseJsonSchema", config.get("responseSchema"))
        for part in (body.get("systemInstruction") or {}).get("parts", []):
            request.add_system(part["text"])
        thinking = config.get("thinkingConfig") or {}
        can_think = version_of(request.model) >= (2, 5)
        request.thinking = can_think and thinking.get("thinkingBudget") != 0
        request.shows_reasoning = request.thinking and bool(thinking.get("includeThoughts"))
        self._read_tools(request)
        if draws(request.model) and "IMAGE" in config.get("responseModalities", ["IMAGE"]):
            request.hosted["image_generation"] = config.get("imageConfig") or {}
        for content in body["contents"]:
            turn = request.turn("assistant" if content["role"] == "model" else "user")
            for part in content["parts"]:
                self._read_part(turn, part)

    @staticmethod
    def _read_tools(request):
        for tool in request.body.get("tools") or []:
            for name, kind in (("googleSearch", "web_search"), ("urlContext", "web_fetch")):
                if name in tool:
                    request.hosted[kind] = tool[name]
            for function in tool.get("functionDeclarations", []):
                schema = function.get("parametersJsonSchema", function.get("parameters"))
                request.tools[function["name"]] = schema
        config = (request.body.get("toolConfig") or {}).get("functionCallingConfig", {})
        names = config.get("allowedFunctionNames") or []
        request.tool_choice = names[0] if len(names) == 1 else MODES[config.get("mode", "AUTO")]

    @staticmethod
    def _read_part(turn, part):
        if part.get("thought"):
            turn.reasoning += part.get("text", "")
        elif "text" in part:
            turn.add_text(part["text"])
        elif "functionCall" in part:
            call = part["functionCall"]
            turn.calls.append(Call(call["name"], call.get("args", {}), call.get("id")))
        elif "functionResponse" in part:
            turn.results.append(_result(part["functionResponse"]))
            turn.media += [_media_url(inner) for inner in part["functionResponse"].get("parts", [])]
        elif "inlineData" in part or "fileData" in part:
            turn.media.append(_media_url(part))

    def check(self, request):
        check_request(request, self.memory)

    def billable(self, usage):
        uncached = usage.total_input - usage.cache_read
        return replace(usage, input=uncached, cache_write=0, cache_write_1h=0)

    def _call_parts(self, request, answer):
        """Calls come whole or not at all. Before Gemini 3 they have no id and no signature."""
        calls = [call for call in answer.calls if answer.finish != "length"]
        is_modern = version_of(request.model) >= (3, 0)
        self.memory.remember(request, calls, is_modern)
        for position, call in enumerate(calls):
            part = {"functionCall": {"name": call.name, "args": arguments_object(call.arguments)}}
            if is_modern:
                part["functionCall"]["id"] = call.id
            if is_modern and position == 0:
                part["thoughtSignature"] = signature_for(part["functionCall"])
            yield part, len(call.pieces)

    def whole(self, request, answer):
        parts = []
        if answer.reasoning and request.shows_reasoning:
            parts.append({"text": "".join(answer.reasoning), "thought": True})
        parts += parts_for(request, answer)
        if answer.text:
            parts.append({"text": "".join(answer.text), **_text_signature(request, answer)})
        parts += [part for part, _ in self._call_parts(request, answer)]
        return _response(request, answer, parts, is_last=True)

    def frames(self, request, answer):
        thoughts = answer.reasoning if request.shows_reasoning else []
        parts = [({"text": token, "thought": True}, 1) for token in thoughts]
        parts += [(part, 0) for part in parts_for(request, answer)]
        parts += [({"text": token}, 1) for token in answer.text]
        for part, tokens in [*parts, *self._call_parts(request, answer)]:
            yield data_event(_response(request, answer, [part], is_last=False), tokens, CRLF)
        last = [{"text": "", **_text_signature(request, answer)}]
        yield data_event(_response(request, answer, last, is_last=True), 0, CRLF)

    def failure_event(self):
        error = {"code": 503, "message": "The model is overloaded.", "status": "UNAVAILABLE"}
        return json.dumps({"error": error}, indent=2).encode() + b"\n"


def _text_signature(request, answer):
    is_signed = answer.reasoning and not answer.calls and version_of(request.model) >= (3, 0)
    return {"thoughtSignature": TEXT_SIGNATURE} if is_signed else {}


def _response(request, answer, parts, is_last):
    candidate = {"content": {"role": "model", "parts": parts}} if parts else {}
    usage = answer.usage
    counts = {"promptTokenCount": usage.total_input, "totalTokenCount": usage.total_input}
    if is_last:
        candidate["finishReason"] = "SAFETY" if answer.refusal else FINISH_REASONS[answer.finish]
        counts["cachedContentTokenCount"] = usage.cache_read
        counts["candidatesTokenCount"] = usage.output - usage.reasoning
        counts["thoughtsTokenCount"] = usage.reasoning
        drawn = sum(drawing.output_tokens for drawing in of_kind(answer.uses, Drawing))
        counts["candidatesTokenCount"] += drawn
        counts["candidatesTokensDetails"] = drawn and [{"modality": "IMAGE", "tokenCount": drawn}]
        counts["totalTokenCount"] += usage.output + drawn
        counts["serviceTier"] = answer.service_tier or request.body.get("serviceTier")
        candidate |= metadata_for(request, answer)
    candidates = [{**candidate, "index": index} for index in range(request.choices)]
    response = {"candidates": candidates, "modelVersion": request.model}
    if answer.report_usage:
        response["usageMetadata"] = {name: count for name, count in counts.items() if count}
    return response
