// A client of MCP's Streamable HTTP. Each use opens a session and ends it. It blocks.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/json.h"
#include "common/result.h"
#include "executor/egress/policy.h"

namespace sandgate::pipeline {

struct McpEndpoint {
  std::string url;
  std::string header;  // "Name: value", or empty.
};

struct McpTool {
  std::string name;
  std::string description;
  Json parameters;
  bool is_read_only = false;  // The server says so.
};

struct McpResult {
  std::string text;
  bool is_error = false;
};

// The addresses that a URL may be reached at, in the form of BlockingCall::known_addresses. As for
// sandboxed code, a name that leads to a private address is refused.
Result<std::string> admit_endpoint(const std::string& url, const executor::Resolver& resolve);

Result<std::vector<McpTool>> list_mcp_tools(const McpEndpoint& endpoint);
// Whatever is not text in the reply is named, and left out.
Result<McpResult> call_mcp_tool(const McpEndpoint& endpoint, const std::string& name,
                                const Json& arguments, std::function<bool()> should_stop);

}  // namespace sandgate::pipeline
