// Steps that the stores of this folder share inside their transactions.
#pragma once

#include "common/database.h"
#include "credits/accounts.h"

namespace sandgate::credits {

// These names are stored.
namespace account_status {
constexpr std::string_view kActive = "active";
constexpr std::string_view kSuspended = "suspended";
constexpr std::string_view kDeleted = "deleted";
}  // namespace account_status

constexpr std::size_t kMaxNameBytes = 200;
constexpr std::size_t kMaxReasonBytes = 1000;

// Text that is shown in tables: UTF-8 on one line. Returns it trimmed.
Result<std::string> checked_text(std::string_view text, std::string_view field,
                                 std::size_t max_bytes);
// The same, and not empty.
Result<std::string> checked_name(std::string_view name);

Result<Account> insert_account(Transaction& transaction, std::string name, bool has_admin_user,
                               UnixMillis time);
// By id, or else by name as fold_name() compares names. kConflict if that leaves several.
Result<Account> find_account(Transaction& transaction, std::string_view account,
                             bool may_be_deleted = false);
Failure no_such_user();
Result<User> find_user(Transaction& transaction, std::string_view user_id);
// By id, or else by name within the account.
Result<User> find_user_of(Transaction& transaction, const Account& account, std::string_view user);
Result<bool> has_user_named(Transaction& transaction, std::string_view account_id,
                            std::string_view name);
// Adds the user and its audit event. kConflict if the name is taken.
Result<User> insert_user(Transaction& transaction, const Actor& actor, std::string_view account_id,
                         std::string name, UserRoles roles, Allowance allowance, UnixMillis time);
// Stores the roles and the allowance, with an audit event.
Status save_user(Transaction& transaction, const Actor& actor, const User& user, UnixMillis time);
// Fills in the folded names that a migration could not compute. Look-ups work without them, but
// must then read every such row.
Status fold_stored_names(Transaction& transaction);

// The columns that these two read. Macros, since SQL has to be one literal.
#define SANDGATE_ACCOUNT_COLUMNS                                                             \
  " id, name, status, default_user_id, balance, held, low_balance, created_at, member_cap, " \
  "member_cap_period, owed "
#define SANDGATE_USER_COLUMNS \
  " id, account_id, name, is_admin, is_manager, created_at, spending_cap, cap_period "
Account account_from_row(const Row& row);
User user_from_row(const Row& row);

// Whether an account in this status, and a key in this state, may be used.
Status check_account_status(std::string_view status);
Status check_key_state(bool is_revoked, std::optional<UnixMillis> expires_at, UnixMillis now);

Status append_audit(Transaction& transaction, UnixMillis time, const Actor& actor,
                    std::string_view action, std::string_view target, const Json& details = {});

// Makes a page of up to limit + 1 rows: the extra one only shows that more follow.
template <typename FromRow, typename CursorOf>
auto page_of(const std::vector<Row>& rows, const PageRequest& request, FromRow from_row,
             CursorOf cursor_of) {
  Page<std::invoke_result_t<FromRow, const Row&>> page;
  for (const Row& row : rows) {
    if (static_cast<std::int64_t>(page.items.size()) == request.limit) {
      page.next = std::invoke(cursor_of, page.items.back());
      break;
    }
    page.items.push_back(from_row(row));
  }
  return page;
}

// For lists that run from the highest number down.
Result<std::int64_t> number_before(const PageRequest& page);

}  // namespace sandgate::credits
