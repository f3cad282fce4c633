// All that user code may ask of the kernel. The rest gets ENOSYS, on which libraries fall back
// from newer calls such as clone3 and io_uring. A call through a foreign ABI ends the process.
#include <fcntl.h>
#include <linux/close_range.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <memory>

#include "common/text.h"
#include "executor/local/process/process.h"

namespace sandgate::executor {
namespace {

constexpr std::string_view kFiles =
    "access chdir chmod chown close close_range copy_file_range creat dup dup2 dup3 faccessat "
    "faccessat2 fadvise64 fallocate fchdir fchmod fchmodat fchown fchownat fcntl fdatasync "
    "fgetxattr flistxattr flock fstat fstatfs fsync ftruncate futimesat getcwd getdents getdents64 "
    "getxattr inotify_add_watch inotify_init inotify_init1 inotify_rm_watch ioctl lchown lgetxattr "
    "link linkat listxattr llistxattr lseek lstat mkdir mkdirat mknod mknodat newfstatat open "
    "openat "
    "openat2 pipe pipe2 pread64 preadv preadv2 pwrite64 pwritev pwritev2 read readahead readlink "
    "readlinkat readv rename renameat renameat2 rmdir sendfile splice stat statfs statx symlink "
    "symlinkat sync_file_range tee truncate umask unlink unlinkat utime utimensat utimes write "
    "writev";
constexpr std::string_view kMemory =
    "brk get_mempolicy madvise membarrier mincore mlock mmap mprotect mremap msync munlock munmap";
constexpr std::string_view kProcesses =
    "arch_prctl capget execve execveat exit exit_group fork futex getcpu getegid geteuid getgid "
    "getgroups getpgid getpgrp getpid getppid getpriority getrandom getresgid getresuid getrlimit "
    "getrusage getsid gettid getuid pidfd_open prctl rseq sched_get_priority_max "
    "sched_get_priority_min sched_getaffinity sched_getattr sched_getparam sched_getscheduler "
    "sched_setaffinity sched_yield set_robust_list set_tid_address setgid setpgid setpriority "
    "setregid setresgid setresuid setreuid setrlimit setsid setuid sysinfo times uname vfork wait4 "
    "waitid";
constexpr std::string_view kSignals =
    "kill pause pidfd_send_signal restart_syscall rt_sigaction rt_sigpending rt_sigprocmask "
    "rt_sigqueueinfo rt_sigreturn rt_sigsuspend rt_sigtimedwait sigaltstack signalfd signalfd4 "
    "tgkill tkill";
constexpr std::string_view kWaiting =
    "alarm clock_getres clock_gettime clock_nanosleep epoll_create epoll_create1 epoll_ctl "
    "epoll_pwait epoll_pwait2 epoll_wait eventfd eventfd2 getitimer gettimeofday nanosleep poll "
    "ppoll pselect6 select setitimer time timer_create timer_delete timer_getoverrun timer_gettime "
    "timer_settime timerfd_create timerfd_gettime timerfd_settime";
constexpr std::string_view kSockets =
    "accept accept4 bind connect getpeername getsockname getsockopt listen recvfrom recvmmsg "
    "recvmsg sendmmsg sendmsg sendto setsockopt shutdown";
// Memory that belongs to no process, which only a cgroup can count.
constexpr std::string_view kUnownedMemory = "memfd_create shmat shmctl shmdt shmget";
// Copying tools carry on after "not supported".
constexpr std::string_view kAttributes =
    "fremovexattr fsetxattr lremovexattr lsetxattr removexattr setxattr";

// With CLONE_PARENT a process would leave the tree that the sandbox's init reaps.
constexpr std::uint64_t kForbiddenCloneFlags = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID |
                                               CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS |
                                               CLONE_NEWCGROUP | CLONE_PARENT;
constexpr std::size_t kMaxFilterBytes = 32'768;
constexpr std::uint32_t kBinaryTreeLayout = 2;

scmp_arg_cmp argument_is(unsigned index, std::uint64_t value) {
  return {.arg = index, .op = SCMP_CMP_EQ, .datum_a = value};
}

// The kernel ignores the upper half of an argument of the type int, so a refusal must too.
scmp_arg_cmp int_argument_is(unsigned index, std::uint32_t value) {
  return {.arg = index, .op = SCMP_CMP_MASKED_EQ, .datum_a = UINT32_MAX, .datum_b = value};
}

scmp_arg_cmp has_flags(unsigned index, std::uint64_t set, std::uint64_t clear = 0) {
  return {.arg = index, .op = SCMP_CMP_MASKED_EQ, .datum_a = set | clear, .datum_b = set};
}

class Filter {
 public:
  explicit Filter(std::uint32_t default_action)
      : context_(seccomp_init(default_action), seccomp_release) {}

