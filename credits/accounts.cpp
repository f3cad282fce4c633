#include "credits/accounts.h"

#include "common/unicode.h"
#include "credits/account_locks.h"
#include "credits/default_user.h"
#include "credits/journal.h"
#include "credits/key_cache.h"
#include "credits/records.h"

namespace sandgate::credits {
namespace {

constexpr std::int64_t kErasuresAtOnce = 100;

Result<std::string> owner_id(Transaction& transaction) {
  TRY(const auto row,
      transaction.query_one("SELECT value FROM installation WHERE name = 'owner_account'"));
  return row ? row->text(0) : "";
}

// Applies the change to `account`, and returns what changed, for the audit log.
Result<Json> apply(const AccountChange& change, Account& account) {
  Json details = Json::object();
  if (change.name) {
    TRY(account.name, checked_name(*change.name));
    details.set("name", account.name);
  }
  if (change.is_suspended) {
    account.status = *change.is_suspended ? account_status::kSuspended : account_status::kActive;
    details.set("status", account.status);
  }
  if (change.low_balance) {
    account.low_balance = *change.low_balance;
    details.set("low_balance",
                account.low_balance ? Json(format_credits(*account.low_balance)) : Json());
  }
  if (const std::optional<Allowance>& allowance = change.for_new_members) {
    TRY_OK(check_cap_period(allowance->period, "member_cap_period"));
    account.for_new_members = *allowance;
    details.set("member_spending_cap",
                allowance->cap ? Json(format_credits(*allowance->cap)) : Json());
    details.set("member_cap_period", allowance->period);
  }
  return details;
}

Result<User> with_spending(Transaction& transaction, User user, UnixMillis now) {
  TRY(user.spent, spent_by_user(transaction, user.id, user.allowance.period, now));
  return user;
}

std::string_view action_of(const AccountChange& change) {
  if (!change.is_suspended) {
    return "account.update";
  }
  return *change.is_suspended ? "account.suspend" : "account.resume";
}

Status check_removable(Transaction& transaction, const Account& account) {
  TRY(const std::string owner, owner_id(transaction));
  if (account.id == owner) {
    return fail(Code::kConflict, "The owner account cannot be deleted.", "owner_account");
  }
  TRY(const auto hold,
      transaction.query_one("SELECT id FROM holds WHERE account_id = ?1 LIMIT 1", {account.id}));
  if (hold) {
    return fail(Code::kConflict,
                "This account has requests running. Suspend it, and delete it once they end.",
                "account_busy");
  }
  return {};
}

// The owner's is how an operator gets back in, and one that nobody joined would only come back.
Status check_default_user_removable(Transaction& transaction, const User& user) {
  TRY(const std::string owner, owner_id(transaction));
  if (user.account_id == owner) {
    return fail(Code::kConflict, "The server's first admin cannot be deleted.", "first_admin");
  }
  if (user.name == kDefaultUserName) {
    return fail(Code::kConflict, "An account's default user can only be deleted with the account.",
                "default_user");
  }
  return {};
}

}  // namespace

Actor Actor::of(const Caller& caller) {
  if (caller.user_id.empty()) {
    return {"admin-key"};
  }
  return {caller.key_id.empty() ? caller.user_id : caller.key_id};
}

Result<Account> Accounts::create(const Actor& actor, std::string_view name) {
  TRY(const std::string checked, checked_name(name));
  const UnixMillis now = clock_->now();
  return database_->write([&](Transaction& transaction) -> Result<Account> {
    TRY(Account account, insert_account(transaction, checked, /*has_admin_user=*/false, now));
    TRY_OK(append_audit(transaction, now, actor, "account.create", account.id,
                        Json::object({{"name", checked}})));
    return account;
  });
}

Result<Account> Accounts::get(std::string_view account) {
  return database_->read(
      [&](Transaction& transaction) { return find_account(transaction, account); });
}

Result<Page<Account>> Accounts::list(const PageRequest& page) {
  TRY(const auto rows, database_->read([&](Transaction& transaction) {
    return transaction.query("SELECT" SANDGATE_ACCOUNT_COLUMNS
                             "FROM accounts WHERE id > ?1 AND status <> 'deleted' "
                             "ORDER BY id LIMIT ?2",
                             {page.after, page.limit + 1});
  }));
  return page_of(rows, page, account_from_row, &Account::id);
}

Result<Account> Accounts::change(const Actor& actor, std::string_view account,
                                 const AccountChange& change) {
  return write_key_rights(*database_, [&](Transaction& transaction) -> Result<Account> {
    TRY(Account found, find_account(transaction, account));
    TRY(const Json details, apply(change, found));
    TRY_OK(transaction.execute(
        "UPDATE accounts SET name = ?2, status = ?3, low_balance = ?4, folded_name = ?5, "
        "member_cap = ?6, member_cap_period = ?7 WHERE id = ?1",
        {found.id, found.name, found.status, found.low_balance, fold_name(found.name),
         found.for_new_members.cap, found.for_new_members.period}));
    if (change.low_balance) {
      TRY_OK(
          transaction.execute("DELETE FROM low_balance_notices WHERE account_id = ?1", {found.id}));
    }
    TRY_OK(append_audit(transaction, clock_->now(), actor, action_of(change), found.id, details));
    return found;
  });
}

Status Accounts::remove(const Actor& actor, std::string_view account) {
  const UnixMillis now = clock_->now();
  return write_key_rights(*database_, [&](Transaction& transaction) -> Status {
    TRY(const Account found, find_and_lock_account(transaction, account));
    TRY_OK(check_removable(transaction, found));
    if (found.balance > 0) {
      Entry entry = make_entry(movement::kWriteOff, found.id, found.balance, now);
      entry.reason = "account deleted";
      TRY_OK(post(transaction, entry));
    }
    TRY_OK(transaction.execute("UPDATE accounts SET status = 'deleted' WHERE id = ?1", {found.id}));
    TRY_OK(transaction.execute(
        "UPDATE users SET deleted_at = ?2 WHERE account_id = ?1 AND deleted_at IS NULL",
        {found.id, now}));
    TRY_OK(transaction.execute(
        "UPDATE api_keys SET revoked_at = ?2 WHERE account_id = ?1 AND revoked_at IS NULL",
        {found.id, now}));
    TRY_OK(
        transaction.execute("DELETE FROM low_balance_notices WHERE account_id = ?1", {found.id}));
    return append_audit(
        transaction, now, actor, "account.delete", found.id,
        Json::object({{"name", found.name}, {"written_off", format_credits(found.balance)}}));
  });
}

Result<Account> Accounts::owner() {
  return database_->read([&](Transaction& transaction) -> Result<Account> {
    TRY(const std::string id, owner_id(transaction));
    if (id.empty()) {
      return fail(Code::kNotFound, "There is no owner account until the server has started once.");
    }
    return find_account(transaction, id);
  });
}

Result<User> Accounts::create_user(const Actor& actor, std::string_view account,
                                   std::string_view name, UserRoles roles,
                                   const std::function<Status(Allowance&)>& edit) {
  TRY(const std::string checked, checked_name(name));
  return database_->write([&](Transaction& transaction) -> Result<User> {
    TRY(Account found, find_account(transaction, account));
    TRY_OK(edit ? edit(found.for_new_members) : Status());
    TRY_OK(check_cap_period(found.for_new_members.period, "cap_period"));
    return insert_user(transaction, actor, found.id, checked, roles, found.for_new_members,
                       clock_->now());
  });
}

Result<User> Accounts::change_user(const Actor& actor, std::string_view user_id,
                                   const std::function<Status(User&)>& edit) {
  return database_->write([&](Transaction& transaction) -> Result<User> {
    TRY(User user, find_user(transaction, user_id));
    TRY_OK(edit(user));
    TRY_OK(save_user(transaction, actor, user, clock_->now()));
    return with_spending(transaction, std::move(user), clock_->now());
  });
}

Result<User> Accounts::get_user(std::string_view user_id) {
  return database_->read([&](Transaction& transaction) -> Result<User> {
    TRY(User user, find_user(transaction, user_id));
    return user.allowance.cap ? with_spending(transaction, std::move(user), clock_->now()) : user;
  });
}

Result<Page<User>> Accounts::list_users(std::string_view account, const PageRequest& page,
                                        const std::string& asker) {
  return database_->report(asker, [&](Transaction& transaction) -> Result<Page<User>> {
    TRY(const Account found, find_account(transaction, account));
    TRY(const auto rows, transaction.query("SELECT" SANDGATE_USER_COLUMNS
                                           "FROM users WHERE account_id = ?1 AND id > ?2 "
                                           "AND deleted_at IS NULL ORDER BY id LIMIT ?3",
                                           {found.id, page.after, page.limit + 1}));
    Page<User> users = page_of(rows, page, user_from_row, &User::id);
    for (User& user : users.items) {
      TRY(user, with_spending(transaction, user, clock_->now()));
    }
    return users;
  });
}

Status Accounts::remove_user(const Actor& actor, std::string_view user_id) {
  const UnixMillis now = clock_->now();
  return write_key_rights(*database_, [&](Transaction& transaction) -> Status {
    TRY(const User user, find_user(transaction, user_id));
    TRY(const Account account, find_account(transaction, user.account_id));
    const bool is_default = user.id == account.default_user_id;
    TRY_OK(is_default ? check_default_user_removable(transaction, user) : Status());
    TRY_OK(transaction.execute("UPDATE users SET deleted_at = ?2 WHERE id = ?1", {user.id, now}));
    TRY_OK(is_default ? replace_default_user(transaction, actor, account, now) : Status());
    TRY_OK(
        transaction.execute("UPDATE api_keys SET revoked_at = ?3 "
                            "WHERE account_id = ?1 AND user_id = ?2 AND revoked_at IS NULL",
                            {account.id, user.id, now}));
    return append_audit(transaction, now, actor, "user.delete", user.id,
                        Json::object({{"account_id", account.id}, {"name", user.name}}));
  });
}

Status Accounts::check_is_manager(const Caller& caller) {
  TRY(const User user, get_user(caller.user_id));
  if (!user.is_manager && !caller.is_admin) {
    return fail(Code::kForbidden, "Only a manager of the account can do this.", "manager_only");
  }
  if (caller.is_restricted) {
    return fail(Code::kForbidden, "A key that has limits cannot manage an account.",
                "restricted_key");
  }
  return {};
}

Result<User> Accounts::member_for_manager(const Caller& manager, std::string_view user_id) {
  TRY_OK(check_is_manager(manager));
  TRY(User member, get_user(user_id));
  if (member.account_id != manager.account_id) {
    return no_such_user();
  }
  if (member.is_admin || member.id == manager.user_id) {
    return fail(Code::kForbidden,
                "A manager can change neither themselves nor an admin. Ask an admin.",
                "admin_only");
  }
  return member;
}

Result<std::vector<std::string>> Accounts::users_to_erase() {
  TRY(const auto rows, database_->read([&](Transaction& transaction) {
    return transaction.query(
        "SELECT id FROM users WHERE deleted_at IS NOT NULL AND erased_at IS NULL LIMIT ?1",
        {kErasuresAtOnce});
  }));
  std::vector<std::string> ids;
  ids.reserve(rows.size());
  for (const Row& row : rows) {
    ids.push_back(row.text(0));
  }
  return ids;
}

Status Accounts::mark_erased(std::string_view user_id) {
  return database_->write([&](Transaction& transaction) -> Status {
    TRY_OK(transaction.execute("UPDATE users SET erased_at = ?2 WHERE id = ?1",
                               {user_id, clock_->now()}));
    return {};
  });
}

Result<Caller> Accounts::caller_for_user(std::string_view user_id) {
  TRY(const auto row, database_->read([&](Transaction& transaction) {
    return transaction.query_one(
        "SELECT a.id, a.status, u.is_admin FROM users u JOIN accounts a ON a.id = u.account_id "
        "WHERE u.id = ?1 AND u.deleted_at IS NULL",
        {user_id});
  }));
  if (!row) {
    return fail(Code::kUnauthenticated, "This user was deleted.", "user_deleted");
  }
  TRY_OK(check_account_status(row->text(1)));
  return Caller{.is_admin = row->integer(2) != 0,
                .account_id = row->text(0),
                .user_id = std::string(user_id)};
}

Status Accounts::audit(const Actor& actor, std::string_view action, std::string_view target,
                       const Json& details) {
  return database_->write([&](Transaction& transaction) {
    return append_audit(transaction, clock_->now(), actor, action, target, details);
  });
}

}  // namespace sandgate::credits
