// What servers share about sessions: which sandbox is the newest of each. A server that finds
// another named there has stale variables, or a session that was deleted elsewhere.
#pragma once

#include <compare>
#include <optional>
#include <set>
#include <string>

#include "common/clock.h"
#include "common/database.h"
#include "common/keyring.h"

namespace sandgate::execution {

struct SessionKey {
  std::string user_id;
  std::string workspace;
  std::string name;

  auto operator<=>(const SessionKey&) const = default;
};

// Thread-safe.
class SessionRecords {
 public:
  SessionRecords(Database& database, Keyring& keyring);

  Result<std::optional<std::string>> instance_of(const SessionKey& key);
  // Names a sandbox of this server as the newest.
  Status record(const SessionKey& key, const std::string& instance);
  // Those of this server's that are still the newest, among the ones recorded at `since` or later.
  Result<std::set<std::string>> own_instances(UnixMillis since);

  // The key has a workspace, a name or neither. What it leaves empty stands for any.
  Status remove(const SessionKey& key);
  Status remove_older_than(UnixMillis time);

 private:
  // Empty for an empty text.
  Result<std::string> hash_of(const std::string& user_id, const std::string& text);

  Database& database_;
  Keyring& keyring_;
  const std::string holder_;
};

}  // namespace sandgate::execution
