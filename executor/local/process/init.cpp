// PID 1 of a sandbox. It builds the sandbox, starts the runner, attaches the workspace when the
// gateway claims it, and from then on only reaps, traces, freezes and interrupts.
#include <fcntl.h>
#include <fmt/core.h>
#include <net/if.h>
#include <netinet/in.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "executor/local/process/process.h"
#include "executor/local/process/tracer.h"

namespace sandgate::executor {
namespace {

constexpr std::size_t kMaxJobBytes = std::size_t{64} << 20;
constexpr int kBacklog = 128;
constexpr int kEventsPerTurn = 64;

Status map_own_ids() {
  const std::string map = fmt::format("{0} {0} 1", kSandboxId);
  TRY_OK(write_setting("/proc/self/uid_map", map));
  return write_setting("/proc/self/gid_map", map);
}

Status mount_own_proc() {
  TRY_OK(checked(mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr),
                 "mount(/proc)"));
  for (const char* file : {"/proc/cmdline", "/proc/keys"}) {
    if (access(file, F_OK) == 0) {
      TRY_OK(checked(mount("/dev/null", file, nullptr, MS_BIND, nullptr), "masking /proc"));
    }
  }
  return {};
}

Status limit_kernel_objects() {
  TRY_OK(write_setting("/proc/sys/user/max_user_namespaces", "0"));
  // These count against the user who started the server, who needs them for workspaces.
  TRY_OK(write_setting("/proc/sys/user/max_inotify_instances", "4"));
  return write_setting("/proc/sys/user/max_inotify_watches", "1024");
}

// Without cgroups, each socket is counted at the most that it can hold, so that must be little.
Status limit_socket_buffers() {
  const std::string sizes = fmt::format("4096 {} {}", kMaxTcpBufferBytes / 2, kMaxTcpBufferBytes);
  TRY_OK(write_setting("/proc/sys/net/ipv4/tcp_rmem", sizes));
  TRY_OK(write_setting("/proc/sys/net/ipv4/tcp_wmem", sizes));
  return write_setting("/proc/sys/net/ipv4/tcp_max_tw_buckets", "4096");
}

Status mount_scratch_folders(const Policy& policy, const std::vector<Fd>& given) {
  const std::array folders = {"/tmp", "/dev/shm"};
  for (std::size_t index = 0; index < folders.size(); ++index) {
    TRY_OK(given.empty() ? mount_tmpfs(folders[index], policy.tmp_bytes, policy.tmp_inodes)
                         : attach(given[index], folders[index]));
  }
  return {};
}

// Brings loopback up. The gateway accepts on the socket that is returned.
Result<Fd> listen_on(std::uint16_t port) {
  TRY(Fd listener,
      checked_fd(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "socket"));
  ifreq loopback{};
  std::string_view("lo").copy(loopback.ifr_name, IFNAMSIZ - 1);
  loopback.ifr_flags = IFF_UP;
  TRY_OK(checked(ioctl(listener.get(), SIOCSIFFLAGS, &loopback), "bringing loopback up"));
  const sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  TRY_OK(checked(bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
                 "bind"));
  TRY_OK(checked(listen(listener.get(), kBacklog), "listen"));
  return listener;
}

// Returns what the gateway needs to watch the sandbox.
Result<Message> build_sandbox(const Policy& policy, const SandboxEnds& ends) {
  TRY_OK(map_own_ids());
  TRY_OK(checked(unshare(CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS), "unshare"));
  TRY_OK(mount_own_proc());
  TRY_OK(limit_kernel_objects());
  if (!policy.has_cgroups) {
    TRY_OK(limit_socket_buffers());
  }
  TRY_OK(mount_scratch_folders(policy, ends.scratch));

  Message ready{.body = Json::object()};
  TRY(ready.descriptors.emplace_back(), listen_on(kProxyPort));
  TRY(ready.descriptors.emplace_back(), listen_on(kInstallPort));
  for (const char* folder : {"/proc", "/tmp", "/dev/shm"}) {
    TRY(ready.descriptors.emplace_back(),
        checked_fd(open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC), folder));
  }
  TRY(ready.descriptors.emplace_back(),
      checked_fd(open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC), "opening the mount namespace"));
  return ready;
}

