// Starts the further interpreters of a session. Init cannot, having dropped the capabilities that
// confining a process takes, so this one is confined beforehand, and is no more trusted than code.
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <map>
#include <utility>

#include "executor/local/process/process.h"

namespace sandgate::executor {
namespace {

constexpr int kGatewaySocket = 3;

Status become_interpreter(const Policy& policy, const std::string& language, const Fd& job) {
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  TRY_OK(checked(setsid(), "setsid"));
  TRY_OK(arrange_descriptors({STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, job.get()}));
  TRY_OK(apply_resource_limits(policy));
  return execute(interpreter_command(policy, language), policy.environment);
}

// A request brings the runner's socket, and the pipe for its exit code.
void launch(const Policy& policy, Message request, std::map<pid_t, Fd>& exit_pipes) {
  const pid_t child = fork();
  if (child == 0) {
    const Status status =
        become_interpreter(policy, request.body["language"].as_string(), request.descriptors.at(0));
    (void)write_all(STDERR_FILENO, "sandgate: " + status.error().message + "\n");
    _exit(kSetupFailed);
  }
  if (child > 0) {
    exit_pipes[child] = std::move(request.descriptors.at(1));
  }
}

}  // namespace

std::vector<std::string> interpreter_command(const Policy& policy, std::string_view language) {
  if (language == "python") {
    return {policy.python, "-c", "from sandgate_runner.cell import main; main()"};
  }
  if (language == "agent") {
    return {policy.python, "-c", "from sandgate_envd.agent import main; main()"};
  }
  if (language == "node") {
    // Ending a cell in the midst of a callback would trip the check of the last flag.
    return {policy.node, "--experimental-vm-modules", "--experimental-import-meta-resolve",
            "--no-force-async-hooks-checks", "/sandgate/node/runner.mjs"};
  }
  return {"/bin/bash", "/sandgate/bash/runner.sh"};
}

Status run_launcher(const Policy& policy, const SandboxEnds& ends, const Fd& landlock_rules,
                    int gateway) {
  TRY_OK(confine(policy, ends.cgroups, landlock_rules));
  // Its memory is the spawner's, which names folders of the host.
  TRY_OK(checked(prctl(PR_SET_DUMPABLE, 0), "prctl(dumpable)"));
  TRY_OK(arrange_descriptors({STDIN_FILENO, ends.output.get(), ends.errors.get(), gateway}));
  TRY(const Fd children, watch_children());
  // The gateway closes an exit pipe that it no longer needs.
  sigset_t broken_pipe;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  sigprocmask(SIG_BLOCK, &broken_pipe, nullptr);
  TRY_OK(send_message(kGatewaySocket, Json::object()));

  std::map<pid_t, Fd> exit_pipes;
  while (true) {
    std::array<pollfd, 2> watched{{{kGatewaySocket, POLLIN}, {children.get(), POLLIN}}};
    TRY_OK(checked(TEMP_FAILURE_RETRY(poll(watched.data(), watched.size(), -1)), "poll"));
    if (watched[0].revents != 0) {
      TRY(Message request, receive_message(kGatewaySocket, 0));
      launch(policy, std::move(request), exit_pipes);
    }
    clear_signal(children);
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0; exit_pipes.erase(ended)) {
      report_exit(exit_pipes[ended].get(), status);
    }
  }
}

}  // namespace sandgate::executor
