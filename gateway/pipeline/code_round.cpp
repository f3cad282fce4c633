#include "gateway/pipeline/code_round.h"

#include <fmt/core.h>

#include "credits/charge.h"
#include "gateway/pipeline/charts.h"
#include "gateway/pipeline/code_tool.h"
#include "gateway/pipeline/editor_tool.h"
#include "gateway/pipeline/sandbox_tools.h"
#include "gateway/pipeline/tool_servers/remote_calls.h"

namespace sandgate::pipeline {
namespace {

// The model can correct a call that is at fault. When the sandbox or the workspace is busy or
// broken, the run ends with that error: an answer would pass for the result of code that never ran.
bool is_for_the_model(const Error& error) { return error.code == Code::kInvalid; }

chat::ToolResult not_run(const chat::ToolCall& call, std::string_view why) {
  return {
      .call_id = call.id, .text = fmt::format("The code was not run: {}.", why), .is_error = true};
}

Status execute(const CodeRound& round, ExecutionFinished& execution) {
  const ExecutionStarted& call = execution.call;
  const NanoCredits spendable = *round.request.max_cost - round.outcome.cost;
  if (spendable <= 0) {
    return fail(Code::kNoCredit, "The request's max_cost is used up",
                std::string(credits::kMaxCostTooLow));
  }
  const execution::ExecutionObserver observer{
      .on_output =
          [&](execution::OutputStream stream, std::string_view text) {
            round.narrator.tell({ExecutionOutput{call.id, stream, std::string(text)}});
          },
      .should_stop = [&round] { return round.narrator.should_stop(); }};
  return run_in_container(round.context, round.caller, round.request,
                          {.language = call.language,
                           .code = call.code,
                           .packages = call.packages,
                           .workspace = round.request.workspace,
                           .session = round.session,
                           .timeout = call.timeout,
                           .memory_bytes = call.memory_bytes,
                           .max_cost = spendable,
                           .request_id = round.options.request_id},
                          observer, execution);
}

std::vector<chat::Media> read_charts(const CodeRound& round,
                                     const execution::ExecutionResult& result) {
  std::vector<chat::Media> charts;
  for (const execution::FileInfo& file : result.files) {
    if (file.mime != "image/png" || std::ssize(charts) >= round.context.settings.max_images) {
      continue;
    }
    const Result<std::string> bytes = round.context.code.read_file(
        round.caller, round.request.workspace, file.path, kLargestChartBytes);
    if (std::optional<chat::Media> chart = bytes ? chart_from(*bytes) : std::nullopt) {
      charts.push_back(std::move(*chart));
    }
  }
  return charts;
}

chat::ToolResult result_for_model(const CodeRound& round, const ExecutionFinished& execution) {
  chat::ToolResult result{.call_id = execution.call.id,
                          .is_error = execution.result.status != execution::ExecutionStatus::kOk};
  if (round.options.report_execution) {
    result.text = round.options.report_execution(execution);
    return result;
  }
  if (const Json edit = editor_result(execution); !edit.is_null()) {
    result.text = describe_edit(edit);
    return result;
  }
  result.text = describe_execution(execution.result, round.context.settings.output_bytes);
  result.text += remark_on_files(round.request, execution);
  if (round.model.capabilities.vision) {
    result.media = read_charts(round, execution.result);
  }
  return result;
}

void add_to_outcome(ExecutionFinished execution, Outcome& outcome) {
  std::set<std::string_view> changed;
  for (const execution::FileInfo& file : execution.result.files) {
    changed.insert(file.path);
  }
  std::erase_if(outcome.files,
                [&](const execution::FileInfo& old) { return changed.contains(old.path); });
  outcome.files.insert(outcome.files.end(), execution.result.files.begin(),
                       execution.result.files.end());
  outcome.cost += execution.result.cost;
  outcome.executions.push_back(std::move(execution));
}

chat::ToolResult run_call(const CodeRound& round, const chat::ToolCall& call, Status& run_status) {
  Result<ExecutionStarted> started =
      call.name == kEditor ? parse_editor_call(call) : parse_run_code(call);
  if (!started) {
    return not_run(call, started.error().message);
  }
  round.narrator.tell({*started});
  ExecutionFinished execution{.call = std::move(*started)};
  if (const Status result = execute(round, execution)) {
    if (execution.result.status == execution::ExecutionStatus::kCancelled) {
      run_status = fail(Code::kCancelled, "The request was stopped");
    }
  } else {
    execution.result = {.status = execution::ExecutionStatus::kError,
                        .exit_code = -1,
                        .stderr_text = result.error().message};
    execution.failure = result.error().code;
    if (!is_for_the_model(result.error())) {
      run_status = Failure(result.error());
    }
  }
  round.narrator.tell({execution});
  chat::ToolResult result = result_for_model(round, execution);
  add_to_outcome(std::move(execution), round.outcome);
  return result;
}

}  // namespace

CodeResults answer_code_calls(const CodeRound& round, chat::Message& turn,
                              std::string_view refusal) {
  CodeResults results;
  for (chat::Part& part : turn.parts) {
    auto* call = std::get_if<chat::ToolCall>(&part.content);
    if (call == nullptr || !is_sandbox_tool(round.request, call->name)) {
      continue;
    }
    if (refusal.empty() && results.status && round.narrator.should_stop()) {
      results.status = fail(Code::kCancelled, "The request was stopped");
    }
    chat::ToolResult result;
    if (!refusal.empty() || !results.status) {
      result = not_run(*call, refusal.empty() ? "the request ended first" : refusal);
    } else if (std::ssize(results.message.parts) >= round.context.settings.max_calls_per_round) {
      result = not_run(*call, "there are too many calls in this turn");
    } else if (const chat::RemoteTool* remote = remote_tool_named(round.request, call->name)) {
      result = answer_remote_call(round, *remote, *call);
      results.all_failed = false;  // A stronger model would not mend a server.
    } else {
      result = run_call(round, *call, results.status);
    }
    if (!Json::parse(call->arguments).value_or(Json()).is_object()) {
      call->arguments = "{}";
    }
    results.all_failed = results.all_failed && result.is_error;
    results.message.parts.push_back({std::move(result)});
  }
  return results;
}

}  // namespace sandgate::pipeline
