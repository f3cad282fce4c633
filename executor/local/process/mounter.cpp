// Makes volumes, and the detached mounts by which a volume or cached packages enter a sandbox.
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "executor/local/process/process.h"

namespace sandgate::executor {
namespace {

// In this process's own mount namespace only.
constexpr const char* kVolumesFolder = "/tmp";
constexpr std::int64_t kMaxVolumes = 100'000;

std::string volume_path(const Json& request) {
  return fmt::format("{}/{}", kVolumesFolder, request["volume"].as_int());
}

void release_volume(const std::string& path) {
  umount2(path.c_str(), MNT_DETACH);
  rmdir(path.c_str());
}

// The request brings the tmpfs with it if the gateway has made one.
Result<Message> create_volume(const Message& request) {
  const std::string path = volume_path(request.body);
  TRY_OK(checked(mkdir(path.c_str(), 0755), "making a volume"));
  TRY_OK(request.descriptors.empty()
             ? mount_tmpfs(path, request.body["bytes"].as_int(), request.body["inodes"].as_int())
             : attach(request.descriptors.front(), path));
  Message reply{.body = Json::object()};
  TRY(reply.descriptors.emplace_back(),
      checked_fd(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), "opening a volume"));
  return reply;
}

Result<Message> copy_mounts(const Json& request) {
  Message reply{.body = Json::object()};
  const std::string path = volume_path(request);
  // The last run may have locked itself out.
  TRY_OK(checked(chmod(path.c_str(), 0755), "unlocking a volume"));
  while (std::ssize(reply.descriptors) < request["copies"].as_int()) {
    TRY(reply.descriptors.emplace_back(),
        checked_fd(open_tree(AT_FDCWD, path.c_str(), OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC),
                   "open_tree of a volume"));
  }
  for (const Json& name : request["packages"].items()) {
    TRY(reply.descriptors.emplace_back(), read_only_copy(AT_FDCWD, name.as_string()));
  }
  return reply;
}

// In the mount namespace that the request brings. The path lies in the read-only root, so code has
// had no say in where it leads.
Result<Message> swap_package(const Message& request) {
  const std::string& name = request.body["package"].as_string();
  const std::string& path = request.body["path"].as_string();
  Fd tree;
  if (!name.empty()) {
    TRY(tree, read_only_copy(AT_FDCWD, name));
  }
  TRY_OK(checked(setns(request.descriptors.at(0).get(), CLONE_NEWNS), "entering a sandbox"));
  umount2(path.c_str(), MNT_DETACH | UMOUNT_NOFOLLOW);  // Fails if nothing is mounted there.
  if (tree) {
    TRY_OK(attach(tree, path));
  }
  return Message{.body = Json::object()};
}

// A sandbox's init has no capability left to do it, and this process must stay where it is.
Status swap_package_in_child(const Message& request) {
  Fd handle;
  const Result<pid_t> child = fork_into(0, handle);
  if (child && *child == 0) {
    (void)send_reply(kMounterSocket, swap_package(request));
    _exit(0);
  }
  return child ? Status() : send_reply(kMounterSocket, Failure(child.error()));
}

Status serve(const Message& request) {
  const std::string& action = request.body["do"].as_string();
  if (action == "release") {
    release_volume(volume_path(request.body));
    return {};
  }
  if (action == "swap") {
    return swap_package_in_child(request);
  }
  return send_reply(kMounterSocket,
                    action == "create" ? create_volume(request) : copy_mounts(request.body));
}

}  // namespace

Status run_mounter(const Json& setup) {
  signal(SIGCHLD, SIG_IGN);
  TRY_OK(checked(mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr), "mount(/, slave)"));
  Fd spawner;
  TRY(const pid_t child, fork_into(CLONE_NEWNS, spawner));
  if (child == 0) {
    close(kMounterSocket);
    return run_spawner(setup);
  }
  TRY_OK(mount_tmpfs(kVolumesFolder, 1, kMaxVolumes));
  close(kSpawnerSocket);

  while (true) {
    std::array<pollfd, 2> watched{{{kMounterSocket, POLLIN}, {spawner.get(), POLLIN}}};
    TRY_OK(checked(TEMP_FAILURE_RETRY(poll(watched.data(), watched.size(), -1)), "poll"));
    if (watched[1].revents != 0) {
      return {};
    }
    const Result<Message> request = receive_message(kMounterSocket, 0);
    if (!request || !serve(*request)) {
      return {};
    }
  }
}

}  // namespace sandgate::executor
