"""The tools of Anthropic's Messages API: which it takes, and the blocks of those that it runs."""

import re
import secrets

from .hosted import Fetch, Search
from .wire import matches, only_fields, require, sign, subschemas

SHARED = "type name cache_control allowed_callers defer_loading strict"
WEB = "allowed_domains blocked_domains max_uses response_inclusion"
# By the type without its date: the name that it must have, and its further fields.
CLIENT_TOOLS = {
    "bash": ("bash", "input_examples"),
    "text_editor": ("str_replace_(based_edit_tool|editor)", "input_examples max_characters"),
    "memory": ("memory", "input_examples"),
    "computer": ("computer", "display_width_px display_height_px display_number enable_zoom"),
}
SERVER_TOOLS = {
    "web_search": ("web_search", f"{WEB} user_location"),
    "web_fetch": ("web_fetch", f"{WEB} citations max_content_tokens url_sources use_cache"),
    "code_execution": ("code_execution", ""),
    "tool_search_tool_regex": ("tool_search_tool_regex", ""),
    "tool_search_tool_bm25": ("tool_search_tool_bm25", ""),
    "advisor": ("advisor", "model max_uses max_tokens caching"),
}
UNCHECKED_TOOLS = ("computer_toolset", "browser_toolset", "mcp_toolset", "wait")
CUSTOM_FIELDS = f"{SHARED} description input_schema input_examples eager_input_streaming"
FORMATS = "date-time time date duration email hostname uri ipv4 ipv6 uuid"
MAX_STRICT_TOOLS = 20


def type_of(tool):
    return re.sub(r"_\d{8}$", "", tool.get("type") or "custom")


def read_tools(request):
    for tool in request.body.get("tools") or []:
        kind = type_of(tool)
        if kind in SERVER_TOOLS:
            request.hosted["tool_search" if kind.startswith("tool_search") else kind] = tool
        elif "name" in tool:
            request.tools[tool["name"]] = tool.get("input_schema")


def check_strict_schema(schema):
    for node in subschemas(schema):
        is_open = node.get("type") == "object" and node.get("additionalProperties") is not False
        require(not is_open, "For 'object' type, 'additionalProperties' must be set to false")
        is_known = node.get("format") in (None, *FORMATS.split())
        require(is_known, f"For 'string' type, format '{node.get('format')}' is not supported")


def check_definitions(tools):
    names = [tool["name"] for tool in tools if "name" in tool]
    require(len(names) == len(set(names)), "tools: Tool names must be unique")
    strict = [tool for tool in tools if tool.get("strict")]
    require(len(strict) <= MAX_STRICT_TOOLS, "tools: too many strict tools")
    is_all_deferred = tools and all(tool.get("defer_loading") for tool in tools)
    require(not is_all_deferred, "At least one tool must have defer_loading=false.")
    for tool in tools:
        is_marked = tool.get("defer_loading") and tool.get("cache_control")
        require(not is_marked, "tools: a tool with defer_loading cannot have cache_control")
        if type_of(tool) == "custom":
            _check_custom(tool)
        elif type_of(tool) not in UNCHECKED_TOOLS:
            _check_built_in(tool)


def _check_custom(tool):
    only_fields(tool, CUSTOM_FIELDS, "tools")
    require(matches(r"[A-Za-z0-9_-]{1,128}", tool["name"]), "tools: invalid name")
    schema = tool.get("input_schema") or {}
    require(schema.get("type") == "object", "tools: input_schema.type must be 'object'")
    require(
        not {"oneOf", "allOf", "anyOf"} & set(schema),
        "tools: input_schema does not support oneOf, allOf, or anyOf at the top level",
    )
    for name in schema.get("properties") or {}:
        require(matches(r"[a-zA-Z0-9_.-]{1,64}", name), "tools: Property keys should match pattern")
    if tool.get("strict"):
        check_strict_schema(schema)


