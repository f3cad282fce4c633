#include "gateway/pipeline/tool_servers/mcp_client.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/address_lookup.h"
#include "common/config.h"
#include "common/text.h"
#include "gateway/base/version.h"
#include "gateway/http/client/blocking_client.h"
#include "gateway/providers/decoding/event_splitter.h"

namespace sandgate::pipeline {
namespace {

constexpr const char* kMcpVersion = "2025-11-25";
constexpr std::size_t kLargestMcpReply = 4 * kMiB;
constexpr std::size_t kMostMcpTools = 100;
constexpr std::size_t kLongestMcpError = 300;
constexpr Millis kLongestHandshake = 20 * kSecond;
constexpr Millis kLongestToolCall = 2 * kMinute;
constexpr Millis kLongestFarewell = 2 * kSecond;

Failure server_failed(std::string_view how) {
  return fail(Code::kUpstream, fmt::format("The MCP server {}.", how), "mcp_server_failed");
}

class McpSession {
 public:
  McpSession(const McpEndpoint& endpoint, std::function<bool()> should_stop)
      : call_{.method = "POST",
              .url = endpoint.url,
              .headers = {"Content-Type: application/json",
                          "Accept: application/json, text/event-stream"},
              .timeout = kLongestHandshake,
              .should_stop = std::move(should_stop),
              .max_reply_bytes = kLargestMcpReply,
              .avoids_proxy = true,
              .wanted_header = "Mcp-Session-Id"} {
    if (!endpoint.header.empty()) {
      call_.headers.push_back(endpoint.header);
    }
  }

  Status open() {
    TRY(call_.known_addresses, admit_endpoint(call_.url, addresses_of));
    const Json about_us = Json::object({{"name", "sandgate"}, {"version", base::version()}});
    TRY(const Json greeting, ask("initialize", Json::object({{"protocolVersion", kMcpVersion},
                                                             {"capabilities", Json::object()},
                                                             {"clientInfo", about_us}})));
    const std::string& version = greeting["protocolVersion"].as_string();
    if (version.empty() || has_control_character(version)) {
      return server_failed("named no version of the protocol");
    }
    call_.headers.push_back("MCP-Protocol-Version: " + version);
    TRY_OK(post(Json::object({{"jsonrpc", "2.0"}, {"method", "notifications/initialized"}})));
    return {};
  }

  Result<Json> ask(std::string_view method, Json params, Millis timeout = kLongestHandshake) {
    const Json id = ++requests_;
    call_.timeout = timeout;
    TRY(const std::string body,
        post(Json::object(
            {{"jsonrpc", "2.0"}, {"id", id}, {"method", method}, {"params", std::move(params)}})));
    providers::EventSplitter splitter(kLargestMcpReply);
    std::vector<Json> messages;
    if (splitter.feed(body, messages)) {
      std::ignore = splitter.finish(messages);  // Without the answer, this fails below.
    }
    for (Json& message : messages) {
      if (message["id"] == id && message.has("result")) {
        return std::move(message.slot("result"));
      }
      if (message["id"] == id && message.has("error")) {
        return server_failed(fmt::format(
            "refused: {}", utf8_head(message["error"]["message"].as_string(), kLongestMcpError)));
      }
    }
    return server_failed("gave a reply that is not MCP. Its address must be for Streamable HTTP");
  }

  // A server forgets a session in time anyway, so a failure does not matter.
  void close() {
    if (has_id_) {
      call_.method = "DELETE";
      call_.body.reset();
      call_.timeout = kLongestFarewell;
      std::ignore = client_.send(call_);
    }
  }

 private:
  Result<std::string> post(const Json& message) {
    const std::string body = message.dump();
    call_.body = body;
    Result<http::WholeReply> reply = client_.send(call_);
    if (!reply) {
      return server_failed(fmt::format("gave no usable reply ({})", reply.error().message));
    }
    if (reply->status / 100 != 2) {
      return server_failed(fmt::format("answered with HTTP {}", reply->status));
    }
    if (!has_id_ && !reply->header.empty() && !has_control_character(reply->header)) {
      has_id_ = true;
      call_.headers.push_back("Mcp-Session-Id: " + reply->header);
    }
    return std::move(reply->body);
  }

  http::BlockingClient client_;
  http::BlockingCall call_;
  std::int64_t requests_ = 0;
  bool has_id_ = false;
};

Result<std::vector<McpTool>> read_all_pages(McpSession& session) {
  std::vector<McpTool> tools;
  Json params = Json::object();
  for (std::size_t pages = 0; pages < kMostMcpTools && tools.size() <= kMostMcpTools; ++pages) {
    TRY(const Json page, session.ask("tools/list", params));
    for (const Json& tool : page["tools"].items()) {
      tools.push_back({.name = tool["name"].as_string(),
                       .description = tool["description"].as_string(),
                       .parameters = tool["inputSchema"].is_object() ? tool["inputSchema"] : Json(),
                       .is_read_only = tool["annotations"]["readOnlyHint"].as_bool()});
    }
    if (!page.has("nextCursor") && tools.size() <= kMostMcpTools) {
      return tools;
    }
    params.set("cursor", page["nextCursor"]);
  }
  return server_failed(fmt::format("has more than {} tools", kMostMcpTools));
}

std::string text_of_result(const Json& result) {
  std::vector<std::string> texts;
  for (const Json& item : result["content"].items()) {
    const Json& holder = item.has("resource") ? item["resource"] : item;
    if (holder.has("text") || holder.has("uri")) {
      texts.push_back(holder[holder.has("text") ? "text" : "uri"].as_string());
    } else {
      texts.emplace_back("[Something that is not text was left out.]");
    }
  }
  return texts.empty() && result.has("structuredContent") ? result["structuredContent"].dump()
                                                          : join(texts, "\n");
}

}  // namespace

Result<std::string> admit_endpoint(const std::string& url, const executor::Resolver& resolve) {
  TRY(const executor::Url parsed, executor::parse_url(url));
  // libcurl must not read another host out of the URL than the one that is checked here.
  const std::string_view authority =
      std::string_view(url).substr(0, url.find('/', url.find("//") + 2));
  if (url.contains('\\') || authority.contains('@') || has_control_character(url)) {
    return fail(Code::kInvalid, "the URL must have no user name, backslash or control character");
  }
  const executor::Destination& host = parsed.destination;
  TRY(std::vector<std::string> addresses,
      executor::admit({.rules = {{.destination = host}}, .setting = "the server's URL"}, host,
                      resolve));
  for (std::string& address : addresses) {
    address = address.contains(':') ? fmt::format("[{}]", address) : address;
  }
  return host.is_address ? "" : fmt::format("{}:{}:{}", host.host, host.port, join(addresses, ","));
}

Result<std::vector<McpTool>> list_mcp_tools(const McpEndpoint& endpoint) {
  McpSession session(endpoint, {});
  TRY_OK(session.open());
  Result<std::vector<McpTool>> tools = read_all_pages(session);
  session.close();
  return tools;
}

Result<McpResult> call_mcp_tool(const McpEndpoint& endpoint, const std::string& name,
                                const Json& arguments, std::function<bool()> should_stop) {
  McpSession session(endpoint, std::move(should_stop));
  TRY_OK(session.open());
  const Result<Json> result = session.ask(
      "tools/call", Json::object({{"name", name}, {"arguments", arguments}}), kLongestToolCall);
  session.close();
  TRY_OK(result);
  return McpResult{text_of_result(*result), (*result)["isError"].as_bool()};
}

}  // namespace sandgate::pipeline
