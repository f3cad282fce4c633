#include "credits/account_locks.h"

#include "credits/records.h"

namespace sandgate::credits {

Result<Account> find_and_lock_account(Transaction& transaction, std::string_view account,
                                      bool may_be_deleted) {
  TRY(Account found, find_account(transaction, account, may_be_deleted));
  if (transaction.is_alone()) {
    return found;
  }
  TRY_OK(transaction.execute("SELECT 1 FROM accounts WHERE id = ?1 FOR NO KEY UPDATE", {found.id}));
  return find_account(transaction, found.id, may_be_deleted);
}

Result<std::set<std::string, std::less<>>> try_lock_accounts(
    Transaction& transaction, const std::set<std::string_view>& account_ids) {
  std::set<std::string, std::less<>> busy;
  if (transaction.is_alone()) {
    return busy;
  }
  const std::vector<SqlValue> ids(account_ids.begin(), account_ids.end());
  TRY_OK(transaction.for_rows(
      {.before = "SELECT id FROM accounts wanted WHERE id IN (",
       .row = "?",
       .after = ") AND NOT EXISTS (SELECT 1 FROM accounts WHERE id = wanted.id "
                "FOR NO KEY UPDATE SKIP LOCKED)"},
      {}, ids, [&busy](const Row& row) {
        busy.insert(row.text(0));
        return Status();
      }));
  return busy;
}

// A live node keeps a lock for a millisecond or two, and is soon back for it, so the first tries
// follow each other closely.
Status wait_for_locked_account(Millis first_try) {
  constexpr Millis kLongestWait = 5 * kSecond;
  constexpr Millis kWaitPerPause = 100;
  const Millis waited = steady_ms() - first_try;
  if (waited >= kLongestWait) {
    return fail_retry(Code::kUnavailable, "Another node has kept this account locked for too long",
                      kAccountLocked, kSecond);
  }
  sleep_ms(waited / kWaitPerPause);
  return {};
}

}  // namespace sandgate::credits
