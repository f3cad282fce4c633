// The calls of the tools that a Responses client runs. Each kind has an item of its own there, and
// is a call of a function to the model.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "gateway/api/dialect/fields.h"

namespace sandgate::api {

// For the type of a tool that has no name of its own, such as "shell". Its function is named so.
std::optional<ClientTool::Form> builtin_form(std::string_view tool_type);

bool is_client_call(std::string_view item_type);
bool is_client_output(std::string_view item_type);
Result<chat::ToolCall> read_client_call(const JsonFields& item);
// The output of a tool that has a builtin_form().
Result<chat::ToolResult> read_builtin_output(const JsonFields& item);

struct CallItem {
  std::string_view id_prefix;
  Json item;  // Without its `id` and `status`.
};

// Arguments that do not fit the tool's item give a `function_call`: the client then reports an
// unknown function, and runs nothing that the model did not mean.
CallItem call_item(const chat::ToolCall& call, const ClientTool& tool);

}  // namespace sandgate::api
