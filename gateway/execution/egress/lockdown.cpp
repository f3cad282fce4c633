#include "gateway/execution/egress/lockdown.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "executor/egress/proxy.h"
#include "executor/wire.h"

namespace sandgate::egress {
namespace {

using executor::checked;

// The resolver loads its modules when it is first used.
constexpr std::array kReadablePaths = {
    "/lib",       "/lib64",           "/usr/lib",      "/usr/lib64",     "/etc/ld.so.cache",
    "/etc/hosts", "/etc/resolv.conf", "/etc/gai.conf", "/etc/host.conf", "/etc/nsswitch.conf"};
constexpr std::uint64_t kAllFileRights = (1ULL << 13) - 1;  // Of Landlock's first version.

Status hide_files() {
  const landlock_ruleset_attr ruleset{.handled_access_fs = kAllFileRights};
  const Fd rules(
      static_cast<int>(syscall(SYS_landlock_create_ruleset, &ruleset, sizeof ruleset, 0)));
  if (!rules) {
    return {};  // The kernel has no Landlock, as `sandgate doctor` says.
  }
  for (const char* path : kReadablePaths) {
    if (const Fd place(open(path, O_PATH | O_CLOEXEC)); place) {
      const landlock_path_beneath_attr grant{.allowed_access = LANDLOCK_ACCESS_FS_READ_FILE,
                                             .parent_fd = place.get()};
      TRY_OK(checked(
          syscall(SYS_landlock_add_rule, rules.get(), LANDLOCK_RULE_PATH_BENEATH, &grant, 0),
          path));
    }
  }
  return checked(syscall(SYS_landlock_restrict_self, rules.get(), 0), "landlock_restrict_self");
}

}  // namespace

Status lock_down(std::int64_t uid) {
  TRY_OK(checked(prctl(PR_SET_NAME, executor::kEgressProgramName), "prctl(name)"));
  TRY_OK(checked(chdir("/"), "chdir"));
  if (geteuid() == 0) {
    const auto id = static_cast<uid_t>(uid);
    TRY_OK(checked(setgroups(0, nullptr), "setgroups"));
    TRY_OK(checked(setresgid(id, id, id), "setresgid"));
    TRY_OK(checked(setresuid(id, id, id), "setresuid"));
  }
  TRY_OK(checked(prctl(PR_SET_DUMPABLE, 0), "prctl(dumpable)"));
  TRY_OK(checked(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "prctl(no_new_privs)"));
  return hide_files();
}

}  // namespace sandgate::egress
