#include "executor/workspace/tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>

#include "executor/volume.h"
#include "executor/workspace/paths.h"

namespace sandgate::workspace {
namespace {

constexpr std::size_t kReadBytes = 64 * 1024;

// No path goes into these messages: they are logged, and file names are the user's secret.
Status checked(int result, std::string_view call) {
  return result == 0 ? Status() : fail_errno(std::string(call) + " in a workspace's volume");
}

Result<Fd> open_beneath(int folder, const std::string& path, int flags, mode_t mode = 0) {
  open_how how{.flags = static_cast<unsigned>(flags | O_CLOEXEC),
               .mode = mode,
               .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV};
  Fd opened(static_cast<int>(syscall(SYS_openat2, folder, path.c_str(), &how, sizeof how)));
  if (!opened) {
    return fail_errno("openat2 in a workspace's volume");
  }
  return opened;
}

Result<std::string> read_link(int folder, const std::string& name) {
  std::string target(PATH_MAX, '\0');
  const ssize_t length = readlinkat(folder, name.c_str(), target.data(), target.size());
  if (length < 0) {
    return fail_errno("readlinkat in a workspace's volume");
  }
  return target.substr(0, static_cast<std::size_t>(length));
}

Status read_to_end(int file, const ByteSink& sink) {
  const auto buffer = std::make_unique_for_overwrite<char[]>(kReadBytes);
  while (true) {
    const ssize_t count = ::read(file, buffer.get(), kReadBytes);
    if (count == 0) {
      return {};
    }
    if (count > 0) {
      TRY_OK(sink({buffer.get(), static_cast<std::size_t>(count)}));
    } else if (errno != EINTR) {
      return fail_errno("read in a workspace's volume");
    }
  }
}

}  // namespace

Tree::Tree(const executor::Volume& volume) : volume_(&volume) {}

Result<int> Tree::open_folder(std::string_view path) {
  if (path.empty()) {
    return volume_->descriptor();
  }
  if (!folder_ || path != folder_path_) {
    TRY(folder_, open_beneath(volume_->descriptor(), std::string(path), O_RDONLY | O_DIRECTORY));
    folder_path_ = path;
  }
  return folder_.get();
}

Result<std::optional<Node>> Tree::inspect(const std::string& path) {
  TRY(const int folder, open_folder(parent_of(path)));
  const std::string name(name_of(path));
  struct stat status{};
  if (fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
    if (errno == ENOENT) {
      return std::nullopt;
    }
    return fail_errno("fstatat in a workspace's volume");
  }
  Node node{.entry = {.mode = status.st_mode & kPermissionBits,
                      .modified_ns = to_nanos(status.st_mtim.tv_sec, status.st_mtim.tv_nsec)},
            .stamp = {.inode = status.st_ino,
                      .changed_ns = to_nanos(status.st_ctim.tv_sec, status.st_ctim.tv_nsec)}};
  if (S_ISREG(status.st_mode)) {
    node.entry.content.size = status.st_size;
    node.has_other_names = status.st_nlink > 1;
  } else if (S_ISDIR(status.st_mode)) {
    node.entry.kind = FileKind::kFolder;
  } else if (S_ISLNK(status.st_mode)) {
    node.entry.kind = FileKind::kLink;
    TRY(node.entry.link_target, read_link(folder, name));
  } else {
    TRY_OK(checked(unlinkat(folder, name.c_str(), 0), "unlinkat"));
    return std::nullopt;
  }
  return node;
}

Result<std::vector<std::string>> Tree::names_in(const std::string& folder) {
  TRY(Fd opened,
      open_beneath(volume_->descriptor(), folder.empty() ? "." : folder, O_RDONLY | O_DIRECTORY));
  const auto close_listing = [](DIR* listing) { closedir(listing); };
  const std::unique_ptr<DIR, decltype(close_listing)> listing(fdopendir(opened.get()));
  if (!listing) {
    return fail_errno("fdopendir in a workspace's volume");
  }
  opened.release();
  std::vector<std::string> names;
  while (true) {
    errno = 0;
    const dirent* entry = readdir(listing.get());
    if (entry == nullptr) {
      TRY_OK(checked(errno, "readdir"));
      return names;
    }
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") {
      names.emplace_back(name);
    }
  }
}

Status Tree::read(const std::string& path, std::uint32_t mode, const ByteSink& sink) {
  const bool is_locked = (mode & S_IRUSR) == 0;
  if (is_locked) {
    TRY_OK(unlock(path, mode));
  }
  TRY(const Fd file, open_beneath(volume_->descriptor(), path, O_RDONLY | O_NONBLOCK));
  if (is_locked) {
    TRY_OK(checked(fchmod(file.get(), mode), "fchmod"));
  }
  return read_to_end(file.get(), sink);
}

Status Tree::create(const std::string& path, const Entry& entry, const ByteSource& content) {
  TRY(const int folder, open_folder(parent_of(path)));
  const std::string name(name_of(path));
  if (entry.kind == FileKind::kFile) {
    return create_file(folder, name, entry, content);
  }
  if (entry.kind == FileKind::kLink) {
    TRY_OK(checked(symlinkat(entry.link_target.c_str(), folder, name.c_str()), "symlinkat"));
  } else {
    TRY_OK(checked(mkdirat(folder, name.c_str(), S_IRWXU), "mkdirat"));
    TRY_OK(unlock(path, entry.mode));
  }
  return volume_->hand_over(folder, name.c_str());
}

Status Tree::create_file(int folder, const std::string& name, const Entry& entry,
                         const ByteSource& content) {
  TRY(const Fd file, open_beneath(folder, name, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR));
  TRY_OK(content([&](std::string_view bytes) { return write_all(file.get(), bytes); }));
  const timespec time{.tv_sec = entry.modified_ns / kNanosPerSecond,
                      .tv_nsec = entry.modified_ns % kNanosPerSecond};
  const std::array times{time, time};
  TRY_OK(checked(futimens(file.get(), times.data()), "futimens"));
  TRY_OK(checked(fchmod(file.get(), entry.mode), "fchmod"));
  return volume_->hand_over(file.get(), "");
}

Status Tree::remove(const std::string& path, FileKind kind) {
  TRY(const int folder, open_folder(parent_of(path)));
  const int flags = kind == FileKind::kFolder ? AT_REMOVEDIR : 0;
  return checked(unlinkat(folder, std::string(name_of(path)).c_str(), flags), "unlinkat");
}

Status Tree::set_mode(const std::string& path, std::uint32_t mode) {
  if (path.empty()) {
    return checked(fchmod(volume_->descriptor(), mode), "fchmod");
  }
  TRY(const int folder, open_folder(parent_of(path)));
  const std::string name(name_of(path));
  return checked(fchmodat(folder, name.c_str(), mode, AT_SYMLINK_NOFOLLOW), "fchmodat");
}

Status Tree::unlock(const std::string& path, std::uint32_t mode) {
  return set_mode(path, mode | S_IRWXU);
}

}  // namespace sandgate::workspace
