#include "gateway/execution/sessions/session_records.h"

#include <vector>

#include "common/crypto.h"

namespace sandgate::execution {

SessionRecords::SessionRecords(Database& database, Keyring& keyring)
    : database_(database), keyring_(keyring), holder_(new_id("holder")) {}

// Not by the user's key: asking for that would make one, also for a user who is being erased.
Result<std::string> SessionRecords::hash_of(const std::string& user_id, const std::string& text) {
  if (text.empty()) {
    return text;
  }
  TRY(const SecretKey key, keyring_.key_of(kInstallationOwner));
  return keyed_hash(key.derive("sessions/names/" + user_id), text);
}

Result<std::optional<std::string>> SessionRecords::instance_of(const SessionKey& key) {
  TRY(const std::string workspace, hash_of(key.user_id, key.workspace));
  TRY(const std::string name, hash_of(key.user_id, key.name));
  TRY(const std::optional<Row> row, database_.read([&](Transaction& tx) {
    return tx.query_one(
        "SELECT instance FROM sandbox_sessions "
        "WHERE user_id = ?1 AND workspace_hash = ?2 AND name_hash = ?3",
        {key.user_id, Blob{workspace}, Blob{name}});
  }));
  return row ? std::optional(row->text(0)) : std::nullopt;
}

Status SessionRecords::record(const SessionKey& key, const std::string& instance) {
  TRY(const std::string workspace, hash_of(key.user_id, key.workspace));
  TRY(const std::string name, hash_of(key.user_id, key.name));
  const UnixMillis now = system_clock().now();
  const auto put = [&](Transaction& tx) {
    return tx.execute(
        "INSERT INTO sandbox_sessions (user_id, workspace_hash, name_hash, holder, instance, "
        "started_at) VALUES (?1, ?2, ?3, ?4, ?5, ?6) "
        "ON CONFLICT (user_id, workspace_hash, name_hash) "
        "DO UPDATE SET holder = ?4, instance = ?5, started_at = ?6",
        {key.user_id, Blob{workspace}, Blob{name}, holder_, instance, now});
  };
  // The charge of the first cell syncs it.
  TRY_OK(database_.write(put, Durability::kLazy));
  return {};
}

Result<std::set<std::string>> SessionRecords::own_instances(UnixMillis since) {
  TRY(const std::vector<Row> rows, database_.read([&](Transaction& tx) {
    return tx.query("SELECT instance FROM sandbox_sessions WHERE holder = ?1 AND started_at >= ?2",
                    {holder_, since});
  }));
  std::set<std::string> instances;
  for (const Row& row : rows) {
    instances.insert(row.text(0));
  }
  return instances;
}

Status SessionRecords::remove(const SessionKey& key) {
  TRY(const std::string workspace, hash_of(key.user_id, key.workspace));
  TRY(const std::string name, hash_of(key.user_id, key.name));
  TRY_OK(database_.write([&](Transaction& tx) {
    if (!workspace.empty()) {
      return tx.execute("DELETE FROM sandbox_sessions WHERE user_id = ?1 AND workspace_hash = ?2",
                        {key.user_id, Blob{workspace}});
    }
    if (!name.empty()) {
      return tx.execute("DELETE FROM sandbox_sessions WHERE user_id = ?1 AND name_hash = ?2",
                        {key.user_id, Blob{name}});
    }
    return tx.execute("DELETE FROM sandbox_sessions WHERE user_id = ?1", {key.user_id});
  }));
  return {};
}

Status SessionRecords::remove_older_than(UnixMillis time) {
  const auto remove_old = [&](Transaction& tx) {
    return tx.execute("DELETE FROM sandbox_sessions WHERE started_at < ?1", {time});
  };
  TRY_OK(database_.write(remove_old, Durability::kLazy));
  return {};
}

}  // namespace sandgate::execution
