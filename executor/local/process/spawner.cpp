// Starts sandboxes, and the zygotes that their Python runners are forked from.
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "executor/local/process/process.h"

namespace sandgate::executor {
namespace {

std::string describe_resource_limits(const Policy& policy) {
  Json limits = Json::array();
  for (const ResourceLimit& limit : policy.resource_limits) {
    limits.push(Json::array({limit.resource, limit.value}));
  }
  return limits.dump();
}

// A zygote keeps the one capability that it needs to enter sandboxes. It never sees a job.
Status become_zygote(const Policy& policy, Runner runner, int requests) {
  signal(SIGCHLD, SIG_DFL);
  TRY_OK(checked(unshare(CLONE_NEWNS), "unshare(mounts)"));
  TRY_OK(mount_tmpfs("/tmp", policy.tmp_bytes, policy.tmp_inodes));
  // A runner inherits what Python has learnt of these streams, so they must be pipes here too.
  TRY(const FdPair unread, make_pipe());
  TRY_OK(arrange_descriptors({STDIN_FILENO, unread.second.get(), unread.second.get(), requests}));
  TRY_OK(keep_only_capabilities(1ULL << CAP_SYS_ADMIN));
  TRY_OK(
      checked(prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_SYS_ADMIN, 0, 0), "prctl(ambient)"));
  return execute({policy.python, "-c", "from sandgate_runner.zygote import main; main()",
                  runner == Runner::kPython ? "plain" : "data", describe_resource_limits(policy)},
                 policy.environment);
}

class Spawner {
 public:
  explicit Spawner(const Policy& policy) : policy_(policy) {}

  Result<Message> spawn(Message request) {
    const auto runner = static_cast<Runner>(request.body["runner"].as_int());
    TRY(const int zygote, zygote_for(runner));
    Message reply{.body = Json::object()};
    SandboxEnds ends;
    for (Fd& descriptor : request.descriptors) {
      const bool is_cgroup = std::ssize(ends.cgroups) < request.body["cgroups"].as_int();
      (is_cgroup ? ends.cgroups : ends.scratch).push_back(std::move(descriptor));
    }
    const auto keep_first = [&reply](FdPair pair) {
      reply.descriptors.push_back(std::move(pair.first));
      return std::move(pair.second);
    };
    // Made here, so that they belong to the sandbox's user, who can then open /dev/stdout.
    TRY(FdPair init, make_socket_pair(SOCK_SEQPACKET));
    TRY(FdPair job, make_socket_pair(SOCK_STREAM));
    TRY(FdPair output, make_pipe());
    TRY(FdPair errors, make_pipe());
    TRY(FdPair exit, make_pipe());
    ends.init = keep_first(std::move(init));
    ends.job = keep_first(std::move(job));
    ends.output = keep_first(std::move(output));
    ends.errors = keep_first(std::move(errors));
    ends.exit = keep_first(std::move(exit));

    Fd handle;
    TRY(const pid_t child, fork_into(CLONE_NEWUSER | CLONE_NEWPID, handle));
    if (child == 0) {
      if (const Status status = run_init(policy_, runner, ends, zygote); !status) {
        (void)send_reply(ends.init.get(), Failure(status.error()));
      }
      _exit(0);
    }
    reply.descriptors.push_back(std::move(handle));
    return reply;
  }

 private:
  // The socket of a live zygote, or -1 for a runner that needs none.
  Result<int> zygote_for(Runner runner) {
    if (runner == Runner::kNode || runner == Runner::kCommand || !policy_.runsc.empty()) {
      return -1;
    }
    Fd& socket = zygotes_[runner == Runner::kPython ? 0 : 1];
    // A zygote never writes, so its socket is readable only when it has died.
    if (!socket || wait_readable(socket.get(), 0)) {
      TRY_OK(checked(access(policy_.python.c_str(), X_OK), "finding " + policy_.python));
      TRY(FdPair link, make_socket_pair(SOCK_SEQPACKET));
      Fd handle;
      TRY(const pid_t child, fork_into(0, handle));
      if (child == 0) {
        (void)become_zygote(policy_, runner, link.second.get());
        _exit(kSetupFailed);
      }
      socket = std::move(link.first);
    }
    return socket.get();
  }

  const Policy& policy_;
  std::array<Fd, 2> zygotes_;
};

// The host's /dev/null was opened through a mount that can be written to.
Status replace_standard_streams() {
  TRY(const Fd null, checked_fd(open("/dev/null", O_RDWR | O_CLOEXEC), "opening /dev/null"));
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    TRY_OK(checked(dup2(null.get(), stream), "dup2"));
  }
  return {};
}

}  // namespace

Status run_spawner(const Json& setup) {
  TRY(const Policy policy, make_policy(setup));
  TRY_OK(enter_root_folder(policy));
  TRY_OK(replace_standard_streams());
  // The zygotes get no network either.
  TRY_OK(checked(unshare(CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS), "unshare"));
  const std::string_view host_name = "sandbox";
  TRY_OK(checked(sethostname(host_name.data(), host_name.size()), "sethostname"));
  TRY_OK(checked(setdomainname("", 0), "setdomainname"));
  TRY_OK(send_message(kSpawnerSocket, Json::object({{"landlock", landlock_version()}})));

  Spawner spawner(policy);
  while (true) {
    Result<Message> request = receive_message(kSpawnerSocket, kForever);
    if (!request || !send_reply(kSpawnerSocket, spawner.spawn(std::move(*request)))) {
      return {};
    }
  }
}

}  // namespace sandgate::executor
