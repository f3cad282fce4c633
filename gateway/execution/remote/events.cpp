#include "gateway/execution/remote/events.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "common/config.h"
#include "common/crypto.h"
#include "common/text.h"

namespace sandgate::remote {
namespace {

using executor::Stream;

constexpr std::size_t kMaxEventBytes = 16 * kMiB;
constexpr std::size_t kMaxValuesOfEvent = 500'000;
constexpr std::size_t kMaxShownBytes = 64 * kMiB;
constexpr std::size_t kMaxShown = 101;  // One more than a run keeps, so that it says so.
constexpr int kLargestExitCode = 255;

struct Form {
  const char* field;
  const char* type_or_ending;
};

constexpr auto kTextForms = std::to_array<Form>({{"text", "text/plain"},
                                                 {"html", "text/html"},
                                                 {"markdown", "text/markdown"},
                                                 {"latex", "text/latex"}});
// The best form first. Only one is saved.
constexpr auto kPictureForms =
    std::to_array<Form>({{"png", "png"}, {"jpeg", "jpg"}, {"svg", "svg"}, {"pdf", "pdf"}});

}  // namespace

void EventReader::feed(std::string_view bytes) {
  while (true) {
    const std::size_t end = bytes.find('\n');
    if (line_.size() <= kMaxEventBytes) {
      line_ += bytes.substr(0, end);
    }
    if (end == std::string_view::npos) {
      return;
    }
    bytes.remove_prefix(end + 1);
    const std::string line = std::exchange(line_, {});
    if (const Result<Json> event = Json::parse(line, kMaxValuesOfEvent)) {
      take(*event);
    } else if (!trim(line).empty()) {
      has_dropped_result = true;
    }
  }
}

void EventReader::take(const Json& event) {
  const std::string& type = event["type"].as_string();
  if (type == "stdout" || type == "stderr") {
    emit(type == "stdout" ? Stream::kStdout : Stream::kStderr, event["text"].as_string());
  } else if (type == "error") {
    take_error(event);
  } else if (type == "result") {
    take_result(event);
  } else if (type == "number_of_executions") {
    execution_count = event["execution_count"].as_int();
  }
}

void EventReader::take_error(const Json& event) {
  const std::string& name = event["name"].as_string();
  const std::string& value = event["value"].as_string();
  const std::string& traceback = event["traceback"].as_string();
  // An exit code comes as the value of an error.
  if (const auto code = parse_int(value);
      code && (name == "SystemExit" || language_ == executor::Language::kBash)) {
    exit_code = static_cast<int>(std::clamp<std::int64_t>(*code, 0, kLargestExitCode));
    return;
  }
  exit_code = 1;
  has_lost_interpreter = name == "ContextEnded" || name == "ContextRestarting";
  const std::string text = traceback.empty() ? fmt::format("{}: {}", name, value) : traceback;
  emit(Stream::kStderr, text.ends_with('\n') ? text : text + "\n");
}

void EventReader::take_result(const Json& event) {
  Shown next{.result = {.data = Json::object(), .is_main = event["is_main_result"].as_bool()}};
  std::size_t bytes = 0;
  for (const auto& [field, type] : kTextForms) {
    if (event[field].is_string()) {
      bytes += next.result.data.set(type, event[field]).as_string().size();
    }
  }
  const auto* picture = std::ranges::find_if(
      kPictureForms, [&](const Form& form) { return event[form.field].is_string(); });
  if (picture != kPictureForms.end()) {
    const std::string& content = event[picture->field].as_string();
    next.ending = picture->type_or_ending;
    next.picture = next.ending == "svg" ? content : from_base64(trim(content)).value_or("");
  } else if (event["text"].is_string()) {
    emit(Stream::kStdout, event["text"].as_string() + "\n");
  }
  if (next.picture.empty() && next.result.data.size() <= (event["text"].is_string() ? 1U : 0U)) {
    return;
  }
  shown_bytes_ += bytes + next.picture.size();
  if (shown_bytes_ > kMaxShownBytes || shown.size() == kMaxShown) {
    has_dropped_result = true;
  } else {
    shown.push_back(std::move(next));
  }
}

void EventReader::emit(Stream stream, std::string_view text) {
  output_bytes += std::ssize(text);
  if (observer_.on_output) {
    observer_.on_output(stream, text);
  }
}

}  // namespace sandgate::remote
