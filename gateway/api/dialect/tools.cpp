#include "gateway/api/dialect/tools.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <set>

namespace sandgate::api {
namespace {

constexpr std::size_t kMaxTools = 1024;
constexpr std::size_t kMaxToolNameBytes = 128;
constexpr std::string_view kToolNameCharacters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";

bool offers(const chat::HostedTools& hosted, chat::HostedKind kind) {
  switch (kind) {
    case chat::HostedKind::kWebSearch:
      return hosted.web_search.has_value();
    case chat::HostedKind::kWebFetch:
      return hosted.web_fetch.has_value();
    case chat::HostedKind::kImageGeneration:
      return hosted.image_generation.has_value();
    case chat::HostedKind::kToolSearch:
      break;
  }
  return hosted.tool_search;
}

}  // namespace

Result<std::string> read_tool_name(const JsonFields& tool) {
  TRY(std::string name, read_name(tool, "name"));
  if (name.size() > kMaxToolNameBytes ||
      name.find_first_not_of(kToolNameCharacters) != std::string::npos) {
    return invalid_field(
        tool.path_of("name"),
        fmt::format("must be at most {} letters, digits, _ or -", kMaxToolNameBytes));
  }
  return name;
}

Result<chat::Tool> read_function(const JsonFields& function, std::string_view schema_key) {
  chat::Tool tool;
  TRY(tool.name, read_tool_name(function));
  TRY(tool.description, function.text("description"));
  TRY(tool.strict, function.flag("strict"));
  TRY_OK(function.object(schema_key));
  tool.parameters = function.take(schema_key);
  return tool;
}

Status check_tool_count(std::size_t count) {
  if (count > kMaxTools) {
    return invalid_field("tools", fmt::format("may hold at most {} tools", kMaxTools));
  }
  return {};
}

Result<std::vector<JsonFields>> read_tool_list(const JsonFields& holder) {
  TRY_OK(check_tool_count(holder.json()["tools"].size()));
  return holder.objects("tools");
}

Status check_tools(const chat::Request& request) {
  const bool runs_code = request.code_interpreter || request.model.ends_with(":agent");
  std::set<std::string_view> names;
  for (const chat::Tool& tool : request.tools) {
    if (!names.insert(tool.name).second) {
      return invalid_field("tools", fmt::format("has two tools named \"{}\"", tool.name));
    }
  }
  if (runs_code && !names.insert(kRunCode).second) {
    return invalid_field("tools", "has a tool named \"run_code\", which is the sandbox's own name");
  }
  const chat::ToolChoice& choice = request.tool_choice;
  if (choice.mode == chat::ToolChoice::Mode::kRequired && names.empty() && !request.hosted.any()) {
    return invalid_field("tool_choice", "requires a tool, but `tools` is empty");
  }
  if (choice.mode == chat::ToolChoice::Mode::kNamed &&
      !(choice.hosted ? offers(request.hosted, *choice.hosted) : names.contains(choice.name))) {
    return invalid_field("tool_choice", "names a tool that is not in `tools`");
  }
  return {};
}

void keep_last_definitions(std::vector<chat::Tool>& tools) {
  std::set<std::string> seen;
  std::vector<chat::Tool> kept;
  for (chat::Tool& tool : std::views::reverse(tools)) {
    if (seen.insert(tool.name).second) {
      kept.push_back(std::move(tool));
    }
  }
  std::ranges::reverse(kept);
  tools = std::move(kept);
}

}  // namespace sandgate::api
