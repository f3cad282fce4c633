#include "gateway/pipeline/code_tool.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "common/config.h"
#include "common/json_fields.h"
#include "common/text.h"
#include "gateway/pipeline/editor_tool.h"

namespace sandgate::pipeline {
namespace {

constexpr std::string_view kNoteHeading = "[From the sandbox, not from the user]\n";
constexpr std::size_t kListedFiles = 100;

constexpr std::string_view kDescription =
    "Runs code in this conversation's sandbox, as a notebook runs a cell, and returns its output. "
    "Use it to calculate, to analyse data, and to read or make files. Each language keeps its "
    "variables and imports from one run to the next, and /tmp and background processes last too, "
    "though processes are paused between runs. A sandbox that is idle for long is replaced, and a "
    "result then says that the variables are gone. Files in the working directory, /mnt/data, "
    "always last, and the user can download them. If a run fails, read the error and correct the "
    "code.\n\n";

constexpr std::string_view kParameters = R"({
  "type": "object",
  "properties": {
    "language": {"type": "string", "enum": ["python", "node", "bash"]},
    "code": {"type": "string", "description": "The code of this run."},
    "packages": {
      "type": "array",
      "items": {"type": "string"},
      "description": "PyPI or npm packages to install first. They stay for later runs."
    }
  },
  "required": ["language", "code"]
})";

// Names are quoted as JSON, so that one with a line break cannot pose as another line.
std::string list_files(const std::vector<execution::FileInfo>& files) {
  std::string text;
  for (std::size_t i = 0; i < std::min(files.size(), kListedFiles); ++i) {
    text += fmt::format("- {} ({} bytes)\n", Json(files[i].path).dump(), files[i].size);
  }
  if (files.size() > kListedFiles) {
    text += fmt::format("- and {} more\n", files.size() - kListedFiles);
  }
  return text;
}

std::string describe_output(std::string_view name, std::string_view text, std::size_t max_bytes) {
  if (text.empty()) {
    return {};
  }
  if (text.size() <= max_bytes) {
    return fmt::format("{}:\n{}{}", name, text, text.ends_with('\n') ? "" : "\n");
  }
  return fmt::format("{}:\n{}\n[... the middle is left out ...]\n{}\n", name,
                     utf8_head(text, max_bytes / 2), utf8_tail(text, max_bytes / 2));
}

// In multiples of `unit`. Models that fill in every argument give null or 0 for the default.
Result<std::optional<std::int64_t>> read_amount(const Json& arguments, std::string_view name,
                                                std::int64_t unit) {
  constexpr double kBeyondAnyLimit = 1e9;
  const Json& value = arguments[name];
  if (!value.is_null() && (!value.is_number() || value.as_double() < 0)) {
    return invalid_field(name, "must be a positive number");
  }
  if (value.as_double() == 0) {
    return std::nullopt;
  }
  return std::llround(std::min(value.as_double(), kBeyondAnyLimit) * static_cast<double>(unit));
}

}  // namespace

chat::Tool run_code_tool(std::string_view runtimes, const execution::ExecutionLimits& limits) {
  static const Json fixed = *Json::parse(kParameters);
  Json parameters = fixed;
  const auto add_number = [&parameters](std::string_view name, std::string description) {
    parameters.slot("properties")
        .set(name, Json::object({{"type", "integer"}, {"description", std::move(description)}}));
  };
  add_number("timeout_s",
             fmt::format("Seconds that this run may take: {:g} by default, at most {:g}. At the "
                         "limit it is interrupted, and variables are kept.",
                         static_cast<double>(limits.default_timeout) / kSecond,
                         static_cast<double>(limits.max_timeout) / kSecond));
  add_number("memory_mb",
             fmt::format("Memory for this and later runs: {} by default, at most {}. More costs "
                         "more, but passing the limit loses the variables. Files that code writes "
                         "count, and pandas needs about five times a CSV file's size.",
                         limits.default_memory_bytes / kMiB, limits.max_memory_bytes / kMiB));
  return {.name = std::string(kRunCode),
          .description = std::string(kDescription).append(runtimes),
          .parameters = std::move(parameters)};
}

Result<ExecutionStarted> parse_run_code(const chat::ToolCall& call) {
  const Result<Json> arguments = Json::parse(call.arguments);
  if (!arguments || !arguments->is_object()) {
    return fail(Code::kInvalid, "the arguments are not a valid JSON object");
  }
  TRY(const JsonFields fields, JsonFields::of(*arguments));
  ExecutionStarted started{.id = call.id};
  TRY(started.language, fields.text("language", "python"));
  if (started.language == kEditorLanguage) {
    return invalid_field("language", "must be python, node or bash");
  }
  TRY(started.code, fields.required_text("code"));
  TRY(started.packages, fields.texts("packages"));
  TRY(started.timeout, read_amount(*arguments, "timeout_s", kSecond));
  TRY(started.memory_bytes, read_amount(*arguments, "memory_mb", kMiB));
  return started;
}

std::string describe_execution(const execution::ExecutionResult& result,
                               std::size_t max_output_bytes) {
  std::string text =
      fmt::format("status: {} (exit code {})\n", name_of(result.status), result.exit_code);
  text += describe_output("stdout", result.stdout_text, max_output_bytes);
  text += describe_output("stderr", result.stderr_text, max_output_bytes);
  if (!result.files.empty()) {
    text += "files made or changed:\n" + list_files(result.files);
  }
  return text;
}

std::optional<chat::Message> workspace_note(const execution::Surroundings& surroundings,
                                            std::string_view about_files,
                                            const std::vector<chat::Message>& history) {
  std::string facts;
  if (!surroundings.files.empty()) {
    facts += "Files in /mnt/data:\n" + list_files(surroundings.files);
    facts += about_files;
  }
  if (!surroundings.secret_names.empty()) {
    facts +=
        "Secrets, set as environment variables: " + join(surroundings.secret_names, ", ") + "\n";
  }
  if (!surroundings.allowed_hosts.empty()) {
    facts += "Hosts that code can reach: " + join(surroundings.allowed_hosts, ", ") + "\n";
  }
  const auto earlier = std::find_if(history.rbegin(), history.rend(), is_workspace_note);
  std::string text = std::string(kNoteHeading) + (facts.empty() ? "There are no files.\n" : facts);
  if (earlier == history.rend() ? facts.empty() : chat::text_of(*earlier) == text) {
    return std::nullopt;
  }
  return chat::text_message(chat::Role::kUser, std::move(text));
}

bool is_workspace_note(const chat::Message& message) {
  const auto* text = message.parts.size() == 1 ? message.parts[0].as<chat::Text>() : nullptr;
  return message.role == chat::Role::kUser && text != nullptr &&
         text->text.starts_with(kNoteHeading);
}

void CodeCalls::note(const chat::ToolCall& call) {
  if (call.name == kRunCode) {
    ids_.insert(call.id);
  } else {
    ids_.erase(call.id);  // Some servers number each turn's calls from zero.
  }
}

bool CodeCalls::answered_by(const chat::ToolResult& result) const {
  return ids_.contains(result.call_id);
}

}  // namespace sandgate::pipeline
