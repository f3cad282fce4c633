#include "credits/records.h"

#include <fmt/core.h>

#include <limits>

#include "common/crypto.h"
#include "common/text.h"
#include "common/unicode.h"
#include "credits/default_user.h"

namespace sandgate::credits {
namespace {

// Keeps the records that `name` can mean. Where two differ beyond the case of A to Z, as "Maße" and
// "Masse" do, each is still found by its own spelling.
template <typename Record>
std::vector<Record> records_named(const std::vector<Row>& rows, Record (*from_row)(const Row&),
                                  std::string_view name) {
  const std::string folded = fold_name(name);
  std::vector<Record> alike;
  std::vector<Record> spelt_the_same;
  for (const Row& row : rows) {
    Record record = from_row(row);
    if (equals_ignoring_case(record.name, name)) {
      spelt_the_same.push_back(std::move(record));
    } else if (fold_name(record.name) == folded) {
      alike.push_back(std::move(record));
    }
  }
  return spelt_the_same.empty() ? alike : spelt_the_same;
}

Result<std::vector<User>> users_named(Transaction& transaction, std::string_view account_id,
                                      std::string_view name) {
  TRY(const auto rows,
      transaction.query("SELECT" SANDGATE_USER_COLUMNS
                        "FROM users WHERE folded_name = ?2 AND account_id = ?1 "
                        "AND deleted_at IS NULL UNION ALL SELECT" SANDGATE_USER_COLUMNS
                        "FROM users WHERE folded_name IS NULL AND account_id = ?1 "
                        "AND deleted_at IS NULL",
                        {account_id, fold_name(name)}));
  return records_named(rows, user_from_row, name);
}

Status write_user(Transaction& transaction, const User& user) {
  TRY_OK(transaction.execute(
      "INSERT INTO users (" SANDGATE_USER_COLUMNS
      ", folded_name) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)",
      {user.id, user.account_id, user.name, user.is_admin, user.is_manager, user.created_at,
       user.allowance.cap, user.allowance.period, fold_name(user.name)}));
  return {};
}

Json audit_details_of(const User& user) {
  Json details = Json::object({{"account_id", user.account_id},
                               {"name", user.name},
                               {"is_admin", user.is_admin},
                               {"is_manager", user.is_manager}});
  if (user.allowance.cap) {
    details.set("spending_cap", format_credits(*user.allowance.cap));
    details.set("cap_period", user.allowance.period);
  }
  return details;
}

Status fold_names(Transaction& transaction, Sql select_unfolded, Sql update) {
  TRY(const auto rows, transaction.query(select_unfolded));
  for (const Row& row : rows) {
    TRY_OK(transaction.execute(update, {row.text(0), fold_name(row.text(1))}));
  }
  return {};
}

}  // namespace

Result<std::string> checked_text(std::string_view text, std::string_view field,
                                 std::size_t max_bytes) {
  text = trim(text);
  if (text.size() > max_bytes) {
    return invalid_field(field, fmt::format("must be at most {} bytes long", max_bytes));
  }
  if (!is_valid_utf8(text) || has_control_character(text)) {
    return invalid_field(field, "must be UTF-8 text on one line, without control characters");
  }
  return std::string(text);
}

Result<std::string> checked_name(std::string_view name) {
  if (trim(fold_name(name)).empty()) {
    return invalid_field("name", "must not be empty");
  }
  return checked_text(name, "name", kMaxNameBytes);
}

Result<Account> insert_account(Transaction& transaction, std::string name, bool has_admin_user,
                               UnixMillis time) {
  Account account{.id = new_id("acct"),
                  .name = std::move(name),
                  .status = std::string(account_status::kActive),
                  .default_user_id = new_id("user"),
                  .created_at = time};
  TRY_OK(transaction.execute(
      "INSERT INTO accounts (id, name, folded_name, status, default_user_id, created_at) "
      "VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
      {account.id, account.name, fold_name(account.name), account.status, account.default_user_id,
       time}));
  TRY_OK(write_user(transaction, {.id = account.default_user_id,
                                  .account_id = account.id,
                                  .name = std::string(kDefaultUserName),
                                  .is_admin = has_admin_user,
                                  .is_manager = true,
                                  .created_at = time}));
  return account;
}

Result<Account> find_account(Transaction& transaction, std::string_view account,
                             bool may_be_deleted) {
  TRY(const auto by_id,
      transaction.query_one("SELECT" SANDGATE_ACCOUNT_COLUMNS
                            "FROM accounts WHERE id = ?1 AND (status <> 'deleted' OR ?2 = 1)",
                            {account, may_be_deleted}));
  if (by_id) {
    return account_from_row(*by_id);
  }
  TRY(const auto rows,
      transaction.query("SELECT" SANDGATE_ACCOUNT_COLUMNS
                        "FROM accounts WHERE (folded_name = ?1 OR folded_name IS NULL) "
                        "AND status <> 'deleted'",
                        {fold_name(account)}));
  std::vector<Account> named = records_named(rows, account_from_row, account);
  const std::string_view shown = utf8_head(account, kMaxNameBytes);
  if (named.empty()) {
    return fail(Code::kNotFound, fmt::format("There is no account \"{}\".", shown),
                "account_not_found");
  }
  if (named.size() > 1) {
    return fail(Code::kConflict,
                fmt::format("Several accounts are named \"{}\". Give an id, such as {} or {}.",
                            shown, named[0].id, named[1].id),
                "ambiguous_account");
  }
  return std::move(named.front());
}

Failure no_such_user() {
  return fail(Code::kNotFound, "There is no user with this id.", "user_not_found");
}

Result<User> find_user(Transaction& transaction, std::string_view user_id) {
  TRY(const auto row, transaction.query_one("SELECT" SANDGATE_USER_COLUMNS
                                            "FROM users WHERE id = ?1 AND deleted_at IS NULL",
                                            {user_id}));
  if (!row) {
    return no_such_user();
  }
  return user_from_row(*row);
}

Result<User> find_user_of(Transaction& transaction, const Account& account, std::string_view user) {
  if (Result<User> by_id = find_user(transaction, user);
      by_id || by_id.error().code != Code::kNotFound) {
    if (by_id && by_id->account_id != account.id) {
      return invalid_field("user_id", "is a user of another account");
    }
    return by_id;
  }
  TRY(std::vector<User> named, users_named(transaction, account.id, user));
  const std::string_view shown = utf8_head(user, kMaxNameBytes);
  if (named.empty()) {
    return fail(Code::kNotFound, fmt::format("This account has no user \"{}\".", shown),
                "user_not_found");
  }
  if (named.size() > 1) {
    return fail(Code::kConflict,
                fmt::format("Several users are named \"{}\". Give an id, such as {} or {}.", shown,
                            named[0].id, named[1].id),
                "ambiguous_user");
  }
  return std::move(named.front());
}

Result<bool> has_user_named(Transaction& transaction, std::string_view account_id,
                            std::string_view name) {
  TRY(const std::vector<User> named, users_named(transaction, account_id, name));
  return !named.empty();
}

Result<User> insert_user(Transaction& transaction, const Actor& actor, std::string_view account_id,
                         std::string name, UserRoles roles, Allowance allowance, UnixMillis time) {
  TRY(const std::vector<User> named, users_named(transaction, account_id, name));
  if (!named.empty()) {
    return fail(Code::kConflict,
                fmt::format("This account already has a user named \"{}\".", named.front().name),
                "name_taken");
  }
  User user{.id = new_id("user"),
            .account_id = std::string(account_id),
            .name = std::move(name),
            .is_admin = roles.is_admin,
            .is_manager = roles.is_manager,
            .created_at = time,
            .allowance = std::move(allowance)};
  TRY_OK(write_user(transaction, user));
  TRY_OK(append_audit(transaction, time, actor, "user.create", user.id, audit_details_of(user)));
  return user;
}

Status save_user(Transaction& transaction, const Actor& actor, const User& user, UnixMillis time) {
  TRY_OK(check_cap_period(user.allowance.period, "cap_period"));
  TRY_OK(transaction.execute(
      "UPDATE users SET is_admin = ?2, is_manager = ?3, spending_cap = ?4, cap_period = ?5 WHERE "
      "id = ?1",
      {user.id, user.is_admin, user.is_manager, user.allowance.cap, user.allowance.period}));
  return append_audit(transaction, time, actor, "user.update", user.id, audit_details_of(user));
}

Status fold_stored_names(Transaction& transaction) {
  TRY_OK(fold_names(transaction, "SELECT id, name FROM accounts WHERE folded_name IS NULL",
                    "UPDATE accounts SET folded_name = ?2 WHERE id = ?1"));
  return fold_names(transaction, "SELECT id, name FROM users WHERE folded_name IS NULL",
                    "UPDATE users SET folded_name = ?2 WHERE id = ?1");
}

Account account_from_row(const Row& row) {
  return {.id = row.text(0),
          .name = row.text(1),
          .status = row.text(2),
          .default_user_id = row.text(3),
          .balance = row.integer(4),
          .held = row.integer(5),
          .low_balance = row.optional_integer(6),
          .created_at = row.integer(7),
          .for_new_members = {row.optional_integer(8), row.text(9)},
          .owed = row.integer(10)};
}

User user_from_row(const Row& row) {
  return {.id = row.text(0),
          .account_id = row.text(1),
          .name = row.text(2),
          .is_admin = row.integer(3) != 0,
          .is_manager = row.integer(4) != 0,
          .created_at = row.integer(5),
          .allowance = {row.optional_integer(6), row.text(7)}};
}

Status check_account_status(std::string_view status) {
  if (status == account_status::kActive) {
    return {};
  }
  if (status == account_status::kSuspended) {
    return fail(Code::kForbidden, "This account is suspended. Ask your administrator.",
                "account_suspended");
  }
  return fail(Code::kUnauthenticated, "This account was deleted.", "account_deleted");
}

Status check_key_state(bool is_revoked, std::optional<UnixMillis> expires_at, UnixMillis now) {
  if (is_revoked) {
    return fail(Code::kUnauthenticated, "This API key was revoked.", "invalid_api_key");
  }
  if (expires_at && now >= *expires_at) {
    return fail(Code::kUnauthenticated,
                fmt::format("This API key expired at {}.", format_time(*expires_at)),
                "invalid_api_key");
  }
  return {};
}

Status append_audit(Transaction& transaction, UnixMillis time, const Actor& actor,
                    std::string_view action, std::string_view target, const Json& details) {
  TRY_OK(transaction.execute(
      "INSERT INTO audit_log (number, created_at, actor, action, target, details) "
      "VALUES ((SELECT COALESCE(MAX(number), 0) + 1 FROM audit_log), ?1, ?2, ?3, ?4, ?5)",
      {time, actor.name, action, target, details.is_null() ? "{}" : details.dump()}));
  return {};
}

Result<std::int64_t> number_before(const PageRequest& page) {
  if (page.after.empty()) {
    return std::numeric_limits<std::int64_t>::max();
  }
  if (const auto number = parse_int(page.after)) {
    return *number;
  }
  return invalid_field("after", "must be the `next` of the page before");
}

}  // namespace sandgate::credits
