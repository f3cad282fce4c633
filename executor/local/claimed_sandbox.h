// A sandbox that has a workspace attached, and what the gateway can do to it from then on.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "executor/local/census.h"
#include "executor/local/connection.h"
#include "executor/local/interpreter.h"

namespace sandgate::executor {

struct CachedFolder {
  std::string name;  // In the package cache.
  std::string path;  // In the sandbox.
};

// For one thread at a time, but for kill() and signal(). Destruction kills it.
class ClaimedSandbox {
 public:
  // `sandbox` must be ready.
  static Result<std::unique_ptr<ClaimedSandbox>> claim(std::unique_ptr<Sandbox> sandbox,
                                                       const MountedVolume& volume,
                                                       const std::vector<CachedFolder>& packages,
                                                       const Limits& limits);
  // Kills it, and hands over what is left to tear down.
  std::unique_ptr<Sandbox> release();

  [[nodiscard]] Sandbox& ends() const { return *sandbox_; }
  [[nodiscard]] EgressProcess& egress() const { return connection_->egress(); }
  [[nodiscard]] bool is_on(const MountedVolume& volume) const;
  [[nodiscard]] bool is_alive() const;

  // The runner that was started with the sandbox. Take it once.
  Interpreter take_first_interpreter();
  // Only a Runner::kSession has the launcher for this. The runner starts at the next thaw().
  Result<Interpreter> start_interpreter(Language language);

  // False where the machine forbids ptrace.
  [[nodiscard]] bool can_freeze() const { return can_freeze_; }
  // Stops every thread, in a way that no signal undoes. If it fails, the sandbox is dead.
  Status freeze();
  void thaw();
  // Sends SIGINT. A negative number is a process group.
  void interrupt(int pid) const;
  void kill() const { sandbox_->kill(); }
  // Returns when no process is left.
  void end_processes();

  // Puts each folder in the place of what is at its path. One without a name only empties it.
  Status mount_packages(const std::vector<CachedFolder>& folders);
  // The same, and it empties the paths that are not named.
  Status mount_only(std::vector<CachedFolder> folders);

  // The following are for a frozen sandbox.

  // Also tells it that a cell begins, so that what was uploaded meanwhile is not put down to code.
  Status begin_cell(std::int64_t memory_bytes);
  // The inodes of the workspace's files that code can still write to without inotify's notice.
  [[nodiscard]] std::set<std::uint64_t> files_open_for_writing() const;
  [[nodiscard]] Session::Footprint footprint() const;
  // The most of the workspace that can count against its memory.
  [[nodiscard]] std::int64_t bytes_written() const;

  // Since the claim.
  Usage usage();
  [[nodiscard]] Millis last_cpu() const { return last_cpu_; }     // As of the last usage().
  [[nodiscard]] Census* census() const { return census_.get(); }  // Null where there is a cgroup.
  // /tmp, /dev/shm and the workspace.
  [[nodiscard]] std::vector<int> writable_folders() const;

 private:
  ClaimedSandbox() = default;
  [[nodiscard]] Status tell_init(std::string_view action, int pid = 0) const;

  std::shared_ptr<Connection> connection_;
  std::unique_ptr<Sandbox> sandbox_;
  std::int64_t volume_id_ = 0;
  Fd workspace_;
  bool can_freeze_ = false;
  bool is_frozen_ = false;
  std::map<std::string, std::string> packages_;  // Names by path.
  Millis last_cpu_ = 0;
  std::unique_ptr<Census> census_;
};

}  // namespace sandgate::executor
