#include "gateway/api/messages/code_blocks.h"

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>

#include "gateway/api/dialect/fields.h"
#include "gateway/api/dialect/shell_view.h"
#include "gateway/pipeline/editor_tool.h"

namespace sandgate::api {
namespace {

using execution::ExecutionStatus;
using pipeline::kEditor;

constexpr std::string_view kPythonCall = "code_execution";
constexpr std::string_view kBashCall = "bash_code_execution";
constexpr std::string_view kResultSuffix = "_tool_result";

// Clients tell a server's call from their own by the start of its id.
std::string block_id_of(const pipeline::ExecutionStarted& call) {
  return std::string(kForeignServerToolPrefix) + call.id;
}

// The types of a call's result blocks all begin with its name.
std::string_view server_tool_of(const pipeline::ExecutionStarted& call,
                                chat::SandboxOptions::Tool tool) {
  if (call.language == pipeline::kEditorLanguage) {
    return kEditor;
  }
  return tool == chat::SandboxOptions::Tool::kBashAndEditor ? kBashCall : kPythonCall;
}

Json server_tool_input(const pipeline::ExecutionStarted& call, std::string_view name) {
  if (name == kEditor) {
    return Json::parse(call.code).value_or(Json::object());
  }
  if (name == kBashCall) {
    return Json::object({{"command", as_shell_command(call)}});
  }
  Json input = Json::object({{"code", call.code}, {"language", call.language}});
  if (!call.packages.empty()) {
    input.set("packages", Json::strings(call.packages));
  }
  return input;
}

// Empty for code that ran to its end, well or not.
std::string_view error_code_of(const pipeline::ExecutionFinished& execution,
                               std::string_view name) {
  if (execution.failure == Code::kInvalid) {
    return "invalid_tool_input";
  }
  if (execution.failure == Code::kRateLimited) {
    return "too_many_requests";
  }
  if (execution.failure == Code::kTooLarge && name == kBashCall) {
    return "output_file_too_large";
  }
  if (execution.failure) {
    return "unavailable";
  }
  const ExecutionStatus status = execution.result.status;
  const bool is_late = status == ExecutionStatus::kTimeout || status == ExecutionStatus::kCpu;
  return is_late ? "execution_time_exceeded" : "";
}

Json error_content(std::string_view name, std::string_view code) {
  return Json::object(
      {{"type", fmt::format("{}{}_error", name, kResultSuffix)}, {"error_code", code}});
}

Json editor_content(const pipeline::ExecutionFinished& execution) {
  Json edit = pipeline::editor_result(execution);
  if (edit.is_null()) {
    Json error = error_content(kEditor, "unavailable");
    error.set("error_message", execution.result.stderr_text);
    return error;
  }
  const std::string kind = edit["kind"].as_string();
  edit.erase("kind");
  edit.set("type", kind.empty() ? fmt::format("{}{}_error", kEditor, kResultSuffix)
                                : fmt::format("{}_{}_result", kEditor, kind));
  if (kind == "view") {
    edit.set("file_type", "text");
  }
  return edit;
}

Json result_content(const pipeline::ExecutionFinished& execution, std::string_view name) {
  if (const std::string_view code = error_code_of(execution, name); !code.empty()) {
    return error_content(name, code);
  }
  if (name == kEditor) {
    return editor_content(execution);
  }
  Json files = Json::array();
  for (const std::string& id : execution.file_ids) {
    files.push(Json::object({{"type", fmt::format("{}_output", name)}, {"file_id", id}}));
  }
  return Json::object({{"type", fmt::format("{}_result", name)},
                       {"stdout", execution.result.stdout_text},
                       {"stderr", execution.result.stderr_text},
                       {"return_code", shown_exit_code(execution.result)},
                       {"content", std::move(files)}});
}

chat::ShownRun run_shown_by(const std::string& id, std::string_view name, const Json& input) {
  if (name == kPythonCall) {
    const std::string& language = input["language"].as_string();
    return shown_run(id, language.empty() ? "python" : language, input["code"].as_string());
  }
  chat::ShownRun run = shown_run(id, "bash", input["command"].as_string());
  if (name == kEditor && input.is_object()) {
    run.call.name = kEditor;
    run.call.arguments = input.dump();
  }
  return run;
}

}  // namespace

Json code_call_block(const pipeline::ExecutionStarted& call, chat::SandboxOptions::Tool tool) {
  const std::string_view name = server_tool_of(call, tool);
  return Json::object({{"type", "server_tool_use"},
                       {"id", block_id_of(call)},
                       {"name", name},
                       {"input", server_tool_input(call, name)}});
}

Json code_result_block(const pipeline::ExecutionFinished& execution,
                       chat::SandboxOptions::Tool tool) {
  const std::string_view name = server_tool_of(execution.call, tool);
  return Json::object({{"type", fmt::format("{}{}", name, kResultSuffix)},
                       {"tool_use_id", block_id_of(execution.call)},
                       {"content", result_content(execution, name)}});
}

bool shows_execution(const Json& block) {
  std::string_view name = block["type"].as_string();
  if (name == "server_tool_use") {
    name = block["name"].as_string();
  } else if (name.ends_with(kResultSuffix)) {
    name.remove_suffix(kResultSuffix.size());
  } else {
    return false;
  }
  return is_one_of(name, {kPythonCall, kBashCall, kEditor});
}

void note_executions(const Json& content, chat::AnswerSource& source) {
  for (const Json& block : content.items()) {
    if (!shows_execution(block)) {
      continue;
    }
    if (block["type"].as_string() != "server_tool_use") {
      add_shown_output(source.runs, block["tool_use_id"].as_string(), block["content"]);
      continue;
    }
    const std::string& id = block["id"].as_string();
    if (source.id.empty()) {
      source.id =
          id.substr(id.starts_with(kForeignServerToolPrefix) ? kForeignServerToolPrefix.size() : 0);
    }
    source.runs.push_back(run_shown_by(id, block["name"].as_string(), block["input"]));
  }
}

}  // namespace sandgate::api
