// What a sandbox's init sets up before any runner starts.
#include <fcntl.h>
#include <fmt/core.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <unistd.h>

#include <array>

#include "executor/local/process/process.h"

namespace sandgate::executor {
namespace {

Status mount_own_proc(const Policy& policy) {
  TRY_OK(checked(mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr),
                 "mount(/proc)"));
  for (const char* file : {"/proc/cmdline", "/proc/keys"}) {
    // runsc can mount a /proc only while one is in full view. Its guest sees neither.
    if (policy.runsc.empty() && access(file, F_OK) == 0) {
      TRY_OK(checked(mount("/dev/null", file, nullptr, MS_BIND, nullptr), "masking /proc"));
    }
  }
  return {};
}

Status limit_kernel_objects(const Policy& policy, Runner runner) {
  TRY_OK(write_setting("/proc/sys/user/max_user_namespaces", policy.runsc.empty() ? "0" : "4"));
  // These count against the user who started the server, who needs them for workspaces.
  TRY_OK(write_setting("/proc/sys/user/max_inotify_instances", "4"));
  return write_setting("/proc/sys/user/max_inotify_watches",
                       runner == Runner::kMachine ? "8192" : "1024");
}

// Without cgroups, each socket is counted at the most that it can hold, so that must be little.
Status limit_socket_buffers() {
  const std::string sizes = fmt::format("4096 {} {}", kMaxTcpBufferBytes / 2, kMaxTcpBufferBytes);
  TRY_OK(write_setting("/proc/sys/net/ipv4/tcp_rmem", sizes));
  TRY_OK(write_setting("/proc/sys/net/ipv4/tcp_wmem", sizes));
  return write_setting("/proc/sys/net/ipv4/tcp_max_tw_buckets", "4096");
}

Status mount_scratch_folders(const Policy& policy, const std::vector<Fd>& given) {
  const std::array folders = {"/tmp", "/dev/shm"};
  for (std::size_t index = 0; index < folders.size(); ++index) {
    TRY_OK(given.empty() ? mount_tmpfs(folders[index], policy.tmp_bytes, policy.tmp_inodes)
                         : attach(given[index], folders[index]));
  }
  return {};
}

Status bring_loopback_up() {
  TRY(const Fd any, checked_fd(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "socket"));
  ifreq loopback{};
  std::string_view("lo").copy(loopback.ifr_name, IFNAMSIZ - 1);
  loopback.ifr_flags = IFF_UP;
  return checked(ioctl(any.get(), SIOCSIFFLAGS, &loopback), "bringing loopback up");
}

}  // namespace

Status map_own_ids(uid_t outer_id) {
  const std::string map = fmt::format("{} {} 1", kSandboxId, outer_id);
  TRY_OK(write_setting("/proc/self/uid_map", map));
  return write_setting("/proc/self/gid_map", map);
}

void offer(Message& ready, std::string_view name, Fd descriptor) {
  ready.body.slot("names").push(name);
  ready.descriptors.push_back(std::move(descriptor));
}

Result<Fd> listen_on(std::uint16_t port) {
  TRY(Fd listener,
      checked_fd(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "socket"));
  const sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  TRY_OK(checked(bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
                 "bind"));
  TRY_OK(checked(listen(listener.get(), kBacklog), "listen"));
  return listener;
}

Result<Message> build_sandbox(const Policy& policy, Runner runner, const SandboxEnds& ends) {
  TRY_OK(map_own_ids(kSandboxId));
  TRY_OK(checked(unshare(CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS), "unshare"));
  TRY_OK(mount_own_proc(policy));
  TRY_OK(limit_kernel_objects(policy, runner));
  if (!policy.has_cgroups) {
    TRY_OK(limit_socket_buffers());
  }
  TRY_OK(mount_scratch_folders(policy, ends.scratch));
  if (runner == Runner::kMachine) {
    TRY_OK(enter_machine_root());
  }
  TRY_OK(bring_loopback_up());
  Message ready{.body = Json::object()};
  for (const char* folder : {"/proc", "/tmp", "/dev/shm"}) {
    TRY(Fd opened, checked_fd(open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC), folder));
    offer(ready, folder, std::move(opened));
  }
  TRY(Fd mounts,
      checked_fd(open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC), "opening the mount namespace"));
  offer(ready, "mounts", std::move(mounts));
  return ready;
}

Status attach_claimed_folders(int gateway) {
  TRY(const Message claim, receive_message(gateway, kForever));
  for (std::size_t index = 0; index < claim.descriptors.size(); ++index) {
    TRY_OK(attach(claim.descriptors[index], claim.body["paths"].at(index).as_string()));
  }
  return {};
}

}  // namespace sandgate::executor
