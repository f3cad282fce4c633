// What the vendors' code tools add to the agent loop: the container, its files, and output files.
#pragma once

#include <optional>
#include <string>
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
// Whether the workspace that a conversation had is a container that has expired or was deleted.
Result<bool> is_lost_container(const Context& context, const Caller& caller,
                               const std::string& workspace);

struct OpenContainer {
  std::optional<Millis> lifetime;
  std::string about_files;  // Tells the model where the request's files are.
};
// Before the first round: checks the container, and moves the request's files into it.
Result<OpenContainer> open_container(const Context& context, const Caller& caller,
                                     chat::Request& request);
// A container has one session, whatever conversation uses it.
bool is_container_session(const chat::Request& request);

// To follow the list of a call's files, for a model that may think that the user has them.
std::string_view remark_on_files(const chat::Request& request, const ExecutionFinished& execution);

// Runs one call in the request's container, and keeps its output files. `run` has the call's code,
// and whatever does not depend on the vendor's tool.
Status run_in_container(const Context& context, const Caller& caller, const chat::Request& request,
                        execution::ExecutionRequest run,
                        const execution::ExecutionObserver& observer, ExecutionFinished& execution);

}  // namespace sandgate::pipeline
