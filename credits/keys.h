// API keys and their limits. Only the hash of a secret is stored.
#pragma once

#include <functional>

#include "common/database.h"
#include "credits/accounts.h"

namespace sandgate::credits {

struct KeySettings {
  std::string name;
  std::optional<UnixMillis> expires_at;
  std::optional<NanoCredits> spending_cap;
  std::string cap_period{cap_period::kLifetime};
  std::vector<std::string> allowed_models;
  RateLimits rate_limits;
  Tags tags;  // A request can add to them, and replace them.

  [[nodiscard]] bool has_limits() const;
  [[nodiscard]] Json to_json() const;
};

struct Key {
  std::string id;
  std::string account_id;
  std::string user_id;
  std::string made_by;  // The key that made it, and whose revocation ends it. Else empty.
  std::string hint;     // The ends of the secret, to tell keys apart.
  UnixMillis created_at = 0;
  std::optional<UnixMillis> revoked_at;
  KeySettings settings;
  NanoCredits spent = 0;                  // In the current cap period.
  std::string secret;                     // Set only by issue() and rotate().
  std::vector<std::string> also_revoked;  // Set only by revoke().
};

// Thread-safe and cheap to make. Given `of_user`, other users' keys are kNotFound.
class Keys {
 public:
  using Edit = std::function<Status(KeySettings&)>;

  explicit Keys(Database& database, const Clock& clock = system_clock())
      : database_(&database), clock_(&clock) {}

  // `user` is an id or a name. If it is empty, the key gets a new user, so that it shares no files
  // or secrets with another key.
  Result<Key> issue(const Actor& actor, std::string_view account, std::string_view user,
                    const KeySettings& settings);
  // What users do for themselves, here and by rotating, is limited for each day.
  Result<Key> issue_own(const Caller& caller, const KeySettings& settings);
  Result<Key> get(std::string_view key_id);
  Result<Page<Key>> list(std::string_view account, std::string_view of_user,
                         const PageRequest& page);
  // `edit` runs inside the transaction.
  Result<Key> change(const Actor& actor, std::string_view key_id, const Edit& edit);
  // Replaces the secret. The id, the limits, what was spent and the keys that it made stay.
  Result<Key> rotate(const Actor& actor, std::string_view key_id);
  // A key may rotate only keys that end with it. Otherwise it could keep a secret that outlives it.
  Result<Key> rotate_own(const Caller& caller, std::string_view key_id);
  // Also revokes the keys that it made, and theirs.
  Result<Key> revoke(const Actor& actor, std::string_view key_id, std::string_view of_user = {});

  // kUnauthenticated if the key is gone or expired, kForbidden if the account is suspended.
  Result<Caller> authenticate(std::string_view secret);

 private:
  Database* database_;
  const Clock* clock_;
};

// Steps for other stores' transactions.
Result<Key> insert_key(Transaction& transaction, const Actor& actor, const User& user,
                       const KeySettings& settings, UnixMillis now, std::string made_by = {});
Result<NanoCredits> spent_in_period(Transaction& transaction, std::string_view account_id,
                                    std::string_view key_id, std::string_view period,
                                    UnixMillis now);

}  // namespace sandgate::credits
