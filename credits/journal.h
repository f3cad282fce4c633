// The append-only, double-entry journal. Every change of a balance is posted here.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/clock.h"
#include "common/database.h"
#include "common/pricing.h"

namespace sandgate::credits {

// These names are stored.
namespace book {
constexpr std::string_view kAccount = "account";  // That of the entry's account.
constexpr std::string_view kFunding = "funding";
constexpr std::string_view kVouchers = "vouchers";
constexpr std::string_view kAdjustments = "adjustments";
constexpr std::string_view kRevenue = "revenue";
constexpr std::string_view kShortfall = "shortfall";
constexpr std::string_view kPayments = "payments";
constexpr std::string_view kOwed = "owed";
}  // namespace book

// What an entry is for, and the two books that this moves its amount between.
struct Movement {
  std::string_view kind;
  std::string_view from;
  std::string_view to;
};

namespace movement {
constexpr Movement kTopUp{"topup", book::kFunding, book::kAccount};
constexpr Movement kVoucher{"voucher", book::kVouchers, book::kAccount};
constexpr Movement kAdjustUp{"adjustment", book::kAdjustments, book::kAccount};
constexpr Movement kAdjustDown{"adjustment", book::kAccount, book::kAdjustments};
constexpr Movement kWriteOff{"write_off", book::kAccount, book::kAdjustments};
constexpr Movement kChat{"chat", book::kAccount, book::kRevenue};
constexpr Movement kEmbedding{"embedding", book::kAccount, book::kRevenue};
constexpr Movement kExecution{"execution", book::kAccount, book::kRevenue};
constexpr Movement kImage{"image", book::kAccount, book::kRevenue};
constexpr Movement kTranscription{"transcription", book::kAccount, book::kRevenue};
constexpr Movement kSpeech{"speech", book::kAccount, book::kRevenue};
constexpr Movement kModeration{"moderation", book::kAccount, book::kRevenue};
constexpr Movement kRefund{"refund", book::kRevenue, book::kAccount};
constexpr Movement kShortfall{"shortfall", book::kShortfall, book::kRevenue};
constexpr Movement kPayment{"payment", book::kPayments, book::kAccount};
constexpr Movement kReversal{"payment_reversal", book::kAccount, book::kPayments};
constexpr Movement kReinstatement{"payment_reinstated", book::kPayments, book::kAccount};
constexpr Movement kDebt{"debt", book::kOwed, book::kPayments};
constexpr Movement kRepayment{"repayment", book::kAccount, book::kOwed};
}  // namespace movement

struct Entry {
  std::string id;
  std::string account_id;
  std::int64_t number = 0;  // 1, 2, 3 within the account.
  UnixMillis created_at = 0;
  std::string kind;
  std::string from_book;
  std::string to_book;
  NanoCredits amount = 0;   // Never negative.
  NanoCredits balance = 0;  // Of the account, afterwards.
  std::string reason;
  std::optional<std::string> refers_to;
  std::string user_id;
  std::string key_id;
  std::string request_id;
  std::string model;
  TokenUsage usage;
  Millis duration = 0;
  bool is_estimate = false;
  NanoCredits baseline_cost = 0;
  std::string prices;
  std::string tags;  // As they are stored.

  // What it adds to the account's balance.
  [[nodiscard]] NanoCredits change() const;
  [[nodiscard]] bool is_charge() const;
  [[nodiscard]] bool is_refund() const { return kind == movement::kRefund.kind; }
};

// What entries add up to in reports.
struct UsageSums {
  static UsageSums of(const Entry& entry);
  // From six columns in the order of the members.
  static UsageSums from_row(const Row& row, std::size_t first_column);
  UsageSums& operator+=(const UsageSums& other);
  bool operator==(const UsageSums&) const = default;

  std::int64_t charges = 0;
  std::int64_t input_tokens = 0;  // Cached or not.
  std::int64_t output_tokens = 0;
  NanoCredits cost = 0;
  NanoCredits baseline_cost = 0;
  NanoCredits refunded = 0;
};

// With a new id, unless `id` is given.
Entry make_entry(const Movement& movement, std::string account_id, NanoCredits amount,
                 UnixMillis time, std::string id = {});

// Appends the entry, filling in its number and balance. False, with nothing changed, if the balance
// would go below zero or above kMaxAmount. New credit first repays what the account owes.
Result<bool> try_post(Transaction& transaction, Entry& entry);
// The same, but a balance out of range is an error.
Status post(Transaction& transaction, Entry& entry);
// The same for one or more entries of one account that take from it, and frees `freed` of its held
// credit.
Status post_all(Transaction& transaction, std::span<Entry> entries, NanoCredits freed);

// Repays as much of what the account owes as no request holds.
Status collect_debt(Transaction& transaction, const std::string& account_id, UnixMillis now);

Result<std::optional<Entry>> find_entry(Transaction& transaction, std::string_view id);
// What is left of a charge after its refunds.
Result<NanoCredits> refundable(Transaction& transaction, const Entry& charge);
Entry refund_of(const Entry& charge, NanoCredits amount, UnixMillis time);

// The columns that entry_from_row() reads. A macro, since SQL has to be one literal.
#define SANDGATE_ENTRY_COLUMNS                                                                \
  " id, account_id, number, created_at, kind, from_book, to_book, amount, balance, reason, "  \
  "refers_to, user_id, key_id, request_id, model, input_tokens, cache_read_tokens, "          \
  "cache_write_tokens, cache_write_1h_tokens, output_tokens, reasoning_tokens, duration_ms, " \
  "is_estimate, baseline_cost, prices, tags "
Entry entry_from_row(const Row& row);

}  // namespace sandgate::credits
