#include "gateway/pipeline/tool_servers/remote_calls.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "common/crypto.h"
#include "common/text.h"
#include "gateway/pipeline/tool_servers/tool_servers.h"

namespace sandgate::pipeline {
namespace {

constexpr std::size_t kLongestFunctionName = 64;  // The least among the providers.
constexpr std::size_t kDigitsOfNameHash = 8;
constexpr std::size_t kLongestToolDescription = 4 * kKiB;
constexpr std::size_t kLongestRemoteResult = 64 * kKiB;
constexpr std::size_t kShortestMaskedToken = 8;

// A name that has to change gets a hash, so that no two tools end up with one name.
std::string function_name(const std::string& server, const std::string& tool) {
  const std::string whole = fmt::format("mcp__{}__{}", server, tool);
  std::string name = whole.substr(0, kLongestFunctionName);
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-'; }, '_');
  return name == whole ? name
                       : name.substr(0, kLongestFunctionName - kDigitsOfNameHash) +
                             to_hex(blake2b(whole)).substr(0, kDigitsOfNameHash);
}

// A server may echo the header, which neither the model nor the person is meant to see.
std::string without_token(std::string text, std::string_view header) {
  const std::string_view token = header.substr(header.find_last_of(" :") + 1);
  constexpr std::string_view kMask = "[secret]";
  for (auto at = text.find(token); token.size() >= kShortestMaskedToken && at != std::string::npos;
       at = text.find(token, at + kMask.size())) {
    text.replace(at, token.size(), kMask);
  }
  return text;
}

Result<McpResult> call_server(const CodeRound& round, const RemoteCall& call) {
  TRY(const std::vector<ToolServer> servers,
      round.context.tool_servers.of(round.caller.account_id));
  const auto server = std::ranges::find(servers, call.tool.server, &ToolServer::name);
  if (server == servers.end()) {
    return fail(Code::kNotFound, "The MCP server has been removed.");
  }
  const Result<McpResult> called = call_mcp_tool(server->endpoint, call.tool.name, call.arguments,
                                                 [&round] { return round.narrator.should_stop(); });
  McpResult result = called ? *called : McpResult{called.error().message, true};
  result.text = without_token(std::move(result.text), server->endpoint.header);
  if (result.text.size() > kLongestRemoteResult) {
    result.text = fmt::format("{}\n[... the rest is left out ...]",
                              utf8_head(result.text, kLongestRemoteResult));
  }
  return result;
}

}  // namespace

Status offer_remote_tools(const Context& context, const Caller& caller, chat::Request& request) {
  if (request.tool_servers.empty()) {
    return {};
  }
  TRY(const std::vector<ToolServer> servers, context.tool_servers.of(caller.account_id));
  for (const chat::ToolServerChoice& choice : request.tool_servers) {
    const auto server = std::ranges::find(servers, choice.server, &ToolServer::name);
    if (server == servers.end()) {
      return invalid_field("tools", "names an MCP server that this account does not have");
    }
    for (const std::string& name : choice.tools) {
      const auto tool = std::ranges::find(server->tools, name, &McpTool::name);
      if (tool == server->tools.end()) {
        return invalid_field("tools",
                             fmt::format("names a tool that {} does not have", server->name));
      }
      std::string function = function_name(server->name, name);
      if (std::ranges::count(request.tools, function, &chat::Tool::name) > 0) {
        return invalid_field("tools", fmt::format("has two tools named \"{}\"", function));
      }
      request.tools.push_back(
          {.name = std::move(function),
           .description = std::string(utf8_head(tool->description, kLongestToolDescription)),
           .parameters = tool->parameters,
           .remote = chat::RemoteTool{server->name, name, tool->is_read_only}});
    }
  }
  return {};
}

const chat::RemoteTool* remote_tool_named(const chat::Request& request, std::string_view name) {
  const auto tool = std::ranges::find(request.tools, name, &chat::Tool::name);
  return tool != request.tools.end() && tool->remote ? &*tool->remote : nullptr;
}

chat::ToolResult answer_remote_call(const CodeRound& round, const chat::RemoteTool& tool,
                                    const chat::ToolCall& call) {
  RemoteCall remote{.tool = tool,
                    .arguments = call.arguments.empty()
                                     ? Json::object()
                                     : Json::parse(call.arguments).value_or(Json())};
  if (!remote.arguments.is_object()) {
    return {.call_id = call.id, .text = "The arguments are not a JSON object.", .is_error = true};
  }
  Watcher* watcher = round.options.watcher;
  if (watcher != nullptr && !watcher->allows(remote)) {
    return {.call_id = call.id,
            .text = "The user did not allow this call, so it was not made. Do not try it again.",
            .is_error = true};
  }
  const Result<McpResult> result = call_server(round, remote);
  remote.output = result ? result->text : result.error().message;
  remote.is_error = !result || result->is_error;
  if (watcher != nullptr) {
    watcher->on_remote_result(remote);
  }
  round.outcome.remote_calls.push_back(remote);
  return {.call_id = call.id, .text = std::move(remote.output), .is_error = remote.is_error};
}

}  // namespace sandgate::pipeline
