// The sandgate-executor program. It has one thread, no environment and no keys.
//
//   keeper       stays on the host: maps the user ids, and removes the cgroups at the end
//   `- mounter   PID 1 of all below, so its death is theirs; holds the volumes
//      `- spawner     lives in the read-only root, which no volume is ever part of
//         |- zygotes  Python interpreters that fork a runner into a finished sandbox
//         `- init     PID 1 of one sandbox; the parent of a Node or command runner
//            `- launcher   in a session, the parent of every interpreter but the first
//
// Under gVisor, init starts runsc instead. In there, this program runs again as the guest's init,
// which starts the runner and the launcher.
#pragma once

#include <sys/types.h>
#include <sys/un.h>

#include <string>
#include <string_view>
#include <vector>

#include "executor/wire.h"

namespace sandgate::executor {

constexpr uid_t kSandboxId = 1000;  // The user and the group, as seen from inside.
constexpr int kJobSocket = 3;       // In a runner and in a zygote.
constexpr int kInstallPort = 3127;
constexpr int kProxyPort = 3128;
constexpr int kBacklog = 128;
// The host's trusted certificates, and the egress proxy's.
constexpr const char* kCertificatesFile = "/sandgate/certificates.crt";
constexpr const char* kGuestProgram = "/sandgate/guest";
// An empty folder of the root, for what init builds. A guest finds the gateway's sockets in it.
constexpr const char* kWorkFolder = "/run";
constexpr const char* kTerminalDevice = "/sandgate/tty";
constexpr int kSetupFailed = 125;

struct ResourceLimit {
  int resource = 0;
  std::int64_t value = 0;
};

// What every sandbox of this executor has in common.
struct Policy {
  std::string runsc;      // Empty without gVisor.
  bool is_guest = false;  // In the process that runs under it.
  Json guest_setup;       // What that one is told.
  int own_program = -1;   // Open for reading.
  std::string runtime;    // Its folder on the host.
  std::string python;
  std::string node;
  std::string certificate;  // Of the egress proxy.
  std::vector<std::string> runtime_paths;
  std::vector<std::string> hidden_paths;
  std::vector<std::string> environment;  // "NAME=value"
  std::vector<ResourceLimit> resource_limits;
  std::int64_t tmp_bytes = 0;
  std::int64_t tmp_inodes = 0;
  bool has_cgroups = false;
  std::vector<std::string> syscall_filters;  // BPF programs. The strictest answer counts.
};

// A sandbox's own ends of its links to the gateway.
struct SandboxEnds {
  Fd init;
  Fd job;
  Fd output;
  Fd errors;
  Fd exit;                  // Gets the runner's exit code.
  std::vector<Fd> cgroups;  // Writing "0" to one joins it.
  std::vector<Fd> scratch;  // Mounts for /tmp and /dev/shm, if the gateway has made them.
};

// mounter.cpp, spawner.cpp, init.cpp. Each returns when its process should end.
Status run_mounter(const Json& setup);
Status run_spawner(const Json& setup);
Status run_init(const Policy& policy, Runner runner, SandboxEnds& ends, int zygote);

// building.cpp. The message has what the gateway needs to watch the sandbox.
Result<Message> build_sandbox(const Policy& policy, Runner runner, const SandboxEnds& ends);
void offer(Message& ready, std::string_view name, Fd descriptor);
Result<Fd> listen_on(std::uint16_t port);
Status attach_claimed_folders(int gateway);  // Waits for the claim.
Status map_own_ids(uid_t outer_id);
// machine_root.cpp: gives a machine a root that it can add to, a home and terminals.
Status enter_machine_root();
// gvisor.cpp: init's part. It returns when the gateway says "end".
Status run_gvisor(const Policy& policy, Runner runner, SandboxEnds& ends, Message ready);
sockaddr_un unix_address(const std::string& path);
// guest.cpp
Status run_guest();
// runner.cpp: starts a runner that no zygote forks, and gives its pid.
Result<pid_t> fork_runner(const Policy& policy, Runner runner, const SandboxEnds& ends,
                          const Fd& landlock_rules);
// launcher.cpp
Status run_launcher(const Policy& policy, const SandboxEnds& ends, const Fd& landlock_rules,
                    int gateway);
std::vector<std::string> interpreter_command(const Policy& policy, std::string_view language);

// children.cpp
Result<Fd> watch_children();  // Readable after a SIGCHLD, until clear_signal().
void clear_signal(const Fd& children);
void report_exit(int exit_pipe, int status);  // `status` is as from waitpid().

// policy.cpp
Result<Policy> make_policy(const Json& setup);

// syscall_filter.cpp
Result<std::vector<std::string>> make_syscall_filters(bool has_cgroups);

// root_folder.cpp: builds the root that sandboxes see, and leaves the host's for good.
Status enter_root_folder(const Policy& policy);
Status mount_tmpfs(const std::string& path, std::int64_t max_bytes, std::int64_t max_inodes);
// A detached, read-only copy of a tree of mounts.
Result<Fd> read_only_copy(int parent, const std::string& path);
Status attach(const Fd& tree, const std::string& path);
Status pivot_into(const char* folder);  // Makes it the root, and drops the old one.

// confine.cpp
int landlock_version();  // 0 where the kernel has none.
Result<Fd> make_landlock_rules();
Status keep_only_capabilities(std::uint64_t kept);
Status enter_limits(const std::vector<Fd>& cgroups);
// Takes away all that user code must not have. Mirrored in runtime/python/.../confine.py.
Status confine(const Policy& policy, const std::vector<Fd>& cgroups, const Fd& landlock_rules);
Status apply_resource_limits(const Policy& policy);
// Like fork(), into new namespaces. `handle` gets the child's pidfd.
Result<pid_t> fork_into(std::uint64_t namespaces, Fd& handle);
// Puts descriptors[i] at i and closes all others.
Status arrange_descriptors(const std::vector<int>& descriptors);
void close_all_but(std::vector<int> kept);
// Returns only on failure.
Failure execute(const std::vector<std::string>& command, const std::vector<std::string>& variables);

}  // namespace sandgate::executor
