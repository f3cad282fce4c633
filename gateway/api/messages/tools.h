// The tools of a Messages request, and the choice among them.
#pragma once

#include <vector>

#include "gateway/api/dialect/fields.h"

namespace sandgate::api {

// A block of a system message that adds or removes a tool.
bool is_tool_change(const Json& block);
// Gives the request the tools that the model can use once its `turns` have loaded and changed them.
Status read_anthropic_tools(const JsonFields& body, const std::vector<JsonFields>& turns,
                            chat::Request& request);

}  // namespace sandgate::api
