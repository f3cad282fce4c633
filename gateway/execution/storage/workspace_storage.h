// Opens the workspaces on the place that keeps their packs: the data folder, or a bucket.
#pragma once

#include <memory>

#include "executor/workspace/setup.h"
#include "gateway/execution/storage/pack_home.h"
#include "gateway/execution/storage/s3_client.h"

namespace sandgate::storage {

// The [workspaces] and [storage] sections; config/sandgate.toml explains each setting.
struct Settings {
  static Settings read(const Config& config);

  workspace::Options workspaces;
  S3Settings s3;
};

// Holds this server's claim on the packs for as long as it lives.
class WorkspaceStorage {
 public:
  static Result<std::unique_ptr<WorkspaceStorage>> open(const Settings& settings, const Site& site,
                                                        Database& database, Keyring& keyring,
                                                        executor::VolumeSource& volumes,
                                                        DiskSpace& data_disk);
  ~WorkspaceStorage();

  [[nodiscard]] executor::Workspaces& workspaces() { return *workspaces_; }

 private:
  WorkspaceStorage(Database& database, Site site) : database_(database), site_(std::move(site)) {}

  Database& database_;
  Site site_;
  std::unique_ptr<workspace::BlobStore> blobs_;
  std::unique_ptr<executor::Workspaces> workspaces_;
};

}  // namespace sandgate::storage
