// Files on their way in and out, for every route that moves one.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "common/config.h"
#include "executor/workspace/workspaces.h"
#include "gateway/http/exchange.h"

namespace sandgate::api {

constexpr std::int64_t kDownloadMemory = 2 * kMiB;  // The most that one download keeps.

// Sends a file that nobody vouches for. It begins with the first bytes, so that a fault before
// them is still an ordinary error.
class Download {
 public:
  Download(http::Exchange& exchange, std::string path)
      : exchange_(&exchange), path_(std::move(path)) {}

  Status set_length(std::int64_t length);
  executor::ByteSink sink();
  Status finish(Status outcome);

 private:
  void begin();

  http::Exchange* exchange_;
  std::string path_;
  std::optional<std::int64_t> length_;
};

Status download_file(executor::Workspaces& workspaces, const executor::WorkspaceRef& workspace,
                     const std::string& path, http::Exchange& exchange);
// Passes an upload on, and holds memory for what the storage keeps of it meanwhile.
executor::ByteSink within_memory_budget(http::Exchange& exchange, executor::ByteSink sink);

}  // namespace sandgate::api
