#include "credits/funds.h"

#include <fmt/core.h>

#include <algorithm>

#include "credits/keys.h"
#include "credits/records.h"

namespace sandgate::credits {
namespace {

Result<Budget> key_cap_of(Transaction& transaction, const Payer& payer, const Allowance& cap,
                          UnixMillis now) {
  TRY(const NanoCredits spent,
      spent_in_period(transaction, payer.account_id, payer.key_id, cap.period, now));
  TRY(const auto held,
      transaction.query_one(
          "SELECT CAST(SUM(amount) AS BIGINT) FROM holds WHERE account_id = ?1 AND key_id = ?2",
          {payer.account_id, payer.key_id}));
  return Budget{std::max<NanoCredits>(*cap.cap - spent, 0), held->integer(0), cap.period};
}

Result<Budget> allowance_of(Transaction& transaction, const Payer& payer, const Allowance& cap,
                            UnixMillis now) {
  TRY(const NanoCredits spent, spent_by_user(transaction, payer.user_id, cap.period, now));
  TRY(const auto held,
      transaction.query_one(
          "SELECT CAST(SUM(amount) AS BIGINT) FROM holds WHERE account_id = ?1 AND user_id = ?2",
          {payer.account_id, payer.user_id}));
  return Budget{std::max<NanoCredits>(*cap.cap - spent, 0), held->integer(0), cap.period};
}

}  // namespace

NanoCredits Funds::available() const {
  return std::min({account.available(), allowance.value_or(account).available(),
                   key_cap.value_or(account).available()});
}

NanoCredits Funds::without_holds() const {
  return std::min({account.left, allowance.value_or(account).left, key_cap.value_or(account).left});
}

Error Funds::shortage(NanoCredits needed) const {
  const auto error = [](std::string message, const char* reason) {
    return Error{.code = Code::kNoCredit, .message = std::move(message), .reason = reason};
  };
  const auto rest_of = [](const Budget& cap) {
    return fmt::format("has {} left, of which other requests hold {}.", format_credits(cap.left),
                       format_credits(cap.held));
  };
  if (owed > 0 && account.left == 0) {
    return error(fmt::format("This account owes {} credits, since a payment was refunded or "
                             "disputed after its credit had been spent. Add credit to go on.",
                             format_credits(owed)),
                 "payment_owed");
  }
  if (account.available() >= needed && allowance && allowance->available() < needed) {
    return error(fmt::format("Your {} allowance {} A manager of your account can raise it.",
                             adjective_of(allowance->period), rest_of(*allowance)),
                 "allowance_reached");
  }
  if (account.available() >= needed && key_cap) {
    return error(fmt::format("The key's {} spending cap {}", adjective_of(key_cap->period),
                             rest_of(*key_cap)),
                 "spending_cap_reached");
  }
  return error(fmt::format("The balance is {}, of which other requests hold {}.",
                           format_credits(account.left), format_credits(account.held)),
               "insufficient_credit");
}

Result<Standing> read_standing(Transaction& transaction, const Payer& payer, UnixMillis now) {
  TRY(const auto row,
      transaction.query_one("SELECT a.status, a.balance, a.held, k.revoked_at, k.expires_at, "
                            "k.spending_cap, k.cap_period, u.spending_cap, u.cap_period, a.owed "
                            "FROM accounts a LEFT JOIN api_keys k ON k.id = ?2 "
                            "LEFT JOIN users u ON u.id = ?3 WHERE a.id = ?1",
                            {payer.account_id, payer.key_id, payer.user_id}));
  if (!row) {
    return Standing{.may_spend =
                        fail(Code::kForbidden,
                             "This key has no balance. Use the key of an account.", "no_account")};
  }
  const NanoCredits owed = row->integer(9);
  Funds funds{.account = {.left = std::max<NanoCredits>(row->integer(1) - owed, 0),
                          .held = row->integer(2)},
              .owed = owed};
  if (!row->is_null(5)) {
    TRY(funds.key_cap, key_cap_of(transaction, payer, {row->integer(5), row->text(6)}, now));
  }
  if (!row->is_null(7)) {
    TRY(funds.allowance, allowance_of(transaction, payer, {row->integer(7), row->text(8)}, now));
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
