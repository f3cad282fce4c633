#include "credits/recurring_topups.h"

#include <fmt/core.h>

#include "common/log.h"
#include "credits/journal.h"
#include "credits/records.h"

namespace sandgate::credits {
namespace {

// Those of one account, or with an empty id of all.
Result<std::vector<Row>> due_topups(Transaction& transaction, std::string_view account_id,
                                    UnixMillis now) {
  return transaction.query(
      "SELECT r.account_id, r.amount, r.period FROM recurring_topups r "
      "JOIN accounts a ON a.id = r.account_id WHERE (?1 = '' OR a.id = ?1) AND a.status = 'active' "
      "AND r.amount IS NOT NULL AND r.paid_day < CASE WHEN r.period = 'day' THEN ?2 ELSE ?3 END",
      {account_id, now / kDay, first_day_of(cap_period::kMonthly, now)});
}

Status pay_if_due(Transaction& transaction, const std::string& account_id, UnixMillis now) {
  TRY(const std::vector<Row> due, due_topups(transaction, account_id, now));
  if (due.empty()) {
    return {};
  }
  TRY_OK(transaction.execute("UPDATE recurring_topups SET paid_day = ?2 WHERE account_id = ?1",
                             {account_id, now / kDay}));
  Entry entry = make_entry(movement::kTopUp, account_id, due.front().integer(1), now);
  entry.reason = fmt::format("The {} top-up", adjective_of(due.front().text(2)));
  TRY(const bool is_posted, try_post(transaction, entry));
  if (!is_posted) {
    log::warn("recurring_topup_skipped", {{"account", account_id}, {"cause", "balance too high"}});
  }
  return {};
}

}  // namespace

Result<RecurringTopUp> RecurringTopUps::get(const std::string& account_id) {
  TRY(const auto row, database_->read([&](Transaction& transaction) {
    return transaction.query_one(
        "SELECT amount, period FROM recurring_topups WHERE account_id = ?1", {account_id});
  }));
  return row ? RecurringTopUp{row->optional_integer(0), row->text(1)} : RecurringTopUp{};
}

Status RecurringTopUps::set(const Actor& actor, std::string_view account,
                            const RecurringTopUp& topup) {
  if (topup.period != cap_period::kDaily && topup.period != cap_period::kMonthly) {
    return invalid_field("period", R"(must be "day" or "month")");
  }
  if (topup.amount == 0) {
    return invalid_field("amount", "must be above zero");
  }
  const UnixMillis now = clock_->now();
  return database_->write([&](Transaction& transaction) -> Status {
    TRY(const Account found, find_account(transaction, account));
    TRY_OK(transaction.execute(
        "INSERT INTO recurring_topups (account_id, amount, period, paid_day) VALUES (?1, ?2, ?3, "
        "-1) "
        "ON CONFLICT (account_id) DO UPDATE SET amount = excluded.amount, period = excluded.period",
        {found.id, topup.amount, topup.period}));
    const Json amount = topup.amount ? Json(format_credits(*topup.amount)) : Json();
    TRY_OK(append_audit(transaction, now, actor, "credit.recurring_topup", found.id,
                        Json::object({{"amount", amount}, {"period", topup.period}})));
    return pay_if_due(transaction, found.id, now);
  });
}

Status RecurringTopUps::pay_due() {
  const UnixMillis now = clock_->now();
  TRY(const std::vector<Row> due, database_->read([now](Transaction& transaction) {
    return due_topups(transaction, "", now);
  }));
  for (const Row& row : due) {
    TRY_OK(database_->write(
        [&](Transaction& transaction) { return pay_if_due(transaction, row.text(0), now); }));
  }
  return {};
}

}  // namespace sandgate::credits
