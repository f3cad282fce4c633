#include "credits/verify.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>
#include <tuple>

#include "credits/accounts.h"
#include "credits/amount.h"
#include "credits/journal.h"

namespace sandgate::credits {
namespace {

constexpr std::int64_t kEntriesAtOnce = 1000;
constexpr std::array kMovements = {
    movement::kTopUp,         movement::kVoucher,       movement::kAdjustUp,  movement::kAdjustDown,
    movement::kWriteOff,      movement::kChat,          movement::kEmbedding, movement::kExecution,
    movement::kImage,         movement::kTranscription, movement::kSpeech,    movement::kModeration,
    movement::kRefund,        movement::kShortfall,     movement::kPayment,   movement::kReversal,
    movement::kReinstatement, movement::kDebt,          movement::kRepayment};

// Key, day, model, user and tags.
using DailyUsage =
    std::map<std::tuple<std::string, std::int64_t, std::string, std::string, std::string>,
             UsageSums>;

struct StoredAccount {
  std::string id;
  NanoCredits balance = 0;
  NanoCredits held = 0;
  std::int64_t entries = 0;
  NanoCredits owed = 0;
};

struct Replay {
  NanoCredits balance = 0;
  NanoCredits recorded_balance = 0;  // As the last entry has it.
  std::int64_t last_number = 0;
  NanoCredits owed = 0;
  DailyUsage usage;
  DailyUsage usage_by_tags;
};

// Damaged rows can hold any number, so sums stop at the ends of the range.
void add_saturating(NanoCredits& sum, NanoCredits amount) {
  constexpr NanoCredits kLimit = std::numeric_limits<NanoCredits>::max();
  if (__builtin_add_overflow(sum, amount, &sum)) {
    sum = amount < 0 ? -kLimit : kLimit;
  }
}

bool is_well_formed(const Entry& entry) {
  return entry.amount >= 0 && entry.amount <= kMaxAmount &&
         std::ranges::any_of(kMovements, [&](const Movement& known) {
           return known.kind == entry.kind && known.from == entry.from_book &&
                  known.to == entry.to_book;
         });
}

class Verifier {
 public:
  explicit Verifier(Transaction& transaction) : transaction_(&transaction) {}

  Result<Verification> run() {
    TRY_OK(
        transaction_->for_each("SELECT id, balance, held, entries, owed FROM accounts ORDER BY id",
                               {}, [&](const Row& row) {
                                 return check_account({row.text(0), row.integer(1), row.integer(2),
                                                       row.integer(3), row.integer(4)});
                               }));
    TRY_OK(
        expect_none("SELECT DISTINCT account_id FROM journal "
                    "WHERE account_id NOT IN (SELECT id FROM accounts)",
                    "has journal entries but is not an account"));
    TRY_OK(
        expect_none("SELECT v.id FROM vouchers v LEFT JOIN journal j ON j.refers_to = v.id "
                    "GROUP BY v.id, v.status, v.amount "
                    "HAVING COALESCE(SUM(j.amount), 0) <> CASE WHEN v.status = 'redeemed' THEN "
                    "v.amount ELSE 0 END",
                    "was not credited exactly as often as it was redeemed"));
    TRY_OK(
        expect_none("SELECT r.refers_to FROM journal r LEFT JOIN journal c ON c.id = r.refers_to "
                    "WHERE r.refers_to IS NOT NULL AND r.kind = 'refund' "
                    "GROUP BY r.refers_to, c.amount HAVING SUM(r.amount) > COALESCE(c.amount, 0)",
                    "was refunded by more than it cost"));
    TRY_OK(expect_none(
        "SELECT p.id FROM payments p LEFT JOIN journal j ON j.refers_to = p.id "
        "AND j.account_id = p.account_id GROUP BY p.id, p.status, p.amount, p.taken_back "
        "HAVING COALESCE(SUM(CASE WHEN j.kind = 'payment' THEN j.amount ELSE 0 END), 0) <> "
        "CASE WHEN p.status = 'paid' THEN p.amount ELSE 0 END OR p.taken_back <> "
        "COALESCE(SUM(CASE WHEN j.to_book = 'payments' THEN j.amount "
        "WHEN j.kind = 'payment_reinstated' THEN -j.amount ELSE 0 END), 0)",
        "was not credited or taken back exactly as it was paid or reversed"));
    TRY_OK(
        expect_none("SELECT id FROM journal WHERE (from_book = 'payments' OR to_book = 'payments') "
                    "AND COALESCE(refers_to, '') NOT IN (SELECT id FROM payments)",
                    "belongs to no payment"));
    return std::move(report_);
  }

 private:
  void fault(std::string_view subject, std::string_view problem) {
    ++report_.fault_count;
    if (report_.faults.size() < Verification::kListedFaults) {
      report_.faults.push_back(fmt::format("{} {}", subject, problem));
    }
  }

  Status expect_none(Sql sql, std::string_view problem) {
    return transaction_->for_each(sql, {}, [&](const Row& row) {
      fault(row.text(0), problem);
      return Status();
    });
  }

