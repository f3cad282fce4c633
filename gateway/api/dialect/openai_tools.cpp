// Custom tools and the choice of a tool, as both of OpenAI's dialects have them.
#include <fmt/core.h>

#include <set>

#include "gateway/api/dialect/tools.h"

namespace sandgate::api {
namespace {

using ChoiceMode = chat::ToolChoice::Mode;

constexpr std::string_view kCustomInput = "input";

// Only OpenAI can offer a tool and yet forbid it, so the others are left out of the list.
Status keep_allowed_tools(const JsonFields& choice, ChosenToolReader read_chosen,
                          chat::Request& request) {
  TRY(const JsonFields allowed,
      choice.json().has("allowed_tools") ? choice.object("allowed_tools") : choice);
  TRY(const std::string mode, read_required_enum(allowed, "mode", {"auto", "required"}));
  TRY(const std::vector<JsonFields> entries, read_nonempty_list(allowed, "tools"));
  std::set<std::string> names;
  chat::HostedTools hosted{.tool_search = request.hosted.tool_search};
  for (const JsonFields& entry : entries) {
    TRY(chat::ToolChoice chosen, read_chosen(entry));
    if (chosen.hosted == chat::HostedKind::kWebSearch) {
      hosted.web_search = request.hosted.web_search;
    } else if (chosen.hosted == chat::HostedKind::kImageGeneration) {
      hosted.image_generation = request.hosted.image_generation;
    }
    names.insert(std::move(chosen.name));
  }
  std::erase_if(request.tools, [&](const chat::Tool& tool) { return !names.contains(tool.name); });
  request.hosted = std::move(hosted);
  request.code_interpreter = request.code_interpreter && names.contains(std::string(kRunCode));
  request.tool_choice.mode = mode == "auto" ? ChoiceMode::kAuto : ChoiceMode::kRequired;
  return {};
}

}  // namespace

// A model that cannot be held to a grammar is at least told of it.
Result<chat::Tool> read_custom_tool(const JsonFields& custom, const JsonFields& format,
                                    const JsonFields& grammar) {
  chat::Tool tool{.is_freeform = true};
  TRY(tool.name, read_tool_name(custom));
  TRY(tool.description, custom.text("description"));
  TRY(const std::string type, read_enum(format, "type", {"text", "grammar"}));
  std::string about = "The tool's whole input, as free text.";
  if (type == "grammar") {
    TRY(const std::string syntax, read_required_enum(grammar, "syntax", {"lark", "regex"}));
    TRY(const std::string definition, read_name(grammar, "definition"));
    about += fmt::format(" It must match this {} grammar:\n{}", syntax, definition);
    tool.grammar = Json::object({{"syntax", syntax}, {"definition", definition}});
  }
  const Json input = Json::object({{"type", "string"}, {"description", std::move(about)}});
  tool.parameters = Json::object({{"type", "object"},
                                  {"properties", Json::object({{kCustomInput, input}})},
                                  {"required", Json::array({kCustomInput})}});
  return tool;
}

std::string custom_arguments(std::string input) {
  return Json::object({{kCustomInput, std::move(input)}}).dump();
}

// A model that ignored the argument's schema has its text passed on as it is.
std::string custom_input(const std::string& arguments) {
  const Json parsed = Json::parse(arguments).value_or(Json());
  return parsed[kCustomInput].is_string() ? parsed[kCustomInput].as_string() : arguments;
}

Status read_openai_choice(const JsonFields& body, ChosenToolReader read_chosen,
                          chat::Request& request) {
  TRY(request.parallel_tool_calls, body.flag("parallel_tool_calls"));
  if (!body.json()["tool_choice"].is_object()) {
    TRY(const std::string mode, read_enum(body, "tool_choice", {"auto", "none", "required"}));
    if (mode == "none" || mode == "required") {
      request.tool_choice.mode = mode == "none" ? ChoiceMode::kNone : ChoiceMode::kRequired;
    }
    return {};
  }
  TRY(const JsonFields choice, body.object("tool_choice"));
  if (type_of(choice) == "allowed_tools") {
    return keep_allowed_tools(choice, read_chosen, request);
  }
  TRY(request.tool_choice, read_chosen(choice));
  request.tool_choice.mode = ChoiceMode::kNamed;
  return {};
}

}  // namespace sandgate::api
