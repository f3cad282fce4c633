// The keeper: see process.h.
#include <fcntl.h>
#include <fmt/core.h>
#include <grp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "executor/local/cgroups.h"
#include "executor/local/process/process.h"

namespace sandgate::executor {
namespace {

// Root is mapped as well, as 1, so that a gateway that runs as root can create files in a volume.
// Sandboxes have their own namespace, in which only the sandbox's user exists.
Status map_ids(pid_t mounter, const Json& setup) {
  const std::string folder = fmt::format("/proc/{}/", mounter);
  std::string users = fmt::format("{} {} 1\n", kSandboxId, setup["uid"].as_int());
  std::string groups = fmt::format("{} {} 1\n", kSandboxId, setup["gid"].as_int());
  if (geteuid() == 0) {
    users += "1 0 1\n";
    groups += fmt::format("1 {} 1\n", getegid());
  }
  TRY_OK(write_setting(folder + "setgroups", "deny"));
  TRY_OK(write_setting(folder + "uid_map", users));
  return write_setting(folder + "gid_map", groups);
}

Status become_mounter(const Json& setup, int keeper) {
  TRY_OK(receive_message(keeper, kForever));
  TRY_OK(checked(setresgid(kSandboxId, kSandboxId, kSandboxId), "setresgid"));
  TRY_OK(checked(setresuid(kSandboxId, kSandboxId, kSandboxId), "setresuid"));
  // A change of user resets both of these. A sandbox cannot map its ids unless it is dumpable.
  TRY_OK(checked(prctl(PR_SET_DUMPABLE, 1), "prctl(dumpable)"));
  TRY_OK(checked(prctl(PR_SET_PDEATHSIG, SIGKILL), "prctl(death signal)"));
  close(keeper);
  return run_mounter(setup);
}

Status keep(Json setup) {
  // The sandbox's user may have no way to it later.
  TRY(const Fd program,
      checked_fd(open("/proc/self/exe", O_RDONLY | O_CLOEXEC), "opening the executor"));
  setup.set("own_program", program.get());
  if (geteuid() == 0) {
    TRY_OK(checked(setgroups(0, nullptr), "setgroups"));
  }
  // The working folder stays reachable in the new namespaces, whoever may enter its parents.
  TRY_OK(checked(chdir(setup["cache_folder"].as_string().c_str()), "entering the package cache"));
  TRY(FdPair link, make_socket_pair(SOCK_SEQPACKET));
  Fd handle;
  TRY(const pid_t mounter, fork_into(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID, handle));
  if (mounter == 0) {
    link.first.reset();
    if (const Status status = become_mounter(setup, link.second.release()); !status) {
      (void)send_reply(kSpawnerSocket, Failure(status.error()));
    }
    _exit(0);
  }
  TRY_OK(map_ids(mounter, setup));
  TRY_OK(send_message(link.first.get(), Json::object()));
  close(kMounterSocket);
  close(kSpawnerSocket);
  return checked(TEMP_FAILURE_RETRY(waitpid(mounter, nullptr, 0)), "waitpid");
}

}  // namespace
}  // namespace sandgate::executor

int main(int count, char** arguments) {
  using namespace sandgate;
  using namespace sandgate::executor;
  umask(022);
  if (count == 1 && std::string_view(arguments[0]) == kGuestProgram) {
    const Status served = run_guest();
    fmt::print(stderr, "{}", served ? "" : "sandgate: " + served.error().message + "\n");
    _exit(served ? 0 : kSetupFailed);
  }
  const Result<Message> setup = receive_message(kMounterSocket, kForever);
  if (!setup) {
    fmt::print(stderr, "sandgate-executor is started by sandgate, not by hand.\n");
    return 2;
  }
  const Status status = keep(setup->body);
  if (!status) {
    (void)send_reply(kSpawnerSocket, Failure(status.error()));
  }
  for (const Json& folder : setup->body["cgroups"].items()) {
    remove_cgroup_tree(folder.as_string());
  }
  _exit(status ? 0 : 1);
}
