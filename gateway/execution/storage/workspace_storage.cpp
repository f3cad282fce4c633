#include "gateway/execution/storage/workspace_storage.h"

#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>

#include "common/crypto.h"
#include "common/log.h"
#include "gateway/execution/storage/pack_store.h"
#include "gateway/execution/storage/transfer.h"

namespace sandgate::storage {
namespace {

// The same after a restart, so that a node that was killed need not wait for its own leases. The
// data folder's lock keeps a second server from having the same name.
std::string stable_node_name(const std::string& data_folder) {
  constexpr std::size_t kNameBytes = 12;
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), host.size() - 1);
  std::array<char, PATH_MAX> absolute{};
  const std::string folder =
      realpath(data_folder.c_str(), absolute.data()) != nullptr ? absolute.data() : data_folder;
  return to_hex(blake2b(std::string(host.data()) + ":" + folder).substr(0, kNameBytes));
}

Result<std::string> account_of(Database& database, const std::string& user_id) {
  TRY(const auto row, database.read([&](Transaction& transaction) {
    return transaction.query_one("SELECT account_id FROM users WHERE id = ?1 AND erased_at IS NULL",
                                 {user_id});
  }));
  if (!row) {
    return fail(Code::kNotFound, "This user was deleted.", "user_not_found");
  }
  return row->text(0);
}

}  // namespace

Settings Settings::read(const Config& config) {
  Settings settings{.workspaces = workspace::read_options(config.section("workspaces")),
                    .s3 = S3Settings::read(config)};
  if (const Status valid = settings.s3.check(); !valid) {
    // The message begins with the name of the field, which reject() adds by itself.
    const Error& fault = valid.error();
    config.section("storage").reject(fault.field,
                                     fault.message.substr(fault.message.find(' ') + 1));
  }
  return settings;
}

Result<std::unique_ptr<WorkspaceStorage>> WorkspaceStorage::open(
    const Settings& settings, const Site& site, Database& database, Keyring& keyring,
    executor::VolumeSource& volumes, DiskSpace& data_disk) {
  TRY(const PackHome home, claim_home(database, site));
  std::unique_ptr<WorkspaceStorage> storage(new WorkspaceStorage(database, site));
  DiskSpace* disk = home.in_bucket ? nullptr : &data_disk;
  TRY(storage->blobs_, open_pack_store(settings.s3, home.bucket_folder, site.data_folder, disk));
  if (home.in_bucket) {
    TRY_OK(move_packs_to_bucket(database, site.data_folder, *storage->blobs_));
  }
  workspace::Options options = settings.workspaces;
  options.store.node = stable_node_name(site.data_folder);
  storage->workspaces_ = workspace::make_workspaces(
      {.database = &database,
       .keyring = &keyring,
       .blobs = storage->blobs_.get(),
       .volumes = &volumes,
       .disk = disk,
       .account_of =
           [&database](const std::string& user_id) { return account_of(database, user_id); }},
      options);
  return storage;
}

WorkspaceStorage::~WorkspaceStorage() {
  workspaces_.reset();  // Their chores must have ended before another server may use the packs.
  if (!release_home(database_, site_)) {
    log::warn("data_folder_claim_left_to_expire");
  }
}

}  // namespace sandgate::storage
