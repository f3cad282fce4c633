// The sandbox's executions as the items and events of OpenAI's code interpreter and hosted shell.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "common/json_fields.h"
#include "gateway/api/responses/output.h"
#include "gateway/api/responses/shown_files.h"
#include "gateway/chat/request.h"
#include "gateway/pipeline/events.h"

namespace sandgate::api {

class CodeItems {
 public:
  // `output` and `files` must outlive it.
  CodeItems(ResponsesOutput& output, ShownFiles& files, chat::SandboxOptions::Tool tool)
      : output_(output), files_(files), is_shell_(tool == chat::SandboxOptions::Tool::kShell) {}

  // An execution's start, output or end.
  void add(const pipeline::Event& event);

 private:
  [[nodiscard]] Json interpreter_item(const char* status, const std::string& code,
                                      Json outputs) const;
  void open_interpreter(const pipeline::ExecutionStarted& call);
  void close_interpreter(const pipeline::ExecutionFinished& execution);

  [[nodiscard]] Json shell_output_item(const char* status, const std::string& call_id,
                                       Json output) const;
  void open_shell(const pipeline::ExecutionStarted& call);
  void close_shell(const pipeline::ExecutionFinished& execution);

  ResponsesOutput& output_;
  ShownFiles& files_;
  bool is_shell_;
};

// Takes those items out of a history. The pipeline puts back the rounds that they showed.
class CodeItemReader {
 public:
  // False for an item of another kind.
  Result<bool> read(const JsonFields& item, std::vector<chat::Message>& messages);

 private:
  std::set<std::string> shell_calls_;
};

}  // namespace sandgate::api
