#include "gateway/api/responses/shown_files.h"

#include <fmt/core.h>

#include "common/config.h"
#include "common/crypto.h"
#include "common/text.h"
#include "gateway/api/responses/file_citations.h"
#include "gateway/http/budget.h"

namespace sandgate::api {
namespace {

constexpr std::int64_t kMostEmbeddedBytes = 16 * kMiB;
constexpr std::int64_t kCopiesOfEmbeddedImage = 5;  // In base64: the item, its event, the store.

}  // namespace

std::string ShownFiles::url_of(const execution::FileInfo& image) {
  if (embeds_images_ && embedded_bytes_ + image.size <= kMostEmbeddedBytes) {
    if (Result<std::string> url = data_url_of(image)) {
      embedded_bytes_ += image.size;
      return std::move(*url);
    }
  }
  return fmt::format("{}/v1/workspaces/{}/files/{}", public_url_, percent_encode(container_),
                     percent_encode(image.path, "/"));
}

Result<std::string> ShownFiles::data_url_of(const execution::FileInfo& image) {
  TRY_OK(exchange_.memory().grow(image.size * kCopiesOfEmbeddedImage));
  std::string bytes;
  const auto gather = [&](std::string_view piece) -> Status {
    if (std::ssize(bytes) + std::ssize(piece) > image.size) {
      return fail(Code::kConflict, "The picture has been replaced.");
    }
    bytes += piece;
    return {};
  };
  TRY_OK(files_.content_of({exchange_.caller().user_id, container_}, image.path)(gather));
  return fmt::format("data:{};base64,{}", image.mime, to_base64(bytes));
}

void ShownFiles::cite_next(const std::vector<execution::FileInfo>& made) {
  for (const execution::FileInfo& file : made) {
    to_cite_.push_back(file.path);
  }
}

Result<std::vector<Json>> ShownFiles::citations_for(std::string_view text) {
  if (container_.empty() || (to_cite_.empty() && !may_link_to_file(text))) {
    return std::vector<Json>();
  }
  CitableFiles citable{.container_id = container_, .made = std::exchange(to_cite_, {})};
  TRY(citable.paths, files_.paths_in({exchange_.caller().user_id, container_}));
  return file_citations(text, citable);
}

}  // namespace sandgate::api
