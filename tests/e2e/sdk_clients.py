"""Conversations through the official SDKs, with one interface for every dialect.

Each sends earlier replies back as a stock client does, and streams through the SDK's own helper.
The SDKs check every reply and event against their types.
"""

import functools
import json
from dataclasses import dataclass, field
from decimal import Decimal

import anthropic
import openai
from standin import Call, Usage

MAX_TOKENS = 8000
THINKING_BUDGET = 2048
WEATHER_SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string"}},
    "required": ["city"],
    "additionalProperties": False,
}
TOOLS = {"weather": WEATHER_SCHEMA, "clock": {"type": "object", "properties": {}}}


@functools.cache
def _http_client(sdk):
    return sdk.DefaultHttpxClient(verify=False, trust_env=False)


def openai_client(user, key=None):
    return openai.OpenAI(
        base_url=f"{user.url}/v1",
        api_key=key or user.key,
        max_retries=0,
        http_client=_http_client(openai),
        _strict_response_validation=True,
    )


def anthropic_client(user, key=None):
    return anthropic.Anthropic(
        base_url=user.url,
        api_key=key or user.key,
        max_retries=0,
        timeout=120,
        http_client=_http_client(anthropic),
        _strict_response_validation=True,
    )


def read_events(response):
    """The pairs of name and data in a raw event stream."""
    assert response.status_code == 200, response.text
    assert response.headers["content-type"].startswith("text/event-stream")
    assert response.text.endswith("\n\n")
    events = []
    for block in response.text.split("\n\n"):
        lines = dict(line.split(": ", 1) for line in block.split("\n") if line[:1].isalpha())
        if data := lines.get("data"):
            events.append((lines.get("event"), data if data == "[DONE]" else json.loads(data)))
    return events


@dataclass
class Answer:
    text: str
    reasoning: str
    calls: list[Call]
    finish: str  # stop, length, tool_calls or refused
    usage: Usage
    cost: Decimal
    extension: dict
    headers: dict


@dataclass
class Options:
    system: str = ""
    tools: dict = field(default_factory=dict)
    tool_choice: str = ""  # required, none, or the name of a tool
    parallel: bool = True
    schema: dict | None = None
    reasoning: bool = False
    stop: list[str] = field(default_factory=list)
    max_tokens: int = MAX_TOKENS
    temperature: float | None = None
    sandbox: bool = False
    extra: dict = field(default_factory=dict)


class Conversation:
    """`model` may be changed between turns. A medium is a data URL."""

    def __init__(self, user, model, stream=False, **options):
        self.user = user
        self.model = model
        self.stream = stream
        self.options = Options(**options)
        self.history = []

    def say(self, text, media=()):
        content = [self._medium(url) for url in media] + [self._text(text)] if media else text
        self.history.append({"role": "user", "content": content})
        return self._ask()

    def give(self, calls, results):
        self.history += self._results(list(zip(calls, results, strict=True)))
        return self._ask()

    def _text(self, text):
        return {"type": "text", "text": text}

    def _request(self, **fields):
        extra = {**self.options.extra, **_present(temperature=self.options.temperature)}
        return _present(model=self.model, extra_body=extra, **fields)


def _present(**fields):
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}


def _is_pdf(url):
    return url.startswith("data:application/pdf")


def _openai_usage(total_input, details, output, reasoning):
    read, written = details.cached_tokens, details.cache_write_tokens or 0
    return Usage(total_input - read - written, output, read, written, reasoning=reasoning)


