#include "gateway/pipeline/preparation.h"

#include <algorithm>

#include "gateway/pipeline/charts.h"
#include "gateway/pipeline/code_tool.h"
#include "gateway/pipeline/demo.h"
#include "gateway/pipeline/history.h"
#include "gateway/pipeline/sandbox_tools.h"
#include "gateway/pipeline/tool_servers/remote_calls.h"

namespace sandgate::pipeline {
namespace {

constexpr std::string_view kAgentSuffix = ":agent";

Status offer_run_code(const Context& context, chat::Request& request) {
  if (request.choices != 1) {
    return invalid_field("n", "must be 1 when the model can run code");
  }
  if (std::ranges::find(request.tools, kRunCode, &chat::Tool::name) != request.tools.end()) {
    return invalid_field("tools", "has a function named run_code, which the sandbox's tool uses");
  }
  request.tools.push_back(run_code_tool(context.code.describe_runtimes(), context.code.limits()));
  request.max_cost = request.max_cost.value_or(context.settings.agent_max_cost);
  return add_vendors_tools(request);
}

// Returns whether the workspace has files.
Result<bool> tell_of_workspace(const Context& context, const Caller& caller,
                               const RunOptions& options, std::string_view about_files,
                               chat::Request& request) {
  TRY(execution::Surroundings surroundings, context.code.surroundings(caller, request.workspace));
  const bool has_files = !surroundings.files.empty();
  if (options.report_execution) {
    surroundings.files.clear();  // Code can name a file after the data that is being withheld.
  }
  // A user turn in the midst of a tool loop would end the model's reasoning.
  const bool follows_user = !request.messages.empty() && !ends_in_tool_results(request.messages) &&
                            request.messages.back().role != chat::Role::kAssistant;
  if (auto note = follows_user ? workspace_note(surroundings, about_files, request.messages)
                               : std::nullopt) {
    request.messages.push_back(std::move(*note));
  }
  return has_files;
}

}  // namespace

bool runs_code(const chat::Request& request) {
  return request.code_interpreter || request.model.ends_with(kAgentSuffix) ||
         request.model == kDemoModel;
}

void read_agent_suffix(chat::Request& request) {
  request.code_interpreter = runs_code(request);
  if (request.model.ends_with(kAgentSuffix)) {
    request.model.resize(request.model.size() - kAgentSuffix.size());
  }
}

Result<bool> prepare(const Context& context, const Caller& caller, const RunOptions& options,
                     std::string_view about_files, chat::Request& request) {
  bool workspace_has_files = false;
  if (request.code_interpreter) {
    TRY_OK(offer_run_code(context, request));
    TRY_OK(offer_remote_tools(context, caller, request));
    TRY(workspace_has_files, tell_of_workspace(context, caller, options, about_files, request));
  }
  remove_excess_charts(request.messages);
  return workspace_has_files;
}

}  // namespace sandgate::pipeline
