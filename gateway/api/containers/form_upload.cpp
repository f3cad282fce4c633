#include "gateway/api/containers/form_upload.h"

#include <utility>

#include "common/text.h"
#include "gateway/api/files/transfers.h"
#include "gateway/execution/mime.h"

namespace sandgate::api {
namespace {

constexpr std::size_t kSignatureBytes = 16;
constexpr std::size_t kLongestMime = 255;
constexpr std::string_view kUnknownMime = "application/octet-stream";

}  // namespace

execution::IncomingFile FormUpload::file() {
  const auto read = [this](const executor::ByteSink& sink) -> Status {
    const auto open_part = [&](const http::FormPart& part) -> Result<http::PartSink> {
      if (part.name != "file") {
        return http::PartSink();
      }
      if (std::exchange(has_file_, true)) {
        return invalid_field("file", "may be sent only once: upload each file by itself");
      }
      return within_memory_budget(exchange_, [this, &sink](std::string_view bytes) {
        first_bytes_ += bytes.substr(0, kSignatureBytes - first_bytes_.size());
        return sink(bytes);
      });
    };
    TRY(form_, http::read_form(exchange_, open_part));
    return {};
  };
  return {.most_bytes = parse_int(exchange_.header("Content-Length")), .content = read};
}

std::string FormUpload::filename() const {
  return execution::plain_filename(form_.find("file")->filename.value_or(""));
}

// The content decides first, since providers refuse a picture that is not of its stated type.
std::string FormUpload::mime() const {
  if (const std::string_view found = execution::mime_by_signature(first_bytes_); !found.empty()) {
    return std::string(found);
  }
  const std::string_view header = form_.find("file")->content_type;
  std::string sent = to_lower(trim(header.substr(0, header.find(';'))));
  const bool is_usable = sent.contains('/') && sent.size() <= kLongestMime && is_valid_utf8(sent) &&
                         sent != kUnknownMime;
  return is_usable ? sent : std::string(execution::mime_of(filename()));
}

}  // namespace sandgate::api
