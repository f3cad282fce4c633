// One of Sandgate's own commands in a remote sandbox. Code there can forge its output.
#pragma once

#include "executor/output_buffer.h"
#include "gateway/execution/remote/box.h"
#include "gateway/http/envelopes.h"

namespace sandgate::remote {

// The reason of an error whose message is what the command said.
constexpr std::string_view kCommandFailed = "command_failed";

class Command {
 public:
  // Reading a file adds to `timeout`.
  // Bash runs `script`, with `arguments` from $0 on. `should_stop` may be empty.
  static Result<Command> start(const Box& box, std::string_view script,
                               const std::vector<std::string>& arguments, Millis timeout,
                               std::function<bool()> should_stop = {});

  // These two read its standard output. The line is without its end, and is nothing once the
  // command has ended well.
  Result<std::optional<std::string>> read_line();
  Status read(std::int64_t count, const std::function<Status(std::string_view)>& sink);
  // Discards the rest.
  Status finish();

 private:
  Command() = default;

  Result<bool> fill();
  Status take(std::uint8_t flags, std::string_view content);

  std::unique_ptr<Reply> reply_;
  Millis deadline_ = 0;
  std::function<bool()> should_stop_;
  http::EnvelopeReader reader_{4 * kMiB};
  std::string output_;
  executor::OutputBuffer errors_{4 * kKiB};
  std::optional<std::int64_t> exit_code_;
};

}  // namespace sandgate::remote
