"""What OpenAI refuses in both Chat Completions and Responses."""

from .wire import matches, require, subschemas, version_in

TOOL_NAME = r"[A-Za-z0-9_-]{1,64}"
MAX_CALL_ID = 40
MAX_CHAT_TOOLS = 128
SERVICE_TIERS = (None, "auto", "default", "flex", "scale", "priority", "fast", "ultrafast")
BEYOND_STRICT_MODE = "oneOf allOf not patternProperties propertyNames contains uniqueItems"
STRICT_FORMATS = "date-time time date duration email hostname ipv4 ipv6 uuid"
SAMPLING = ("temperature", "top_p", "frequency_penalty", "presence_penalty", "logit_bias")


def is_o_series(model):
    return matches(r"o\d.*", model)


def gpt_version(model):
    return (model.startswith("gpt-") and version_in(model)) or (0, 0)


def can_reason(model):
    return is_o_series(model) or (gpt_version(model) >= (5, 0) and "-chat" not in model)


def efforts_of(model):
    version = gpt_version(model)
    if not can_reason(model):
        return ["medium"] if version >= (5, 0) else []
    efforts = ["low", "medium", "high"]
    efforts += ["minimal"] if version == (5, 0) else []
    always_reasons = version >= (6, 2) or matches(r".*(-pro|6-astra|6\.1-sol).*", model)
    efforts += ["none"] if version >= (5, 1) and not always_reasons else []
    efforts += ["xhigh"] if version >= (5, 2) else []
    efforts += ["max"] if version >= (5, 6) else []
    return efforts


def is_reasoning(model, effort):
    if not can_reason(model):
        return False
    if effort:
        return effort != "none"
    return "-pro" in model or not (5, 1) <= gpt_version(model) <= (5, 4)


def check_reasoning(request, effort):
    is_known = effort is None or effort in efforts_of(request.model)
    require(is_known, f"Unsupported value: reasoning effort '{effort}' with this model.")
    if not request.thinking:
        return
    for name in (*SAMPLING, "logprobs", "top_logprobs"):
        value = request.body.get(name)
        is_default = value is None or value is False or (name == "temperature" and value == 1)
        require(is_default, f"Unsupported parameter: '{name}' is not supported while reasoning.")


def check_strict_schema(schema):
    require((schema or {}).get("type") == "object", "strict schema: the root must be an object")
    for node in subschemas(schema):
        for keyword in set(node) & set(BEYOND_STRICT_MODE.split()):
            require(False, f"strict schema: '{keyword}' is not permitted")
        is_known = node.get("format") in (None, *STRICT_FORMATS.split())
        require(is_known, f"strict schema: '{node.get('format')}' is not a valid format")
        if node.get("type") == "object":
            is_closed = node.get("additionalProperties") is False
            require(is_closed, "strict schema: 'additionalProperties' must be false")
            has_all = set(node.get("required", [])) == set(node.get("properties", {}))
            require(has_all, "strict schema: 'required' must list every property")


def check_parameters(function):
    schema = function.get("parameters") or {}
    require(
        not {"oneOf", "anyOf", "allOf", "enum", "not"} & set(schema),
        "Invalid schema for function: no 'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level.",
    )
    for node in subschemas(schema):
        lacks_items = node.get("type") == "array" and "items" not in node
        require(not lacks_items, "Invalid schema for function: array schema missing items.")
    if function.get("strict"):
        check_strict_schema(function.get("parameters"))


def check_media(request):
    for url in request.media:
        is_known = matches(r"(?s)data:image/(png|jpeg|gif|webp);.*", url)
        require(is_known or not url.startswith("data:image/"), "You uploaded an unsupported image.")


def served_tier(request, answer):
    asked = request.body.get("service_tier")
    return answer.service_tier or (asked if asked not in (None, "auto") else "default")


def check_tool_choice(request):
    if request.body.get("tool_choice") is not None:
        require(
            request.tools or request.hosted,
            "'tool_choice' is only allowed when 'tools' are specified",
        )
    is_known = request.tool_choice in ("auto", "none", "required", *request.tools, *request.hosted)
    require(is_known, f"tool_choice: there is no tool named {request.tool_choice}")


def check_mentions_json(request):
    text = request.system + "".join(turn.text for turn in request.turns)
    require("json" in text.lower(), "the prompt must contain the word 'json' to use json_object")
