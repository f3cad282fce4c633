"""What Gemini's generateContent refuses."""

import base64

from .gemini_tools import invocation_signature, shows_invocations
from .wire import in_range, is_base64, matches, only_fields, require, sign, subschemas, version_in

FIELDS = """contents systemInstruction tools toolConfig generationConfig safetySettings
    cachedContent serviceTier labels"""
GENERATION_FIELDS = """maxOutputTokens temperature topP topK stopSequences seed candidateCount
    presencePenalty frequencyPenalty responseMimeType responseSchema responseJsonSchema
    responseFormat responseModalities responseLogprobs logprobs thinkingConfig mediaResolution
    imageConfig"""
PART_KINDS = "text inlineData fileData functionCall functionResponse toolCall toolResponse"
OPENAPI_KEYS = """type format title description nullable enum items properties required minItems
    maxItems minProperties maxProperties minLength maxLength pattern example anyOf default minimum
    maximum propertyOrdering"""
PLACEHOLDER = "skip_thought_signature_validator"
PLACEHOLDERS = (PLACEHOLDER, base64.b64encode(PLACEHOLDER.encode()).decode())
MAX_STOP_SEQUENCES = 5
MAX_FUNCTIONS = 512
MIN_PRO_BUDGET = 128
TEXT_SIGNATURE = sign("gemini", "text")


def model_behind(name):
    """Google serves two retired names with newer models, under those models' rules."""
    rerouted = {"gemini-2.5-pro": "gemini-3.8-flash", "gemini-2.5-flash": "gemini-3.5-flash-lite"}
    return rerouted.get(name, name)


def version_of(model):
    return version_in(model_behind(model)) or (3, 0)


def thinking_levels(model):
    has_minimal = not matches(r".*(-pro|3\.[78]-flash|-4-).*", model_behind(model))
    has_xhigh = matches(r".*(hydrogen|neon|helium).*", model)
    return ["LOW", "MEDIUM", "HIGH"] + ["MINIMAL"] * has_minimal + ["XHIGH"] * bool(has_xhigh)


def draws(model):
    return matches(r".*(-image|nano-banana).*", model)


def signature_for(call):
    return sign("gemini", call["name"], call.get("args", {}))


def parts_with(turn, kind):
    return [part for part in turn["parts"] if kind in part]


def check_request(request, memory):
    body = request.body
    only_fields(body, FIELDS, "request")
    _check_generation(request, body.get("generationConfig") or {})
    _check_tools(request)
    turns = body["contents"]
    require(turns, "contents is not specified")
    for turn in turns:
        _check_turn(turn)
    require(turns[-1]["role"] == "user", "Please ensure that requests end with a user role.")
    _check_pairing(turns)
    _check_signatures(request, turns, memory)


def _check_generation(request, config):
    only_fields(config, GENERATION_FIELDS, "generationConfig")
    in_range(config, "temperature", 0, 2)
    require(not {"presencePenalty", "frequencyPenalty"} & set(config), "Penalty is not enabled")
    can_draw = draws(request.model) or "IMAGE" not in config.get("responseModalities", [])
    require(can_draw, "This model only supports text output.")
    in_range(config, "maxOutputTokens", 1, 2**31)
    require(len(request.stop) <= MAX_STOP_SEQUENCES, "stopSequences: at most 5")
    _check_schema(config, "responseSchema", "responseJsonSchema")
    is_json = config.get("responseMimeType") == "application/json"
    require(is_json or request.schema is None, "a response schema needs responseMimeType")
    version = version_of(request.model)
    is_combined = is_json and (request.tools or request.hosted) and version < (3, 0)
    require(not is_combined, "Function calling with a JSON response mime type is unsupported")
    if "thinkingConfig" not in config:
        return
    thinking = config["thinkingConfig"]
    require(version >= (2, 5), "Thinking is not supported by this model.")
    only_fields(thinking, "thinkingBudget thinkingLevel includeThoughts", "thinkingConfig")
    if "thinkingLevel" in thinking:
        require(version >= (3, 0), "Thinking level is not supported for this model.")
        require("thinkingBudget" not in thinking, "Set only one of thinking budget and level.")
        levels = thinking_levels(request.model)
        require(thinking["thinkingLevel"].upper() in levels, "This thinking level is unsupported.")
    is_too_low = 0 <= thinking.get("thinkingBudget", -1) < MIN_PRO_BUDGET
    always_thinks = "-pro" in request.model or "MINIMAL" not in thinking_levels(request.model)
    require(not (always_thinks and is_too_low), "The thinking budget is invalid.")


