#include "executor/local/process/tracer.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/eventfd.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <ctime>

#include "common/text.h"
#include "executor/kernel_files.h"
#include "executor/local/process/process.h"

namespace sandgate::executor {
namespace {

constexpr long kTraceOptions = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
                               PTRACE_O_TRACESECCOMP | PTRACE_O_EXITKILL;
// A thread that waits for its frozen child after vfork() stays in the kernel until the thaw.
constexpr Millis kPatienceWithSleepers = 50;
constexpr int kEventShift = 8;
constexpr int kSignalMask = 0xFF;
constexpr std::uint64_t kMicrosPerSecond = 1'000'000;
constexpr std::uint64_t kNanosPerMicro = 1000;
// Above any memory limit, and small enough that the counter cannot overflow.
constexpr std::uint64_t kMaxCountedBytes = 1ULL << 44;

// The system call takes numbers where the C library's wrapper takes pointers.
long trace(int request, pid_t thread, long data) {
  return syscall(SYS_ptrace, request, thread, 0L, data);
}

bool is_traced(const std::string& thread) {
  return number_after(read_kernel_file(AT_FDCWD, "/proc/" + thread + "/status"), "TracerPid:") != 0;
}

// Zero for a thread, whose time is part of its process's. Zero also for an orphan that comes to
// init a second time, after the parent that never waited for it has ended.
std::uint64_t uncounted_cpu_micros(pid_t ended) {
  clockid_t clock{};
  timespec used{};
  if (clock_getcpuclockid(ended, &clock) != 0 || clock_gettime(clock, &used) != 0 ||
      !is_traced(std::to_string(ended))) {
    return 0;
  }
  return static_cast<std::uint64_t>(used.tv_sec) * kMicrosPerSecond +
         static_cast<std::uint64_t>(used.tv_nsec) / kNanosPerMicro;
}

// All but init.
std::vector<pid_t> list_threads() {
  std::vector<pid_t> found;
  for (const std::string& process : list_folder(AT_FDCWD, "/proc")) {
    if (parse_int(process).value_or(0) <= 1) {
      continue;
    }
    for (const std::string& thread : list_folder(AT_FDCWD, "/proc/" + process + "/task")) {
      found.push_back(static_cast<pid_t>(parse_int(thread).value_or(0)));
    }
  }
  return found;
}

std::vector<pid_t> untraced_threads() {
  std::vector<pid_t> threads = list_threads();
  std::erase_if(threads, [](pid_t thread) { return is_traced(std::to_string(thread)); });
  return threads;
}

// The letter that ps shows. One that has just gone reads as running, since exec() may have given it
// another id.
char state_of(pid_t thread) {
  const std::string stat =
      read_kernel_file(AT_FDCWD, fmt::format("/proc/{0}/task/{0}/stat", thread));
  const std::size_t end_of_name = stat.rfind(") ");
  return end_of_name == std::string::npos ? 'R' : stat[end_of_name + 2];
}

}  // namespace

Result<Tracer> Tracer::create() {
  Tracer tracer;
  TRY(tracer.ended_cpu_, checked_fd(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd"));
  TRY(tracer.shared_, checked_fd(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd"));
  return tracer;
}

Status Tracer::seize_all() {
  // A runtime may start a thread meanwhile, so this goes on until none is left.
  for (auto threads = untraced_threads(); !threads.empty(); threads = untraced_threads()) {
    for (const pid_t thread : threads) {
      if (trace(PTRACE_SEIZE, thread, kTraceOptions) < 0 && errno != ESRCH) {
        return fail_errno("limits need cgroups or ptrace, and ptrace failed", Code::kUnavailable);
      }
    }
  }
  return {};
}

// A thread that is born meanwhile starts stopped, and one that ends stays until it is reaped.
void Tracer::freeze_all(const Fd& children) {
  const Millis end_of_patience = steady_ms() + kPatienceWithSleepers;
  while (true) {
    clear_signal(children);
    bool is_still = true;
    for (const pid_t thread : list_threads()) {
      const char state = state_of(thread);
      if (!std::string_view("tZX").contains(state)) {
        const bool will_stop = trace(PTRACE_INTERRUPT, thread, 0) == 0;
        is_still = is_still && will_stop && state == 'D' && steady_ms() >= end_of_patience;
      }
    }
    if (is_still) {
      return;
    }
    wait_readable(children.get(), 1);
  }
}

std::optional<EndedProcess> Tracer::reap_one() const {
  // The event is left in place, because a process's clock goes when it is reaped.
  siginfo_t event{};
  if (waitid(P_ALL, 0, &event, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0 || event.si_pid == 0) {
    return std::nullopt;
  }
  if (event.si_code == CLD_TRAPPED) {
    resume(event.si_pid);
    return EndedProcess{};
  }
  EndedProcess ended{.pid = event.si_pid};
  const std::uint64_t micros = uncounted_cpu_micros(ended.pid);
  waitpid(ended.pid, &ended.status, __WALL);
  eventfd_write(ended_cpu_.get(), micros);
  return ended;
}

void Tracer::resume(pid_t thread) const {
  // Without WEXITED, so that a process that was killed just now is not reaped uncounted.
  siginfo_t stop{};
  if (waitid(P_PID, static_cast<id_t>(thread), &stop, WSTOPPED | WNOHANG | __WALL) < 0 ||
      stop.si_pid == 0) {
    return;
  }
  const int event = stop.si_status >> kEventShift;
  const int signal = stop.si_status & kSignalMask;
  if (event == PTRACE_EVENT_SECCOMP) {
    count_shared_mapping(thread);
  }
  if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
    trace(PTRACE_LISTEN, thread, 0);  // It was stopped by a signal, and stays so until SIGCONT.
  } else {
    trace(PTRACE_CONT, thread, event == 0 ? signal : 0);
  }
}

// The system call filter reports no call but mmap() of anonymous shared memory.
void Tracer::count_shared_mapping(pid_t thread) const {
  __ptrace_syscall_info call{};
  if (syscall(SYS_ptrace, PTRACE_GET_SYSCALL_INFO, thread, sizeof call, &call) > 0) {
    const auto page = static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
    const std::uint64_t bytes = std::min<std::uint64_t>(call.seccomp.args[1], kMaxCountedBytes);
    eventfd_write(shared_.get(), (bytes + page - 1) / page * page);
  }
}

}  // namespace sandgate::executor
