// The routes by which admins add MCP servers for an account, and its users see their tools.
#pragma once

#include "gateway/http/routes.h"
#include "gateway/pipeline/tool_servers/tool_servers.h"

namespace sandgate::admin {

// The first two must outlive the routes.
void add_tool_server_routes(Database& database, pipeline::ToolServers& servers,
                            http::Routes& routes);

}  // namespace sandgate::admin
