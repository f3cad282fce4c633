// A sandbox's first runner, where it is a child of init.
#include <fcntl.h>
#include <unistd.h>

#include "executor/local/process/process.h"

namespace sandgate::executor {
namespace {

constexpr std::size_t kMaxJobBytes = std::size_t{64} << 20;

std::string_view language_of(Runner runner) {
  if (runner == Runner::kMachine) {
    return "agent";
  }
  return runner == Runner::kNode ? "node" : "python";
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
  return execute(interpreter_command(policy, language_of(runner)), policy.environment);
}

}  // namespace

Result<pid_t> fork_runner(const Policy& policy, Runner runner, const SandboxEnds& ends,
                          const Fd& landlock_rules) {
  const pid_t child = fork();
  TRY_OK(checked(child, "fork"));
  if (child == 0) {
    const Status status = become_runner(policy, runner, ends, landlock_rules);
    (void)write_all(STDERR_FILENO, "sandgate: " + status.error().message + "\n");
    _exit(kSetupFailed);
  }
  return child;
}

}  // namespace sandgate::executor
