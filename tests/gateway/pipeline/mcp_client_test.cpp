#include "gateway/pipeline/tool_servers/mcp_client.h"

#include "tests/support/catch.h"

namespace sandgate::pipeline {
namespace {

using test::error_of;
using test::must;

executor::Resolver leading_to(const std::vector<std::string>& addresses) {
  return [addresses](const std::string&) { return addresses; };
}

TEST_CASE("an MCP server's name is pinned to the public addresses that were checked") {
  CHECK(must(admit_endpoint("https://tools.example/mcp",
                            leading_to({"93.184.216.34", "2606:2800::1"}))) ==
        "tools.example:443:93.184.216.34,[2606:2800::1]");
}

TEST_CASE("an MCP server's name may not lead to a private address") {
  for (const char* address :
       {"127.0.0.1", "10.0.0.5", "169.254.169.254", "::1", "::ffff:10.0.0.5"}) {
    INFO(address);
    CHECK(error_of(admit_endpoint("https://tools.example/mcp", leading_to({address}))).code ==
          Code::kForbidden);
  }
}

TEST_CASE("an MCP server's URL has one reading") {
  for (const char* url :
       {"https://a@tools.example/mcp", "https://tools.example\\@10.0.0.5/", "http://0x7f.1/mcp",
        "file:///etc/passwd", "https://tools.example/a\r\nb"}) {
    INFO(url);
    CHECK(error_of(admit_endpoint(url, leading_to({"93.184.216.34"}))).code == Code::kInvalid);
  }
}

}  // namespace
}  // namespace sandgate::pipeline
