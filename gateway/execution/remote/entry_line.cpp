#include "gateway/execution/remote/entry_line.h"

#include <fmt/core.h>

#include <climits>

#include "common/crypto.h"
#include "common/text.h"
#include "gateway/execution/remote/fault.h"

namespace sandgate::remote {
namespace {

constexpr std::string_view kKindLetters = "fdl";  // In the order of FileKind.
constexpr std::size_t kWordsOfLine = 6;
constexpr std::int64_t kLargestMode = 0777;
constexpr std::int64_t kLargestSize = std::int64_t{1} << 50;

}  // namespace

Result<executor::WorkspaceFile> parse_entry_line(std::string_view line) {
  const Failure malformed = service_fault("sent a list of files that cannot be read");
  const std::vector<std::string_view> words = split(line, ' ');
  if (words.size() != kWordsOfLine || words[0].size() != 1 || !kKindLetters.contains(words[0])) {
    return malformed;
  }
  const auto kind = static_cast<executor::FileKind>(kKindLetters.find(words[0]));
  const std::int64_t mode = parse_int(words[1]).value_or(-1);
  const std::optional<std::int64_t> time = parse_int(words[2]);
  const std::int64_t size = parse_int(words[3]).value_or(-1);
  const std::int64_t most = kind == executor::FileKind::kFile ? kLargestSize : PATH_MAX;
  std::optional<std::string> path = from_hex(words[4]);
  if (mode < 0 || mode > kLargestMode || !time || size < 0 || size > most || !path ||
      path->empty()) {
    return malformed;
  }
  return executor::WorkspaceFile{.path = std::move(*path),
                                 .kind = kind,
                                 .size = size,
                                 .mode = static_cast<std::uint32_t>(mode),
                                 .modified_at = *time};
}

std::string entry_line(char kind, const executor::WorkspaceFile& file, std::size_t size) {
  return fmt::format("{} {} {} {} {} 0\n", kind, file.mode, file.modified_at, size,
                     to_hex(file.path));
}

char kind_letter(executor::FileKind kind) { return kKindLetters[static_cast<std::size_t>(kind)]; }

}  // namespace sandgate::remote
