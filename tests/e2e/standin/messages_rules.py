"""What Anthropic's Messages API refuses."""

from .messages_tools import check_definitions, check_server_blocks, check_strict_schema
from .picture_size import longest_side
from .wire import in_range, is_base64, matches, only_fields, require, sign, version_in

FIELDS = """model messages max_tokens system stop_sequences temperature top_p top_k tools
    tool_choice thinking output_config metadata stream cache_control service_tier container
    diagnostics inference_geo speed"""
# Each is taken only with a beta whose name starts so.
BETA_FIELDS = {
    "context_management": "context-management",
    "compaction": "compact",
    "mcp_servers": "mcp-client",
    "fallbacks": "server-side-fallback",
    "fallback_credit_token": "fallback-credit",
    "thread": "message-threads",
    "resumption": "resumption",
    "billing_policy": "",
    "safeguards": "",
    "server_timeout_minutes": "",
}
NULLABLE_FIELDS = "cache_control container diagnostics inference_geo speed context_management"
SERVER_RESULT = "type tool_use_id content cache_control caller"
BLOCK_FIELDS = {
    "text": "type text cache_control citations",
    "image": "type source cache_control transformations",
    "document": "type source cache_control title context citations",
    "search_result": "type source title content cache_control citations",
    "tool_use": "type id name input cache_control caller toolset_name",
    "tool_result": "type tool_use_id content is_error cache_control status toolset_name",
    "tool_reference": "type tool_name cache_control",
    "thinking": "type thinking signature",
    "redacted_thinking": "type data",
    "container_upload": "type file_id cache_control",
    "server_tool_use": "type id name input cache_control caller",
    "web_search_tool_result": SERVER_RESULT,
    "web_fetch_tool_result": SERVER_RESULT,
    "tool_search_tool_result": SERVER_RESULT,
}
UNCHECKED_BLOCKS = """code_execution_tool_result bash_code_execution_tool_result browser_state
    text_editor_code_execution_tool_result advisor_tool_result mcp_tool_use mcp_tool_result
    mcp_tool_listing compaction tool_addition tool_removal fallback"""
MEDIA_TYPES = {
    "image": ("image/jpeg", "image/png", "image/gif", "image/webp"),
    "document": ("application/pdf",),
}
THINKING_BLOCKS = ("thinking", "redacted_thinking")
BINDING_BETA = "thinking-binding-controls-2026-08-01"
MIN_BUDGET = 1024
MAX_CACHE_MARKS = 4
MAX_IMAGES = 100
MAX_IMAGE_BYTES = 10 * 2**20  # Of base64.
MAX_SIDE = 8000
MANY_IMAGES = 20  # With more, a side may have only this many pixels:
MAX_SIDE_AMONG_MANY = 2000
MAX_BODY_BYTES = 32 * 2**20
SEAL_LENGTH = 24


def version_of(model):
    return version_in(model) or (5, 0)


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def merged_turns(body):
    turns = []
    for message in body["messages"]:
        if not turns or turns[-1]["role"] != message["role"]:
            turns.append({"role": message["role"], "content": []})
        turns[-1]["content"] += blocks_of(message["content"])
    return turns


def signature_for(request, text, earlier_turns):
    """A seal of the text, then of the model, then of all that came before the block."""
    body = request.body
    visible = [
        [turn["role"], [block for block in turn["content"] if block["type"] not in THINKING_BLOCKS]]
        for turn in earlier_turns
    ]
    system = [
        block
        for block in blocks_of(body.get("system"))
        if not block["text"].startswith("x-anthropic-billing-header:")
    ]
    tools = [tool for tool in body.get("tools", []) if not tool.get("defer_loading")]
    prefix = _without_cache_marks([system, tools, visible])
    return sign("anthropic", text) + sign(request.model) + sign(prefix)


