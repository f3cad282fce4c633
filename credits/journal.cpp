#include "credits/journal.h"

#include <fmt/core.h>

#include <map>
#include <tuple>

#include "common/crypto.h"
#include "credits/amount.h"

namespace sandgate::credits {
namespace {

Status insert(Transaction& transaction, std::span<const Entry> entries) {
  std::vector<SqlValue> rows;
  for (const Entry& entry : entries) {
    const TokenUsage& usage = entry.usage;
    const SqlValue refers_to = entry.refers_to ? SqlValue(*entry.refers_to) : SqlValue("");
    rows.insert(
        rows.end(),
        {entry.id,        entry.account_id, entry.number,      entry.created_at,     entry.kind,
         entry.from_book, entry.to_book,    entry.amount,      entry.balance,        entry.reason,
         refers_to,       entry.user_id,    entry.key_id,      entry.request_id,     entry.model,
         usage.input,     usage.cache_read, usage.cache_write, usage.cache_write_1h, usage.output,
         usage.reasoning, entry.duration,   entry.is_estimate, entry.baseline_cost,  entry.prices,
         entry.tags});
  }
  return transaction.for_rows({.before = "INSERT INTO journal (" SANDGATE_ENTRY_COLUMNS ") VALUES",
                               .row = "(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULLIF(?, ''), ?, ?, ?, ?, "
                                      "?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"},
                              {}, rows, nullptr);
}

// A macro, since SQL has to be one literal.
#define SANDGATE_ADD_TO_SUMS(TABLE, GROUP, ROW)                                                \
  SqlRows{.before =                                                                            \
              "INSERT INTO " TABLE " AS d (" GROUP                                             \
              ", charges, input_tokens, output_tokens, cost, baseline_cost, refunded) VALUES", \
          .row = "(" ROW ", ?, ?, ?, ?, ?, ?)",                                                \
          .after = "ON CONFLICT (" GROUP                                                       \
                   ") DO UPDATE SET "                                                          \
                   "charges = d.charges + excluded.charges, "                                  \
                   "input_tokens = d.input_tokens + excluded.input_tokens, "                   \
                   "output_tokens = d.output_tokens + excluded.output_tokens, "                \
                   "cost = d.cost + excluded.cost, "                                           \
                   "baseline_cost = d.baseline_cost + excluded.baseline_cost, "                \
                   "refunded = d.refunded + excluded.refunded"}

constexpr SqlRows kAddToDailyUsage =
    SANDGATE_ADD_TO_SUMS("daily_usage", "account_id, key_id, day, model, user_id", "?, ?, ?, ?, ?");
constexpr SqlRows kAddToTagUsage = SANDGATE_ADD_TO_SUMS(
    "daily_tag_usage", "account_id, key_id, day, model, user_id, tags", "?, ?, ?, ?, ?, ?");

Status add_to_daily_sums(Transaction& transaction, std::span<const Entry> entries, bool by_tags) {
  using KeyDayModelUserTags = std::tuple<std::string_view, std::int64_t, std::string_view,
                                         std::string_view, std::string_view>;
  std::map<KeyDayModelUserTags, UsageSums> days;
  for (const Entry& entry : entries) {
    if (entry.is_charge() || entry.is_refund()) {
      const std::string_view tags = by_tags ? entry.tags : std::string_view();
      days[{entry.key_id, entry.created_at / kDay, entry.model, entry.user_id, tags}] +=
          UsageSums::of(entry);
    }
  }
  std::vector<SqlValue> rows;
  for (const auto& [group, sums] : days) {
    const auto& [key_id, day, model, user_id, tags] = group;
    rows.insert(rows.end(), {entries.front().account_id, key_id, day, model, user_id});
    if (by_tags) {
      rows.emplace_back(tags);
    }
    rows.insert(rows.end(), {sums.charges, sums.input_tokens, sums.output_tokens, sums.cost,
                             sums.baseline_cost, sums.refunded});
  }
  return transaction.for_rows(by_tags ? kAddToTagUsage : kAddToDailyUsage, {}, rows, nullptr);
}

// Only the last balance is checked, so among several entries none may add to it.
Result<bool> try_append(Transaction& transaction, std::span<Entry> entries, NanoCredits freed) {
  const std::string& account_id = entries.front().account_id;
  NanoCredits change = 0;
  for (const Entry& entry : entries) {
    CHECK_INVARIANT(entry.amount >= 0 && entry.amount <= kMaxAmount);
    CHECK_INVARIANT(entry.account_id == account_id && (entries.size() == 1 || entry.change() <= 0));
    change += entry.change();
    if (change < -kMaxAmount) {
      return false;
    }
  }
  TRY(const auto account,
      transaction.query_one(
          "UPDATE accounts SET balance = balance + ?2, held = held - ?3, entries = entries + ?5 "
          "WHERE id = ?1 AND balance + ?2 BETWEEN 0 AND ?4 RETURNING balance, entries, owed",
          {account_id, change, freed, kMaxAmount, entries.size()}));
  if (!account) {
    return false;
  }
  NanoCredits balance = account->integer(0) - change;
  std::int64_t number = account->integer(1) - std::ssize(entries);
  for (Entry& entry : entries) {
    balance += entry.change();
    entry.balance = balance;
    entry.number = ++number;
  }
  TRY_OK(insert(transaction, entries));
  TRY_OK(add_to_daily_sums(transaction, entries, /*by_tags=*/false));
  TRY_OK(add_to_daily_sums(transaction, entries, /*by_tags=*/true));
  if (change > 0) {
    TRY_OK(transaction.execute(
        "DELETE FROM low_balance_notices WHERE account_id = ?1 AND threshold <= ?2",
        {account_id, balance}));
  }
  if (account->integer(2) > 0 && (change > 0 || freed > 0)) {
    TRY_OK(collect_debt(transaction, account_id, entries.back().created_at));
  }
  return true;
}

}  // namespace

NanoCredits Entry::change() const {
  return (to_book == book::kAccount ? amount : 0) - (from_book == book::kAccount ? amount : 0);
}

bool Entry::is_charge() const { return from_book == book::kAccount && to_book == book::kRevenue; }

UsageSums UsageSums::of(const Entry& entry) {
  if (!entry.is_charge()) {
    return {.refunded = entry.is_refund() ? entry.amount : 0};
  }
  return {.charges = 1,
          .input_tokens = entry.usage.total_input(),
          .output_tokens = entry.usage.output,
          .cost = entry.amount,
          .baseline_cost = entry.baseline_cost};
}

UsageSums UsageSums::from_row(const Row& row, std::size_t first_column) {
  return {.charges = row.integer(first_column),
          .input_tokens = row.integer(first_column + 1),
          .output_tokens = row.integer(first_column + 2),
          .cost = row.integer(first_column + 3),
          .baseline_cost = row.integer(first_column + 4),
          .refunded = row.integer(first_column + 5)};
}

UsageSums& UsageSums::operator+=(const UsageSums& other) {
  charges += other.charges;
  input_tokens += other.input_tokens;
  output_tokens += other.output_tokens;
  cost += other.cost;
  baseline_cost += other.baseline_cost;
  refunded += other.refunded;
  return *this;
}

Entry make_entry(const Movement& movement, std::string account_id, NanoCredits amount,
                 UnixMillis time, std::string id) {
  return {.id = id.empty() ? new_id("txn") : std::move(id),
          .account_id = std::move(account_id),
          .created_at = time,
          .kind = std::string(movement.kind),
          .from_book = std::string(movement.from),
          .to_book = std::string(movement.to),
          .amount = amount};
}

Result<bool> try_post(Transaction& transaction, Entry& entry) {
  return try_append(transaction, {&entry, 1}, 0);
}

Status post(Transaction& transaction, Entry& entry) {
  return post_all(transaction, {&entry, 1}, 0);
}

Status post_all(Transaction& transaction, std::span<Entry> entries, NanoCredits freed) {
  TRY(const bool is_posted, try_append(transaction, entries, freed));
  if (!is_posted) {
    return invalid_field("amount",
                         fmt::format("would take the balance of {} out of the range from 0 to {}",
                                     entries.front().account_id, kMaxAmount / kNanoPerCredit));
  }
  return {};
}

Status collect_debt(Transaction& transaction, const std::string& account_id, UnixMillis now) {
  TRY(const auto account,
      transaction.query_one("SELECT owed, balance - held FROM accounts WHERE id = ?1",
                            {account_id}));
  const NanoCredits amount = std::min(account->integer(0), account->integer(1));
  if (amount <= 0) {
    return {};
  }
  TRY_OK(transaction.execute("UPDATE accounts SET owed = owed - ?2 WHERE id = ?1",
                             {account_id, amount}));
  Entry entry = make_entry(movement::kRepayment, account_id, amount, now);
  return post(transaction, entry);
}

Result<std::optional<Entry>> find_entry(Transaction& transaction, std::string_view id) {
  TRY(const auto row,
      transaction.query_one("SELECT" SANDGATE_ENTRY_COLUMNS "FROM journal WHERE id = ?1", {id}));
  return row ? std::optional(entry_from_row(*row)) : std::nullopt;
}

Result<NanoCredits> refundable(Transaction& transaction, const Entry& charge) {
  TRY(const auto refunded,
      transaction.query_one(
          "SELECT CAST(SUM(amount) AS BIGINT) FROM journal WHERE refers_to = ?1 AND kind = ?2",
          {charge.id, movement::kRefund.kind}));
  return charge.amount - refunded->integer(0);
}

Entry refund_of(const Entry& charge, NanoCredits amount, UnixMillis time) {
  Entry entry = make_entry(movement::kRefund, charge.account_id, amount, time);
  entry.refers_to = charge.id;
  entry.user_id = charge.user_id;
  entry.key_id = charge.key_id;
  entry.request_id = charge.request_id;
  entry.model = charge.model;
  entry.tags = charge.tags;
  return entry;
}

Entry entry_from_row(const Row& row) {
  return {.id = row.text(0),
          .account_id = row.text(1),
          .number = row.integer(2),
          .created_at = row.integer(3),
          .kind = row.text(4),
          .from_book = row.text(5),
          .to_book = row.text(6),
          .amount = row.integer(7),
          .balance = row.integer(8),
          .reason = row.text(9),
          .refers_to = row.is_null(10) ? std::nullopt : std::optional(row.text(10)),
          .user_id = row.text(11),
          .key_id = row.text(12),
          .request_id = row.text(13),
          .model = row.text(14),
          .usage = {.input = row.integer(15),
                    .cache_read = row.integer(16),
                    .cache_write = row.integer(17),
                    .cache_write_1h = row.integer(18),
                    .output = row.integer(19),
                    .reasoning = row.integer(20)},
          .duration = row.integer(21),
          .is_estimate = row.integer(22) != 0,
          .baseline_cost = row.integer(23),
          .prices = row.text(24),
          .tags = row.text(25)};
}

}  // namespace sandgate::credits