class Chat(Conversation):
    def _medium(self, url):
        if _is_pdf(url):
            return {"type": "file", "file": {"filename": "paper.pdf", "file_data": url}}
        return {"type": "image_url", "image_url": {"url": url}}

    def _results(self, pairs):
        return [{"role": "tool", "tool_call_id": call.id, "content": text} for call, text in pairs]

    def _fields(self):
        options = self.options
        system = [{"role": "system", "content": options.system}] if options.system else []
        tools = [
            {"type": "function", "function": {"name": name, "parameters": schema}}
            for name, schema in options.tools.items()
        ]
        named = {"type": "function", "function": {"name": options.tool_choice}}
        schema = {"name": "answer", "schema": options.schema, "strict": True}
        return self._request(
            messages=system + self.history,
            max_completion_tokens=options.max_tokens,
            tools=tools + [{"type": "code_interpreter"}] * options.sandbox,
            tool_choice=named if options.tool_choice in options.tools else options.tool_choice,
            parallel_tool_calls=None if options.parallel else False,
            response_format=options.schema and {"type": "json_schema", "json_schema": schema},
            reasoning_effort="high" if options.reasoning else None,
            stop=options.stop,
        )

    def _complete(self):
        completions = openai_client(self.user).chat.completions
        if not self.stream:
            raw = completions.with_raw_response.create(**self._fields())
            completion = raw.parse()
            return completion, completion.sandgate, raw.headers
        with completions.stream(**self._fields()) as stream:
            chunks = [event.chunk for event in stream if event.type == "chunk"]
            return stream.current_completion_snapshot, chunks[-1].sandgate, stream._response.headers

    def _ask(self):
        completion, extension, headers = self._complete()
        (choice,), usage = completion.choices, completion.usage
        message = choice.message.to_dict()
        reasoning = message.pop("reasoning_content", "")  # Most clients drop what is not standard.
        self.history.append(message)
        is_refused = choice.message.refusal or choice.finish_reason == "content_filter"
        return Answer(
            text=choice.message.content or "",
            reasoning=reasoning,
            calls=[
                Call(call.function.name, _arguments(call.function.arguments), call.id)
                for call in choice.message.tool_calls or []
            ],
            finish="refused" if is_refused else choice.finish_reason,
            usage=_openai_usage(
                usage.prompt_tokens,
                usage.prompt_tokens_details,
                usage.completion_tokens,
                getattr(usage.completion_tokens_details, "reasoning_tokens", 0),
            ),
            cost=Decimal(str(usage.cost)),
            extension=extension,
            headers=headers,
        )


def _arguments(text):
    try:
        return json.loads(text)
    except ValueError:
        return text


class Responses(Conversation):
    """Sends the whole history each time."""

    def _text(self, text):
        return {"type": "input_text", "text": text}

    def _medium(self, url):
        if _is_pdf(url):
            return {"type": "input_file", "filename": "paper.pdf", "file_data": url}
        return {"type": "input_image", "image_url": url, "detail": "auto"}

    def _results(self, pairs):
        return [
            {"type": "function_call_output", "call_id": call.id, "output": text}
            for call, text in pairs
        ]

    def _state(self):
        return {"store": False}

    def _remember(self, response):
        # The SDK's helpers add fields of their own, which OpenAI refuses.
        self.history += [
            item.model_dump(exclude_unset=True, by_alias=True, exclude={"parsed_arguments"})
            for item in response.output
        ]

    def _fields(self):
        options = self.options
        tools = [
            {"type": "function", "name": name, "parameters": schema, "strict": False}
            for name, schema in options.tools.items()
        ]
        sandbox = {"type": "code_interpreter", "container": {"type": "auto"}}
        named = {"type": "function", "name": options.tool_choice}
        output = {"type": "json_schema", "name": "answer", "schema": options.schema, "strict": True}
        return self._request(
            input=self.history,
            instructions=options.system,
            max_output_tokens=options.max_tokens,
            tools=tools + [sandbox] * options.sandbox,
            tool_choice=named if options.tool_choice in options.tools else options.tool_choice,
            parallel_tool_calls=None if options.parallel else False,
            text=options.schema and {"format": output},
            reasoning={"effort": "high", "summary": "auto"} if options.reasoning else None,
            **self._state(),
        )

    def _complete(self):
        responses = openai_client(self.user).responses
        if not self.stream:
            raw = responses.with_raw_response.create(**self._fields())
            return raw.parse(), raw.headers
        with responses.stream(**self._fields()) as stream:
            events = list(stream)
            headers = stream._response.headers
        response = events[-1].response
        assert [event.sequence_number for event in events] == list(range(len(events)))
        pieces = [event.delta for event in events if event.type == "response.output_text.delta"]
        assert "".join(pieces) == response.output_text
        return response, headers

    def _ask(self):
        response, headers = self._complete()
        self._remember(response)
        output, usage = response.output, response.usage
        calls = [
            Call(item.name, _arguments(item.arguments), item.call_id)
            for item in output
            if item.type == "function_call"
        ]
        summaries = [part for item in output if item.type == "reasoning" for part in item.summary]
        return Answer(
            text=response.output_text,
            reasoning="".join(part.text for part in summaries),
            calls=calls,
            finish=self._finish(response) or ("tool_calls" if calls else "stop"),
            usage=_openai_usage(
                usage.input_tokens,
                usage.input_tokens_details,
                usage.output_tokens,
                usage.output_tokens_details.reasoning_tokens,
            ),
            cost=Decimal(str(usage.cost)),
            extension=response.sandgate,
            headers=headers,
        )

    @staticmethod
    def _finish(response):
        if response.status == "incomplete":
            reasons = {"max_output_tokens": "length", "content_filter": "refused"}
            return reasons[response.incomplete_details.reason]
        messages = [item for item in response.output if item.type == "message"]
        is_refused = any(part.type == "refusal" for item in messages for part in item.content)
        return "refused" if is_refused else None


