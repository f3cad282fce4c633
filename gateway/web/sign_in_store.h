// Usernames, password hashes, sessions, one-time links and the count of failed attempts.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/clock.h"
#include "common/database.h"
#include "common/pricing.h"

namespace sandgate::web {

constexpr std::size_t kTokenLength = 43;  // 256 bits.

struct Login {
  std::string user_id;
  std::string username;
  std::string password_hash;
};

struct SignInLink {
  std::string token;
  UnixMillis expires_at = 0;

  // The token is in the fragment, which browsers send to no server and so to no log.
  [[nodiscard]] std::string path() const { return "/#/join/" + token; }
};

// What attempts are counted against, such as one username from one address.
struct AttemptLimit {
  std::string subject;
  int most = 0;
};

// Steps for other transactions. A new link replaces the user's last.
Result<SignInLink> insert_link(Transaction& tx, std::string_view user_id, UnixMillis now);
// True if the user has had no password, identity or key, and so has nothing to protect yet.
Result<bool> has_never_had_a_way_in(Transaction& tx, std::string_view user_id);

// Thread-safe and cheap to make: all state is in the database.
class SignInStore {
 public:
  static constexpr Millis kLinkLifetime = 3 * kDay;
  static constexpr Millis kAttemptWindow = 15 * kMinute;

  explicit SignInStore(Database& database, const Clock& clock = system_clock())
      : database_(&database), clock_(&clock) {}

  // Compares by fold_name(). Where older usernames fold alike, only an exact one is found.
  Result<std::optional<Login>> login_named(std::string_view username);
  Result<std::optional<Login>> login_of(std::string_view user_id);
  // Ends the user's sessions and link. Fails if the password is no longer the one in `login`.
  Status change_password(const Login& login, std::string_view new_hash);

  Result<SignInLink> issue_link(std::string_view user_id);
  Result<std::string> user_of_link(std::string_view token);
  // Uses up the link, stores the login and ends the user's sessions, or does none of these.
  Status redeem_link(std::string_view token, const Login& login);

  // Makes an account whose default user has this login, and fills in `login.user_id`.
  Status sign_up(Login& login, NanoCredits credit);

  // Returns the token. Fails if the password is no longer the one in `login`.
  Result<std::string> open_session(const Login& login, Millis lifetime);
  // For a user whom the identity provider vouches for.
  Result<std::string> open_session_of(std::string_view user_id, Millis lifetime);
  Result<bool> has_identity(std::string_view user_id);
  Result<std::string> user_of_session(std::string_view token);
  Status close_session(std::string_view token);

  // Counted before the password is checked, so that parallel guesses cannot pass the limit.
  // kRateLimited, counting nothing, if any limit is used up.
  Status count_attempt(const std::vector<AttemptLimit>& limits);
  Status uncount_attempt(const std::vector<AttemptLimit>& limits);

  Status erase_user(std::string_view user_id);
  Status sweep_expired();

 private:
  Status fold_older_usernames();

  Database* database_;
  const Clock* clock_;
};

}  // namespace sandgate::web
