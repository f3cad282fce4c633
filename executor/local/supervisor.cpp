#include "executor/local/supervisor.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "executor/egress/proxy.h"
#include "executor/local/watchdog.h"
#include "executor/packages/cell_installs.h"

namespace sandgate::executor {
namespace {

constexpr int kStopCheckInterval = 100;
constexpr int kKilledExitCode = 137;
constexpr int kLargestExitCode = 255;
constexpr int kLargestPid = 1 << 22;
constexpr std::size_t kChunkBytes = 65'536;
constexpr std::size_t kLastErrorsBytes = 4096;
// Installing is free, but keeps the cell's slot.
constexpr int kMaxInstalls = 50;
constexpr Millis kMaxInstallingTime = 10 * kMinute;

class Supervisor {
 public:
  Supervisor(ClaimedSandbox& sandbox, Interpreter& interpreter, const CellTerms& terms,
             const RunObserver& observer)
      : sandbox_(sandbox),
        ends_(sandbox.ends()),
        interpreter_(interpreter),
        terms_(terms),
        observer_(observer),
        watchdog_(sandbox, terms.limits, terms.grace) {}

  SupervisedCell run() {
    interpreter_.send_more();
    sandbox_.thaw();
    while (!step()) {
      if (observer_.should_stop && observer_.should_stop()) {
        watchdog_.stop(RunStatus::kCancelled);
      }
    }
    const std::optional<int> exit_code = done_ ? done_ : interpreter_.read_exit_code();
    const bool is_frozen = terms_.grace > 0 && !watchdog_.has_killed() && sandbox_.freeze();
    if (is_frozen) {
      watchdog_.pause();
      drain_output();
    } else if (wait_readable(ends_.errors.get(), 0)) {
      // The runner's last words are in the pipe by now, and may name the limit that it met.
      forward(ends_.errors, Stream::kStderr);
    }
    const RunStatus verdict = watchdog_.conclude(exit_code != 0, last_errors_);
    Survivors survivors = done_ ? Survivors::kAll : Survivors::kAllButItsInterpreter;
    if (!is_frozen || watchdog_.has_killed()) {
      survivors = Survivors::kNone;
      sandbox_.end_processes();
      drain_output();
    }
    while (!done_ && wait_readable(interpreter_.socket(), 0)) {
      read_frames();
    }
    const RunStatus plain_status = exit_code == 0 ? RunStatus::kOk : RunStatus::kError;
    return {.run = {.status = verdict == RunStatus::kOk ? plain_status : verdict,
                    .exit_code = exit_code.value_or(kKilledExitCode),
                    .duration = watchdog_.duration(),
                    .notes = notes_on(verdict, !exit_code && !is_frozen)},
            .survivors = survivors};
  }

 private:
  // True once the cell has ended.
  bool step() {
    const auto talk = static_cast<short>(interpreter_.has_unsent() ? POLLIN | POLLOUT : POLLIN);
    std::array<pollfd, 7> watched{{{ends_.output.get(), POLLIN},
                                   {ends_.errors.get(), POLLIN},
                                   {interpreter_.socket(), talk},
                                   {ends_.proxy_listener.get(), POLLIN},
                                   {ends_.install_listener.get(), POLLIN},
                                   {interpreter_.exit_pipe(), POLLIN},
                                   {ends_.handle.get(), POLLIN}}};
    poll(watched.data(), watched.size(), kStopCheckInterval);
    const auto& [output, errors, frames, proxy, install, exit, init] = watched;
    if (output.revents != 0) {
      forward(ends_.output, Stream::kStdout);
    }
    if (errors.revents != 0) {
      forward(ends_.errors, Stream::kStderr);
    }
    if ((frames.revents & POLLOUT) != 0) {
      interpreter_.send_more();
    }
    if ((frames.revents & ~POLLOUT) != 0) {
      read_frames();
    }
    if (done_ || exit.revents != 0 || init.revents != 0) {
      return true;
    }
    if (proxy.revents != 0) {
      accept_proxy_client();
    }
    if (install.revents != 0) {
      serve_install();
    }
    return false;
  }

  void read_frames() {
    for (Json& frame : interpreter_.receive()) {
      const std::string& type = frame["type"].as_string();
      if (type == "started") {
        has_started_ = terms_.grace > 0;
        watchdog_.aim_at(clamped(frame["pid"], kLargestPid));
      } else if (type == "done" && has_started_) {
        done_ = clamped(frame["exit_code"], kLargestExitCode);
      } else if (type == "result" && frame["data"].is_object() && observer_.on_result) {
        RichResult result{.file = frame["file"].as_string(), .is_main = frame["main"].as_bool()};
        result.data = std::move(frame.slot("data"));
        observer_.on_result(std::move(result));
      } else if (frame.is_null()) {
        has_dropped_frame_ = true;
      }
    }
  }