// The job is {command, environment, code}. The code becomes /tmp/.cell.
Status await_command(const Policy& policy) {
  TRY_OK(write_all(kJobSocket, "."));
  TRY(const std::string text, read_all(kJobSocket, kMaxJobBytes));
  close(kJobSocket);
  TRY(const Json job, Json::parse(text));
  TRY(const Fd script,
      checked_fd(open("/tmp/.cell", O_WRONLY | O_CREAT | O_CLOEXEC, 0600), "open"));
  TRY_OK(write_all(script.get(), job["code"].as_string()));

  std::vector<std::string> command;
  for (const Json& word : job["command"].items()) {
    command.push_back(word.as_string());
  }
  std::vector<std::string> variables = policy.environment;
  for (const auto& [name, value] : job["environment"].members()) {
    const std::string prefix = name + "=";
    std::erase_if(variables, [&](const std::string& old) { return old.starts_with(prefix); });
    variables.push_back(prefix + value.as_string());
  }
  TRY_OK(checked(chdir("/mnt/data"), "chdir"));
  TRY_OK(apply_resource_limits(policy));
  return execute(command, variables);
}

Status become_runner(const Policy& policy, Runner runner, const SandboxEnds& ends,
                     const Fd& landlock_rules) {
  TRY_OK(checked(dup2(ends.errors.get(), STDERR_FILENO), "dup2"));
  TRY_OK(confine(policy, ends.cgroups, landlock_rules));
  TRY_OK(arrange_descriptors({STDIN_FILENO, ends.output.get(), STDERR_FILENO, ends.job.get()}));
  if (runner == Runner::kCommand) {
    return await_command(policy);
  }
  TRY_OK(apply_resource_limits(policy));
  return execute(interpreter_command(policy, "node"), policy.environment);
}

// Returns the runner's pid, or 0 if it is the zygote's child.
Result<pid_t> start_runner(const Policy& policy, Runner runner, const SandboxEnds& ends,
                           const Fd& landlock_rules, int zygote) {
  if (zygote >= 0) {
    TRY(const Fd self, checked_fd(syscall(SYS_pidfd_open, 1, 0), "pidfd_open"));
    std::vector<int> passed = numbers_of(ends.cgroups);
    passed.insert(passed.begin(), {self.get(), ends.exit.get(), ends.output.get(),
                                   ends.errors.get(), ends.job.get()});
    if (landlock_rules) {
      passed.push_back(landlock_rules.get());
    }
    TRY_OK(send_message(zygote, Json::object({{"cgroups", ends.cgroups.size()}}), passed));
    return 0;
  }
  Fd handle;
  TRY(const pid_t child, fork_into(0, handle));
  if (child == 0) {
    const Status status = become_runner(policy, runner, ends, landlock_rules);
    (void)write_all(STDERR_FILENO, "sandgate: " + status.error().message + "\n");
    _exit(kSetupFailed);
  }
  return child;
}

// Returns the gateway's socket to it.
Result<Fd> start_launcher(const Policy& policy, const SandboxEnds& ends, const Fd& landlock_rules) {
  TRY(FdPair link, make_socket_pair(SOCK_SEQPACKET));
  TRY(FdPair start, make_pipe());
  Fd handle;
  TRY(const pid_t child, fork_into(0, handle));
  if (child == 0) {
    start.second.reset();
    wait_readable(start.first.get(), kForever);
    (void)run_launcher(policy, ends, landlock_rules, link.second.get());
    _exit(kSetupFailed);
  }
  // Before it closes itself to tracers. A failure shows at the claim.
  (void)Tracer::seize_all();
  return std::move(link.first);
}

