// Control groups, version 1 or 2, beneath the one that the server was started in.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/fd.h"
#include "executor/settings.h"

namespace sandgate::executor {

// Where each controller is. On version 2 all are one folder.
struct CgroupFolders {
  int version = 0;
  std::string memory;
  std::string pids;
  std::string accounting;
  std::string scheduling;  // May be empty.

  [[nodiscard]] CgroupFolders child(const std::string& name) const;
  [[nodiscard]] std::vector<std::string> distinct() const;
  // Whether the kernel can keep a group out of swap altogether, which version 1 cannot.
  [[nodiscard]] bool can_forbid_swap() const;
};

// What a sandbox has used, as far as it decides about a limit.
struct Usage {
  Millis cpu = 0;
  bool passed_memory = false;
  bool passed_processes = false;
};

// What the kernel could not simply drop.
struct HeldMemory {
  std::int64_t process_bytes = 0;  // With the kernel's own records.
  std::int64_t shared_bytes = 0;   // Files in a tmpfs, and shared mappings.
};

// Of one sandbox. Removed on destruction, by when it must be empty.
class Cgroup {
 public:
  static Result<std::unique_ptr<Cgroup>> create(const CgroupFolders& folders, const Limits& limits);
  Cgroup(const Cgroup&) = delete;
  Cgroup& operator=(const Cgroup&) = delete;
  ~Cgroup();

  // A process joins by writing "0" to each.
  [[nodiscard]] Result<std::vector<Fd>> open_entrances() const;
  [[nodiscard]] Usage usage() const;
  [[nodiscard]] HeldMemory held_memory() const;
  Status limit_memory(std::int64_t max_bytes);

 private:
  explicit Cgroup(CgroupFolders folders) : folders_(std::move(folders)) {}
  CgroupFolders folders_;
  std::int64_t max_bytes_ = 0;
};

// The parent of one executor's groups. The error says why this process cannot have one.
Result<CgroupFolders> create_parent_cgroup();
void remove_cgroup_tree(const std::string& folder);

}  // namespace sandgate::executor
