// PID 1 of a sandbox. It builds the sandbox, starts the runner, attaches the workspace when the
// gateway claims it, and from then on only reaps, traces, freezes and interrupts.
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "executor/local/process/process.h"
#include "executor/local/process/tracer.h"

namespace sandgate::executor {
namespace {

constexpr int kEventsPerTurn = 64;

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
    TRY_OK(send_message(
        zygote,
        Json::object({{"cgroups", ends.cgroups.size()}, {"is_agent", runner == Runner::kMachine}}),
        passed));
    return 0;
  }
  return fork_runner(policy, runner, ends, landlock_rules);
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
  TRY_OK(attach_claimed_folders(gateway));
  const Status traced = Tracer::seize_all();
  if (!policy.has_cgroups) {
    TRY_OK(traced);
  }
  TRY_OK(checked(prctl(PR_SET_DUMPABLE, 0), "prctl(dumpable)"));
  TRY_OK(keep_only_capabilities(0));
  return send_message(gateway, Json::object({{"can_freeze", traced.has_value()}}));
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

  TRY(Message ready, build_sandbox(policy, runner, ends));
  if (!policy.runsc.empty()) {
    TRY_OK(run_gvisor(policy, runner, ends, std::move(ready)));
    return end_all_others(gateway);
  }
  TRY(Fd proxy, listen_on(kProxyPort));
  offer(ready, "proxy", std::move(proxy));
  TRY(Fd installer, listen_on(kInstallPort));
  offer(ready, "installer", std::move(installer));
  TRY(Fd landlock_rules, make_landlock_rules());
  TRY(const Tracer tracer, Tracer::create());
  std::vector<int> kept = tracer.counters();
  offer(ready, "ended_cpu", Fd(dup(kept.at(0))));
  offer(ready, "shared_memory", Fd(dup(kept.at(1))));
  if (runner == Runner::kSession) {
    TRY(Fd launcher, start_launcher(policy, ends, landlock_rules));
    offer(ready, "launcher", std::move(launcher));
  }
  TRY_OK(send_reply(gateway, Result<Message>(std::move(ready))));
  TRY(const pid_t child, start_runner(policy, runner, ends, landlock_rules, zygote));
  landlock_rules.reset();
  kept.insert(kept.end(), {gateway, child != 0 ? ends.exit.get() : -1});
  close_all_but(kept);

  TRY_OK(accept_claim(policy, gateway));
  TRY_OK(serve_gateway(gateway, tracer, child, ends.exit.get()));
  return end_all_others(gateway);
}

}  // namespace sandgate::executor