Status accept_claim(const Policy& policy, int gateway) {
  TRY(const Message claim, receive_message(gateway, kForever));
  for (std::size_t index = 0; index < claim.descriptors.size(); ++index) {
    TRY_OK(attach(claim.descriptors[index], claim.body["paths"].at(index).as_string()));
  }
  const Status traced = Tracer::seize_all();
  if (!policy.has_cgroups) {
    TRY_OK(traced);
  }
  TRY_OK(checked(prctl(PR_SET_DUMPABLE, 0), "prctl(dumpable)"));
  TRY_OK(keep_only_capabilities(0));
  return send_message(gateway, Json::object({{"traced", traced.has_value()}}));
}

// True if there may be more. Code can make events faster than they are dealt with, and the gateway
// must be heard in between.
bool reap_some(const Tracer& tracer, pid_t runner, int exit_pipe) {
  for (int count = 0; count < kEventsPerTurn; ++count) {
    const std::optional<EndedProcess> ended = tracer.reap_one();
    if (!ended) {
      return false;
    }
    if (runner != 0 && ended->pid == runner) {
      report_exit(exit_pipe, ended->status);
    }
  }
  return true;
}

// Returns when the gateway says "end".
Status serve_gateway(int gateway, const Tracer& tracer, pid_t runner, int exit_pipe) {
  TRY(const Fd children, watch_children());
  bool is_frozen = false;
  while (true) {
    clear_signal(children);
    const bool has_more = !is_frozen && reap_some(tracer, runner, exit_pipe);
    std::array<pollfd, 2> watched{{{gateway, POLLIN}, {is_frozen ? -1 : children.get(), POLLIN}}};
    const int timeout = has_more ? 0 : -1;
    TRY_OK(checked(TEMP_FAILURE_RETRY(poll(watched.data(), watched.size(), timeout)), "poll"));
    if (watched[0].revents == 0) {
      continue;
    }
    TRY(const Message order, receive_message(gateway, 0));
    const std::string& action = order.body["do"].as_string();
    if (action == "freeze") {
      Tracer::freeze_all(children);
      is_frozen = true;
      TRY_OK(send_message(gateway, Json::object()));
    } else if (action == "thaw") {
      is_frozen = false;
    } else if (action == "interrupt") {
      kill(static_cast<pid_t>(order.body["pid"].as_int()), SIGINT);
    } else {
      return {};
    }
  }
}

// The kernel would do the same when init ends, but only after the slow teardown of its mounts.
Status end_all_others(int gateway) {
  kill(-1, SIGKILL);
  while (waitpid(-1, nullptr, __WALL) > 0) {
  }
  const bool is_empty = kill(-1, 0) < 0 && errno == ESRCH;
  return send_message(gateway, Json::object({{"empty", is_empty}}));
}

}  // namespace

Status run_init(const Policy& policy, Runner runner, SandboxEnds& ends, int zygote) {
  const int gateway = ends.init.get();
  std::vector<int> own = numbers_of(ends.cgroups);
  own.insert(own.end(), {gateway, zygote, ends.job.get(), ends.output.get(), ends.errors.get(),
                         ends.exit.get()});
  for (const Fd& mount : ends.scratch) {
    own.push_back(mount.get());
  }
  close_all_but(own);
  signal(SIGCHLD, SIG_DFL);

  TRY(Message ready, build_sandbox(policy, ends));
  TRY(Fd landlock_rules, make_landlock_rules());
  TRY(const Tracer tracer, Tracer::create());
  std::vector<int> kept = tracer.counters();
  std::vector<int> sent = numbers_of(ready.descriptors);
  sent.insert(sent.end(), kept.begin(), kept.end());
  if (runner == Runner::kSession) {
    TRY(ready.descriptors.emplace_back(), start_launcher(policy, ends, landlock_rules));
    sent.push_back(ready.descriptors.back().get());
  }
  TRY_OK(send_message(gateway, ready.body, sent));
  ready.descriptors.clear();
  TRY(const pid_t child, start_runner(policy, runner, ends, landlock_rules, zygote));
  landlock_rules.reset();
  kept.insert(kept.end(), {gateway, child != 0 ? ends.exit.get() : -1});
  close_all_but(kept);

  TRY_OK(accept_claim(policy, gateway));
  TRY_OK(serve_gateway(gateway, tracer, child, ends.exit.get()));
  return end_all_others(gateway);
}

}  // namespace sandgate::executor
