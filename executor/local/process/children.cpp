// Waiting for children, as init and the launcher do.
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <string>

#include "executor/local/process/process.h"

namespace sandgate::executor {

Result<Fd> watch_children() {
  sigset_t children;
  sigemptyset(&children);
  sigaddset(&children, SIGCHLD);
  sigprocmask(SIG_BLOCK, &children, nullptr);
  return checked_fd(signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK), "signalfd");
}

void clear_signal(const Fd& children) {
  signalfd_siginfo signal{};
  while (read(children.get(), &signal, sizeof signal) > 0) {
  }
}

void report_exit(int exit_pipe, int status) {
  constexpr int kSignalExitBase = 128;
  const int code = WIFEXITED(status) ? WEXITSTATUS(status) : kSignalExitBase + WTERMSIG(status);
  (void)write_all(exit_pipe, std::to_string(code));
}

}  // namespace sandgate::executor
