"""The tools of OpenAI's Responses API: which it takes, and the items for their calls."""

import secrets

from . import openai_rules
from .hosted import Drawing, Fetch, Search, billed, of_kind
from .wire import arguments_object, matches, only_fields, parse_arguments, require

NAMED = "type name description defer_loading allowed_callers async"
SEARCH = "type search_context_size user_location search_content_types"
TOOL_FIELDS = {
    "function": f"{NAMED} parameters strict output_schema",
    "custom": f"{NAMED} format",
    "namespace": "type name description tools",
    "web_search": f"{SEARCH} filters external_web_access image_settings",
    "web_search_preview": SEARCH,
    "image_generation": """type action background complexity frame_count frame_duration_ms size svg
        input_fidelity input_image_mask model moderation output_compression output_format
        partial_images quality""",
    "tool_search": "type description execution parameters",
    "code_interpreter": "type container allowed_callers",
    "shell": "type environment allowed_callers",
    "local_shell": "type",
    "apply_patch": "type allowed_callers",
}
UNCHECKED_TOOLS = """file_search computer computer_use_preview mcp clock
    programmatic_tool_calling video_read"""
# The member of each item that holds what a client is to do.
CLIENT_CALLS = {
    "shell": "action",
    "local_shell": "action",
    "apply_patch": "operation",
    "tool_search": "arguments",
}


def item(prefix, kind, **fields):
    return {"id": f"{prefix}_{secrets.token_hex(12)}", "type": kind, **fields}


def type_of(tool):
    return tool["type"].removesuffix("_2025_08_26").removesuffix("_2025_03_11")


def all_tools(body, items):
    """Those of the request and of its items, each namespace followed by its own."""
    lists = [body.get("tools") or [], *(entry.get("tools") or [] for entry in items)]
    for tool in (tool for tools in lists for tool in tools):
        yield tool
        yield from ({**inner, "namespace": tool["name"]} for inner in tool.get("tools", []))


def read_tools(request, tools):
    for tool in tools:
        kind = type_of(tool)
        place = tool.get("execution") or (tool.get("environment") or {}).get("type")
        runs_here = place in ("client", "local") or (place is None and kind != "tool_search")
        if kind in ("function", "custom"):
            request.tools[tool["name"]] = tool.get("parameters")
        elif kind in CLIENT_CALLS and runs_here:
            request.tools[kind] = tool.get("parameters")
        elif kind.startswith("web_search"):
            request.hosted["web_search"] = request.hosted["web_fetch"] = tool
        elif kind != "namespace":
            request.hosted[kind] = tool


def check_definitions(request, tools):
    for tool in tools:
        kind = type_of(tool)
        if kind in UNCHECKED_TOOLS.split():
            continue
        require(kind in TOOL_FIELDS, f"tools: Invalid value: '{kind}'")
        only_fields(tool, f"{TOOL_FIELDS[kind]} namespace", "tools")
        if "name" in tool:
            require(matches(openai_rules.TOOL_NAME, tool["name"]), "tools: invalid name")
        if kind == "function":
            openai_rules.check_parameters(tool)
        only_fields(tool.get("filters") or {}, "allowed_domains", "tools.filters")
    can_search = any(tool["type"] == "tool_search" for tool in tools)
    is_deferred = any(tool.get("defer_loading") for tool in request.body.get("tools") or [])
    require(can_search or not is_deferred, "Deferred tools require tools.tool_search.")
    is_minimal = (request.body.get("reasoning") or {}).get("effort") == "minimal"
    is_barred = is_minimal and {"web_search", "image_generation"} & set(request.hosted)
    require(not is_barred, "These tools cannot be used with reasoning.effort 'minimal'.")


def call_item(call, tools):
    """A custom tool's input is the scripted string, or the member `input` of the arguments."""
    tool = next((tool for tool in tools if tool.get("name", tool["type"]) == call.name), {})
    kind, shared = tool.get("type"), {"call_id": call.id, "status": "completed"}
    if kind in CLIENT_CALLS:
        shared |= {"execution": "client"} if kind == "tool_search" else {}
        return item("cl", f"{kind}_call", **shared, **{CLIENT_CALLS[kind]: _object(call)})
    shared |= {"name": call.name} | {key: tool[key] for key in ["namespace"] if key in tool}
    if kind == "custom":
        text = _object(call).get("input", call.arguments)
        return item("ctc", "custom_tool_call", **shared, input=text)
    return item("fc", "function_call", **shared, arguments=call.arguments)


def _object(call):
    return arguments_object(call.arguments)


def arguments_of(entry):
    """Of an item that calls one of the client's tools."""
    if entry["type"] == "function_call":
        return parse_arguments(entry["arguments"])
    if entry["type"] == "custom_tool_call":
        return entry["input"]
    return entry[CLIENT_CALLS[entry["type"].removesuffix("_call")]]


def items_for(use, request, tools):
    status = "failed" if getattr(use, "error", "") else "completed"
    if isinstance(use, Search):
        action = {"type": "search", "query": use.query, "queries": [use.query]}
        if "web_search_call.action.sources" in (request.body.get("include") or []):
            action["sources"] = [{"type": "url", "url": page.url} for page in use.pages]
        yield item("ws", "web_search_call", status=status, action=action)
    elif isinstance(use, Fetch):
        action = {"type": "open_page", "url": use.page.url}
        yield item("ws", "web_search_call", status=status, action=action)
    elif isinstance(use, Drawing):
        drawn = {"result": use.base64, "revised_prompt": use.prompt, "output_format": "png"}
        yield item("ig", "image_generation_call", status=status, **drawn)
    else:
        shared = {"execution": "server", "call_id": None, "status": status}
        yield item("tsc", "tool_search_call", arguments={"paths": [use.query]}, **shared)
        found = [tool for tool in tools if tool.get("name") in use.found]
        yield item("tso", "tool_search_output", tools=found, **shared)


def tool_usage(uses):
    drawings = of_kind(uses, Drawing)
    given = sum(drawing.input_tokens for drawing in drawings)
    made = sum(drawing.output_tokens for drawing in drawings)
    image_gen = {
        "input_tokens": given,
        "input_tokens_details": {"text_tokens": given, "image_tokens": 0},
        "output_tokens": made,
        "output_tokens_details": {"text_tokens": 0, "image_tokens": made},
        "total_tokens": given + made,
    }
    return {"image_gen": image_gen, "web_search": {"num_requests": billed(uses, Search)}}
