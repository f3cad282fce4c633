#include "gateway/pipeline/tool_servers/tool_servers.h"

#include <fmt/core.h>

namespace sandgate::pipeline {
namespace {

std::string place_of_server(const std::string& account_id, const std::string& name) {
  return fmt::format("mcp/{}/{}", account_id, name);
}

ToolServer server_from(std::string name, const Json& stored) {
  ToolServer server{.name = std::move(name),
                    .endpoint = {stored["url"].as_string(), stored["header"].as_string()}};
  for (const Json& tool : stored["tools"].items()) {
    server.tools.push_back({tool["name"].as_string(), tool["description"].as_string(),
                            tool["parameters"], tool["read_only"].as_bool()});
  }
  return server;
}

}  // namespace

Json to_json(const McpTool& tool) {
  return Json::object({{"name", tool.name},
                       {"description", tool.description},
                       {"parameters", tool.parameters},
                       {"read_only", tool.is_read_only}});
}

Result<std::vector<ToolServer>> ToolServers::of(const std::string& account_id) {
  TRY(const std::vector<Row> rows, database_.read([&](Transaction& tx) {
    return tx.query("SELECT name, sealed FROM tool_servers WHERE account_id = ?1 ORDER BY name",
                    {account_id});
  }));
  std::vector<ToolServer> servers;
  for (const Row& row : rows) {
    TRY(const std::string text,
        keyring_.unseal(kInstallationOwner, place_of_server(account_id, row.text(0)), row.blob(1)));
    TRY(const Json stored, Json::parse(text));
    servers.push_back(server_from(row.text(0), stored));
  }
  return servers;
}

Status ToolServers::save(const std::string& account_id, const ToolServer& server) {
  Json stored = Json::object({{"url", server.endpoint.url}, {"header", server.endpoint.header}});
  for (const McpTool& tool : server.tools) {
    stored.slot("tools").push(to_json(tool));
  }
  TRY(const std::string sealed,
      keyring_.seal(kInstallationOwner, place_of_server(account_id, server.name), stored.dump()));
  return database_.write([&](Transaction& tx) -> Status {
    TRY(const auto others,
        tx.query_one("SELECT COUNT(*) FROM tool_servers WHERE account_id = ?1 AND name <> ?2",
                     {account_id, server.name}));
    if (others && others->integer(0) >= kMostPerAccount) {
      return fail(Code::kTooLarge,
                  fmt::format("An account can have {} MCP servers.", kMostPerAccount));
    }
    TRY_OK(
        tx.execute("INSERT INTO tool_servers (account_id, name, sealed) VALUES (?1, ?2, ?3) "
                   "ON CONFLICT (account_id, name) DO UPDATE SET sealed = excluded.sealed",
                   {account_id, server.name, Blob{sealed}}));
    return {};
  });
}

Status ToolServers::remove(const std::string& account_id, const std::string& name) {
  TRY(const std::int64_t erased, database_.write([&](Transaction& tx) {
    return tx.execute("DELETE FROM tool_servers WHERE account_id = ?1 AND name = ?2",
                      {account_id, name});
  }));
  return erased > 0 ? Status()
                    : fail(Code::kNotFound, "The account has no MCP server of this name.",
                           "mcp_server_not_found");
}

Status ToolServers::erase_those_of_deleted_accounts() {
  TRY_OK(database_.write([](Transaction& tx) {
    return tx.execute(
        "DELETE FROM tool_servers WHERE account_id IN "
        "(SELECT id FROM accounts WHERE status = 'deleted')");
  }));
  return {};
}

}  // namespace sandgate::pipeline
