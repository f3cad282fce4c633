// Puts workspaces together from their parts.
#pragma once

#include "common/config.h"
#include "executor/workspace/blob_store.h"
#include "executor/workspace/manifest_store.h"

namespace sandgate {
class DiskSpace;
class Keyring;
namespace executor {
class VolumeSource;
}
}  // namespace sandgate

namespace sandgate::workspace {

struct Options {
  StoreOptions store;
  Usage quota = {.bytes = 1024 * kMiB, .entries = 100'000};  // Of one workspace.
  Millis writer_wait = 60 * kSecond;
  std::int64_t transfers_per_user = 16;  // Uploads and imports at once.
  std::int64_t manifest_cache_bytes = 256 * kMiB;
  std::int64_t warm_bytes = 2048 * kMiB;  // For all volumes together.
  Millis warm_idle = 5 * kMinute;
  Millis warm_wait = 10 * kSecond;
};

// Reads the section [workspaces]. The node's name is left to the caller.
Options read_options(const ConfigSection& section);

// All that it points to must outlive the workspaces.
struct Dependencies {
  Database* database = nullptr;
  Keyring* keyring = nullptr;
  BlobStore* blobs = nullptr;
  executor::VolumeSource* volumes = nullptr;
  DiskSpace* disk = nullptr;  // The one that holds the blobs; null if they are in a bucket.
  // Whose share of this node a user takes. It fails for a user whose data was erased.
  std::function<Result<std::string>(const std::string& user_id)> account_of;
};

std::unique_ptr<executor::Workspaces> make_workspaces(const Dependencies& dependencies,
                                                      const Options& options);

}  // namespace sandgate::workspace
