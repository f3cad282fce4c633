#include "gateway/api/dialect/sandbox_tools.h"

#include <fmt/core.h>

#include <array>
#include <utility>
#include <vector>

#include "common/config.h"
#include "gateway/api/dialect/fields.h"

namespace sandgate::api {
namespace {

constexpr std::size_t kMostFileIds = 1000;

struct MemoryLimit {
  std::string_view name;
  std::int64_t bytes = 0;
};

constexpr std::int64_t kGigabyte = 1024 * kMiB;
constexpr auto kMemoryLimits = std::to_array<MemoryLimit>(
    {{"1g", kGigabyte}, {"4g", 4 * kGigabyte}, {"16g", 16 * kGigabyte}, {"64g", 64 * kGigabyte}});

Status add_file_id(std::string id, std::string_view field, chat::SandboxOptions& options) {
  if (id.empty()) {
    return invalid_field(field, "must not hold an empty id");
  }
  if (options.file_ids.size() == kMostFileIds) {
    return invalid_field(field, fmt::format("may name at most {} files", kMostFileIds));
  }
  options.file_ids.push_back(std::move(id));
  return {};
}

}  // namespace

Result<chat::Media> read_file_id(const JsonFields& holder, chat::Media::Kind kind) {
  chat::Media media{.kind = kind};
  TRY(media.file_id, read_name(holder, "file_id"));
  return media;
}

Status read_code_interpreter(const JsonFields& tool, chat::Request& request) {
  request.code_interpreter = true;
  if (tool.json()["container"].is_string()) {
    return read_container_id(tool, "container", request);
  }
  TRY(const JsonFields container, tool.object("container"));
  container.skip({"type"});
  return read_container_options(container, request.sandbox);
}

Status read_tool_server(const JsonFields& tool, chat::Request& request) {
  for (const std::string_view key : {"server_url", "connector_id", "headers", "authorization"}) {
    if (tool.json().has(key)) {
      return unsupported(tool, key, "cannot be given: an admin adds the account's MCP servers");
    }
  }
  if (const Json& approval = tool.take("require_approval");
      !approval.is_null() && approval != Json("never")) {
    return unsupported(tool, "require_approval", "must be never: name only the tools that may run");
  }
  chat::ToolServerChoice choice;
  TRY(choice.server, read_name(tool, "server_label"));
  TRY(choice.tools, tool.texts("allowed_tools"));
  if (choice.tools.empty()) {
    return invalid_field(tool.path_of("allowed_tools"),
                         "must name the tools that the model may call");
  }
  request.tool_servers.push_back(std::move(choice));
  request.code_interpreter = true;
  return {};
}

bool is_hosted_shell(const Json& tool) {
  return tool["type"].as_string() == "shell" &&
         tool["environment"]["type"].as_string().starts_with("container_");
}

Status read_hosted_shell(const JsonFields& tool, chat::Request& request) {
  request.code_interpreter = true;
  request.sandbox.tool = chat::SandboxOptions::Tool::kShell;
  TRY(const JsonFields environment, tool.object("environment"));
  TRY(const std::string type,
      read_required_enum(environment, "type", {"container_auto", "container_reference"}));
  return type == "container_auto" ? read_container_options(environment, request.sandbox)
                                  : read_container_id(environment, "container_id", request);
}

void use_code_execution(std::string_view type, chat::Request& request) {
  using Tool = chat::SandboxOptions::Tool;
  request.code_interpreter = true;
  request.sandbox.tool = type == "code_execution_20250522" ? Tool::kPython : Tool::kBashAndEditor;
}

Status read_container_id(const JsonFields& holder, std::string_view key, chat::Request& request) {
  TRY(request.workspace, read_name(holder, key));
  request.sandbox.names_container = true;
  return {};
}

// The id keeps apart the conversations that differ only in their files.
Result<chat::Part> read_container_upload(const JsonFields& block) {
  TRY(const std::string id, read_name(block, "file_id"));
  TRY(const chat::CacheMark cache, read_cache_mark(block));
  return chat::Part{.content = chat::Text{fmt::format("[The file {} is in the sandbox.]", id)},
                    .cache = cache};
}

Status list_container_uploads(const JsonFields& message, chat::SandboxOptions& options) {
  for (const Json& block : message.json()["content"].items()) {
    if (block["type"].as_string() == "container_upload") {
      TRY_OK(add_file_id(block["file_id"].as_string(), message.path_of("content"), options));
    }
  }
  return {};
}

Status read_container_options(const JsonFields& container, chat::SandboxOptions& options) {
  TRY(std::vector<std::string> ids, container.texts("file_ids"));
  for (std::string& id : ids) {
    TRY_OK(add_file_id(std::move(id), container.path_of("file_ids"), options));
  }
  TRY(const std::string memory, read_enum(container, "memory_limit", {"1g", "4g", "16g", "64g"}));
  for (const MemoryLimit& limit : kMemoryLimits) {
    if (limit.name == memory) {
      options.memory_bytes = limit.bytes;
    }
  }
  TRY(const JsonFields network, container.object("network_policy"));
  TRY(const std::string policy, read_enum(network, "type", {"disabled", "allowlist"}));
  if (policy == "allowlist") {
    return unsupported(network, "type",
                       "cannot be allowlist: the operator sets the hosts that code may reach");
  }
  options.forbids_network = policy == "disabled";
  return {};
}

std::string_view memory_limit_name(std::optional<std::int64_t> bytes) {
  std::string_view name = kMemoryLimits.front().name;
  for (const MemoryLimit& limit : kMemoryLimits) {
    name = limit.bytes <= bytes.value_or(0) ? limit.name : name;
  }
  return name;
}

}  // namespace sandgate::api
