// Accounts, their users, and the audit log. An account owns a balance; all else belongs to a user.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/caller.h"
#include "common/clock.h"
#include "common/json.h"
#include "common/pricing.h"
#include "credits/allowance.h"
#include "credits/page.h"

namespace sandgate {
class Database;
}

namespace sandgate::credits {

// Who did something, for the audit log.
struct Actor {
  static Actor of(const Caller& caller);  // "admin-key", or the id of the key or else the user.
  static Actor command_line() { return {"cli"}; }
  static Actor server() { return {"server"}; }
  std::string name;
};

// The owner, for Database::report(), of the reports that administrators ask for. They do not wait
// behind those of the account that they look at.
constexpr const char* kAdminReports = "admin";

struct Account {
  std::string id;
  std::string name;
  std::string status;  // "active", "suspended" or "deleted"
  std::string default_user_id;
  NanoCredits balance = 0;
  NanoCredits held = 0;
  std::optional<NanoCredits> low_balance;  // Below this, the webhook is called.
  UnixMillis created_at = 0;
  Allowance for_new_members;
  NanoCredits owed = 0;  // It was spent, and then its payment was taken back.
};

struct User {
  std::string id;
  std::string account_id;
  std::string name;
  bool is_admin = false;    // Once signed in. An API key never has admin rights.
  bool is_manager = false;  // Handles the account's members, and sees what they spend.
  UnixMillis created_at = 0;
  Allowance allowance;
  NanoCredits spent = 0;  // In the allowance's current period. Only Accounts fills it in.
};

struct UserRoles {
  bool is_admin = false;
  bool is_manager = false;
};

struct AccountChange {
  std::optional<std::string> name;
  std::optional<bool> is_suspended;
  std::optional<std::optional<NanoCredits>> low_balance;
  std::optional<Allowance> for_new_members;
};

// Thread-safe and cheap to make: all state is in the database, so commands can use it too. Each
// change is written together with its audit event. What is deleted is kNotFound.
class Accounts {
 public:
  explicit Accounts(Database& database, const Clock& clock = system_clock())
      : database_(&database), clock_(&clock) {}

  // Makes its default user too. Wherever an `account` is asked for, its id or its name will do.
  Result<Account> create(const Actor& actor, std::string_view name);
  Result<Account> get(std::string_view account);
  Result<Page<Account>> list(const PageRequest& page);
  Result<Account> change(const Actor& actor, std::string_view account, const AccountChange& change);
  // Deletes its users and keys and writes off its balance. The journal keeps its entries.
  Status remove(const Actor& actor, std::string_view account);
  // The account that the first start made; its default user is an admin. It cannot be deleted.
  Result<Account> owner();

  // A name is unique within its account, as fold_name() compares names. `edit` may change the
  // allowance that the account gives new members.
  Result<User> create_user(const Actor& actor, std::string_view account, std::string_view name,
                           UserRoles roles, const std::function<Status(Allowance&)>& edit = {});
  // `edit` runs inside the transaction, and may change is_manager and the allowance.
  Result<User> change_user(const Actor& actor, std::string_view user_id,
                           const std::function<Status(User&)>& edit);
  // Their spending is summed only if they have an allowance.
  Result<User> get_user(std::string_view user_id);
  Result<Page<User>> list_users(std::string_view account, const PageRequest& page,
                                const std::string& asker = kAdminReports);
  // Revokes the user's keys. A default user that a person has named is replaced by a new one.
  Status remove_user(const Actor& actor, std::string_view user_id);

  // kForbidden unless the caller manages their account, and has no key with limits.
  Status check_is_manager(const Caller& caller);
  // The same, and gives a user of that account who is no admin of the server.
  Result<User> member_for_manager(const Caller& manager, std::string_view user_id);

  // Deleted users whose stored content is still to be erased, which the server does.
  Result<std::vector<std::string>> users_to_erase();
  Status mark_erased(std::string_view user_id);

  // kUnauthenticated if the user is gone, kForbidden if the account is suspended.
  Result<Caller> caller_for_user(std::string_view user_id);

  // `action` is like "provider_key.set". The details must hold no secret.
  Status audit(const Actor& actor, std::string_view action, std::string_view target,
               const Json& details = {});

 private:
  Database* database_;
  const Clock* clock_;
};

}  // namespace sandgate::credits
