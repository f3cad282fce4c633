// The MCP servers that admins have added for accounts. Each is sealed, with its header.
#pragma once

#include "common/keyring.h"
#include "gateway/pipeline/tool_servers/mcp_client.h"

namespace sandgate::pipeline {

struct ToolServer {
  std::string name;
  McpEndpoint endpoint;
  // As they were when it was saved, so that a server cannot later slip in what no admin has seen.
  std::vector<McpTool> tools;
};

// Thread-safe.
class ToolServers {
 public:
  static constexpr std::int64_t kMostPerAccount = 20;

  ToolServers(Database& database, Keyring& keyring) : database_(database), keyring_(keyring) {}

  Result<std::vector<ToolServer>> of(const std::string& account_id);
  // Replaces one of the same name.
  Status save(const std::string& account_id, const ToolServer& server);
  Status remove(const std::string& account_id, const std::string& name);
  Status erase_those_of_deleted_accounts();

 private:
  Database& database_;
  Keyring& keyring_;
};

Json to_json(const McpTool& tool);

}  // namespace sandgate::pipeline
