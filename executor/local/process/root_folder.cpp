// The file tree that sandboxes see. Whatever is not listed here does not exist for them.
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>

#include "common/config.h"
#include "common/embedded.h"
#include "executor/libraries/runtime.h"
#include "executor/local/process/process.h"

namespace sandgate {
EmbeddedFiles runtime_files();
EmbeddedFiles guest_files();
}  // namespace sandgate

namespace sandgate::executor {
namespace {

// The new root is built on top of this folder, in the spawner's own mount namespace.
constexpr const char* kStage = "/tmp";
constexpr std::int64_t kRootBytes = 512 * kMiB;  // A debug build of the guest is large.
constexpr std::int64_t kRootInodes = 1024;
constexpr std::size_t kMaxCopiedBytes = 8 * kMiB;

constexpr std::array kSharedFolders = {"/usr",
                                       "/bin",
                                       "/sbin",
                                       "/lib",
                                       "/lib64",
                                       "/etc/alternatives",
                                       "/etc/fonts",
                                       "/etc/ssl/certs",
                                       "/etc/libreoffice",
                                       "/var/cache/fontconfig"};
constexpr std::array kCopiedFiles = {
    "/etc/ld.so.cache",           "/etc/mime.types",     "/etc/os-release",
    "/etc/debian_version",        "/etc/protocols",      "/etc/services",
    "/etc/python3/debian_config", "/etc/ssl/openssl.cnf"};
constexpr std::array kDevices = {"/dev/null", "/dev/zero", "/dev/full", "/dev/random",
                                 "/dev/urandom"};
constexpr std::array kMountPoints = {"/proc",          "/tmp",
                                     "/dev/shm",       "/workspace",
                                     "/mnt/data",      "/packages/python",
                                     "/packages/node", "/packages/delivery",
                                     kWorkFolder};
constexpr std::array<std::pair<const char*, const char*>, 6> kLinks = {{
    {"/dev/fd", "/proc/self/fd"},
    {"/dev/stdin", "/proc/self/fd/0"},
    {"/dev/stdout", "/proc/self/fd/1"},
    {"/dev/stderr", "/proc/self/fd/2"},
    {"/var/tmp", "/tmp"},
    // Node looks for modules in every folder above the importing file.
    {"/node_modules", "/packages/node/node_modules"},
}};

std::string staged(std::string_view path) { return kStage + std::string(path); }

// Unlike access(), stat() uses this process's capabilities, and sees all that a mount would.
bool exists(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0;
}

Status make_parents(const std::string& path) {
  for (std::size_t end = path.find('/', 1); end != std::string::npos;
       end = path.find('/', end + 1)) {
    const std::string folder = staged(path.substr(0, end));
    if (!exists(folder)) {
      TRY_OK(checked(mkdir(folder.c_str(), 0755), "making " + folder));
    }
  }
  return {};
}

Status add_file(const std::string& path, std::string_view content) {
  TRY_OK(make_parents(path));
  const mode_t mode = content.starts_with("#!") ? 0755 : 0644;
  TRY(const Fd file, checked_fd(open(staged(path).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, mode),
                                "making " + path));
  return write_all(file.get(), content);
}

Status add_link(const std::string& path, const char* target) {
  TRY_OK(make_parents(path));
  return checked(symlink(target, staged(path).c_str()), "linking " + path);
}

Status share_folder(const std::string& path) {
  TRY(const Fd tree, read_only_copy(AT_FDCWD, path));
  TRY_OK(make_parents(path + "/"));
  return attach(tree, staged(path));
}

Status add_system_folders() {
  for (const char* path : kSharedFolders) {
    std::array<char, PATH_MAX> target{};
    if (readlink(path, target.data(), target.size() - 1) > 0) {
      TRY_OK(add_link(path, target.data()));
    } else if (exists(path)) {
      TRY_OK(share_folder(path));
    }
  }
  return {};
}

Status add_devices(const Policy& policy) {
  for (const char* path : kDevices) {
    // A shared mapping of /dev/zero is memory that only a cgroup can count. /dev/full gives zeros
    // too, but cannot be mapped.
    const bool is_replaced = !policy.has_cgroups && std::string_view(path) == "/dev/zero";
    const char* device = is_replaced ? "/dev/full" : path;
    TRY_OK(add_file(path, ""));
    TRY_OK(checked(mount(device, staged(path).c_str(), nullptr, MS_BIND, nullptr), path));
  }
  // It opens the caller's own terminal, which only a process of a machine can have.
  TRY_OK(add_file(kTerminalDevice, ""));
  return checked(mount("/dev/tty", staged(kTerminalDevice).c_str(), nullptr, MS_BIND, nullptr),
                 "/dev/tty");
}

Status add_guest_program(const Policy& policy) {
  TRY(const std::string program, read_all(policy.own_program, kRootBytes));
  TRY_OK(add_file("/sandgate/preload.so", guest_files().front().content));
  TRY_OK(add_file("/etc/ld.so.preload", "/sandgate/preload.so\n"));
  TRY_OK(add_file(kGuestProgram, program));
  return checked(chmod(staged(kGuestProgram).c_str(), 0755), "chmod");
}

Status add_files(const Policy& policy) {
  for (const char* path : kCopiedFiles) {
    if (const auto content = read_file(path, kMaxCopiedBytes)) {
      TRY_OK(add_file(path, *content));
    }
  }
  const auto trusted = read_file("/etc/ssl/certs/ca-certificates.crt", kMaxCopiedBytes);
  TRY_OK(add_file(kCertificatesFile, policy.certificate + trusted.value_or("")));
  for (const EmbeddedFile& file : runtime_files()) {
    const char* folder = file.name.starts_with("etc/") ? "/" : "/sandgate/";
    TRY_OK(add_file(folder + std::string(file.name), file.content));
  }
  for (std::size_t index = 0; index < policy.syscall_filters.size(); ++index) {
    TRY_OK(add_file(fmt::format("/sandgate/filters/{}.bpf", index), policy.syscall_filters[index]));
  }
  return {};
}

// For data, keys and settings that an operator keeps under /usr or a runtime path.
Status hide_paths(const Policy& policy) {
  for (const std::string& hidden : policy.hidden_paths) {
    const std::string path = staged(hidden);
    struct stat status{};
    if (stat(path.c_str(), &status) != 0) {
      continue;
    }
    TRY_OK(S_ISDIR(status.st_mode)
               ? mount_tmpfs(path, 1, 1)
               : checked(mount("/dev/null", path.c_str(), nullptr, MS_BIND, nullptr), hidden));
  }
  return {};
}

Status make_read_only(int parent, const char* path, std::uint64_t more_flags) {
  mount_attr attributes{.attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | more_flags,
                        .propagation = MS_PRIVATE};
  return checked(
      mount_setattr(parent, path, AT_EMPTY_PATH | AT_RECURSIVE, &attributes, sizeof attributes),
      "mount_setattr (Linux 5.14 or newer is needed)");
}

Status switch_root() {
  // The kernel lets a sandbox mount its own /proc only while one is in full view.
  TRY_OK(checked(
      mount("proc", staged("/proc").c_str(), "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr),
      "mount(/proc)"));
  return pivot_into(kStage);
}

}  // namespace

Status mount_tmpfs(const std::string& path, std::int64_t max_bytes, std::int64_t max_inodes) {
  CHECK_INVARIANT(max_bytes > 0 && max_inodes > 0);  // Zero would mean no limit.
  const std::string options = fmt::format("size={},nr_inodes={},mode=755", max_bytes, max_inodes);
  return checked(mount("tmpfs", path.c_str(), "tmpfs", MS_NOSUID | MS_NODEV, options.c_str()),
                 "mounting a tmpfs");
}

Result<Fd> read_only_copy(int parent, const std::string& path) {
  const std::string call = "sharing " + path;
  TRY(Fd tree, checked_fd(open_tree(parent, path.c_str(),
                                    OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE),
                          call));
  TRY_OK(make_read_only(tree.get(), "", MOUNT_ATTR_NODEV));
  return tree;
}

Status pivot_into(const char* folder) {
  TRY_OK(checked(chdir(folder), "chdir"));
  TRY_OK(checked(syscall(SYS_pivot_root, ".", "."), "pivot_root"));
  TRY_OK(checked(umount2(".", MNT_DETACH), "detaching the old root"));
  return checked(chdir("/"), "chdir");
}

Status attach(const Fd& tree, const std::string& path) {
  return checked(move_mount(tree.get(), "", AT_FDCWD, path.c_str(), MOVE_MOUNT_F_EMPTY_PATH),
                 "move_mount");
}

Status enter_root_folder(const Policy& policy) {
  // Taken first, since it may lie in the folder that the stage is about to cover.
  TRY(const Fd runtime, read_only_copy(AT_FDCWD, policy.runtime));
  TRY_OK(mount_tmpfs(kStage, kRootBytes, kRootInodes));
  TRY_OK(make_parents(kRuntimeFolder + std::string("/")));
  TRY_OK(attach(runtime, staged(kRuntimeFolder)));
  TRY_OK(add_system_folders());
  for (const std::string& path : policy.runtime_paths) {
    TRY_OK(share_folder(path));
  }
  TRY_OK(hide_paths(policy));
  TRY_OK(add_devices(policy));
  TRY_OK(add_files(policy));
  TRY_OK(policy.runsc.empty() ? Status() : add_guest_program(policy));
  for (const char* path : kMountPoints) {
    TRY_OK(make_parents(std::string(path) + "/"));
  }
  for (const auto& [path, target] : kLinks) {
    if (!exists(staged(path))) {  // A runtime path may lead through it.
      TRY_OK(add_link(path, target));
    }
  }
  TRY_OK(make_read_only(AT_FDCWD, kStage, 0));
  return switch_root();
}

}  // namespace sandgate::executor
