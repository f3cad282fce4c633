// Holds one cell to its limits, from a thread that no slow reader of output can block.
#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <string_view>

#include "common/periodic.h"
#include "executor/local/claimed_sandbox.h"

namespace sandgate::executor {

// A verdict of kOk means that there is none.
class Watchdog {
 public:
  // The cell's clock starts now. With a `grace`, code that is stopped for its time or its output,
  // or by its user, is interrupted, and killed only if it has not ended after that long.
  Watchdog(ClaimedSandbox& sandbox, const Limits& limits, Millis grace);

  // Names the process to interrupt.
  void aim_at(int pid) { pid_ = pid; }
  // The first verdict stands.
  void stop(RunStatus verdict);
  // Stop and start the clock, around a time in which no code can run.
  void pause();
  void resume();

  // Once the cell has ended, while what it left behind is still there. It may yet kill.
  RunStatus conclude(bool has_failed, std::string_view last_errors);
  [[nodiscard]] bool has_killed() const { return has_killed_; }
  [[nodiscard]] Millis duration() const;  // While paused, or after conclude().
  // For the end of standard error: the limit's value and its setting.
  [[nodiscard]] std::string explain(RunStatus verdict) const;

 private:
  void inspect();
  void interrupt(Millis elapsed);
  void kill();
  RunStatus check_usage();
  [[nodiscard]] RunStatus check_space() const;

  ClaimedSandbox& sandbox_;
  const Limits& limits_;
  const Millis grace_;
  const Millis cpu_before_;
  std::int64_t spent_us_ = 0;  // Until the last pause.
  std::int64_t resumed_at_us_ = 0;
  std::atomic<RunStatus> verdict_ = RunStatus::kOk;
  std::atomic<int> pid_ = 0;
  std::atomic<bool> has_killed_ = false;
  RunStatus last_full_ = RunStatus::kOk;
  Millis kill_at_ = 0;  // These are by the cell's clock; 0 before the first interrupt.
  Millis next_interrupt_at_ = 0;
  // Code can make the census's survey slow, so that has a thread of its own.
  std::unique_ptr<Periodic> surveys_;
  std::unique_ptr<Periodic> ticks_;
};

}  // namespace sandgate::executor
