// The tools of MCP servers in the agent loop.
#pragma once

#include "gateway/pipeline/code_round.h"

namespace sandgate::pipeline {

// Adds the tools that the request names to its functions.
Status offer_remote_tools(const Context& context, const Caller& caller, chat::Request& request);

// Null if the function of this name is not one of those.
const chat::RemoteTool* remote_tool_named(const chat::Request& request, std::string_view name);

// A failure is told to the model, which can go on without the result.
chat::ToolResult answer_remote_call(const CodeRound& round, const chat::RemoteTool& tool,
                                    const chat::ToolCall& call);

}  // namespace sandgate::pipeline
