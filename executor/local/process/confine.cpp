#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

#include "executor/local/process/process.h"

namespace sandgate::executor {
namespace {

constexpr int kNiceness = 5;

// Newer than the kernel headers of some supported systems.
struct LandlockRuleset {
  std::uint64_t files = 0;
  std::uint64_t network = 0;
  std::uint64_t scopes = 0;
};
constexpr std::uint64_t kFileRightsOfVersion1 = (1ULL << 13) - 1;
constexpr std::uint64_t kRenameRight = 1ULL << 13;         // Version 2.
constexpr std::uint64_t kTruncateRight = 1ULL << 14;       // Version 3.
constexpr std::uint64_t kSocketAndSignalScopes = 0b11ULL;  // Version 6.

Status drop_bounding_set() {
  for (int capability = 0; prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0; ++capability) {
  }
  // The kernel answers EINVAL for the first capability that does not exist.
  return checked(errno == EINVAL ? 0 : -1, "dropping the bounding set");
}

// Without privileges on the host, runsc shows the sandbox's user to its guest as root. Tools such
// as tar would then try what only root may do.
Status leave_guests_root() {
  TRY_OK(checked(syscall(SYS_unshare, CLONE_NEWUSER), "unshare(users)"));
  return map_own_ids(0);
}

Status load_syscall_filter(std::string program) {
  const sock_fprog filter{.len = static_cast<unsigned short>(program.size() / sizeof(sock_filter)),
                          .filter = reinterpret_cast<sock_filter*>(program.data())};
  return checked(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), "loading the seccomp filter");
}

}  // namespace

int landlock_version() {
  const long version =
      syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
  // Version 1 forbids every rename between folders, which ordinary programs need.
  return version >= 2 ? static_cast<int>(version) : 0;
}

// The workspace is attached after the rules are fixed, so they cannot be finer than the root. They
// close off whatever is not beneath it, even if a descriptor of it should get in.
Result<Fd> make_landlock_rules() {
  const int version = landlock_version();
  if (version == 0) {
    return Fd();
  }
  const LandlockRuleset ruleset{
      .files = kFileRightsOfVersion1 | kRenameRight | (version >= 3 ? kTruncateRight : 0),
      .scopes = version >= 6 ? kSocketAndSignalScopes : 0};
  TRY(Fd rules, checked_fd(syscall(SYS_landlock_create_ruleset, &ruleset, sizeof ruleset, 0),
                           "landlock_create_ruleset"));
  TRY(const Fd root, checked_fd(open("/", O_PATH | O_CLOEXEC), "opening /"));
  const landlock_path_beneath_attr grant{
      .allowed_access =
          ruleset.files & ~(LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK),
      .parent_fd = root.get()};
  TRY_OK(checked(syscall(SYS_landlock_add_rule, rules.get(), LANDLOCK_RULE_PATH_BENEATH, &grant, 0),
                 "landlock_add_rule"));
  return rules;
}

Status keep_only_capabilities(std::uint64_t kept) {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  const auto low = static_cast<std::uint32_t>(kept);
  const auto high = static_cast<std::uint32_t>(kept >> 32U);
  std::array<__user_cap_data_struct, 2> sets{{{low, low, low}, {high, high, high}}};
  return checked(syscall(SYS_capset, &header, sets.data()), "capset");
}

Status enter_limits(const std::vector<Fd>& cgroups) {
  for (const Fd& cgroup : cgroups) {
    TRY_OK(checked(write(cgroup.get(), "0", 1), "joining a cgroup"));
  }
  TRY_OK(checked(syscall(SYS_unshare, CLONE_NEWCGROUP), "unshare(cgroups)"));
  TRY_OK(write_setting("/proc/self/oom_score_adj", "1000"));
  setpriority(PRIO_PROCESS, 0, kNiceness);  // Fails only if the server is nicer still.
  return {};
}

Status confine(const Policy& policy, const std::vector<Fd>& cgroups, const Fd& landlock_rules) {
  TRY_OK(policy.is_guest ? leave_guests_root() : enter_limits(cgroups));
  TRY_OK(checked(setsid(), "setsid"));
  TRY_OK(drop_bounding_set());
  TRY_OK(keep_only_capabilities(0));
  TRY_OK(checked(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "prctl(no_new_privs)"));
  if (landlock_rules) {
    TRY_OK(checked(syscall(SYS_landlock_restrict_self, landlock_rules.get(), 0),
                   "landlock_restrict_self"));
  }
  for (const std::string& filter : policy.syscall_filters) {
    TRY_OK(load_syscall_filter(filter));
  }
  return {};
}

Status apply_resource_limits(const Policy& policy) {
  for (const ResourceLimit& limit : policy.resource_limits) {
    const auto value = static_cast<rlim_t>(limit.value);
    const rlimit both{.rlim_cur = value, .rlim_max = value};
    TRY_OK(checked(setrlimit(limit.resource, &both), "setrlimit"));
  }
  return {};
}

Result<pid_t> fork_into(std::uint64_t namespaces, Fd& handle) {
  int pidfd = -1;
  clone_args arguments{.flags = namespaces | CLONE_PIDFD,
                       .pidfd = reinterpret_cast<std::uintptr_t>(&pidfd),
                       .exit_signal = SIGCHLD};
  const long child = syscall(SYS_clone3, &arguments, sizeof arguments);
  TRY_OK(checked(child, (namespaces & CLONE_NEWUSER) != 0 ? "making a user namespace" : "clone3"));
  if (child != 0) {
    handle.reset(pidfd);
  }
  return static_cast<pid_t>(child);
}

Status arrange_descriptors(const std::vector<int>& descriptors) {
  const int count = static_cast<int>(descriptors.size());
  std::vector<int> moved_aside;
  for (const int descriptor : descriptors) {
    moved_aside.push_back(fcntl(descriptor, F_DUPFD, count));
    TRY_OK(checked(moved_aside.back(), "dup"));
  }
  for (int target = 0; target < count; ++target) {
    TRY_OK(checked(dup2(moved_aside[static_cast<std::size_t>(target)], target), "dup2"));
  }
  closefrom(count);
  return {};
}

void close_all_but(std::vector<int> kept) {
  std::sort(kept.begin(), kept.end());
  int next = STDERR_FILENO + 1;
  for (const int descriptor : kept) {
    if (descriptor > next) {
      close_range(static_cast<unsigned>(next), static_cast<unsigned>(descriptor - 1), 0);
    }
    next = std::max(next, descriptor + 1);
  }
  closefrom(next);
}

Failure execute(const std::vector<std::string>& command,
                const std::vector<std::string>& variables) {
  execve(command.front().c_str(), pointers_to(command).data(), pointers_to(variables).data());
  return fail_errno("starting " + command.front());
}

}  // namespace sandgate::executor
