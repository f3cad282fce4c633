#include "credits/funds.h"

#include <algorithm>

#include "credits/keys.h"
#include "credits/records.h"

namespace sandgate::credits {

NanoCredits Funds::available() const {
  return key_cap ? std::min(account.available(), key_cap->available()) : account.available();
}

NanoCredits Funds::without_holds() const {
  return key_cap ? std::min(account.left, key_cap->left) : account.left;
}

Result<Standing> read_standing(Transaction& transaction, std::string_view account_id,
                               std::string_view key_id, UnixMillis now) {
  TRY(const auto row,
      transaction.query_one("SELECT a.status, a.balance, a.held, k.revoked_at, k.expires_at, "
                            "k.spending_cap, k.cap_period "
                            "FROM accounts a LEFT JOIN api_keys k ON k.id = ?2 WHERE a.id = ?1",
                            {account_id, key_id}));
  if (!row) {
    return Standing{.may_spend =
                        fail(Code::kForbidden,
                             "This key has no balance. Use the key of an account.", "no_account")};
  }
  Funds funds{.account = {.left = row->integer(1), .held = row->integer(2)}};
  if (const auto cap = row->optional_integer(5)) {
    funds.cap_period = row->text(6);
    TRY(const NanoCredits spent,
        spent_in_period(transaction, account_id, key_id, funds.cap_period, now));
    TRY(const auto held,
        transaction.query_one(
            "SELECT CAST(SUM(amount) AS BIGINT) FROM holds WHERE account_id = ?1 AND key_id = ?2",
            {account_id, key_id}));
    funds.key_cap = {.left = std::max<NanoCredits>(*cap - spent, 0), .held = held->integer(0)};
  }
  const Status key_state = check_key_state(!row->is_null(3), row->optional_integer(4), now);
  return Standing{.funds = std::move(funds),
                  .may_spend = key_state ? check_account_status(row->text(0)) : key_state};
}

Status add_to_held(Transaction& transaction, std::string_view account_id, NanoCredits amount) {
  if (amount != 0) {
    TRY_OK(transaction.execute("UPDATE accounts SET held = held + ?2 WHERE id = ?1",
                               {account_id, amount}));
  }
  return {};
}

}  // namespace sandgate::credits