class ChainedResponses(Responses):
    """Sends only what is new, with `previous_response_id`."""

    previous_id = None

    def _state(self):
        return {"previous_response_id": self.previous_id}

    def _remember(self, response):
        self.previous_id = response.id
        self.history = []


class Messages(Conversation):
    FINISHES = {
        "end_turn": "stop",
        "stop_sequence": "stop",
        "max_tokens": "length",
        "tool_use": "tool_calls",
        "refusal": "refused",
    }

    def _medium(self, url):
        media_type, data = url.removeprefix("data:").split(";base64,")
        source = {"type": "base64", "media_type": media_type, "data": data}
        return {"type": "document" if _is_pdf(url) else "image", "source": source}

    def _results(self, pairs):
        blocks = [
            {"type": "tool_result", "tool_use_id": call.id, "content": text} for call, text in pairs
        ]
        return [{"role": "user", "content": blocks}]

    def _tool_choice(self):
        name = self.options.tool_choice
        modes = {"": {"type": "auto"}, "required": {"type": "any"}, "none": {"type": "none"}}
        choice = modes.get(name, {"type": "tool", "name": name})
        if not self.options.parallel:
            return {**choice, "disable_parallel_tool_use": True}
        return choice if name else None

    def _fields(self):
        options = self.options
        tools = [{"name": name, "input_schema": schema} for name, schema in options.tools.items()]
        sandbox = {"type": "code_execution_20250825", "name": "code_execution"}
        thinking = {"type": "enabled", "budget_tokens": THINKING_BUDGET}
        output = {"format": {"type": "json_schema", "schema": options.schema}}
        return self._request(
            messages=self.history,
            system=options.system,
            max_tokens=options.max_tokens,
            tools=tools + [sandbox] * options.sandbox,
            tool_choice=self._tool_choice(),
            output_config=options.schema and output,
            thinking=thinking if options.reasoning else None,
            stop_sequences=options.stop,
        )

    def _complete(self):
        """The message, what holds its totals, and the headers."""
        messages = anthropic_client(self.user).messages
        if not self.stream:
            raw = messages.with_raw_response.create(**self._fields())
            return raw.parse(), raw.parse(), raw.headers
        with messages.stream(**self._fields()) as stream:
            (last,) = [event for event in stream if event.type == "message_delta"]
            return stream.get_final_message(), last, stream.response.headers

    def _ask(self):
        message, totals, headers = self._complete()
        self.history.append({"role": "assistant", "content": message.content})
        blocks, usage = message.content, message.usage
        return Answer(
            text="".join(block.text for block in blocks if block.type == "text"),
            reasoning="".join(block.thinking for block in blocks if block.type == "thinking"),
            calls=[Call(b.name, b.input, b.id) for b in blocks if b.type == "tool_use"],
            finish=self.FINISHES[message.stop_reason],
            usage=Usage(
                usage.input_tokens,
                usage.output_tokens,
                usage.cache_read_input_tokens,
                usage.cache_creation_input_tokens,
                reasoning=usage.output_tokens_details.thinking_tokens,
            ),
            cost=Decimal(str(totals.usage.cost)),
            extension=totals.sandgate,
            headers=headers,
        )


DIALECTS = {"chat": Chat, "responses": Responses, "messages": Messages}
# Every way in which a client can carry a conversation on.
CARRIERS = {**DIALECTS, "chained": ChainedResponses}
