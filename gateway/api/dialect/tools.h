// What the dialects' readers of tools share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gateway/api/dialect/fields.h"

namespace sandgate::api {

// The function that the agent loop offers to the model.
constexpr std::string_view kRunCode = "run_code";

// tools.cpp

Status check_tool_count(std::size_t count);
Result<std::vector<JsonFields>> read_tool_list(const JsonFields& holder);
Result<std::string> read_tool_name(const JsonFields& tool);
Result<chat::Tool> read_function(const JsonFields& function, std::string_view schema_key);
// A conversation can define a tool anew.
void keep_last_definitions(std::vector<chat::Tool>& tools);
// Names must differ, and the choice must be among the tools.
Status check_tools(const chat::Request& request);

// openai_tools.cpp: what Chat Completions and Responses have in common.

// `grammar` holds the syntax and the definition: Chat Completions nests it in `format`.
Result<chat::Tool> read_custom_tool(const JsonFields& custom, const JsonFields& format,
                                    const JsonFields& grammar);
// From a custom tool's free text to its function's arguments, and back.
std::string custom_arguments(std::string input);
std::string custom_input(const std::string& arguments);

// Reads an object that names one tool.
using ChosenToolReader = Result<chat::ToolChoice> (*)(const JsonFields& chosen);
Status read_openai_choice(const JsonFields& body, ChosenToolReader read_chosen,
                          chat::Request& request);

// hosted_options.cpp: the settings of the tools that a provider runs.

// Leaves `max_uses` as it is when the member is absent.
Status read_max_uses(const JsonFields& holder, std::string_view key, std::int64_t& max_uses);
Result<chat::Domains> read_domains(const JsonFields& holder);
Result<chat::UserLocation> read_user_location(const JsonFields& location);
// The settings of OpenAI's web search, in any of its three layouts.
Result<chat::WebSearch> read_openai_search(const JsonFields& settings);

// builtin_tools.cpp

// A tool that its client runs and its vendor's models know by heart, such as "bash_20250124" or
// "apply_patch", written out as a function for all other models. Nothing for another type.
std::optional<chat::Tool> builtin_tool(std::string_view type);

}  // namespace sandgate::api
