// What the vendors' code tools add to the agent loop: the container, its files, and output files.
#pragma once

#include <string_view>

#include "common/caller.h"
#include "gateway/chat/request.h"
#include "gateway/pipeline/context.h"
#include "gateway/pipeline/events.h"

namespace sandgate::pipeline {

// Whether the loop answers a call of this function itself.
bool is_sandbox_tool(const chat::Request& request, std::string_view name);
// For a request whose last tool is run_code.
Status add_vendors_tools(chat::Request& request);
// Before the first round: checks the container, and copies the request's files into it.
Status open_container(const Context& context, const Caller& caller, const chat::Request& request);
// A container has one session, whatever conversation uses it.
bool is_container_session(const chat::Request& request);

// Runs one call in the request's container, and keeps its output files. `run` has the call's code,
// and whatever does not depend on the vendor's tool.
Status run_in_container(const Context& context, const Caller& caller, const chat::Request& request,
                        execution::ExecutionRequest run,
                        const execution::ExecutionObserver& observer, ExecutionFinished& execution);

}  // namespace sandgate::pipeline
