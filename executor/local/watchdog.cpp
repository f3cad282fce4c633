#include "executor/local/watchdog.h"

#include <fmt/core.h>
#include <sys/statfs.h>

#include <algorithm>
#include <vector>

#include "common/text.h"

namespace sandgate::executor {
namespace {

constexpr Millis kInterval = 25;
constexpr Millis kSurveyInterval = 100;
constexpr Millis kInterruptInterval = 400;

// How runtimes report an allocation that was refused outright, which no counter shows. Only the
// whole form counts, since a traceback or a compiler also quotes code that names such errors.
bool reports_no_memory(std::string_view line) {
  const std::string_view python_type = line.substr(0, line.find(':'));
  return (python_type.ends_with("MemoryError") && !python_type.contains(' ')) ||
         (line.starts_with("FATAL ERROR:") && line.ends_with("JavaScript heap out of memory")) ||
         line.starts_with("RangeError: Array buffer allocation failed") ||
         line == "  what():  std::bad_alloc";
}

bool reports_no_space(std::string_view line) {
  return !line.starts_with(' ') && (line.contains(": No space left on device") ||
                                    line.contains("[Errno 28] No space left on device") ||
                                    line.contains("ENOSPC: no space left on device"));
}

// What memory, processes and CPU time have passed is still there after an interrupt.
bool is_ended_by_interrupt(RunStatus verdict) {
  return verdict == RunStatus::kCancelled || verdict == RunStatus::kTimeout ||
         verdict == RunStatus::kOutput;
}

double in_seconds(Millis duration) { return static_cast<double>(duration) / kSecond; }

}  // namespace

Watchdog::Watchdog(ClaimedSandbox& sandbox, const Limits& limits, Millis grace)
    : sandbox_(sandbox), limits_(limits), grace_(grace), cpu_before_(sandbox.last_cpu()) {
  resume();
}

void Watchdog::stop(RunStatus verdict) {
  RunStatus none = RunStatus::kOk;
  verdict_.compare_exchange_strong(none, verdict);
  if (grace_ == 0 || !is_ended_by_interrupt(verdict)) {
    kill();
  }
}

void Watchdog::kill() {
  has_killed_ = true;
  sandbox_.kill();
}

void Watchdog::pause() {
  if (!ticks_) {
    return;
  }
  const std::int64_t now = steady_us();
  ticks_.reset();
  spent_us_ += now - resumed_at_us_;
  surveys_.reset();
}

void Watchdog::resume() {
  resumed_at_us_ = steady_us();
  if (Census* census = sandbox_.census()) {
    surveys_ = std::make_unique<Periodic>(kSurveyInterval, [census] { census->survey(); });
  }
  ticks_ = std::make_unique<Periodic>(kInterval, [this] { inspect(); });
}

Millis Watchdog::duration() const {
  const Millis begun = (spent_us_ + kMicrosPerMilli - 1) / kMicrosPerMilli;
  return std::min(begun, limits_.wall + grace_);
}

RunStatus Watchdog::conclude(bool has_failed, std::string_view last_errors) {
  pause();
  // Cells that are each too short for a survey must not add up to a long time without one.
  if (Census* census = sandbox_.census(); census != nullptr && grace_ > 0) {
    census->survey_every(kSurveyInterval, duration());
  }
  if (!has_killed_) {
    if (const RunStatus passed = check_usage(); passed != RunStatus::kOk) {
      stop(passed);
    }
  }
  if (verdict_ != RunStatus::kOk || !has_failed) {
    return verdict_;
  }
  if (const RunStatus full = check_space(); full != RunStatus::kOk) {
    return full;
  }
  const std::vector<std::string_view> lines = split(last_errors, '\n');
  // Code often deletes its temporary files on the way out.
  if (std::any_of(lines.begin(), lines.end(), reports_no_space)) {
    return last_full_ == RunStatus::kOk ? RunStatus::kDisk : last_full_;
  }
  const bool lacked_memory = std::any_of(lines.begin(), lines.end(), reports_no_memory);
  return lacked_memory ? RunStatus::kMemory : RunStatus::kOk;
}

std::string Watchdog::explain(RunStatus verdict) const {
  switch (verdict) {
    case RunStatus::kTimeout:
      return fmt::format("stopped at the time limit of {:g} s (timeout_s)",
                         in_seconds(limits_.wall));
    case RunStatus::kCpu:
      if (sandbox_.last_cpu() - cpu_before_ <= limits_.cpu) {
        return fmt::format("stopped at the session's CPU limit of {:g} s (sandbox.sessions.cpu_s)",
                           in_seconds(limits_.session_cpu));
      }
      return fmt::format("stopped at the CPU limit of {:g} s (sandbox.cpu_s)",
                         in_seconds(limits_.cpu));
    case RunStatus::kMemory:
      return fmt::format(
          "stopped at the memory limit of {} MB (sandbox.memory_mb); memory_mb asks for more",
          limits_.memory_bytes / kMiB);
    case RunStatus::kProcesses:
      return fmt::format("stopped at the limit of {} processes and threads (sandbox.processes)",
                         limits_.processes);
    case RunStatus::kDisk:
      return "the workspace's quota, or /tmp (sandbox.tmp_mb), is full";
    case RunStatus::kInodes:
      return "the workspace, or /tmp (sandbox.tmp_inodes), has as many files as it may";
    case RunStatus::kOutput:
      return fmt::format("stopped at the output limit of {} MB (sandbox.output_mb)",
                         limits_.output_bytes / kMiB);
    case RunStatus::kOk:
    case RunStatus::kError:
    case RunStatus::kCancelled:
      break;
  }
  return {};
}

void Watchdog::inspect() {
  if (has_killed_) {
    return;
  }
  const Millis elapsed = (spent_us_ + steady_us() - resumed_at_us_) / kMicrosPerMilli;
  if (elapsed >= limits_.wall) {
    stop(RunStatus::kTimeout);
  }
  if (const RunStatus passed = check_usage(); passed != RunStatus::kOk) {
    stop(passed);
  } else if (const RunStatus full = check_space(); full != RunStatus::kOk) {
    last_full_ = full;
  }
  if (verdict_ != RunStatus::kOk && !has_killed_) {
    interrupt(elapsed);
  }
}

// The runner alone at first, which spares the processes of earlier cells. But system() ignores
// SIGINT while it waits, so the next ones go to the whole group.
void Watchdog::interrupt(Millis elapsed) {
  if (kill_at_ == 0) {
    kill_at_ = std::min(elapsed, limits_.wall) + grace_;
  }
  if (elapsed >= kill_at_) {
    kill();
  } else if (const int pid = pid_; pid != 0 && elapsed >= next_interrupt_at_) {
    sandbox_.interrupt(next_interrupt_at_ == 0 ? pid : -pid);
    next_interrupt_at_ = elapsed + kInterruptInterval;
  }
}

RunStatus Watchdog::check_usage() {
  const Usage usage = sandbox_.usage();
  if (usage.passed_memory) {
    return RunStatus::kMemory;
  }
  if (usage.passed_processes) {
    return RunStatus::kProcesses;
  }
  const bool passed_cpu = usage.cpu - cpu_before_ > limits_.cpu ||
                          usage.cpu > std::max(limits_.session_cpu, limits_.cpu);
  return passed_cpu ? RunStatus::kCpu : RunStatus::kOk;
}

RunStatus Watchdog::check_space() const {
  for (const int folder : sandbox_.writable_folders()) {
    struct statfs space{};
    if (fstatfs(folder, &space) == 0 && (space.f_bavail == 0 || space.f_ffree == 0)) {
      return space.f_bavail == 0 ? RunStatus::kDisk : RunStatus::kInodes;
    }
  }
  return RunStatus::kOk;
}

}  // namespace sandgate::executor
