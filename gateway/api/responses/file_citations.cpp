#include "gateway/api/responses/file_citations.h"

#include <algorithm>
#include <optional>

#include "common/text.h"
#include "gateway/api/dialect/citations.h"
#include "gateway/execution/files/container_files.h"

namespace sandgate::api {
namespace {

using execution::kContainerFolder;

constexpr std::size_t kMostFileCitations = 100;
constexpr std::size_t kLongestLink = 1024;
constexpr std::string_view kSandboxScheme = "sandbox:";
constexpr std::string_view kAfterLink = " \t\r\n)]>\"'`*,;:!?#";

struct FileLink {
  std::string path;
  std::size_t length = 0;  // As it is written.
};

// A link may also end a sentence, but "a.csv" is no link to "a".
bool can_end_link(std::string_view rest) {
  if (rest.starts_with('.')) {
    rest.remove_prefix(1);
  }
  return rest.empty() || kAfterLink.contains(rest.front()) || rest.starts_with("。") ||
         rest.starts_with("）");
}

// A name may have spaces and brackets, so only the files that exist tell where a link ends.
std::optional<FileLink> link_at_start(std::string_view text, const std::set<std::string>& paths) {
  const std::string_view line = text.substr(0, kLongestLink);
  for (std::size_t length = std::min(line.find('\n'), line.size()); length > 0; --length) {
    if (!can_end_link(text.substr(length))) {
      continue;
    }
    const std::string written(line.substr(0, length));
    for (const std::string& path : {written, percent_decode(written).value_or(written)}) {
      if (paths.contains(path)) {
        return FileLink{path, length};
      }
    }
  }
  return std::nullopt;
}

}  // namespace

bool may_link_to_file(std::string_view text) { return text.contains(kContainerFolder); }

std::vector<Json> file_citations(std::string_view text, const CitableFiles& files) {
  std::vector<Json> citations;
  std::set<std::string> cited;
  const auto cite = [&](const std::string& path, std::size_t begin, std::size_t end) {
    cited.insert(path);
    citations.push_back(
        Json::object({{"type", "container_file_citation"},
                      {"container_id", files.container_id},
                      {"file_id", execution::container_file_id(files.container_id, path)},
                      {"filename", path.substr(path.rfind('/') + 1)},
                      {"start_index", count_characters(text.substr(0, begin))},
                      {"end_index", count_characters(text.substr(0, end))}}));
  };
  std::size_t at = text.find(kContainerFolder);
  for (std::size_t tried = 0; at != std::string_view::npos && tried < kMostFileCitations; ++tried) {
    const std::size_t name = at + kContainerFolder.size();
    if (const std::optional<FileLink> link = link_at_start(text.substr(name), files.paths)) {
      const bool has_scheme = text.substr(0, at).ends_with(kSandboxScheme);
      cite(link->path, has_scheme ? at - kSandboxScheme.size() : at, name + link->length);
    }
    at = text.find(kContainerFolder, name);
  }
  for (const std::string& path : files.made) {
    if (citations.size() < kMostFileCitations && files.paths.contains(path) &&
        !cited.contains(path)) {
      const std::size_t mention = text.find(path);
      const bool is_mentioned = mention != std::string_view::npos;
      cite(path, is_mentioned ? mention : 0, is_mentioned ? mention + path.size() : 0);
    }
  }
  return citations;
}

}  // namespace sandgate::api