  static int clamped(const Json& number, int most) {
    return static_cast<int>(std::clamp<std::int64_t>(number.as_int(), 0, most));
  }

  // Never blocks: code can open its own pipe for reading, and empty it after poll() has spoken.
  bool forward(Fd& pipe, Stream stream) {
    const ssize_t size = read(pipe.get(), chunk_.get(), kChunkBytes);
    if (size <= 0) {
      if (size == 0) {
        pipe.reset();
      }
      return false;
    }
    const std::string_view bytes(chunk_.get(), static_cast<std::size_t>(size));
    // Code that is only interrupted can print on for a while.
    const bool was_over_limit = output_bytes_ > terms_.limits.output_bytes;
    output_bytes_ += size;
    if (output_bytes_ > terms_.limits.output_bytes) {
      watchdog_.stop(RunStatus::kOutput);
    }
    if (!was_over_limit) {
      emit(stream, bytes);
    }
    return true;
  }

  // Only while nothing can write.
  void drain_output() {
    while (ends_.output && forward(ends_.output, Stream::kStdout)) {
    }
    while (ends_.errors && forward(ends_.errors, Stream::kStderr)) {
    }
  }

  void emit(Stream stream, std::string_view bytes) {
    if (stream == Stream::kStderr) {
      last_errors_ += bytes;
      last_errors_.erase(0, last_errors_.size() - std::min(last_errors_.size(), kLastErrorsBytes));
    }
    if (observer_.on_output) {
      observer_.on_output(stream, bytes);
    }
  }

  void accept_proxy_client() {
    Fd client(accept4(ends_.proxy_listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (client) {
      if (!proxy_) {
        proxy_.emplace(sandbox_.egress(), terms_.egress, terms_.account_id);
      }
      proxy_->serve(std::move(client));
    }
  }

  void serve_install() {
    const Fd client(accept4(ends_.install_listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!client || !terms_.install) {
      return;
    }
    if (++installs_ > kMaxInstalls || installing_time_ > kMaxInstallingTime) {
      has_refused_install_ = true;
      return;
    }
    const Result<std::string> request = read_install_request(client);
    if (!request || (sandbox_.can_freeze() && !sandbox_.freeze())) {
      return;
    }
    if (sandbox_.can_freeze()) {
      watchdog_.pause();
    }
    const Millis start = steady_ms();
    const std::string reply = terms_.install(*request);
    installing_time_ += steady_ms() - start;
    if (sandbox_.can_freeze()) {
      watchdog_.resume();
      sandbox_.thaw();
    }
    send_install_reply(client, reply);
  }

  std::vector<std::string> notes_on(RunStatus verdict, bool has_vanished) {
    std::vector<std::string> notes = proxy_ ? proxy_->refusals() : std::vector<std::string>();
    if (has_dropped_frame_) {
      notes.emplace_back("a result was left out, being too large to show");
    }
    if (has_refused_install_) {
      notes.emplace_back("one run may install packages 50 times, and for 10 minutes in all");
    }
    if (std::string limit = watchdog_.explain(verdict); !limit.empty()) {
      notes.push_back(std::move(limit));
    } else if (verdict == RunStatus::kOk && has_vanished) {
      notes.emplace_back("the executor died while this code ran; it can be run again");
    }
    return notes;
  }

  ClaimedSandbox& sandbox_;
  Sandbox& ends_;
  Interpreter& interpreter_;
  const CellTerms& terms_;
  const RunObserver& observer_;
  std::unique_ptr<char[]> chunk_ = std::make_unique_for_overwrite<char[]>(kChunkBytes);
  std::int64_t output_bytes_ = 0;
  std::string last_errors_;
  bool has_started_ = false;
  std::optional<int> done_;  // The exit code of a cell whose runner stays.
  bool has_dropped_frame_ = false;
  int installs_ = 0;
  Millis installing_time_ = 0;
  bool has_refused_install_ = false;
  // It ends with the cell, and its connections with it.
  std::optional<Proxy> proxy_;
  Watchdog watchdog_;
};

}  // namespace

SupervisedCell supervise(ClaimedSandbox& sandbox, Interpreter& interpreter, const CellTerms& terms,
                         const RunObserver& observer) {
  return Supervisor(sandbox, interpreter, terms, observer).run();
}

}  // namespace sandgate::executor
