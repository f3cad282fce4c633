// Loaded into every program under gVisor. Debian 12's runsc refuses the flag AT_NO_AUTOMOUNT, which
// `ls` and `stat` pass. A guest has no automounts, so the flag can simply be dropped.
#include <sys/syscall.h>
#include <unistd.h>

namespace {
constexpr int kNoAutomount = 0x800;  // Its header would declare these functions with other types.
}

extern "C" {

int statx(int folder, const char* path, int flags, unsigned wanted, void* found) {
  return static_cast<int>(syscall(SYS_statx, folder, path, flags & ~kNoAutomount, wanted, found));
}

int fstatat(int folder, const char* path, void* found, int flags) {
  return static_cast<int>(syscall(SYS_newfstatat, folder, path, found, flags & ~kNoAutomount));
}
}
