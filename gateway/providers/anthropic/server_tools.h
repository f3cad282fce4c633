// The tools that Anthropic runs: their definitions, and the blocks that tell of their use.
#pragma once

#include <optional>
#include <vector>

#include "gateway/providers/encoding/request_options.h"

namespace sandgate::providers {

std::vector<Json> server_tool_definitions(const chat::HostedTools& tools, Parameters& parameters);

// Each is empty for a block of another kind.
std::optional<chat::HostedCall> read_server_tool_use(const Json& block);
std::optional<chat::HostedResult> read_server_tool_result(const Json& block);

chat::Citation read_anthropic_citation(const Json& citation);

}  // namespace sandgate::providers
