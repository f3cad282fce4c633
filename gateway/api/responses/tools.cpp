#include "gateway/api/responses/tools.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/crypto.h"
#include "common/text.h"
#include "gateway/api/dialect/sandbox_tools.h"
#include "gateway/api/dialect/tools.h"
#include "gateway/api/responses/client_calls.h"
#include "gateway/api/responses/hosted_items.h"

namespace sandgate::api {
namespace {

// Each tool of a namespace repeats its description.
constexpr std::size_t kMaxNamespaceDescriptionBytes = 4096;
// The longest name that all vendors take.
constexpr std::size_t kMaxJoinedNameBytes = 64;
constexpr std::size_t kNameDigestBytes = 4;

struct Namespace {
  std::string name;  // Empty for tools outside any.
  std::string description;
};

Status offer(chat::Tool function, ClientTool known_as, ParsedResponses& parsed) {
  TRY_OK(check_tool_count(parsed.request.tools.size() + 1));
  parsed.client_tools[function.name] = std::move(known_as);
  parsed.request.tools.push_back(std::move(function));
  return {};
}

Status read_client_tool(const JsonFields& tool, const Namespace& space, ParsedResponses& parsed) {
  TRY(const std::string type, read_required_enum(tool, "type", {"function", "custom"}));
  chat::Tool function;
  ClientTool known_as{.space = space.name};
  if (type == "custom") {
    TRY(const JsonFields format, tool.object("format"));
    TRY(function, read_custom_tool(tool, format, format));
    known_as.form = ClientTool::Form::kCustom;
  } else {
    TRY(function, read_function(tool, "parameters"));
  }
  TRY(function.cache, read_cache_mark(tool));
  TRY(function.deferred, read_flag(tool, "defer_loading"));
  if (function.deferred) {
    known_as.definition = tool.json();
  }
  known_as.name = function.name;
  function.name = function_name(space.name, function.name);
  if (!space.description.empty()) {
    function.description = fmt::format("{}\n\n{}", space.description, function.description);
  }
  return offer(std::move(function), std::move(known_as), parsed);
}

Status read_namespace(const JsonFields& group, ParsedResponses& parsed) {
  Namespace space;
  TRY(space.name, read_tool_name(group));
  TRY(const std::string description, group.text("description"));
  space.description = utf8_head(description, kMaxNamespaceDescriptionBytes);
  if (space.description != description) {
    note_dropped(group.path_of("description"), parsed.dropped);
  }
  TRY(const std::vector<JsonFields> tools, read_tool_list(group));
  for (const JsonFields& tool : tools) {
    TRY_OK(read_client_tool(tool, space, parsed));
  }
  return {};
}

Status read_local_environment(const JsonFields& shell, chat::Tool& function) {
  TRY(const JsonFields environment, shell.object("environment"));
  TRY_OK(read_enum(environment, "type", {"local"}));
  TRY(const std::vector<JsonFields> skills, environment.objects("skills"));
  Json own = Json::object({{"type", "local"}});
  for (const JsonFields& skill : skills) {
    TRY(const std::string name, read_name(skill, "name"));
    TRY(const std::string path, read_name(skill, "path"));
    TRY(const std::string description, skill.text("description"));
    function.description +=
        fmt::format("\n\nFor the skill {}, first read SKILL.md in {}. {}", name, path, description);
    own.slot("skills").push(
        Json::object({{"name", name}, {"path", path}, {"description", description}}));
  }
  function.native.data.set("environment", std::move(own));
  return {};
}

Result<chat::Tool> read_client_search(const JsonFields& tool) {
  chat::Tool function{.name = "tool_search"};
  TRY(function.description, tool.text("description", "Finds further tools, and loads them."));
  TRY(const JsonFields parameters, tool.object("parameters"));
  function.parameters = parameters.take_all();
  if (function.parameters.size() == 0) {
    function.parameters.set("type", "object");
    function.parameters.slot("properties").slot("query").set("type", "string");
  }
  return function;
}

Status read_builtin_tool(const JsonFields& tool, ClientTool::Form form, ParsedResponses& parsed) {
  chat::Tool function = builtin_tool(type_of(tool)).value_or(chat::Tool{});
  if (form == ClientTool::Form::kShell) {
    TRY_OK(read_local_environment(tool, function));
  } else if (form == ClientTool::Form::kToolSearch) {
    TRY(const std::string runner, read_enum(tool, "execution", {"server", "client"}));
    if (runner != "client") {
      parsed.request.hosted.tool_search = true;
      return {};
    }
    TRY(function, read_client_search(tool));
  }
  ClientTool known_as{.name = function.name, .form = form};
  return offer(std::move(function), std::move(known_as), parsed);
}

// Only the options whose price is known are passed on.
Result<chat::ImageGeneration> read_image_tool(const JsonFields& tool) {
  chat::ImageGeneration generation{.options = Json::object()};
  for (const char* key : {"model", "action", "size", "quality", "background", "output_format",
                          "input_fidelity", "moderation"}) {
    if (tool.json().has(key)) {
      TRY(generation.options.slot(key), read_name(tool, key));
    }
  }
  TRY(const auto compression, tool.integer("output_compression", 0, 100));
  if (compression) {
    generation.options.set("output_compression", *compression);
  }
  TRY(const JsonFields mask, tool.object("input_image_mask"));
  if (mask.json().has("file_id")) {
    return unsupported(mask, "file_id", "is not supported: send the mask as `image_url`");
  }
  if (mask.json().has("image_url")) {
    TRY(generation.options.slot("input_image_mask").slot("image_url"),
        read_name(mask, "image_url"));
  }
  return generation;
}

Status read_responses_tool(const JsonFields& tool, ParsedResponses& parsed) {
  const std::string& type = type_of(tool);
  if (type == "code_interpreter") {
    return read_code_interpreter(tool, parsed.request);
  }
  if (type == "mcp") {
    return read_tool_server(tool, parsed.request);
  }
  if (is_hosted_shell(tool.json())) {
    return read_hosted_shell(tool, parsed.request);
  }
  if (type == "namespace") {
    return read_namespace(tool, parsed);
  }
  if (type == "function" || type == "custom") {
    return read_client_tool(tool, {}, parsed);
  }
  if (const std::optional<ClientTool::Form> form = builtin_form(type)) {
    return read_builtin_tool(tool, *form, parsed);
  }
  if (type.starts_with("web_search")) {
    TRY(parsed.request.hosted.web_search, read_openai_search(tool));
    return {};
  }
  if (type == "image_generation") {
    TRY(parsed.request.hosted.image_generation, read_image_tool(tool));
    return {};
  }
  return unsupported_type(tool,
                          "function, custom, namespace, shell, local_shell, apply_patch, "
                          "tool_search, web_search, image_generation or code_interpreter");
}

Status read_responses_list(const JsonFields& holder, ParsedResponses& parsed) {
  TRY(const std::vector<JsonFields> tools, read_tool_list(holder));
  for (const JsonFields& tool : tools) {
    TRY_OK(read_responses_tool(tool, parsed));
  }
  return {};
}

Status read_tools_of_items(const std::vector<JsonFields>& items, ParsedResponses& parsed) {
  std::vector<chat::Tool>& tools = parsed.request.tools;
  for (const JsonFields& item : items) {
    const bool was_found = type_of(item) == "tool_search_output" && !is_hosted_item(item.json());
    if (!was_found && type_of(item) != "additional_tools") {
      continue;
    }
    const std::size_t listed = tools.size();
    TRY_OK(read_responses_list(item, parsed));
    for (std::size_t index = listed; was_found && index < tools.size(); ++index) {
      tools[index].deferred = false;
    }
    if (tools.size() > listed) {
      keep_last_definitions(tools);
    }
  }
  return {};
}

// A client's search brings the tools that it finds. But what it found in a stored response is not
// known here, so that conversation is shown them all.
void hide_unloaded_tools(ParsedResponses& parsed) {
  chat::Request& request = parsed.request;
  if (request.hosted.tool_search) {
    return;
  }
  const auto search = parsed.client_tools.find("tool_search");
  if (search != parsed.client_tools.end() && search->second.form == ClientTool::Form::kToolSearch &&
      parsed.previous_response_id.empty()) {
    std::erase_if(request.tools, [&request](const chat::Tool& tool) {
      return tool.deferred && tool.name != request.tool_choice.name;
    });
  }
  for (chat::Tool& tool : request.tools) {
    tool.deferred = false;
  }
}

Result<chat::ToolChoice> read_chosen_tool(const JsonFields& chosen) {
  const std::string& type = type_of(chosen);
  chat::ToolChoice choice;
  if (type == "function" || type == "custom") {
    TRY(choice.name, read_function_name(chosen));
  } else if (type == "code_interpreter") {
    choice.name = kRunCode;
  } else if (builtin_form(type)) {
    choice.name = type;
  } else if (type.starts_with("web_search")) {
    choice.hosted = chat::HostedKind::kWebSearch;
  } else if (type == "image_generation") {
    choice.hosted = chat::HostedKind::kImageGeneration;
  } else {
    return unsupported_type(chosen, "the type of a tool in `tools`");
  }
  return choice;
}

Result<chat::ToolChoice> read_chosen_beside_hosted_shell(const JsonFields& chosen) {
  return type_of(chosen) == "shell" ? chat::ToolChoice{.name = std::string(kRunCode)}
                                    : read_chosen_tool(chosen);
}

Status read_max_tool_calls(const JsonFields& body, chat::HostedTools& hosted) {
  if (hosted.web_search) {
    TRY_OK(read_max_uses(body, "max_tool_calls", hosted.web_search->max_uses));
  }
  if (hosted.image_generation) {
    TRY_OK(read_max_uses(body, "max_tool_calls", hosted.image_generation->max_uses));
  }
  return {};
}

}  // namespace

// "functions" is where OpenAI puts the tools that have no namespace.
std::string function_name(const std::string& space, const std::string& name) {
  if (space.empty() || space == "functions") {
    return name;
  }
  std::string joined = fmt::format("{}__{}", space, name);
  if (joined.size() <= kMaxJoinedNameBytes) {
    return joined;
  }
  const std::string digest = to_hex(blake2b(joined).substr(0, kNameDigestBytes));
  return fmt::format("{}_{}", utf8_head(joined, kMaxJoinedNameBytes - digest.size() - 1), digest);
}

Result<std::string> read_function_name(const JsonFields& object) {
  TRY(const std::string name, read_name(object, "name"));
  TRY(const std::string space, object.text("namespace"));
  return function_name(space, name);
}

std::vector<std::string> function_names(const Json& tools) {
  std::vector<std::string> names;
  for (const Json& tool : tools.items()) {
    const std::string& name = tool["name"].as_string();
    if (tool["type"].as_string() != "namespace") {
      names.push_back(name);
    }
    for (const Json& member : tool["tools"].items()) {
      names.push_back(function_name(name, member["name"].as_string()));
    }
  }
  return names;
}

Status read_responses_tools(const JsonFields& body, const std::vector<JsonFields>& items,
                            ParsedResponses& parsed) {
  TRY_OK(read_responses_list(body, parsed));
  TRY_OK(read_tools_of_items(items, parsed));
  TRY_OK(read_max_tool_calls(body, parsed.request.hosted));
  const bool hosts_shell = parsed.request.sandbox.tool == chat::SandboxOptions::Tool::kShell;
  TRY_OK(read_openai_choice(body, hosts_shell ? read_chosen_beside_hosted_shell : read_chosen_tool,
                            parsed.request));
  hide_unloaded_tools(parsed);
  return check_tools(parsed.request);
}

}  // namespace sandgate::api