def _check_built_in(tool):
    known = {**CLIENT_TOOLS, **SERVER_TOOLS}
    require(type_of(tool) in known, f"tools: Input tag '{tool['type']}' does not match any tag")
    name, fields = known[type_of(tool)]
    only_fields(tool, f"{SHARED} {fields}", "tools")
    require(matches(name, tool["name"]), f"tools: the name should be '{name}'")
    has_both = tool.get("allowed_domains") and tool.get("blocked_domains")
    require(not has_both, "tools: allowed_domains and blocked_domains cannot be used together")
    require(tool.get("max_uses") is None or tool["max_uses"] > 0, "tools: max_uses must be above 0")
    if location := tool.get("user_location"):
        only_fields(location, "type city region country timezone", "user_location")
        require(location["type"] == "approximate", "user_location.type: should be 'approximate'")
        require(all(location.values()), "user_location: a member must not be empty")


def seal(url):
    return sign("anthropic", "page", url)


def check_server_blocks(turns, memory):
    """A use may stay open only in the last answer, and only sealed results come back."""
    open_uses = []
    for turn in turns:
        has_results = any(block["type"] == "tool_result" for block in turn["content"])
        is_new_question = turn["role"] == "user" and not has_results
        require(not (open_uses and is_new_question), "server_tool_use lacks its result block")
        for block in turn["content"]:
            if block["type"] == "server_tool_use":
                require(matches(r"srvtoolu_\w+", block["id"]), "server_tool_use.id: invalid")
                open_uses.append(block["id"])
            elif block["type"].endswith("_tool_result") and block["type"] != "mcp_tool_result":
                require(block["tool_use_id"] in open_uses, f"{block['type']}: answers no use")
                open_uses.remove(block["tool_use_id"])
            _check_seals(block, memory)


def _check_seals(block, memory):
    is_found = block["type"] == "web_search_tool_result" and isinstance(block["content"], list)
    sealed = [(r["url"], r["encrypted_content"]) for r in (block["content"] if is_found else [])]
    for citation in block.get("citations") or [] if block["type"] == "text" else []:
        if citation["type"] == "web_search_result_location":
            sealed.append((citation["url"], citation["encrypted_index"]))
    for url, value in sealed:
        require(value == seal(url) or memory.was_replayed(value), "Invalid encrypted content")


def blocks_for(use, request):
    """The server_tool_use block and its result."""
    use_id = f"srvtoolu_{secrets.token_hex(12)}"
    if isinstance(use, Search):
        arguments, content = {"query": use.query}, [_search_result(page) for page in use.pages]
    elif isinstance(use, Fetch):
        arguments, content = {"url": use.page.url}, _fetch_result(use.page)
    else:
        references = [{"type": "tool_reference", "tool_name": name} for name in use.found]
        arguments = {"query": use.query}
        content = {"type": "tool_search_tool_search_result", "tool_references": references}
    if error := getattr(use, "error", ""):
        content = {"type": f"{use.kind}_tool_result_error", "error_code": error}
    name = request.hosted[use.kind]["name"]
    return (
        {"type": "server_tool_use", "id": use_id, "name": name, "input": arguments},
        {"type": f"{use.kind}_tool_result", "tool_use_id": use_id, "content": content},
    )


def _search_result(page):
    found = {"url": page.url, "title": page.title, "page_age": "2 days ago"}
    return {"type": "web_search_result", **found, "encrypted_content": seal(page.url)}


def _fetch_result(page):
    source = {"type": "text", "media_type": "text/plain", "data": page.text}
    document = {"type": "document", "source": source, "title": page.title}
    return {"type": "web_fetch_result", "url": page.url, "content": document}


def citation_for(cite, documents):
    """None where the request gives no ground for it."""
    if page := cite.page:
        found = {"url": page.url, "title": page.title, "cited_text": page.text}
        return {"type": "web_search_result_location", **found, "encrypted_index": seal(page.url)}
    if not documents or not (documents[0].get("citations") or {}).get("enabled"):
        return None
    found = {"document_index": 0, "document_title": documents[0].get("title")}
    if (source := documents[0]["source"])["type"] != "text":
        place = {"start_page_number": 1, "end_page_number": 2}
        return {"type": "page_location", "cited_text": cite.passage, **found, **place}
    place = {"start_char_index": 0, "end_char_index": len(source["data"])}
    return {"type": "char_location", "cited_text": source["data"], **found, **place}
