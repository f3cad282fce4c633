#include "gateway/api/chat_completions/tools.h"

#include "gateway/api/dialect/sandbox_tools.h"
#include "gateway/api/dialect/tools.h"

namespace sandgate::api {
namespace {

constexpr std::string_view kChatToolTypes = "function, custom or code_interpreter";

Result<chat::Tool> read_nested_custom_tool(const JsonFields& custom) {
  TRY(const JsonFields format, custom.object("format"));
  TRY(const JsonFields grammar, format.object("grammar"));
  return read_custom_tool(custom, format, grammar);
}

Status read_chat_tool(const JsonFields& tool, ParsedChat& parsed) {
  const std::string& type = type_of(tool);
  if (type == "code_interpreter") {
    return read_code_interpreter(tool, parsed.request);
  }
  if (type == "mcp") {
    return read_tool_server(tool, parsed.request);
  }
  if (type != "function" && type != "custom") {
    return unsupported_type(tool, kChatToolTypes);
  }
  TRY(const JsonFields details, read_required_object(tool, type));
  TRY(chat::Tool function,
      type == "custom" ? read_nested_custom_tool(details) : read_function(details, "parameters"));
  TRY(function.cache, read_cache_mark(tool));
  if (function.is_freeform) {
    parsed.client_tools[function.name] = {.name = function.name, .form = ClientTool::Form::kCustom};
  }
  parsed.request.tools.push_back(std::move(function));
  return {};
}

Result<chat::ToolChoice> read_chosen_chat_tool(const JsonFields& chosen) {
  const std::string& type = type_of(chosen);
  if (type == "code_interpreter") {
    return chat::ToolChoice{.name = std::string(kRunCode)};
  }
  if (type != "function" && type != "custom") {
    return unsupported_type(chosen, kChatToolTypes);
  }
  TRY(const JsonFields details, read_required_object(chosen, type));
  TRY(std::string name, read_name(details, "name"));
  return chat::ToolChoice{.name = std::move(name)};
}

}  // namespace

Status read_chat_tools(const JsonFields& body, ParsedChat& parsed) {
  TRY(const std::vector<JsonFields> tools, read_tool_list(body));
  for (const JsonFields& tool : tools) {
    TRY_OK(read_chat_tool(tool, parsed));
  }
  TRY_OK(read_openai_choice(body, read_chosen_chat_tool, parsed.request));
  TRY_OK(check_tools(parsed.request));
  // Here a search is no tool, so the choice says nothing of it.
  if (body.json().has("web_search_options")) {
    TRY(const JsonFields options, body.object("web_search_options"));
    TRY(parsed.request.hosted.web_search, read_openai_search(options));
  }
  return {};
}

Result<chat::Part> read_chat_call(const JsonFields& call) {
  TRY(const std::string type, read_enum(call, "type", {"function", "custom"}));
  TRY(const JsonFields details, read_required_object(call, type.empty() ? "function" : type));
  // What the SDKs add when they collect a reply.
  call.skip({"index"});
  details.skip({"parsed_arguments"});
  chat::ToolCall read;
  TRY(read.id, read_name(call, "id"));
  TRY(read.name, read_name(details, "name"));
  if (type == "custom") {
    TRY(std::string input, details.required_text("input"));
    read.arguments = custom_arguments(std::move(input));
  } else {
    TRY(read.arguments, details.text("arguments", "{}"));
  }
  return chat::Part{.content = std::move(read)};
}

}  // namespace sandgate::api
