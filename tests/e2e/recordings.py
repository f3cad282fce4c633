"""What a recorded provider reply says, worked out with none of the gateway's code or prices."""

import base64
import functools
import json
import math
import struct
from dataclasses import dataclass, field
from decimal import Decimal

from harness import ROOT, SHARED
from standin import Usage

FOLDER = SHARED / "providers" / "recordings"
NANO = Decimal("1e-9")
DEEPSEEK_PEAK_HOURS = (1, 2, 3, 6, 7, 8, 9)
# Models that are retired or never were, and those that are billed in their place.
SUBSTITUTES = {
    "gemini-1.5-flash": "gemini-2.5-flash",
    "gemini-2.5-pro": "gemini-3.1-pro-preview",
    "gemini-3-pro-preview": "gemini-3.1-pro-preview",
    "gpt-5.2-proo": "gpt-5.2",
    "google/gemini-2.0-flash-exp:free": "google/gemini-2.5-flash",
    "minimax/minimax-m2:free": "minimax/minimax-m2",
}


@dataclass
class Expected:
    text: str = ""
    reasoning: str = ""
    calls: list = field(default_factory=list)  # [id or None, name, text of the arguments]
    finish: str = "stop"  # stop, length, tool_calls, refused or error
    usage: Usage = field(default_factory=Usage)
    reported_cost: Decimal | None = None
    vectors: list = field(default_factory=list)


class Recording:
    def __init__(self, name):
        self.path = FOLDER / f"{name}.json"
        recorded = json.loads(self.path.read_text())
        self.provider = recorded["provider"]
        self.status = recorded["response"]["status"]
        self.body = recorded["response"]["body"]
        self.route = recorded["request"]["path"]
        self.request = recorded["request"]["body"]
        in_route = self.route.rpartition("/")[2].partition(":")[0]
        self.model = recorded["request"]["body"].get("model", in_route)

    def events(self):
        if self.body.lstrip().startswith("{"):
            texts = [self.body]
        else:
            texts = [line[5:] for line in self.body.splitlines() if line.startswith("data:")]
        return [json.loads(text, parse_float=Decimal) for text in texts if "[DONE]" not in text]

    def expected(self):
        events = self.events()
        if "embed" in self.route.lower():
            return _embeddings(events[0])
        if self.route.endswith("/responses"):
            return _responses(events[-1]["response"])
        read = {"anthropic": _anthropic, "gemini": _gemini}.get(self.provider, _chat)
        return read(events)


def model_of(recording):
    return SUBSTITUTES.get(recording.model, recording.model)


def names():
    return sorted(f"{path.parent.name}/{path.stem}" for path in FOLDER.glob("*/*.json"))


@functools.cache
def _price_list():
    rows = json.loads((FOLDER.parent / "models.json").read_text(), parse_float=Decimal)["models"]
    return {(row["provider"], row["id"]): row for row in rows}


def _deepseek_holidays():
    catalogue = json.loads((ROOT / "config" / "models.json").read_text())
    return catalogue["off_peak"]["deepseek"]["holidays"]


def charge(provider, model, expected, time):
    """In credits, rounded up to a nano-credit."""
    if expected.reported_cost is not None:
        return math.ceil(expected.reported_cost / NANO) * NANO
    row, usage = _price_list()[provider, model], expected.usage
    price = row["price"]
    assert all(usage.total_input <= tier["above_input_tokens"] for tier in row["tiers"])
    buckets = ("input", "output", "cache_read", "cache_write", "cache_write_1h")
    total = sum(getattr(usage, name) * (price.get(name) or price["input"]) for name in buckets)
    is_holiday = f"{time:%Y-%m-%d}" in _deepseek_holidays()
    is_peak = time.weekday() < 5 and time.hour in DEEPSEEK_PEAK_HOURS and not is_holiday
    factor = 1 if is_peak else row.get("off_peak_multiplier", 1)
    return math.ceil(total * factor * 1000) * NANO


def _dump(value):
    return json.dumps(value, default=float)


def _inclusive_usage(total_input, cache, output, output_details):
    read = cache.get("cached_tokens", 0)
    written = min(cache.get("cache_write_tokens", 0), total_input - read)
    reasoning = min(output_details.get("reasoning_tokens", 0), output)
    return Usage(total_input - read - written, output, read, written, reasoning=reasoning)


