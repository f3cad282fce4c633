#include "executor/local/cgroups.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>

#include "common/text.h"
#include "executor/kernel_files.h"
#include "executor/local/systemd_scope.h"
#include "executor/wire.h"

namespace sandgate::executor {
namespace {

constexpr std::string_view kMountPoint = "/sys/fs/cgroup";
constexpr std::string_view kServerLeaf = "/sandgate-server";
constexpr std::int64_t kNanosPerMilli = 1'000'000;

std::string read_text(const std::string& path) { return read_kernel_file(AT_FDCWD, path); }

Status make_folders(const CgroupFolders& folders) {
  for (const std::string& folder : folders.distinct()) {
    TRY_OK(checked(mkdir(folder.c_str(), 0755), "making a cgroup"));
  }
  return {};
}

Result<CgroupFolders> own_cgroups() {
  CgroupFolders own{.version = 1};
  const std::string listing = read_text("/proc/self/cgroup");
  for (const std::string_view line : split(listing, '\n')) {
    const std::vector<std::string_view> fields = split(line, ':');
    if (fields.size() != 3) {
      continue;
    }
    const std::string_view path = fields[2] == "/" ? "" : fields[2];
    if (fields[1].empty() && path_exists(fmt::format("{}/cgroup.controllers", kMountPoint))) {
      std::string folder = fmt::format("{}{}", kMountPoint, path);
      folder.resize(folder.size() - (folder.ends_with(kServerLeaf) ? kServerLeaf.size() : 0));
      return CgroupFolders{2, folder, folder, folder, folder};
    }
    const std::string folder = fmt::format("{}/{}{}", kMountPoint, fields[1], path);
    for (const std::string_view controller : split(fields[1], ',')) {
      own.memory = controller == "memory" ? folder : own.memory;
      own.pids = controller == "pids" ? folder : own.pids;
      own.accounting = controller == "cpuacct" ? folder : own.accounting;
      own.scheduling = controller == "cpu" ? folder : own.scheduling;
    }
  }
  if (own.memory.empty() || own.pids.empty() || own.accounting.empty()) {
    return fail(Code::kUnavailable, "the memory, pids or cpuacct controller is not mounted");
  }
  return own;
}

Status hand_down_controllers(const std::string& folder) {
  TRY_OK(write_setting(folder + "/cgroup.subtree_control", "+memory +pids"));
  // Optional: CPU time is counted without it.
  (void)write_setting(folder + "/cgroup.subtree_control", "+cpu");
  return {};
}

// On version 2, a group other than the root may have processes or limited children, never both.
Status make_room_in(const std::string& folder) {
  if (trim(read_text(folder + "/cgroup.procs")) == std::to_string(getpid())) {
    const std::string leaf = folder + std::string(kServerLeaf);
    mkdir(leaf.c_str(), 0755);
    TRY_OK(write_setting(leaf + "/cgroup.procs", "0"));
  }
  TRY_OK(hand_down_controllers(folder));
  // The files that the server puts in a workspace count as its own memory.
  (void)write_setting(folder + std::string(kServerLeaf) + "/memory.swap.max", "0");
  return {};
}

// The group that this process is in, or a new one from systemd if that cannot be divided.
Result<CgroupFolders> divisible_cgroups() {
  TRY(CgroupFolders own, own_cgroups());
  const Status divided = own.version == 2 ? make_room_in(own.memory) : Status();
  if (divided) {
    return own;
  }
  if (const Status moved = enter_delegated_scope(); !moved) {
    return fail(Code::kUnavailable, fmt::format("{}; systemd gave no scope: {}",
                                                divided.error().message, moved.error().message));
  }
  TRY(CgroupFolders scope, own_cgroups());
  TRY_OK(make_room_in(scope.memory));
  return scope;
}

// What is left when a server and its executor are killed in the same instant.
void remove_abandoned_groups(const std::string& folder) {
  for (const std::string& name : list_folder(AT_FDCWD, folder)) {
    const std::vector<std::string_view> parts = split(name, '-');
    if (parts.size() == 3 && parts[0] == "sandgate") {
      const std::int64_t owner = parse_int(parts[1]).value_or(0);
      if (owner > 0 && kill(static_cast<pid_t>(owner), 0) < 0 && errno == ESRCH) {
        remove_cgroup_tree(fmt::format("{}/{}", folder, name));
      }
    }
  }
}

}  // namespace

CgroupFolders CgroupFolders::child(const std::string& name) const {
  const auto beneath = [&](const std::string& folder) {
    return folder.empty() ? folder : folder + "/" + name;
  };
  return {version, beneath(memory), beneath(pids), beneath(accounting), beneath(scheduling)};
}

std::vector<std::string> CgroupFolders::distinct() const {
  std::vector<std::string> folders;
  for (const std::string& folder : {memory, pids, accounting, scheduling}) {
    if (!folder.empty() && std::find(folders.begin(), folders.end(), folder) == folders.end()) {
      folders.push_back(folder);
    }
  }
  return folders;
}

bool CgroupFolders::can_forbid_swap() const {
  return version == 2 && path_exists(memory + "/memory.swap.max");
}

Result<std::unique_ptr<Cgroup>> Cgroup::create(const CgroupFolders& folders, const Limits& limits) {
  std::unique_ptr<Cgroup> group(new Cgroup(folders));
  TRY_OK(make_folders(folders));
  TRY_OK(write_setting(folders.pids + "/pids.max", std::to_string(limits.processes)));
  TRY_OK(group->limit_memory(limits.memory_bytes));
  if (folders.version == 2) {
    // The files for swap are missing where the kernel does not count it.
    (void)write_setting(folders.memory + "/memory.swap.max", "0");
  } else {
    TRY_OK(write_setting(folders.memory + "/memory.swappiness", "0"));
    // A group inherits this, and would then freeze at its limit.
    (void)write_setting(folders.memory + "/memory.oom_control", "0");
  }
  return group;
}

Status Cgroup::limit_memory(std::int64_t max_bytes) {
  if (max_bytes == max_bytes_) {
    return {};
  }
  const std::string bytes = std::to_string(max_bytes);
  if (folders_.version == 2) {
    TRY_OK(write_setting(folders_.memory + "/memory.max", bytes));
  } else {
    // The limit with swap may never be the lower, so it rises first and falls last.
    const std::string with_swap = folders_.memory + "/memory.memsw.limit_in_bytes";
    (void)write_setting(with_swap, bytes);
    TRY_OK(write_setting(folders_.memory + "/memory.limit_in_bytes", bytes));
    (void)write_setting(with_swap, bytes);
    // Version 1 counts the buffers of TCP and UDP sockets apart, and only once they have a limit.
    (void)write_setting(folders_.memory + "/memory.kmem.tcp.limit_in_bytes",
                        std::to_string(max_bytes / 4));
  }
  max_bytes_ = max_bytes;
  return {};
}

HeldMemory Cgroup::held_memory() const {
  const bool is_v2 = folders_.version == 2;
  const std::string all =
      read_text(folders_.memory + (is_v2 ? "/memory.current" : "/memory.usage_in_bytes"));
  const std::string parts = read_text(folders_.memory + "/memory.stat");
  const std::int64_t files = number_after(parts, is_v2 ? "file " : "cache ");
  return {.process_bytes = std::max<std::int64_t>(number_after(all, "") - files, 0),
          .shared_bytes = number_after(parts, "shmem ")};
}

Cgroup::~Cgroup() {
  for (const std::string& folder : folders_.distinct()) {
    rmdir(folder.c_str());
  }
}

Result<std::vector<Fd>> Cgroup::open_entrances() const {
  std::vector<Fd> entrances;
  for (const std::string& folder : folders_.distinct()) {
    // Moving one thread by itself spares a lock that takes milliseconds.
    const std::string path = folder + (folders_.version == 2 ? "/cgroup.procs" : "/tasks");
    TRY(entrances.emplace_back(), checked_fd(open(path.c_str(), O_WRONLY | O_CLOEXEC), path));
  }
  return entrances;
}

Usage Cgroup::usage() const {
  const bool is_v2 = folders_.version == 2;
  const std::string memory =
      read_text(folders_.memory + (is_v2 ? "/memory.events" : "/memory.oom_control"));
  const std::string cpu = read_text(folders_.accounting + (is_v2 ? "/cpu.stat" : "/cpuacct.usage"));
  return {.cpu = is_v2 ? number_after(cpu, "usage_usec ") / kMicrosPerMilli
                       : number_after(cpu, "") / kNanosPerMilli,
          .passed_memory = number_after(memory, "oom_kill ") > 0,
          .passed_processes = number_after(read_text(folders_.pids + "/pids.events"), "max ") > 0};
}

Result<CgroupFolders> create_parent_cgroup() {
  static std::atomic<int> count = 0;
  TRY(const CgroupFolders own, divisible_cgroups());
  for (const std::string& folder : own.distinct()) {
    remove_abandoned_groups(folder);
  }
  CgroupFolders parent = own.child(fmt::format("sandgate-{}-{}", getpid(), ++count));
  // In a container, an earlier server may have had the same pid.
  const auto remove_parent = [&parent] {
    for (const std::string& folder : parent.distinct()) {
      remove_cgroup_tree(folder);
    }
  };
  remove_parent();
  Status made = make_folders(parent);
  if (made && own.version == 2) {
    made = hand_down_controllers(parent.memory);
    // A workspace's pages outlive the group of the sandbox that wrote them.
    (void)write_setting(parent.memory + "/memory.swap.max", "0");
  }
  if (!made) {
    remove_parent();
    return Failure(made.error());
  }
  return parent;
}

void remove_cgroup_tree(const std::string& folder) {
  for (const std::string& name : list_folder(AT_FDCWD, folder)) {
    if (parse_int(name)) {
      rmdir(fmt::format("{}/{}", folder, name).c_str());
    }
  }
  rmdir(folder.c_str());
}

}  // namespace sandgate::executor
