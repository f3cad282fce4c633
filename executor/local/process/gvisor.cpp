// Runs runsc within a sandbox of ours. Code that breaks out of gVisor is then still in namespaces
// that hold nothing of the host, and in the cgroup that limits it.
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "common/config.h"
#include "executor/local/process/process.h"

namespace sandgate::executor {
namespace {

constexpr const char* kGuestRoot = "/run/root";
constexpr const char* kLinksFolder = "/run/links";
constexpr const char* kContainerName = "sandbox";
constexpr std::int64_t kWorkBytes = kMiB;
constexpr std::int64_t kWorkInodes = 64;
constexpr Millis kGuestPatience = 20 * kSecond;
// What is mounted beneath these later, the workspace and the packages, reaches the running guest.
constexpr std::array kGrowingFolders = {"/mnt", "/packages"};

Status prepare_folders() {
  TRY(const Fd root,
      checked_fd(open_tree(AT_FDCWD, "/", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE),
                 "copying the root"));
  TRY_OK(mount_tmpfs(kWorkFolder, kWorkBytes, kWorkInodes));
  for (const char* folder : {kGuestRoot, kLinksFolder}) {
    TRY_OK(checked(mkdir(folder, 0755), folder));
  }
  TRY_OK(attach(root, kGuestRoot));
  TRY_OK(mount_tmpfs(std::string(kGuestRoot) + "/proc", 1, 1));
  for (const char* folder : kGrowingFolders) {
    TRY_OK(checked(mount(folder, folder, nullptr, MS_BIND | MS_REC, nullptr), folder));
    TRY_OK(checked(mount(nullptr, folder, nullptr, MS_SHARED, nullptr), folder));
  }
  return {};
}

Json describe_mount(const char* source, const char* destination) {
  return Json::object({{"type", "bind"},
                       {"source", source},
                       {"destination", destination},
                       {"options", Json::array({"rbind", "rslave"})}});
}

// In the format of the Open Container Initiative. The root is read-only on the host already, and
// runsc would fail at making it so again.
Status write_bundle() {
  Json mounts = Json::array({describe_mount(kLinksFolder, kWorkFolder)});
  for (const char* folder : {"/tmp", "/dev/shm", kGrowingFolders[0], kGrowingFolders[1]}) {
    mounts.push(describe_mount(folder, folder));
  }
  // These count only in the guest, whose init mounts the workspace.
  const Json rights = Json::array({"CAP_SYS_ADMIN", "CAP_KILL"});
  const Json process = Json::object(
      {{"args", Json::array({kGuestProgram})},
       {"cwd", "/"},
       {"user", Json::object({{"uid", 0}, {"gid", 0}})},
       {"capabilities",
        Json::object({{"bounding", rights}, {"effective", rights}, {"permitted", rights}})}});
  const Json bundle = Json::object({{"ociVersion", "1.0.0"},
                                    {"hostname", "sandbox"},
                                    {"root", Json::object({{"path", kGuestRoot}})},
                                    {"process", process},
                                    {"mounts", std::move(mounts)}});
  return write_file_durably(std::string(kWorkFolder) + "/config.json", bundle.dump());
}

// The guest has a network of its own, and relays its two ports to these.
Status offer_listener(Message& ready, const char* name) {
  TRY(Fd listener,
      checked_fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "socket"));
  const sockaddr_un address = unix_address(fmt::format("{}/{}", kLinksFolder, name));
  TRY_OK(checked(bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
                 "bind"));
  TRY_OK(checked(listen(listener.get(), kBacklog), "listen"));
  offer(ready, name, std::move(listener));
  return {};
}

Failure become_runsc(const Policy& policy, const char* action) {
  if (chdir(kWorkFolder) != 0) {
    return fail_errno("chdir");
  }
  return execute({policy.runsc, "--rootless", "--network=none", "--ignore-cgroups",
                  "--host-uds=open", "--root=/run/state", action, kContainerName},
                 {});
}

Status become_container(const Policy& policy, const SandboxEnds& ends, const Fd& control) {
  TRY_OK(checked(dup2(ends.errors.get(), STDERR_FILENO), "dup2"));
  TRY_OK(enter_limits(ends.cgroups));
  TRY_OK(checked(setsid(), "setsid"));
  TRY_OK(checked(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "prctl(no_new_privs)"));
  TRY_OK(arrange_descriptors({control.get(), ends.output.get(), STDERR_FILENO}));
  return become_runsc(policy, "run");
}

// Signals will not do for this: gVisor steers its own processes with SIGSTOP.
Status tell_runsc(const Policy& policy, const char* action) {
  const pid_t child = fork();
  if (child == 0) {
    (void)become_runsc(policy, action);
    _exit(kSetupFailed);
  }
  int status = -1;
  TRY_OK(checked(child < 0 ? -1 : TEMP_FAILURE_RETRY(waitpid(child, &status, 0)), "running runsc"));
  return status == 0 ? Status() : fail(Code::kUnavailable, fmt::format("runsc {} failed", action));
}

// Returns the socket to the guest's init.
Result<Fd> start_guest(const Policy& policy, Runner runner, const SandboxEnds& ends,
                       Message ready) {
  TRY_OK(prepare_folders());
  TRY_OK(write_bundle());
  TRY_OK(offer_listener(ready, "proxy"));
  TRY_OK(offer_listener(ready, "installer"));
  TRY(FdPair control, make_socket_pair(SOCK_SEQPACKET));
  TRY(FdPair launcher, make_socket_pair(SOCK_SEQPACKET));
  TRY(FdPair crowding, make_pipe());
  offer(ready, "crowding", std::move(crowding.first));
  if (runner == Runner::kSession) {
    offer(ready, "launcher", std::move(launcher.first));
  }
  Json setup = policy.guest_setup;
  setup.set("runner", static_cast<int>(runner));
  TRY_OK(send_message(
      control.first.get(), setup,
      {ends.job.get(), ends.exit.get(), launcher.second.get(), crowding.second.get()}));
  const pid_t child = fork();
  TRY_OK(checked(child, "fork"));
  if (child == 0) {
    const Status status = become_container(policy, ends, control.second);
    (void)write_all(STDERR_FILENO, "sandgate: " + status.error().message + "\n");
    _exit(kSetupFailed);
  }
  TRY_OK(send_reply(ends.init.get(), Result<Message>(std::move(ready))));
  return std::move(control.first);
}

// The guest's init has nothing more to say, so its socket is readable only when it has ended.
Status serve_orders(const Policy& policy, int gateway, int guest) {
  while (true) {
    std::array<pollfd, 2> watched{{{gateway, POLLIN}, {guest, POLLIN}}};
    TRY_OK(checked(TEMP_FAILURE_RETRY(poll(watched.data(), watched.size(), -1)), "poll"));
    if (watched[1].revents != 0) {
      return fail(Code::kUnavailable, "gVisor has ended");
    }
    TRY(const Message order, receive_message(gateway, 0));
    const std::string& action = order.body["do"].as_string();
    if (action == "freeze") {
      TRY_OK(tell_runsc(policy, "pause"));
      TRY_OK(send_message(gateway, Json::object()));
    } else if (action == "thaw") {
      TRY_OK(tell_runsc(policy, "resume"));
    } else if (action == "interrupt") {
      TRY_OK(send_message(guest, order.body));
    } else {
      return {};
    }
  }
}

}  // namespace

sockaddr_un unix_address(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  return address;
}

Status run_gvisor(const Policy& policy, Runner runner, SandboxEnds& ends, Message ready) {
  const int gateway = ends.init.get();
  TRY(const Fd guest, start_guest(policy, runner, ends, std::move(ready)));
  close_all_but({gateway, guest.get()});

  TRY_OK(attach_claimed_folders(gateway));
  TRY_OK(checked(prctl(PR_SET_DUMPABLE, 0), "prctl(dumpable)"));
  TRY_OK(keep_only_capabilities(0));
  TRY_OK(send_message(guest.get(), Json::object()));
  TRY_OK(receive_message(guest.get(), kGuestPatience));
  TRY_OK(send_message(gateway, Json::object({{"can_freeze", true}})));
  return serve_orders(policy, gateway, guest.get());
}

}  // namespace sandgate::executor
