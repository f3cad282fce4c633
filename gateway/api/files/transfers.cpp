#include "gateway/api/files/transfers.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/text.h"
#include "gateway/execution/mime.h"
#include "gateway/http/budget.h"

namespace sandgate::api {
namespace {

constexpr std::int64_t kUploadMemory = 10 * kMiB;  // With one part on its way to S3.

std::string disposition(std::string_view how, std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  std::string ascii(name);
  const auto is_unsafe = [](unsigned char c) {
    return c < ' ' || c > '~' || c == '"' || c == '\\' || c == '%';
  };
  std::replace_if(ascii.begin(), ascii.end(), is_unsafe, '_');
  return fmt::format("{}; filename=\"{}\"; filename*=UTF-8''{}", how, ascii, percent_encode(name));
}

}  // namespace

Status Download::set_length(std::int64_t length) {
  length_ = length;
  return exchange_->memory().grow(std::min(length, kDownloadMemory));
}

executor::ByteSink Download::sink() {
  return [this](std::string_view bytes) -> Status {
    begin();
    if (exchange_->method() == "HEAD" || !exchange_->write(bytes)) {
      return fail(Code::kCancelled, "The client left during a download.");
    }
    return {};
  };
}

Status Download::finish(Status outcome) {
  if (!outcome && !(exchange_->has_replied() && exchange_->method() == "HEAD")) {
    return outcome;
  }
  begin();
  return {};
}

void Download::begin() {
  if (exchange_->has_replied()) {
    return;
  }
  const std::string_view mime = execution::inert_mime_of(path_);
  exchange_->set_header(
      "Content-Disposition",
      disposition(execution::is_plain_image(mime) ? "inline" : "attachment", path_));
  exchange_->set_header("Content-Security-Policy", "default-src 'none'; sandbox");
  exchange_->set_header("X-Content-Type-Options", "nosniff");
  exchange_->set_header("Cross-Origin-Resource-Policy", "same-origin");
  exchange_->begin_stream(mime, length_);
}

Status download_file(executor::Workspaces& workspaces, const executor::WorkspaceRef& workspace,
                     const std::string& path, http::Exchange& exchange) {
  Download reply(exchange, path);
  const auto on_found = [&reply](const executor::WorkspaceFile& file) {
    return reply.set_length(file.size);
  };
  return reply.finish(workspaces.read(workspace, path, on_found, reply.sink()));
}

executor::ByteSink within_memory_budget(http::Exchange& exchange, executor::ByteSink sink) {
  return [&exchange, sink = std::move(sink),
          counted = std::int64_t{0}](std::string_view piece) mutable -> Status {
    if (counted < kUploadMemory) {
      counted += std::ssize(piece);
      TRY_OK(exchange.memory().grow(std::ssize(piece)));
    }
    return sink(piece);
  };
}

}  // namespace sandgate::api
