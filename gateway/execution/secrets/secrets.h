// Each user's named values for the environment of their code. Names and values are both sealed.
#pragma once

#include <string>
#include <vector>

#include "common/clock.h"
#include "common/result.h"
#include "executor/egress/policy.h"
#include "executor/workspace/workspaces.h"

namespace sandgate {
class Database;
class Keyring;
}  // namespace sandgate

namespace sandgate::execution {

struct Secret {
  // A shorter text turns up in output by chance, where masking would damage the output and give
  // the value away. Space at the ends does not count.
  static constexpr std::size_t kMinValueBytes = 8;

  std::string name;
  std::string value;
  UnixMillis updated_at = 0;
  // With any, code gets only the placeholder, and the egress proxy sends the value to these.
  std::vector<executor::HostRule> hosts;
  std::string placeholder;  // Filled in by the store. It stays when the value is replaced.

  [[nodiscard]] bool is_bound() const { return !hosts.empty(); }
};

std::vector<executor::BoundSecret> bound_among(const std::vector<Secret>& secrets);

// Thread-safe. No error holds a value.
class SecretStore {
 public:
  SecretStore(Database& database, Keyring& keyring) : database_(&database), keyring_(&keyring) {}

  Result<std::vector<Secret>> all_of(const std::string& user_id);  // By name.
  // None if there is no such secret.
  Result<std::vector<executor::HostRule>> hosts_of(const std::string& user_id,
                                                   const std::string& name);
  Status put(const std::string& user_id, const Secret& secret, executor::IfExists if_exists);
  Status remove(const std::string& user_id, const std::string& name);
  Status erase_user(const std::string& user_id);

 private:
  Result<std::string> name_hash(const std::string& user_id, const std::string& name);

  Database* database_;
  Keyring* keyring_;
};

}  // namespace sandgate::execution
