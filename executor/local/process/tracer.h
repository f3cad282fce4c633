// A sandbox's init traces all its processes, so that it can freeze them with or without cgroups,
// and unseen by their parents. Without cgroups it also counts what /proc does not show: the CPU
// time of those that have ended, which vanishes if no parent waits for them, and anonymous shared
// memory, which stays allocated while no process has its pages mapped.
#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

#include "common/fd.h"

namespace sandgate::executor {

struct EndedProcess {
  pid_t pid = 0;   // 0 if one was only let go on.
  int status = 0;  // As from waitpid().
};

class Tracer {
 public:
  static Result<Tracer> create();

  // Two eventfds for the gateway's Census: microseconds of CPU time, and bytes of shared memory.
  [[nodiscard]] std::vector<int> counters() const { return {ended_cpu_.get(), shared_.get()}; }
  // Traces every other thread of this PID namespace, and all that they start from now on.
  static Status seize_all();
  // Returns when every thread has stopped. Only reap_one() lets one go on; no signal does.
  // `children` is from watch_children().
  static void freeze_all(const Fd& children);
  // Lets one stopped thread go on, or reaps one that has ended. Nothing if there is neither.
  [[nodiscard]] std::optional<EndedProcess> reap_one() const;

 private:
  Tracer() = default;
  void resume(pid_t thread) const;
  void count_shared_mapping(pid_t thread) const;

  Fd ended_cpu_;
  Fd shared_;
};

}  // namespace sandgate::executor
