#include "executor/local/census.h"

#include <fcntl.h>
#include <linux/kcmp.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "common/text.h"
#include "executor/kernel_files.h"

namespace sandgate::executor {
namespace {

// Positions in /proc/PID/stat, counted from the field after the name.
constexpr std::size_t kUserTimeField = 11;
constexpr std::size_t kSystemTimeField = 12;
// The filter keeps pipes at the kernel's default size.
constexpr std::int64_t kPagesPerPipe = 16;
// Rounded up from the kernel's structures.
constexpr std::int64_t kBytesPerDescriptor = kKiB;
constexpr std::int64_t kBytesPerMappingOrWatch = 256;
// The default of net.core.optmem_max, which bounds a socket's options and filters.
constexpr std::int64_t kSocketOptionBytes = 128 * kKiB;

struct Process {
  std::string pid;
  std::string folder;  // Of a live thread: the first one may have ended, and then shows no memory.
  std::string status;
};

Process read_process(const Fd& proc, const std::string& pid) {
  Process process{pid, pid, read_kernel_file(proc.get(), pid + "/status")};
  if (process.status.contains("\nVmPTE:")) {
    return process;
  }
  for (const std::string& thread : list_folder(proc.get(), pid + "/task")) {
    std::string folder = join({pid, "task", thread}, "/");
    std::string status = read_kernel_file(proc.get(), folder + "/status");
    if (status.contains("\nVmPTE:")) {
      return {pid, std::move(folder), std::move(status)};
    }
  }
  return process;
}

// All but init.
std::vector<Process> list_processes(const Fd& proc) {
  std::vector<Process> processes;
  for (const std::string& name : list_folder(proc.get(), ".")) {
    if (parse_int(name).value_or(0) > 1) {
      processes.push_back(read_process(proc, name));
    }
  }
  return processes;
}

Millis own_cpu_of(const Fd& proc, const std::string& pid) {
  const std::string stat = read_kernel_file(proc.get(), pid + "/stat");
  const auto fields = split(trim(std::string_view(stat).substr(stat.rfind(')') + 1)), ' ');
  if (fields.size() <= kSystemTimeField) {
    return 0;
  }
  const std::int64_t ticks = parse_int(fields[kUserTimeField]).value_or(0) +
                             parse_int(fields[kSystemTimeField]).value_or(0);
  return ticks * kSecond / sysconf(_SC_CLK_TCK);
}

// Cheap, but counts a page once for every forked process that shares it.
std::int64_t rough_memory_of(const std::string& status) {
  return kKiB * (number_after(status, "RssAnon:") + number_after(status, "VmSwap:") +
                 number_after(status, "VmPTE:"));
}

std::int64_t exact_memory_of(const Fd& proc, const std::string& pid) {
  const Process process = read_process(proc, pid);
  const std::string maps = read_kernel_file(proc.get(), process.folder + "/smaps_rollup");
  if (maps.empty()) {
    return rough_memory_of(read_process(proc, pid).status);
  }
  return kKiB * (number_after(maps, "Pss_Anon:") + number_after(maps, "SwapPss:") +
                 number_after(process.status, "VmPTE:"));
}

// Between vfork() and exec(), a child runs in its parent's memory, and /proc shows all of it for
// both. Only kcmp() tells, and it takes the pids of the host. The result has the sandbox's.
std::set<std::string> processes_in_their_parents_memory(const Fd& proc, const Process& member) {
  std::set<std::string> found;
  const std::string pid_namespace = read_link(proc.get(), member.folder + "/ns/pid");
  for (const std::string& name : list_folder(AT_FDCWD, "/proc")) {
    const std::optional<std::int64_t> pid = parse_int(name);
    if (!pid || pid_namespace.empty() ||
        read_link(AT_FDCWD, "/proc/" + name + "/ns/pid") != pid_namespace) {
      continue;
    }
    const std::string status = read_kernel_file(AT_FDCWD, "/proc/" + name + "/status");
    if (status.contains("\nVmPTE:") &&
        syscall(SYS_kcmp, *pid, number_after(status, "PPid:"), KCMP_VM, 0L, 0L) == 0) {
      const std::size_t end = status.find('\n', status.find("\nNSpid:") + 1);
      const std::size_t start = status.rfind('\t', end) + 1;
      found.insert(status.substr(start, end - start));
    }
  }
  return found;
}

// Each sum is more exact and more costly than the one before.
bool use_more_than(std::int64_t allowed, const Fd& proc, const std::vector<Process>& processes) {
  std::int64_t rough = 0;
  for (const Process& process : processes) {
    rough += rough_memory_of(process.status);
  }
  const auto exact_without = [&](const std::set<std::string>& left_out) {
    std::int64_t bytes = 0;
    for (const Process& process : processes) {
      bytes += left_out.contains(process.pid) ? 0 : exact_memory_of(proc, process.pid);
    }
    return bytes;
  };
  return allowed < 0 ||
         (rough > allowed && exact_without({}) > allowed &&
          exact_without(processes_in_their_parents_memory(proc, processes.front())) > allowed);
}

// What a socket can hold at most. The filter keeps its two buffers at the host's default size.
std::int64_t most_bytes_per_socket() {
  const Fd sample(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  std::int64_t largest = kMaxTcpBufferBytes;
  for (const int option : {SO_SNDBUF, SO_RCVBUF}) {
    int bytes = 0;
    socklen_t size = sizeof bytes;
    getsockopt(sample.get(), SOL_SOCKET, option, &bytes, &size);
    largest = std::max<std::int64_t>(largest, bytes);
  }
  return 2 * largest + kSocketOptionBytes;
}

// `seen_pipes` keeps a pipe from being counted for each of its descriptors.
std::int64_t descriptor_bytes_of(const Fd& proc, const Process& process,
                                 std::set<std::pair<dev_t, ino_t>>& seen_pipes) {
  const std::int64_t pipe_bytes = kPagesPerPipe * sysconf(_SC_PAGESIZE);
  const std::string folder = process.folder + "/fd/";
  // A process can hide its descriptors, but not the size of their table.
  if (faccessat(proc.get(), folder.c_str(), R_OK, AT_EACCESS) != 0) {
    return number_after(process.status, "FDSize:") * pipe_bytes;
  }
  std::int64_t bytes = 0;
  for (const std::string& number : list_folder(proc.get(), folder)) {
    bytes += kBytesPerDescriptor;
    struct stat file{};
    if (fstatat(proc.get(), (folder + number).c_str(), &file, 0) == 0 && S_ISFIFO(file.st_mode)) {
      bytes += seen_pipes.emplace(file.st_dev, file.st_ino).second ? pipe_bytes : 0;
    } else if (read_link(proc.get(), folder + number) == "anon_inode:[eventpoll]") {
      const std::string watches = join({process.folder, "fdinfo", number}, "/");
      bytes += kBytesPerMappingOrWatch * count_lines(proc.get(), watches);
    }
  }
  return bytes;
}

// What was added to an eventfd since the last call.
std::int64_t drain(const Fd& counter) {
  eventfd_t added = 0;
  eventfd_read(counter.get(), &added);
  return static_cast<std::int64_t>(std::min<eventfd_t>(added, INT64_MAX >> 8));
}

}  // namespace

Census::Census(const Sandbox& sandbox, int workspace, const Limits& limits)
    : sandbox_(sandbox),
      workspace_(workspace),
      max_processes_(limits.processes),
      bytes_per_socket_(most_bytes_per_socket()),
      max_bytes_(limits.memory_bytes),
      last_workspace_bytes_(bytes_used_in(workspace)),
      workspace_bytes_of_others_(last_workspace_bytes_) {}

void Census::begin_cell(std::int64_t memory_bytes) {
  max_bytes_ = memory_bytes;
  const std::int64_t now = bytes_used_in(workspace_);
  const std::int64_t uploaded = now - std::exchange(last_workspace_bytes_, now);
  workspace_bytes_of_others_ = std::max<std::int64_t>(workspace_bytes_of_others_ + uploaded, 0);
}

std::int64_t Census::bytes_written() const {
  return std::max<std::int64_t>(bytes_used_in(workspace_) - workspace_bytes_of_others_, 0);
}

std::int64_t Census::memory_bytes() const {
  std::int64_t bytes = bytes_outside_processes();
  for (const Process& process : list_processes(sandbox_.proc_folder)) {
    bytes += exact_memory_of(sandbox_.proc_folder, process.pid);
  }
  return bytes;
}

Usage Census::take() {
  // The counter comes first, so that a process that ends meanwhile is not counted twice.
  ended_cpu_micros_ += drain(sandbox_.ended_cpu_counter);
  shared_bytes_ += drain(sandbox_.shared_memory_counter);
  const Fd& proc = sandbox_.proc_folder;
  const std::vector<Process> processes = list_processes(proc);
  Millis cpu = ended_cpu_micros_ / kMicrosPerMilli + own_cpu_of(proc, "1");
  std::int64_t threads = 0;
  for (const Process& process : processes) {
    threads += number_after(process.status, "Threads:");
    // One that is no longer traced has ended, and is in the counter.
    cpu += number_after(process.status, "TracerPid:") == 0 ? 0 : own_cpu_of(proc, process.pid);
  }
  last_workspace_bytes_ = bytes_used_in(workspace_);
  const std::int64_t allowed = max_bytes_ - bytes_outside_processes();
  return {.cpu = cpu,
          .passed_memory = use_more_than(allowed, proc, processes),
          .passed_processes = threads > max_processes_};
}

std::int64_t Census::bytes_outside_processes() const {
  std::int64_t files = bytes_written();
  for (const Fd& folder : sandbox_.scratch_folders) {
    files += bytes_used_in(folder.get());
  }
  // This includes closed sockets whose data has not been read, and those not yet accepted.
  const std::int64_t sockets =
      number_after(read_kernel_file(sandbox_.proc_folder.get(), "1/net/sockstat"), "sockets: used");
  return files + shared_bytes_ + sockets * bytes_per_socket_ + kernel_record_bytes_;
}

void Census::survey_every(Millis interval, Millis passed) {
  unsurveyed_ += passed;
  if (unsurveyed_ >= interval) {
    unsurveyed_ = 0;
    survey();
  }
}

void Census::survey() {
  const Fd& proc = sandbox_.proc_folder;
  std::set<std::pair<dev_t, ino_t>> seen_pipes;
  std::int64_t bytes = 0;
  for (const Process& process : list_processes(proc)) {
    if (bytes > max_bytes_) {
      break;
    }
    if (process.status.contains("\nVmPTE:")) {
      bytes += descriptor_bytes_of(proc, process, seen_pipes);
      bytes += kBytesPerMappingOrWatch * count_lines(proc.get(), process.folder + "/maps");
    }
  }
  kernel_record_bytes_ = bytes;
}

}  // namespace sandgate::executor
