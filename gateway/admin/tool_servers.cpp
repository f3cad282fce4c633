#include "gateway/admin/tool_servers.h"

#include <algorithm>

#include "common/json_fields.h"
#include "common/text.h"
#include "credits/accounts.h"

namespace sandgate::admin {
namespace {

using pipeline::ToolServer;
using pipeline::ToolServers;

constexpr std::size_t kLongestServerName = 24;

Json server_json(const ToolServer& server, bool is_for_admin) {
  Json json = Json::object({{"name", server.name}, {"tools", Json::array()}});
  for (const pipeline::McpTool& tool : server.tools) {
    json.slot("tools").push(to_json(tool));
  }
  if (is_for_admin) {
    const std::string& header = server.endpoint.header;
    json.set("url", server.endpoint.url);
    json.set("header_name", header.empty() ? Json() : Json(header.substr(0, header.find(':'))));
  }
  return json;
}

Status send_servers(ToolServers& servers, http::Exchange& exchange, const std::string& account_id,
                    bool is_for_admin) {
  TRY(const std::vector<ToolServer> found, servers.of(account_id));
  Json data = Json::array();
  for (const ToolServer& server : found) {
    data.push(server_json(server, is_for_admin));
  }
  exchange.send_json(Json::object({{"data", std::move(data)}}));
  return {};
}

// A stored header is kept only for the same URL, or it could be sent to a place that shows it.
Result<ToolServer> read_server(http::Exchange& exchange, const std::vector<ToolServer>& stored) {
  ToolServer server{.name = exchange.parameter("name")};
  if (server.name.empty() || server.name.size() > kLongestServerName ||
      server.name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string::npos) {
    return invalid_field("name", "must be 1 to 24 small letters, digits and hyphens");
  }
  TRY(const Json body, exchange.read_json());
  TRY(const JsonFields fields, JsonFields::of(body));
  TRY_OK(fields.allow_only({"url", "header"}));
  TRY(const std::string url, fields.required_text("url"));
  TRY(const std::string header, fields.text("header"));
  server.endpoint = {std::string(trim(url)), std::string(trim(header))};
  const std::string& line = server.endpoint.header;
  const std::size_t colon = line.find_first_of(": ");
  if (!line.empty() && (has_control_character(line) || colon == 0 || colon >= line.size() - 1 ||
                        line[colon] != ':')) {
    return invalid_field("header", "must be one line, such as Authorization: Bearer TOKEN");
  }
  const auto earlier = std::ranges::find(stored, server.name, &ToolServer::name);
  if (!body.has("header") && earlier != stored.end() &&
      earlier->endpoint.url == server.endpoint.url) {
    server.endpoint.header = earlier->endpoint.header;
  }
  return server;
}

Status serve_tool_servers(Database& database, ToolServers& servers, http::Exchange& exchange) {
  credits::Accounts accounts(database);
  TRY(const credits::Account account, accounts.get(exchange.parameter("id")));
  if (exchange.method() != "PUT" && exchange.method() != "DELETE") {
    return send_servers(servers, exchange, account.id, true);
  }
  const credits::Actor actor = credits::Actor::of(exchange.caller());
  const Json about = Json::object({{"name", repair_utf8(exchange.parameter("name"))}});
  if (exchange.method() == "DELETE") {
    TRY_OK(servers.remove(account.id, about["name"].as_string()));
    TRY_OK(accounts.audit(actor, "mcp_server.remove", account.id, about));
    exchange.send_json(Json::object({{"name", about["name"]}, {"deleted", true}}));
    return {};
  }
  TRY(const std::vector<ToolServer> stored, servers.of(account.id));
  TRY(ToolServer server, read_server(exchange, stored));
  auto tools = pipeline::list_mcp_tools(server.endpoint);
  if (!tools) {
    Failure refusal = invalid_field("url", "cannot be used: " + tools.error().message);
    refusal.error().reason = "mcp_server_failed";
    return refusal;
  }
  server.tools = std::move(*tools);
  TRY_OK(accounts.audit(actor, "mcp_server.set", account.id, about));
  TRY_OK(servers.save(account.id, server));
  exchange.send_json(server_json(server, true));
  return {};
}

}  // namespace

void add_tool_server_routes(Database& database, ToolServers& servers, http::Routes& routes) {
  const auto handler = [&database, &servers](http::Exchange& exchange) {
    return serve_tool_servers(database, servers, exchange);
  };
  const std::string list = "/admin/accounts/{id}/mcp-servers";
  routes.add({"GET", list, http::Access::kAdmin, "List an account's MCP servers", handler});
  routes.add({"PUT", list + "/{name}", http::Access::kAdmin,
              "Add an MCP server for an account, or read its tools again", handler});
  routes.add({"DELETE", list + "/{name}", http::Access::kAdmin, "Remove an MCP server", handler});
  routes.add({"GET", "/v1/mcp-servers", http::Access::kUser,
              "List your account's MCP servers and their tools",
              [&servers](http::Exchange& exchange) {
                return send_servers(servers, exchange, exchange.caller().account_id, false);
              }});
}

}  // namespace sandgate::admin
