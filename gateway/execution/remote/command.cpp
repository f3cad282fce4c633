#include "gateway/execution/remote/command.h"

#include "common/crypto.h"
#include "common/text.h"

namespace sandgate::remote {
namespace {

constexpr std::size_t kMaxLineBytes = 32 * kKiB;
constexpr std::int64_t kSlowestBytesPerMilli = 1000;
constexpr std::size_t kMaxEventValues = 64;

}  // namespace

Result<Command> Command::start(const Box& box, std::string_view script,
                               const std::vector<std::string>& arguments, Millis timeout,
                               std::function<bool()> should_stop) {
  // No login shell, and no home in the workspace: a user's .profile must not run here.
  Json words = Json::array({"-c", script});
  for (const std::string& argument : arguments) {
    words.push(argument);
  }
  const Json request =
      Json::object({{"process", Json::object({{"cmd", "/bin/bash"},
                                              {"args", std::move(words)},
                                              {"envs", Json::object({{"HOME", "/tmp"}})}})},
                    {"stdin", false}});
  Command command;
  TRY(command.reply_,
      box.post(Box::Port::kAgent, "/process.Process/Start",
               http::envelope(http::kMessageEnvelope, request.dump()), "application/connect+json"));
  command.deadline_ = steady_ms() + timeout;
  command.should_stop_ = std::move(should_stop);
  return command;
}

Status Command::take(std::uint8_t flags, std::string_view content) {
  const Json message = Json::parse(content, kMaxEventValues).value_or(Json());
  if (flags == http::kLastEnvelope && message.has("error")) {
    return fail(Code::kUnavailable,
                std::string(utf8_head(message["error"]["message"].as_string(), kKiB)));
  }
  const Json& event = message["event"];
  output_ += from_base64(event["data"]["stdout"].as_string()).value_or("");
  errors_.append(from_base64(event["data"]["stderr"].as_string()).value_or(""));
  if (event.has("end")) {
    exit_code_ = event["end"]["exitCode"].as_int();
  }
  return {};
}

// False at the end of a command that has succeeded.
Result<bool> Command::fill() {
  if (should_stop_ && should_stop_()) {
    return fail(Code::kCancelled, "the execution was cancelled");
  }
  if (steady_ms() > deadline_) {
    return service_fault("took too long over a command");
  }
  TRY(const std::optional<std::string> bytes, reply_->next());
  if (bytes) {
    const Status taken = reader_.feed(*bytes, [this](std::uint8_t flags, std::string_view content) {
      return take(flags, content);
    });
    return taken ? Result<bool>(true)
                 : service_fault("has ended a command: " + taken.error().message);
  }
  if (!exit_code_) {
    return service_fault("has broken a command off");
  }
  return *exit_code_ == 0 ? Result<bool>(false)
                          : fail(Code::kUnavailable, errors_.text(), std::string(kCommandFailed));
}

Result<std::optional<std::string>> Command::read_line() {
  while (true) {
    if (const std::size_t end = output_.find('\n'); end != std::string::npos) {
      std::string line = output_.substr(0, end);
      output_.erase(0, end + 1);
      return line;
    }
    if (output_.size() > kMaxLineBytes) {
      return service_fault("sent a line that is too long");
    }
    TRY(const bool goes_on, fill());
    if (!goes_on) {
      return std::nullopt;
    }
  }
}

Status Command::read(std::int64_t count, const std::function<Status(std::string_view)>& sink) {
  while (count > 0) {
    const std::int64_t size = std::min<std::int64_t>(count, std::ssize(output_));
    deadline_ += size / kSlowestBytesPerMilli;
    TRY_OK(sink(std::string_view(output_).substr(0, static_cast<std::size_t>(size))));
    output_.erase(0, static_cast<std::size_t>(size));
    count -= size;
    TRY(const bool goes_on, count > 0 ? fill() : true);
    if (!goes_on) {
      return service_fault("sent less of a file than it said");
    }
  }
  return {};
}

Status Command::finish() {
  for (bool goes_on = true; goes_on; output_.clear()) {
    TRY(goes_on, fill());
  }
  return {};
}

}  // namespace sandgate::remote
