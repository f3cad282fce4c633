#include "executor/subprocess.h"

#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "executor/wire.h"

namespace sandgate::executor {

Result<pid_t> start_subprocess(const Subprocess& wanted) {
  const int end = kFirstInheritedSocket + static_cast<int>(wanted.sockets.size());
  std::vector<Fd> moved_aside;
  for (const int socket : wanted.sockets) {
    TRY(moved_aside.emplace_back(), checked_fd(fcntl(socket, F_DUPFD_CLOEXEC, end), "dup"));
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  int target = kFirstInheritedSocket;
  for (const Fd& socket : moved_aside) {
    posix_spawn_file_actions_adddup2(&actions, socket.get(), target++);
  }
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_addclosefrom_np(&actions, end);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  // In its own session, it outlives a kill of the server's process group and can clean up.
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  const std::vector arguments{wanted.name};
  pid_t pid = 0;
  const int error =
      posix_spawn(&pid, wanted.program.c_str(), &actions, &attributes,
                  pointers_to(arguments).data(), pointers_to(wanted.variables).data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  errno = error;
  TRY_OK(checked(error == 0 ? 0 : -1, "starting " + wanted.name));
  return pid;
}

}  // namespace sandgate::executor
