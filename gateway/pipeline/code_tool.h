// The run_code tool as a model sees it: its definition, its arguments and its results.
#pragma once

#include <optional>
#include <set>

#include "gateway/chat/request.h"
#include "gateway/pipeline/events.h"

namespace sandgate::pipeline {

constexpr std::string_view kRunCode = "run_code";

chat::Tool run_code_tool(std::string_view runtimes, const execution::ExecutionLimits& limits);

// The error is written for the model.
Result<ExecutionStarted> parse_run_code(const chat::ToolCall& call);
std::string describe_execution(const execution::ExecutionResult& result,
                               std::size_t max_output_bytes);

// A turn of its own that tells the model what its workspace holds. Nothing if the history already
// says the same, or if there has never been anything to say.
std::optional<chat::Message> workspace_note(const execution::Surroundings& surroundings,
                                            std::string_view about_files,
                                            const std::vector<chat::Message>& history);
bool is_workspace_note(const chat::Message& message);

// Fed a history in order, it tells run_code's results from those of the client's tools.
class CodeCalls {
 public:
  void note(const chat::ToolCall& call);
  [[nodiscard]] bool answered_by(const chat::ToolResult& result) const;

 private:
  std::set<std::string, std::less<>> ids_;
};

}  // namespace sandgate::pipeline