def _check_schema(holder, openapi_field, json_field):
    has_both = openapi_field in holder and json_field in holder
    require(not has_both, f"{openapi_field} and {json_field} cannot both be set")
    for node in subschemas(holder.get(openapi_field)):
        only_fields(node, OPENAPI_KEYS, openapi_field)
        require(not isinstance(node.get("type"), list), f"{openapi_field}: type cannot be a list")
        is_text = all(isinstance(value, str) for value in node.get("enum", []))
        require(is_text, f"{openapi_field}: enum values must be strings")


def _check_tools(request):
    is_modern = version_of(request.model) >= (3, 0)
    require(is_modern or not shows_invocations(request), "Tool call context circulation is off")
    require(not (request.tools and draws(request.model)), "Function calling is not enabled")
    require(len(request.tools) <= MAX_FUNCTIONS, "At most 512 function declarations.")
    if request.tools and request.hosted:
        require(is_modern, "Tool use with function calling is unsupported")
        is_shown = shows_invocations(request) or request.provider != "gemini"
        require(is_shown, "Please enable tool_config.include_server_side_tool_invocations")
    for tool in request.body.get("tools") or []:
        only_fields(tool, "functionDeclarations googleSearch urlContext codeExecution", "tools")
        only_fields(tool.get("googleSearch", {}), "timeRangeFilter searchTypes", "googleSearch")
        for function in tool.get("functionDeclarations", []):
            only_fields(function, "name description parameters parametersJsonSchema", "tools")
            is_valid = matches(r"[A-Za-z_][A-Za-z0-9_.:-]{0,127}", function["name"])
            require(is_valid, "Invalid function name.")
            _check_schema(function, "parameters", "parametersJsonSchema")
    config = (request.body.get("toolConfig") or {}).get("functionCallingConfig", {})
    only_fields(config, "mode allowedFunctionNames", "functionCallingConfig")
    require(request.tools or not config, "Function calling config is set without declarations.")
    for name in config.get("allowedFunctionNames") or []:
        require(config["mode"] in ("ANY", "VALIDATED"), "allowedFunctionNames needs the mode ANY")
        require(name in request.tools, "allowedFunctionNames: no such function")


def _check_turn(turn):
    only_fields(turn, "role parts", "contents")
    require(turn["role"] in ("user", "model"), "Please use a valid role: user, model.")
    require(turn["parts"], "contents.parts must not be empty")
    for part in turn["parts"]:
        only_fields(part, f"{PART_KINDS} thought thoughtSignature", "parts")
        kinds = [kind for kind in PART_KINDS.split() if kind in part]
        require(len(kinds) == 1, "parts: exactly one kind of data is required")
        is_empty = part.get("text") == "" and "thoughtSignature" not in part
        require(not is_empty, "parts: text must not be empty")
        if "inlineData" in part:
            data = part["inlineData"]["data"].replace("-", "+").replace("_", "/")
            require(part["inlineData"]["mimeType"] and is_base64(data), "inlineData: invalid")
        if invocation := part.get("toolCall") or part.get("toolResponse"):
            is_signed = part.get("thoughtSignature") == invocation_signature(invocation)
            require(is_signed, "A tool invocation is missing its thought_signature.")
        if "functionCall" in part:
            only_fields(part["functionCall"], "name args id", "functionCall")
            require(isinstance(part["functionCall"].get("args", {}), dict), "args: not an object")
        if "functionResponse" in part:
            result = part["functionResponse"]
            only_fields(result, "name response id parts", "functionResponse")
            require(isinstance(result["response"], dict), "response: must be an object")


def _check_pairing(turns):
    unanswered, previous_role = [], None
    for turn in turns:
        results = [part["functionResponse"] for part in parts_with(turn, "functionResponse")]
        require(len(results) == len(unanswered), "function responses and calls differ in number")
        for call, result in zip(unanswered, results, strict=True):
            is_same = all(call.get(name) == result.get(name) for name in ("name", "id"))
            require(is_same, "function responses must match their calls, in order")
        unanswered = [part["functionCall"] for part in parts_with(turn, "functionCall")]
        follows_user = previous_role == "user"
        require(follows_user or not unanswered, "a function call turn must follow a user turn")
        previous_role = turn["role"]


def _check_signatures(request, turns, memory):
    """Only the steps since the last real user message are checked."""
    for turn in reversed(turns if version_of(request.model) >= (3, 0) else []):
        if turn["role"] == "user" and not parts_with(turn, "functionResponse"):
            return
        for part in parts_with(turn, "functionCall")[:1]:
            signature, call = part.get("thoughtSignature"), part["functionCall"]
            require(signature, "Function call is missing a thought_signature.")
            # The real service takes the placeholder for any call, at a cost in quality. Here a
            # call of its own must have its own signature, so that a test notices the loss.
            is_foreign = signature in PLACEHOLDERS and not memory.state_of(request, call.get("id"))
            is_valid = is_foreign or signature == signature_for(call)
            require(is_valid or memory.was_replayed(signature), "Corrupted thought signature.")