  void answer(std::uint32_t action, std::string_view names,
              const std::vector<scmp_arg_cmp>& conditions = {}) {
    for (const std::string_view name : split(names, ' ')) {
      const int number = seccomp_syscall_resolve_name(std::string(name).c_str());
      // A negative number is a call that this architecture does not have.
      if (number >= 0 && seccomp_rule_add_array(context_.get(), action, number,
                                                static_cast<unsigned>(conditions.size()),
                                                conditions.data()) != 0) {
        refused_ = name;
      }
    }
  }

  void allow(std::string_view names, const std::vector<scmp_arg_cmp>& conditions = {}) {
    answer(SCMP_ACT_ALLOW, names, conditions);
  }

  Result<std::string> compile() {
    if (!refused_.empty()) {
      return fail(Code::kUnavailable, "libseccomp refused the rule for " + refused_);
    }
    seccomp_attr_set(context_.get(), SCMP_FLTATR_CTL_OPTIMIZE, kBinaryTreeLayout);
    seccomp_attr_set(context_.get(), SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);
    TRY(const Fd file, checked_fd(memfd_create("filter", MFD_CLOEXEC), "memfd_create"));
    TRY_OK(checked(seccomp_export_bpf(context_.get(), file.get()), "seccomp_export_bpf"));
    TRY_OK(checked(lseek(file.get(), 0, SEEK_SET), "lseek"));
    return read_all(file.get(), kMaxFilterBytes);
  }

 private:
  std::unique_ptr<void, decltype(&seccomp_release)> context_;
  std::string refused_;
};

Result<std::string> make_allow_list(bool has_cgroups) {
  Filter filter(SCMP_ACT_ERRNO(ENOSYS));
  for (const std::string_view group : {kFiles, kMemory, kProcesses, kSignals, kWaiting, kSockets}) {
    filter.allow(group);
  }
  if (has_cgroups) {
    filter.allow(kUnownedMemory);
  }
  filter.answer(SCMP_ACT_ERRNO(EOPNOTSUPP), kAttributes);
  filter.allow("clone", {has_flags(0, 0, kForbiddenCloneFlags)});
  filter.allow("prlimit64", {argument_is(0, 0)});
  filter.allow("socket socketpair", {argument_is(0, AF_UNIX)});
  filter.allow("socket", {argument_is(0, AF_NETLINK), argument_is(2, NETLINK_ROUTE)});
  for (const unsigned family : {AF_INET, AF_INET6}) {
    for (const unsigned protocol : {IPPROTO_IP, IPPROTO_TCP, IPPROTO_UDP}) {
      filter.allow("socket", {argument_is(0, family), argument_is(2, protocol)});
    }
  }
  return filter.compile();
}

// Uses of allowed calls that would take memory or CPU time past the count.
Result<std::string> make_exceptions(bool has_cgroups) {
  Filter filter(SCMP_ACT_ALLOW);
  // Not even the memory controller counts the host's reserved huge pages.
  filter.answer(SCMP_ACT_ERRNO(ENOMEM), "mmap", {has_flags(3, MAP_HUGETLB)});
  // A process that is not traced would run on while its session is idle.
  filter.answer(SCMP_ACT_ERRNO(EPERM), "clone", {has_flags(0, CLONE_UNTRACED)});
  // It would load the kernel's drivers for serial lines, through a machine's terminal.
  filter.answer(SCMP_ACT_ERRNO(EPERM), "ioctl", {int_argument_is(1, TIOCSETD)});
  if (has_cgroups) {
    return filter.compile();
  }
  filter.answer(SCMP_ACT_TRACE(0), "mmap", {has_flags(3, MAP_SHARED | MAP_ANONYMOUS)});
  // The census reads one table of descriptors for each process.
  filter.answer(SCMP_ACT_ERRNO(EPERM), "clone", {has_flags(0, CLONE_THREAD, CLONE_FILES)});
  filter.answer(SCMP_ACT_ERRNO(EINVAL), "close_range", {has_flags(2, CLOSE_RANGE_UNSHARE)});
  // Pipes and sockets are counted at their default capacity. A socket's buffer size is a wish that
  // the kernel may cut short too, so that call succeeds and does nothing.
  filter.answer(SCMP_ACT_ERRNO(EPERM), "fcntl", {int_argument_is(1, F_SETPIPE_SZ)});
  for (const unsigned option : {SO_SNDBUF, SO_RCVBUF}) {
    filter.answer(SCMP_ACT_ERRNO(0), "setsockopt",
                  {int_argument_is(1, SOL_SOCKET), int_argument_is(2, option)});
  }
  // These let one byte in a buffer keep a whole page alive. On EINVAL, programs copy instead.
  filter.answer(SCMP_ACT_ERRNO(EINVAL), "sendfile splice tee");
  return filter.compile();
}

}  // namespace

Result<std::vector<std::string>> make_syscall_filters(bool has_cgroups) {
  TRY(std::string allow_list, make_allow_list(has_cgroups));
  TRY(std::string exceptions, make_exceptions(has_cgroups));
  return std::vector{std::move(allow_list), std::move(exceptions)};
}

}  // namespace sandgate::executor
