#include "executor/kernel_files.h"

#include <fcntl.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "common/fd.h"
#include "common/text.h"

namespace sandgate::executor {
namespace {

constexpr std::size_t kChunkBytes = 4096;

}  // namespace

std::string read_kernel_file(int parent, const std::string& path, std::size_t max_bytes) {
  const Fd file(openat(parent, path.c_str(), O_RDONLY | O_CLOEXEC));
  return file ? read_all(file.get(), max_bytes).value_or("") : "";
}

std::int64_t count_lines(int parent, const std::string& path) {
  const Fd file(openat(parent, path.c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, kChunkBytes> chunk{};
  std::int64_t lines = 0;
  for (ssize_t size = 0; (size = read(file.get(), chunk.data(), chunk.size())) > 0;) {
    lines += std::count(chunk.begin(), chunk.begin() + size, '\n');
  }
  return lines;
}

std::string read_link(int parent, const std::string& path) {
  std::array<char, PATH_MAX> target{};
  return readlinkat(parent, path.c_str(), target.data(), target.size() - 1) > 0 ? target.data()
                                                                                : "";
}

std::int64_t bytes_used_in(int folder) {
  struct statfs space{};
  if (fstatfs(folder, &space) != 0) {
    return 0;
  }
  return static_cast<std::int64_t>(space.f_blocks - space.f_bfree) * space.f_bsize;
}

std::int64_t number_after(std::string_view text, std::string_view key) {
  for (const std::string_view line : split(text, '\n')) {
    if (line.starts_with(key)) {
      const std::string_view rest = trim(line.substr(key.size()));
      return parse_int(rest.substr(0, rest.find(' '))).value_or(0);
    }
  }
  return 0;
}

}  // namespace sandgate::executor