def _without_cache_marks(value):
    if isinstance(value, list):
        return [_without_cache_marks(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get("type") == "tool_result":
        value = {**value, "content": blocks_of(value.get("content"))}
    return {k: _without_cache_marks(v) for k, v in value.items() if k != "cache_control"}


def check_request(request, memory):
    body = request.body
    require(request.headers.get("anthropic-version"), "anthropic-version: header is required")
    require(int(request.headers["content-length"]) <= MAX_BODY_BYTES, "Request exceeds 32 MB")
    for name, value in body.items():
        in_beta = name in BETA_FIELDS and any(
            b.startswith(BETA_FIELDS[name]) for b in request.betas
        )
        require(in_beta or name in FIELDS.split(), f"{name}: Extra inputs are not permitted")
        require(value is not None or name in NULLABLE_FIELDS.split(), f"{name}: must not be null")
    is_known = body.get("service_tier") in (None, "auto", "standard_only")
    require(is_known, "service_tier: Input should be 'auto' or 'standard_only'")
    require(isinstance(request.cap, int) and request.cap >= 1, "max_tokens: Field required")
    for stop in request.stop:
        require(stop.strip(), "stop_sequences: each must contain non-whitespace")
    _check_sampling(request)
    _check_thinking(request)
    _check_tools(request)
    turns = merged_turns(body)
    _check_turns(request, turns)
    _check_pairing(turns)
    check_server_blocks(turns, memory)
    _check_attachments(turns)
    _check_signatures(request, turns, memory)
    _check_thinking_is_back(request, turns, memory)
    _check_cache_marks(body, turns)


def _check_sampling(request):
    body, version = request.body, version_of(request.model)
    given = [name for name in ("temperature", "top_p", "top_k") if name in body]
    in_range(body, "temperature", 0, 1)
    require(version < (4, 7) or not given, f"{given} is not supported for this model")
    has_both = "temperature" in given and "top_p" in given
    require(version < (4, 1) or not has_both, "`temperature` and `top_p` cannot both be specified")
    if request.thinking:
        is_default = body.get("temperature", 1) == 1 and body.get("top_p", 1) >= 0.95
        require(is_default and "top_k" not in body, "sampling cannot be changed while thinking")


def _check_thinking(request):
    model, version = request.model, version_of(request.model)
    thinking = request.body.get("thinking", {"type": None})
    only_fields(thinking, "type budget_tokens display block_binding", "thinking")
    if thinking["type"] == "enabled":
        require(version <= (4, 6), "thinking.type.enabled is not supported for this model")
        is_valid = MIN_BUDGET <= thinking["budget_tokens"] < request.cap
        require(is_valid, "thinking.budget_tokens: must be at least 1024 and less than max_tokens")
    if thinking["type"] == "adaptive":
        require(version >= (4, 6), "adaptive thinking is not supported on this model")
    stops_between_tools = "sonnet-5-5" in model
    if thinking["type"] == "disabled":
        always_thinks = matches(r".*(fable|mythos|opus-5-5).*", model) or version >= (5, 6)
        is_refused = always_thinks or stops_between_tools
        require(not is_refused, "thinking.type.disabled is not supported for this model")
    if thinking["type"] == "between_tools":
        require(stops_between_tools, "thinking.type.between_tools is not supported for this model")
    if thinking["type"] in ("disabled", "between_tools"):
        only_fields(thinking, "type", "thinking")
        is_top = request.body.get("output_config", {}).get("effort") in ("xhigh", "max")
        is_capped = matches(r".*(opus-5|(sonnet|haiku)-5-5).*", model)
        require(not (is_top and is_capped), "This effort is not supported with thinking disabled")
    if "block_binding" in thinking:
        has_beta = BINDING_BETA in request.betas
        require(has_beta, "thinking.block_binding: Extra inputs are not permitted")
    output = request.body.get("output_config", {})
    only_fields(output, "effort format task_budget", "output_config")
    efforts = ["low", "medium", "high"] if version >= (4, 6) or "opus-4-5" in model else []
    efforts += ["max"] * (version >= (4, 6)) + ["xhigh"] * (version >= (4, 7))
    require(output.get("effort") in (None, *efforts), "This model does not support this effort")
    if "format" in output:
        only_fields(output["format"], "type schema", "output_config.format")
        require(output["format"]["type"] == "json_schema", "format.type: must be json_schema")
        check_strict_schema(request.schema)


def _check_tools(request):
    body, model = request.body, request.model
    check_definitions(body.get("tools", []))
    choice = body.get("tool_choice", {"type": "auto"})
    fields = "type" if choice["type"] == "none" else "type name disable_parallel_tool_use"
    only_fields(choice, fields, "tool_choice")
    if choice["type"] in ("any", "tool"):
        names = [tool.get("name") for tool in body.get("tools", [])]
        is_known = names and request.tool_choice in ("required", *names)
        require(is_known, "tool_choice: no such tool")
        has_budget = body.get("thinking", {}).get("type") == "enabled"
        require(not has_budget, "Thinking may not be enabled when tool_choice forces tool use.")
        never = matches(r".*((fable|mythos)-5-[12]|(opus|sonnet)-5-[56]).*", model)
        require(not never, "tool_choice: forcing tool use is not supported for this model")


def _check_turns(request, turns):
    version = version_of(request.model)
    require(turns, "messages: at least one message is required")
    roles = ("user", "assistant", "system") if version >= (4, 8) else ("user", "assistant")
    for message in request.body["messages"]:
        own = " output_config clear_at" if message["role"] == "system" and request.betas else ""
        only_fields(message, "role content" + own, "messages")
        require(message["role"] in roles, f"messages: Unexpected role {message['role']}")
        has_content = message["content"] or "output_config" in message
        require(has_content, "messages: all messages must have non-empty content")
    for block in blocks_of(request.body.get("system") or []):
        require(block["type"] == "text", "system: takes text blocks only")
        _check_block(block)
    for turn in turns:
        for block in turn["content"]:
            _check_block(block)
    is_paused = any(block["type"] == "server_tool_use" for block in turns[-1]["content"])
    if turns[-1]["role"] == "assistant" and not is_paused:
        require(version < (4, 6), "This model does not support assistant message prefill.")
        text = turns[-1]["content"][-1].get("text", "")
        require(text == text.rstrip(), "final assistant content cannot end with whitespace")


def _check_block(block):
    kind = block["type"]
    if kind in UNCHECKED_BLOCKS.split():
        return
    require(kind in BLOCK_FIELDS, f"content: unknown block type {kind}")
    only_fields(block, BLOCK_FIELDS[kind], kind)
    if kind == "text":
        require(block["text"].strip(), "text content blocks must contain non-whitespace text")
    if kind in MEDIA_TYPES and block["source"]["type"] == "base64":
        require(block["source"]["media_type"] in MEDIA_TYPES[kind], f"{kind}: invalid media_type")
        require(is_base64(block["source"]["data"]), f"{kind}: invalid base64 data")
    if kind in MEDIA_TYPES and block["source"]["type"] == "url":
        require(block["source"]["url"].startswith("http"), f"{kind}: only web URLs are supported")
    if kind == "tool_use":
        require(matches(r"[a-zA-Z0-9_-]+", block["id"]), "tool_use.id: must match the pattern")
        require(isinstance(block["input"], dict), "tool_use.input: must be an object")
    if kind == "tool_result" and isinstance(block.get("content"), list):
        for inner in block["content"]:
            _check_block(inner)


def blocks_within(turns, kind):
    blocks = [block for turn in turns for block in turn["content"]]
    inner = [blocks_of(block.get("content")) for block in blocks if block["type"] == "tool_result"]
    return [block for group in (blocks, *inner) for block in group if block["type"] == kind]


def _check_attachments(turns):
    images = blocks_within(turns, "image")
    require(len(images) <= MAX_IMAGES, f"Too much media: at most {MAX_IMAGES} images")
    most = MAX_SIDE_AMONG_MANY if len(images) > MANY_IMAGES else MAX_SIDE
    for data in (image["source"].get("data", "") for image in images):
        require(len(data) <= MAX_IMAGE_BYTES, "image exceeds 10 MB maximum")
        require(longest_side(data) <= most, f"image dimensions exceed max allowed size: {most}")
    documents = blocks_within(turns, "document")
    cited = {bool((document.get("citations") or {}).get("enabled")) for document in documents}
    require(len(cited) < 2, "Citations must be enabled on all or none of the documents")


def _check_pairing(turns):
    unanswered, seen = [], set()
    for turn in [*turns, {"content": []}]:
        blocks = turn["content"]
        answered = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        is_paired = sorted(answered) == sorted(unanswered)
        require(is_paired, "each tool_use needs exactly one tool_result in the next message")
        come_first = all(block["type"] == "tool_result" for block in blocks[: len(answered)])
        require(come_first, "tool_result blocks must come before any other content")
        unanswered = [block["id"] for block in blocks if block["type"] == "tool_use"]
        for call_id in unanswered:
            require(call_id not in seen, "tool_use ids must be unique")
            seen.add(call_id)


def _signatures_in(turn):
    thinking = [block for block in turn["content"] if block["type"] in THINKING_BLOCKS]
    return [
        (block.get("thinking", ""), block.get("signature", block.get("data"))) for block in thinking
    ]


def _check_signatures(request, turns, memory):
    binding = request.body.get("thinking", {}).get("block_binding", {})
    binds = version_of(request.model) >= (5, 1)
    binds &= binding.get("prefix_mismatch_behavior") != "drop_block"
    for position, turn in enumerate(turns):
        for text, signature in _signatures_in(turn):
            require(signature, "thinking.signature: Field required")
            if memory.was_replayed(signature):
                continue
            expected = signature_for(request, text, turns[:position])
            is_intact = signature[:SEAL_LENGTH] == expected[:SEAL_LENGTH]
            require(is_intact and len(signature) == len(expected), "Invalid `signature` in block")
            # A block from another model is dropped silently.
            is_own = signature[: 2 * SEAL_LENGTH] == expected[: 2 * SEAL_LENGTH]
            is_moved = binds and is_own and signature != expected
            require(not is_moved, "The thinking block is bound to a different conversation prefix.")


def _check_thinking_is_back(request, turns, memory):
    """Looks at the tool loop that is under way."""
    for turn in reversed(turns if request.thinking else []):
        kinds = [block["type"] for block in turn["content"]]
        if turn["role"] == "user" and "tool_result" not in kinds:
            return
        returned = [signature for _, signature in _signatures_in(turn)]
        for block in turn["content"]:
            issued = memory.state_of(request, block["id"]) if block["type"] == "tool_use" else None
            is_back = not issued or (issued == returned and kinds[0] in THINKING_BLOCKS)
            require(is_back, "`thinking` blocks in the tool loop cannot be modified or left out")


def _check_cache_marks(body, turns):
    blocks = [block for turn in turns for block in turn["content"]]
    holders = [*body.get("tools", []), *blocks_of(body.get("system")), *blocks, body]
    marks = [holder["cache_control"] for holder in holders if holder.get("cache_control")]
    require(len(marks) <= MAX_CACHE_MARKS, "A maximum of 4 blocks with cache_control may be given")
    for mark in marks:
        is_valid = mark["type"] == "ephemeral" and mark.get("ttl", "5m") in ("5m", "1h")
        require(is_valid, "cache_control: invalid type or ttl")
