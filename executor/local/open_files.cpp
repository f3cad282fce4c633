#include "executor/local/open_files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <string>
#include <string_view>

#include "common/text.h"
#include "executor/kernel_files.h"
#include "executor/wire.h"

namespace sandgate::executor {
namespace {

constexpr std::size_t kMaxMapsBytes = std::size_t{4} << 20;

// A line is "7f00-7f01 rw-s 00000000 00:2f 12   /path".
void add_shared_mappings(std::string_view maps, dev_t device, std::set<std::uint64_t>& inodes) {
  const std::string mark = fmt::format(" {:02x}:{:02x} ", major(device), minor(device));
  for (std::size_t at = maps.find(mark); at != std::string_view::npos;
       at = maps.find(mark, at + 1)) {
    const std::size_t line = maps.rfind('\n', at) + 1;
    const std::string_view rest = maps.substr(at + mark.size());
    if (maps.substr(line, at - line).contains("s ")) {
      inodes.insert(
          static_cast<std::uint64_t>(parse_int(rest.substr(0, rest.find(' '))).value_or(0)));
    }
  }
}

void add_descriptors(const Fd& proc, const std::string& folder, dev_t device,
                     std::set<std::uint64_t>& inodes) {
  // The mode of a descriptor's link tells how it was opened.
  constexpr mode_t kReadAndWrite = S_IRUSR | S_IWUSR;
  for (const std::string& number : list_folder(proc.get(), folder)) {
    const std::string path = folder + number;
    struct stat file{};
    struct stat link{};
    if (fstatat(proc.get(), path.c_str(), &file, 0) == 0 && file.st_dev == device &&
        fstatat(proc.get(), path.c_str(), &link, AT_SYMLINK_NOFOLLOW) == 0 &&
        (link.st_mode & kReadAndWrite) == kReadAndWrite) {
      inodes.insert(file.st_ino);
    }
  }
}

}  // namespace

std::set<std::uint64_t> find_files_open_for_writing(const Fd& proc, int folder) {
  std::set<std::uint64_t> inodes;
  struct stat top{};
  if (bytes_used_in(folder) == 0 || fstat(folder, &top) != 0) {
    return inodes;
  }
  for (const std::string& pid : list_folder(proc.get(), ".")) {
    if (parse_int(pid).value_or(0) > 1) {
      const std::string maps = read_kernel_file(proc.get(), pid + "/maps", kMaxMapsBytes);
      add_shared_mappings(maps, top.st_dev, inodes);
      add_descriptors(proc, pid + "/fd/", top.st_dev, inodes);
    }
  }
  return inodes;
}

}  // namespace sandgate::executor
