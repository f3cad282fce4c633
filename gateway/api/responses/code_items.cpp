#include "gateway/api/responses/code_items.h"

#include <string_view>
#include <tuple>

#include "common/text.h"
#include "gateway/api/dialect/fields.h"
#include "gateway/api/dialect/reply.h"
#include "gateway/api/dialect/shell_view.h"

namespace sandgate::api {
namespace {

using execution::ExecutionStatus;

// Not that of a shell call which the client runs, since some clients drop the `environment`.
constexpr std::string_view kHostedShellPrefix = "csh";

Json interpreter_outputs(const execution::ExecutionResult& result, ShownFiles& files) {
  Json outputs = Json::array();
  if (std::string logs = result.stdout_text + result.stderr_text; !logs.empty()) {
    outputs.push(Json::object({{"type", "logs"}, {"logs", std::move(logs)}}));
  }
  for (const execution::FileInfo& file : result.files) {
    if (file.mime.starts_with("image/")) {
      outputs.push(Json::object({{"type", "image"}, {"url", files.url_of(file)}}));
    }
  }
  return outputs;
}

Json shell_outcome(const execution::ExecutionResult& result) {
  if (result.status == ExecutionStatus::kTimeout || result.status == ExecutionStatus::kCpu) {
    return Json::object({{"type", "timeout"}});
  }
  return Json::object({{"type", "exit"}, {"exit_code", shown_exit_code(result)}});
}

Json about_command(std::string_view key, Json value) {
  return Json::object({{"command_index", 0}, {key, std::move(value)}});
}

void note_run(const Json& item, std::vector<chat::ShownRun>& runs) {
  const std::string& type = item["type"].as_string();
  const std::string& call_id = item["call_id"].as_string();
  if (type == "shell_call_output") {
    add_shown_output(runs, call_id, item["output"]);
  } else if (type == "shell_call") {
    std::vector<std::string> commands;
    for (const Json& command : item["action"]["commands"].items()) {
      commands.push_back(command.as_string());
    }
    runs.push_back(shown_run(call_id, "bash", join(commands, "\n")));
  } else {
    runs.push_back(shown_run({}, "python", item["code"].as_string()));
    std::string logs;
    for (const Json& output : item["outputs"].items()) {
      logs += output["logs"].as_string();
    }
    if (!logs.empty()) {
      runs.back().output = std::move(logs);
    }
  }
}

}  // namespace

void CodeItems::add(const pipeline::Event& event) {
  if (const auto* call = event.as<pipeline::ExecutionStarted>()) {
    is_shell_ ? open_shell(*call) : open_interpreter(*call);
  } else if (const auto* execution = event.as<pipeline::ExecutionFinished>()) {
    is_shell_ ? close_shell(*execution) : close_interpreter(*execution);
  } else if (const auto* piece = event.as<pipeline::ExecutionOutput>(); piece && is_shell_) {
    const char* stream = piece->stream == execution::OutputStream::kStdout ? "stdout" : "stderr";
    output_.write_about_item("shell_call_output_content", "delta",
                             about_command("delta", Json::object({{stream, piece->text}})));
  } else {
    // The SDKs refuse events that they do not know, so output rides on one that they do.
    output_.write_about_item("code_interpreter_call", "interpreting",
                             Json::object({{"sandgate", progress_json(event)}}));
  }
}

Json CodeItems::interpreter_item(const char* status, const std::string& code, Json outputs) const {
  return Json::object({{"id", output_.item_id()},
                       {"type", "code_interpreter_call"},
                       {"status", status},
                       {"container_id", files_.container()},
                       {"code", code},
                       {"outputs", std::move(outputs)}});
}

void CodeItems::open_interpreter(const pipeline::ExecutionStarted& call) {
  output_.name_next_item("ci");
  output_.write_item("added", interpreter_item("in_progress", "", Json::array()));
  output_.write_about_item("code_interpreter_call", "in_progress");
  output_.write_about_item("code_interpreter_call_code", "delta",
                           Json::object({{"delta", call.code}}));
  output_.write_about_item("code_interpreter_call_code", "done",
                           Json::object({{"code", call.code}}));
  output_.write_about_item("code_interpreter_call", "interpreting");
}

void CodeItems::close_interpreter(const pipeline::ExecutionFinished& execution) {
  output_.write_about_item("code_interpreter_call", "completed");
  output_.end_item(
      interpreter_item(execution.result.status == ExecutionStatus::kOk ? "completed" : "failed",
                       execution.call.code, interpreter_outputs(execution.result, files_)));
}

Json CodeItems::shell_output_item(const char* status, const std::string& call_id,
                                  Json output) const {
  return Json::object({{"id", output_.item_id()},
                       {"type", "shell_call_output"},
                       {"status", status},
                       {"call_id", call_id},
                       {"max_output_length", nullptr},
                       {"output", std::move(output)}});
}

void CodeItems::open_shell(const pipeline::ExecutionStarted& call) {
  const std::string command = as_shell_command(call);
  output_.name_next_item(kHostedShellPrefix);
  Json item = Json::object({{"id", output_.item_id()},
                            {"type", "shell_call"},
                            {"status", "in_progress"},
                            {"call_id", call.id},
                            {"environment", Json::object({{"type", "container_reference"},
                                                          {"container_id", files_.container()}})},
                            {"action", Json::object({{"commands", Json::array()},
                                                     {"timeout_ms", nullptr},
                                                     {"max_output_length", nullptr}})}});
  output_.write_item("added", item);
  output_.write_about_item("shell_call_command", "added", about_command("command", ""));
  output_.write_about_item("shell_call_command", "delta", about_command("delta", command));
  output_.write_about_item("shell_call_command", "done", about_command("command", command));
  item.slot("action").slot("commands").push(command);
  item.set("status", "completed");
  output_.end_item(std::move(item));

  output_.name_next_item("csho");
  output_.write_item("added", shell_output_item("in_progress", call.id, Json::array()));
}

void CodeItems::close_shell(const pipeline::ExecutionFinished& execution) {
  const execution::ExecutionResult& result = execution.result;
  Json output = Json::array();
  output.push(Json::object({{"stdout", result.stdout_text},
                            {"stderr", result.stderr_text},
                            {"outcome", shell_outcome(result)}}));
  output_.write_about_item("shell_call_output_content", "done", about_command("output", output));
  output_.end_item(shell_output_item("completed", execution.call.id, std::move(output)));
}

Result<bool> CodeItemReader::read(const JsonFields& item, std::vector<chat::Message>& messages) {
  const Json& json = item.json();
  const std::string& type = json["type"].as_string();
  const std::string& call_id = json["call_id"].as_string();
  const bool is_shell_call =
      type == "shell_call" && (json["environment"]["type"].as_string() == "container_reference" ||
                               json["id"].as_string().starts_with(kHostedShellPrefix));
  std::string container;
  if (is_shell_call) {
    shell_calls_.insert(call_id);
    container = json["environment"]["container_id"].as_string();
  } else if (type == "code_interpreter_call") {
    TRY(container, item.text("container_id"));
  } else if (type != "shell_call_output" || shell_calls_.erase(call_id) == 0) {
    return false;
  }
  std::ignore = item.take_all();
  append_to_assistant(messages, {});
  chat::AnswerSource& source = messages.back().source;
  if (!container.empty()) {
    source.workspace = std::move(container);
  }
  note_run(json, source.runs);
  return true;
}

}  // namespace sandgate::api
