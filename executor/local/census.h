// What a sandbox uses where it has no cgroup, added up from its own /proc, its file systems and
// the counters of its Tracer. The system call filter refuses what none of these would show.
#pragma once

#include <atomic>
#include <cstdint>

#include "executor/local/connection.h"

namespace sandgate::executor {

// Make it before the code starts. For one thread at a time, and a second one in survey().
class Census {
 public:
  Census(const Sandbox& sandbox, int workspace, const Limits& limits);

  // What has come into the workspace since the last take() is not the code's.
  void begin_cell(std::int64_t memory_bytes);
  Usage take();
  // Counts pipes, descriptors and mappings for take(). Code can make this slow.
  void survey();
  // Surveys once the times that were `passed` to it add up to the `interval`.
  void survey_every(Millis interval, Millis passed);

  [[nodiscard]] std::int64_t memory_bytes() const;
  // By how much the code has grown the workspace. It is a part of memory_bytes().
  [[nodiscard]] std::int64_t bytes_written() const;

 private:
  [[nodiscard]] std::int64_t bytes_outside_processes() const;

  const Sandbox& sandbox_;
  const int workspace_;
  const std::int64_t max_processes_;
  const std::int64_t bytes_per_socket_;
  std::int64_t max_bytes_;
  std::int64_t last_workspace_bytes_;
  std::int64_t workspace_bytes_of_others_;
  std::int64_t ended_cpu_micros_ = 0;
  std::int64_t shared_bytes_ = 0;
  Millis unsurveyed_ = 0;
  std::atomic<std::int64_t> kernel_record_bytes_ = 0;
};

}  // namespace sandgate::executor