  Status check_account(const StoredAccount& account) {
    ++report_.accounts;
    TRY(const Replay replay, replay_journal(account.id));
    if (replay.balance != account.balance) {
      fault(account.id,
            fmt::format("has a balance of {}, but its entries add up to {}",
                        format_credits(account.balance), format_credits(replay.balance)));
    }
    if (replay.last_number != account.entries) {
      fault(account.id, fmt::format("should have {} entries, but its last is number {}",
                                    account.entries, replay.last_number));
    }
    TRY_OK(check_holds(account));
    if (replay.owed != account.owed) {
      fault(account.id, fmt::format("owes {}, but by its entries {}", format_credits(account.owed),
                                    format_credits(replay.owed)));
    }
    TRY_OK(check_daily_usage(
        account, replay.usage,
        "SELECT key_id, day, model, user_id, '', charges, input_tokens, output_tokens, cost, "
        "baseline_cost, refunded FROM daily_usage WHERE account_id = ?1",
        "daily usage sums"));
    return check_daily_usage(
        account, replay.usage_by_tags,
        "SELECT key_id, day, model, user_id, tags, charges, input_tokens, output_tokens, cost, "
        "baseline_cost, refunded FROM daily_tag_usage WHERE account_id = ?1",
        "sums by tag");
  }

  // In pages, since PostgreSQL sends a whole result at once.
  Result<Replay> replay_journal(const std::string& account_id) {
    Replay replay;
    std::int64_t after = std::numeric_limits<std::int64_t>::min();
    for (std::int64_t read = kEntriesAtOnce; read == kEntriesAtOnce; after = replay.last_number) {
      read = 0;
      TRY_OK(transaction_->for_each(
          "SELECT" SANDGATE_ENTRY_COLUMNS
          "FROM journal WHERE account_id = ?1 AND number > ?2 ORDER BY number LIMIT ?3",
          {account_id, after, kEntriesAtOnce}, [&](const Row& row) {
            ++read;
            apply(entry_from_row(row), replay);
            return Status();
          }));
    }
    return replay;
  }

  void apply(const Entry& entry, Replay& replay) {
    ++report_.entries;
    if (entry.number - 1 != replay.last_number) {
      fault(entry.account_id, fmt::format("lacks entries between numbers {} and {}",
                                          replay.last_number, entry.number));
    }
    replay.last_number = entry.number;
    if (!is_well_formed(entry)) {
      fault(entry.id, "has an amount or a pair of books that its kind cannot have");
      return;
    }
    report_.shortfalls += entry.kind == movement::kShortfall.kind ? 1 : 0;
    add_saturating(report_.books[entry.from_book], -entry.amount);
    add_saturating(report_.books[entry.to_book], entry.amount);
    add_saturating(replay.balance, entry.change());
    add_saturating(replay.recorded_balance, entry.change());
    if (entry.balance != replay.recorded_balance || entry.balance < 0) {
      fault(entry.id,
            fmt::format("records a balance of {} where the entry before leads to {}",
                        format_credits(entry.balance), format_credits(replay.recorded_balance)));
      replay.recorded_balance = entry.balance;  // One damaged entry is one fault.
    }
    add_saturating(replay.owed, entry.from_book == book::kOwed ? entry.amount : 0);
    add_saturating(replay.owed, entry.to_book == book::kOwed ? -entry.amount : 0);
    if (entry.is_charge() || entry.is_refund()) {
      const std::int64_t day = entry.created_at / kDay;
      const UsageSums sums = UsageSums::of(entry);
      replay.usage[{entry.key_id, day, entry.model, entry.user_id, ""}] += sums;
      replay.usage_by_tags[{entry.key_id, day, entry.model, entry.user_id, entry.tags}] += sums;
    }
  }

  Status check_holds(const StoredAccount& account) {
    TRY(const auto holds,
        transaction_->query_one(
            "SELECT COUNT(*), CAST(SUM(amount) AS BIGINT) FROM holds WHERE account_id = ?1",
            {account.id}));
    report_.open_holds += holds->integer(0);
    if (holds->integer(1) != account.held) {
      fault(account.id,
            fmt::format("has {} held, but its holds add up to {}", format_credits(account.held),
                        format_credits(holds->integer(1))));
    }
    return {};
  }

  Status check_daily_usage(const StoredAccount& account, const DailyUsage& expected, Sql select,
                           std::string_view what) {
    DailyUsage stored;
    TRY_OK(transaction_->for_each(select, {account.id}, [&](const Row& row) {
      stored[{row.text(0), row.integer(1), row.text(2), row.text(3), row.text(4)}] =
          UsageSums::from_row(row, 5);
      return Status();
    }));
    if (stored != expected) {
      fault(account.id, fmt::format("has {} that differ from its entries", what));
    }
    return {};
  }

  Transaction* transaction_;
  Verification report_;
};

}  // namespace

Result<Verification> verify_ledger(Database& database) {
  return database.report(kAdminReports,
                         [](Transaction& transaction) { return Verifier(transaction).run(); });
}

}  // namespace sandgate::credits
