#include "gateway/pipeline/editor_tool.h"

#include <fmt/core.h>

#include <cstdint>

#include "common/embedded.h"

namespace sandgate {
EmbeddedFiles pipeline_scripts();
}

namespace sandgate::pipeline {
namespace {

constexpr std::string_view kResultMark = "\neditor: ";

constexpr std::string_view kEditorDescription =
    "Views, creates and edits text files in the sandbox of run_code. `view` shows a file or lists "
    "a folder. `create` writes a whole file. `str_replace` replaces a text that occurs once.";

constexpr std::string_view kEditorParameters = R"({
  "type": "object",
  "properties": {
    "command": {"type": "string", "enum": ["view", "create", "str_replace"]},
    "path": {"type": "string"},
    "view_range": {
      "type": "array",
      "items": {"type": "integer"},
      "description": "For view: the first and last line, from 1. -1 is the end of the file."
    },
    "file_text": {"type": "string", "description": "For create."},
    "old_str": {"type": "string", "description": "For str_replace."},
    "new_str": {"type": "string", "description": "For str_replace."}
  },
  "required": ["command", "path"]
})";

}  // namespace

chat::Tool editor_tool() {
  static const Json parameters = *Json::parse(kEditorParameters);
  return {.name = std::string(kEditor),
          .description = std::string(kEditorDescription),
          .parameters = parameters};
}

Result<ExecutionStarted> parse_editor_call(const chat::ToolCall& call) {
  const Result<Json> arguments = Json::parse(call.arguments);
  if (!arguments || !arguments->is_object()) {
    return fail(Code::kInvalid, "the arguments are not a valid JSON object");
  }
  return ExecutionStarted{
      .id = call.id, .language = std::string(kEditorLanguage), .code = arguments->dump()};
}

// The arguments are one line of JSON, so they cannot end their here-document.
std::string editor_program(const ExecutionStarted& call) {
  return fmt::format("python3 -I - 3<<'CALL' <<'EDITOR'\n{}\nCALL\n{}EDITOR\n", call.code,
                     find_embedded(pipeline_scripts(), "editor.py")->content);
}

Json editor_result(const ExecutionFinished& finished) {
  const execution::ExecutionResult& result = finished.result;
  const bool has_ended = result.status == execution::ExecutionStatus::kOk ||
                         result.status == execution::ExecutionStatus::kError;
  // A background job of an earlier call may have printed something first.
  const std::size_t start = result.stdout_text.rfind(kResultMark);
  if (finished.call.language != kEditorLanguage || !has_ended || start == std::string::npos) {
    return {};
  }
  const std::string_view rest =
      std::string_view(result.stdout_text).substr(start + kResultMark.size());
  Json printed = Json::parse(rest.substr(0, rest.find('\n'))).value_or(Json());
  // A run whose files could not be stored has an error that the editor knows nothing of.
  const bool agrees =
      printed.has("error_code") == (result.status != execution::ExecutionStatus::kOk);
  return agrees && printed.is_object() ? printed : Json();
}

std::string describe_edit(const Json& result) {
  const std::string& kind = result["kind"].as_string();
  if (kind == "view") {
    const std::int64_t first = result["start_line"].as_int();
    return fmt::format("Lines {} to {} of {}:\n{}", first, first + result["num_lines"].as_int() - 1,
                       result["total_lines"].as_int(), result["content"].as_string());
  }
  if (kind == "create") {
    return result["is_file_update"].as_bool() ? "The file was replaced." : "The file was created.";
  }
  if (kind == "str_replace") {
    return fmt::format("The text was replaced, at line {}.", result["new_start"].as_int());
  }
  return fmt::format("The editor failed: {}.", result["error_message"].as_string());
}

}  // namespace sandgate::pipeline
