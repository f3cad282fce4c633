"""One turn of a coding agent: 41 messages in 96 KB, answered by a stream of 60 events."""

import json

from load import nginx

EVENTS = 60
TOOLS = ("read_file", "write_file", "edit_file", "run_command", "search", "list_folder")
SOURCE_LINE = '    total = add(total, row["amount"], "EUR")  # rounds once\n'


def tool(name):
    parameters = {
        "type": "object",
        "properties": {"path": {"type": "string", "description": "Relative to the project."}},
        "required": ["path"],
    }
    description = "Works on the files of the project, and reports what it did. " * 12
    return {
        "type": "function",
        "function": {"name": name, "description": description, "parameters": parameters},
    }


def request(model):
    messages = [
        {"role": "system", "content": "Change only what the task needs, and test it.\n" * 220},
        {"role": "user", "content": "The monthly totals are off by a cent. Find out why."},
    ]
    for step in range(19):
        function = {"name": "read_file", "arguments": json.dumps({"path": f"src/part{step}.py"})}
        call = {"id": f"call_{step}", "type": "function", "function": function}
        messages += [
            {"role": "assistant", "content": "I will read the next file.", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call["id"], "content": SOURCE_LINE * 61},
        ]
    return {
        "model": model,
        "messages": [*messages, {"role": "user", "content": "Now fix the bug in this function."}],
        "tools": [tool(name) for name in TOOLS],
        "stream": True,
        "stream_options": {"include_usage": True},
    }


def chat_events():
    def chunk(choices, **rest):
        head = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "gpt-4.1-mini"}
        return f"data: {json.dumps({**head, 'choices': choices, **rest})}\n\n"

    usage = {"prompt_tokens": 24000, "completion_tokens": 57, "total_tokens": 24057}
    return [
        *[chunk([{"index": 0, "delta": {"content": " word"}}])] * (EVENTS - 3),
        chunk([{"index": 0, "delta": {}, "finish_reason": "stop"}]),
        chunk([], usage=usage),
        "data: [DONE]\n\n",
    ]


def messages_events():
    def event(kind, **fields):
        return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"

    usage = {"input_tokens": 24000, "output_tokens": 1}
    message = {"id": "m", "role": "assistant", "model": "claude-haiku-4-5", "usage": usage}
    word = event("content_block_delta", index=0, delta={"type": "text_delta", "text": " word"})
    return [
        event("message_start", message={"type": "message", "content": [], **message}),
        event("content_block_start", index=0, content_block={"type": "text", "text": ""}),
        *[word] * (EVENTS - 5),
        event("content_block_stop", index=0),
        event("message_delta", delta={"stop_reason": "end_turn"}, usage={"output_tokens": 55}),
        event("message_stop"),
    ]


def location(path, events):
    """A value in nginx's settings has at most 4 KB, so the stream is joined from several."""
    parts = ["".join(events[at : at + 15]) for at in range(0, len(events), 15)]
    values = "".join(f"set $part{number} '{part}';" for number, part in enumerate(parts))
    joined = "".join(f"${{part{number}}}" for number in range(len(parts)))
    return f'location {path} {{ default_type text/event-stream; {values} return 200 "{joined}"; }}'


def provider(folder):
    return nginx(folder, location("/v1/messages", messages_events()) + location("/", chat_events()))
