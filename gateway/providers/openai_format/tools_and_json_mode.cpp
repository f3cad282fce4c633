#include "gateway/providers/openai_format/tools_and_json_mode.h"

#include <algorithm>

#include "gateway/providers/encoding/json_schema.h"

namespace sandgate::providers {
namespace {

constexpr std::string_view kKeywordsBeyondStrictMode[] = {
    "oneOf",         "allOf",         "not",      "patternProperties", "propertyNames",
    "minProperties", "maxProperties", "contains", "uniqueItems",       "unevaluatedProperties"};

bool is_closed(const Json& schema) {
  bool fits = schema["type"] == Json("object") && !has_composed_root(schema);
  Json copy = schema;
  walk_schema(copy, [&](Json& node) {
    const auto is_used = [&](std::string_view keyword) { return node.has(keyword); };
    fits = fits && std::ranges::none_of(kKeywordsBeyondStrictMode, is_used) &&
           (!node.has("format") || is_common_format(node["format"].as_string()));
    if (describes_object(node)) {
      fits = fits && node["additionalProperties"] == Json(false) &&
             count_optional_properties(node) == 0;
    }
  });
  return fits;
}

// A client that was written for another provider may send a strict schema that this one refuses.
bool keeps_strict(StrictSchemas strict, const Json& schema) {
  return strict == StrictSchemas::kAny ||
         (strict == StrictSchemas::kClosedOnly && is_closed(schema));
}

Json as_openai_takes(const Json& parameters) {
  Json schema = with_plain_root(parameters);
  walk_schema(schema, [](Json& node) {
    if (node["type"] == Json("array") && !node.has("items")) {
      node.set("items", Json::object());
    }
  });
  return schema;
}

}  // namespace

Json function_definition(StrictSchemas strict, const chat::Tool& tool, Parameters& parameters) {
  Json function = Json::object({{"name", wire_tool_name(kOpenAiFormatToolNames, tool.name)}});
  set_if_given(function, "description", description_of(tool));
  const Json schema = parameters_schema(tool.parameters);
  function.set("parameters", strict == StrictSchemas::kAny ? schema : as_openai_takes(schema));
  if (tool.strict == true && keeps_strict(strict, schema)) {
    function.set("strict", true);
  } else if (tool.strict == true) {
    parameters.drop("tools.strict");
  }
  return function;
}

std::string_view tool_choice_word(const chat::ToolChoice& choice) {
  switch (choice.mode) {
    case chat::ToolChoice::Mode::kAuto:
      return "auto";
    case chat::ToolChoice::Mode::kNone:
      return "none";
    case chat::ToolChoice::Mode::kRequired:
      return "required";
    case chat::ToolChoice::Mode::kNamed:
      break;
  }
  return {};
}

JsonMode plan_json_mode(StrictSchemas strict, const chat::Request& request,
                        const router::Model& model, const History& history,
                        Parameters& parameters) {
  using Kind = chat::OutputFormat::Kind;
  const chat::OutputFormat& format = request.format;
  JsonMode mode{.is_on = format.kind != Kind::kText};
  if (format.kind == Kind::kJsonSchema && model.capabilities.structured_output) {
    const bool is_strict = format.strict == true && keeps_strict(strict, format.schema);
    if (format.strict == true && !is_strict) {
      parameters.drop("response_format.strict");
    }
    mode.schema = Json::object(
        {{"name",
          format.name.empty() ? "answer" : wire_tool_name(kOpenAiFormatToolNames, format.name)},
         {"schema", format.schema},
         {"strict", is_strict}});
  } else if (format.kind == Kind::kJsonSchema || (mode.is_on && !history.mentions_json())) {
    mode.instruction = json_instruction(format, parameters);
  }
  return mode;
}

}  // namespace sandgate::providers