def _chat(events):
    expected, reasons = Expected(), set()
    for choice in (choice for event in events for choice in event["choices"]):
        message = choice.get("message") or choice["delta"]
        expected.text += message.get("content") or ""
        expected.reasoning += message.get("reasoning_content") or message.get("reasoning") or ""
        for piece in message.get("tool_calls") or []:
            if "id" in piece:
                expected.calls.append([piece["id"], piece["function"]["name"], ""])
            expected.calls[piece.get("index", -1)][2] += piece["function"].get("arguments", "")
        reasons |= {choice["finish_reason"], choice.get("native_finish_reason")}
        reasons |= {"refused"} if message.get("refusal") else set()
    reasons |= {"error" for event in events if "error" in event}
    ranked = ("error", "refused", "length", "tool_calls", "stop")
    expected.finish = next(reason for reason in ranked if reason in reasons)
    usage = [event["usage"] for event in events if event.get("usage")][-1]
    expected.usage = _inclusive_usage(
        usage["prompt_tokens"],
        usage.get("prompt_tokens_details", {}),
        usage["completion_tokens"],
        usage.get("completion_tokens_details", {}),
    )
    expected.reported_cost = usage.get("cost")
    return expected


def _responses(response):
    output, usage = response["output"], response["usage"]
    calls = [[i["call_id"], i["name"], i["arguments"]] for i in output if "call_id" in i]
    return Expected(
        text="".join(part["text"] for item in output for part in item.get("content", [])),
        calls=calls,
        finish="tool_calls" if calls else "stop",
        usage=_inclusive_usage(
            usage["input_tokens"],
            usage["input_tokens_details"],
            usage["output_tokens"],
            usage["output_tokens_details"],
        ),
    )


def _whole_message(events):
    message = events[0].get("message", events[0])
    for event in events[1:]:
        if event["type"] == "content_block_start":
            message["content"].append(event["content_block"])
        elif event["type"] == "content_block_delta":
            block = message["content"][event["index"]]
            for name in ("text", "thinking", "partial_json"):
                block[name] = block.get(name, "") + event["delta"].get(name, "")
        elif event["type"] == "message_delta":
            message |= {**event["delta"], "usage": message["usage"] | event["usage"]}
    return message


def _anthropic(events):
    message = _whole_message(events)
    blocks, usage = message["content"], message["usage"]
    finishes = {"max_tokens": "length", "tool_use": "tool_calls"}
    return Expected(
        text="".join(block.get("text", "") for block in blocks),
        reasoning="".join(block.get("thinking", "") for block in blocks),
        calls=[
            [block["id"], block["name"], block.get("partial_json") or _dump(block["input"])]
            for block in blocks
            if block["type"] == "tool_use"
        ],
        finish=finishes.get(message["stop_reason"], "stop"),
        usage=Usage(
            usage["input_tokens"],
            usage["output_tokens"],
            usage["cache_read_input_tokens"],
            usage["cache_creation"]["ephemeral_5m_input_tokens"],
            usage["cache_creation"]["ephemeral_1h_input_tokens"],
            (usage.get("output_tokens_details") or {}).get("thinking_tokens", 0),
        ),
    )


def _gemini(events):
    candidates = [event["candidates"][0] for event in events]
    parts = [part for candidate in candidates for part in candidate["content"].get("parts", [])]
    calls = [part["functionCall"] for part in parts if "functionCall" in part]
    usage = events[-1]["usageMetadata"]
    cached, thoughts = usage.get("cachedContentTokenCount", 0), usage.get("thoughtsTokenCount", 0)
    finishes = {"STOP": "stop", "MAX_TOKENS": "length", "SAFETY": "refused"}
    return Expected(
        text="".join(part.get("text", "") for part in parts if not part.get("thought")),
        reasoning="".join(part["text"] for part in parts if part.get("thought")),
        calls=[[call.get("id"), call["name"], _dump(call["args"])] for call in calls],
        finish="tool_calls" if calls else finishes[candidates[-1]["finishReason"]],
        usage=Usage(
            input=usage["promptTokenCount"] + usage.get("toolUsePromptTokenCount", 0) - cached,
            output=usage.get("candidatesTokenCount", 0) + thoughts,
            cache_read=cached,
            reasoning=thoughts,
        ),
    )


def _embeddings(reply):
    if "embeddings" in reply:
        vectors = [[float(value) for value in entry["values"]] for entry in reply["embeddings"]]
        return Expected(vectors=vectors, usage=Usage(reply["usageMetadata"]["promptTokenCount"]))
    packed = [base64.b64decode(entry["embedding"]) for entry in reply["data"]]
    vectors = [list(struct.unpack(f"<{len(data) // 4}f", data)) for data in packed]
    return Expected(vectors=vectors, usage=Usage(reply["usage"]["prompt_tokens"]))
