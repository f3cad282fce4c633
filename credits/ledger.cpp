#include "credits/ledger.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "common/crypto.h"
#include "common/text.h"
#include "common/unicode.h"
#include "credits/account_locks.h"
#include "credits/amount.h"
#include "credits/known_payments.h"
#include "credits/records.h"

namespace sandgate::credits {
namespace {

constexpr std::size_t kMaxIdempotencyKeyBytes = 255;
constexpr std::size_t kListedFaults = 20;
constexpr std::string_view kBulkScope = "bulk";
constexpr std::string_view kTopUpAction = "credit.topup";

using Entries = std::vector<Entry>;

struct Idempotency {
  std::string_view scope;
  std::string_view key;
  std::string request;  // All that was asked for.
};

Result<Entries> find_entries(Transaction& transaction, std::string_view ids) {
  Entries entries;
  for (const std::string_view id : split(ids, ' ')) {
    TRY(auto entry, find_entry(transaction, id));
    if (!entry) {
      return fail(Code::kCorrupt, fmt::format("The journal has lost the entry {}.", id));
    }
    entries.push_back(std::move(*entry));
  }
  return entries;
}

// The entries of an earlier request with this key.
Result<std::optional<Entries>> find_earlier(Transaction& transaction,
                                            const Idempotency& idempotency) {
  if (idempotency.key.empty()) {
    return std::nullopt;
  }
  TRY_OK(checked_text(idempotency.key, "Idempotency-Key", kMaxIdempotencyKeyBytes));
  TRY(const auto earlier,
      transaction.query_one(
          "SELECT fingerprint, entry_ids FROM idempotency_keys WHERE scope = ?1 AND name = ?2",
          {idempotency.scope, idempotency.key}));
  if (!earlier) {
    return std::nullopt;
  }
  if (earlier->blob(0) != blake2b(idempotency.request)) {
    return fail(Code::kConflict, "This Idempotency-Key was already used for a different request.",
                "idempotency_key_reused");
  }
  return find_entries(transaction, earlier->text(1));
}

// Runs `work` unless the key was used before.
Result<Entries> once(Transaction& transaction, const Idempotency& idempotency,
                     const std::function<Result<Entries>()>& work) {
  if (idempotency.key.empty()) {
    return work();
  }
  TRY(std::optional<Entries> earlier, find_earlier(transaction, idempotency));
  if (earlier) {
    return std::move(*earlier);
  }

  TRY(Entries entries, work());
  std::vector<std::string> ids;
  ids.reserve(entries.size());
  for (const Entry& entry : entries) {
    ids.push_back(entry.id);
  }
  TRY_OK(transaction.execute(
      "INSERT INTO idempotency_keys (scope, name, fingerprint, entry_ids) VALUES (?1, ?2, ?3, ?4)",
      {idempotency.scope, idempotency.key, Blob{blake2b(idempotency.request)}, join(ids, " ")}));
  return entries;
}

Status post_and_audit(Transaction& transaction, const Actor& actor, std::string_view action,
                      Entry& entry) {
  TRY_OK(post(transaction, entry));
  return append_audit(transaction, entry.created_at, actor, action, entry.account_id,
                      Json::object({{"entry_id", entry.id},
                                    {"amount", format_credits(entry.change())},
                                    {"reason", entry.reason}}));
}

Status check_positive(NanoCredits amount) {
  return amount > 0 ? Status() : invalid_field("amount", "must be more than zero");
}

Status check_has_reason(const Transfer& transfer) {
  return trim(transfer.reason).empty() ? invalid_field("reason", "is required") : Status();
}

// `balances` has those that the rows before it leave, by account id.
Result<Entry> plan_row(Transaction& transaction, const Transfer& transfer, UnixMillis now,
                       std::map<std::string, NanoCredits>& balances) {
  TRY_OK(check_positive(transfer.amount));
  TRY_OK(checked_text(transfer.account, "account", kMaxNameBytes));
  TRY(const Account account, find_account(transaction, transfer.account));
  Entry entry = make_entry(movement::kTopUp, account.id, transfer.amount, now);
  TRY(entry.reason, checked_text(transfer.reason, "reason", kMaxReasonBytes));
  NanoCredits& balance = balances.try_emplace(account.id, account.balance).first->second;
  if (balance + entry.amount > kMaxAmount) {
    return invalid_field(
        "amount", fmt::format("would take the balance above {}", kMaxAmount / kNanoPerCredit));
  }
  entry.balance = balance += entry.amount;
  return entry;
}

bool is_fault_of_row(const Error& error) {
  return error.code == Code::kInvalid || error.code == Code::kNotFound ||
         error.reason == "ambiguous_account";
}

// Only reads.
Result<Entries> plan_rows(Transaction& transaction, const std::vector<BulkRow>& rows,
                          UnixMillis now) {
  Entries entries;
  LineFaults faults;
  std::map<std::string, NanoCredits> balances;
  for (const BulkRow& row : rows) {
    Result<Entry> entry = plan_row(transaction, row.transfer, now, balances);
    if (entry) {
      entries.push_back(std::move(*entry));
    } else if (is_fault_of_row(entry.error())) {
      faults.add(row.line, entry.error().message);
    } else {
      return Failure(entry.error());
    }
  }
  TRY_OK(faults.status());
  return entries;
}

KnownPayment payment_of(std::string_view action, std::string_view subject, const Entry& entry,
                        NanoCredits asked) {
  return {Json::array({action, subject, entry.account_id, asked, fold_name(entry.reason)}).dump()};
}

// A row counts as the same payment as a single top-up, so either is noticed after the other.
KnownPayment payment_of_row(const Entry& entry) {
  return payment_of(kTopUpAction, "", entry, entry.amount);
}

// The same for every file with these rows, however it was sorted and saved.
KnownPayment payment_of_file(const Entries& entries) {
  std::vector<std::string> rows;
  rows.reserve(entries.size());
  for (const Entry& entry : entries) {
    rows.push_back(payment_of_row(entry).description);
  }
  std::ranges::sort(rows);
  return {.description = "file " + join(rows, ""), .remembered_for = std::nullopt};
}

// Says what of the file was paid before. Empty if nothing was.
Result<std::string> find_repeats(Transaction& transaction, const std::vector<BulkRow>& rows,
                                 const Entries& entries, UnixMillis now) {
  TRY(const auto whole, payment_of_file(entries).last_made(transaction, now));
  if (whole) {
    return fmt::format("A file with the same top-ups was already paid at {}.", format_time(*whole));
  }
  std::vector<std::string> lines;
  std::size_t count = 0;
  for (std::size_t index = 0; index < entries.size(); ++index) {
    TRY(const auto earlier, payment_of_row(entries[index]).last_made(transaction, now));
    if (earlier && ++count <= kListedFaults) {
      lines.push_back(std::to_string(rows[index].line));
    }
  }
  if (count == 0) {
    return std::string();
  }
  return fmt::format("The top-ups on these lines were already paid in the last {} hours: {}{}.",
                     kRepeatWindow / kHour, join(lines, ", "),
                     count > lines.size() ? fmt::format(" and {} more", count - lines.size()) : "");
}

// Only reads.
Result<BulkOutcome> plan_file(Transaction& transaction, const std::vector<BulkRow>& rows,
                              const RepeatRule& repeat, UnixMillis now) {
  BulkOutcome plan;
  TRY(plan.entries, plan_rows(transaction, rows, now));
  if (!repeat.allows_lookalike()) {
    TRY(plan.repeat_warning, find_repeats(transaction, rows, plan.entries, now));
  }
  return plan;
}

Result<Entries> pay_file(Transaction& transaction, const Actor& actor, BulkOutcome plan,
                         UnixMillis now) {
  if (!plan.repeat_warning.empty()) {
    return possible_repeat(plan.repeat_warning);
  }
  for (Entry& entry : plan.entries) {
    TRY_OK(post_and_audit(transaction, actor, kTopUpAction, entry));
    TRY_OK(payment_of_row(entry).remember(transaction, now));
  }
  TRY_OK(payment_of_file(plan.entries).remember(transaction, now));
  return std::move(plan.entries);
}

}  // namespace

void LineFaults::add(std::int64_t line, std::string_view message) {
  if (++count_ <= kListedFaults) {
    listed_ += fmt::format("\nline {}: {}", line, message);
  }
}

Status LineFaults::status(std::string_view outcome) const {
  if (count_ == 0) {
    return {};
  }
  const std::string rest =
      count_ > kListedFaults ? fmt::format("\nand {} more", count_ - kListedFaults) : "";
  return fail(Code::kInvalid, fmt::format("{}{}{}", outcome, listed_, rest), "invalid_file");
}

Result<Entry> Ledger::transfer_once(const Actor& actor, const Transfer& transfer,
                                    std::string_view action, std::string_view subject,
                                    const RepeatRule& repeat, const Plan& plan) {
  const std::string request =
      Json::array({action, subject, transfer.amount, transfer.reason}).dump();
  return database_->write([&](Transaction& transaction) -> Result<Entry> {
    TRY(const Account account, find_and_lock_account(transaction, transfer.account));
    const auto work = [&]() -> Result<Entries> {
      TRY(Entry entry, plan(transaction, account));
      TRY(entry.reason, checked_text(transfer.reason, "reason", kMaxReasonBytes));
      const KnownPayment payment = payment_of(action, subject, entry, transfer.amount);
      if (!repeat.allows_lookalike()) {
        TRY_OK(payment.check_is_new(transaction, "payment", entry.created_at));
      }
      TRY_OK(payment.remember(transaction, entry.created_at));
      TRY_OK(post_and_audit(transaction, actor, action, entry));
      return Entries{std::move(entry)};
    };
    TRY(Entries entries, once(transaction, {account.id, repeat.idempotency_key, request}, work));
    return std::move(entries.front());
  });
}

Result<Entry> Ledger::top_up(const Actor& actor, const Transfer& transfer,
                             const RepeatRule& repeat) {
  TRY_OK(check_positive(transfer.amount));
  const auto plan = [&](Transaction&, const Account& account) -> Result<Entry> {
    return make_entry(movement::kTopUp, account.id, transfer.amount, clock_->now());
  };
  return transfer_once(actor, transfer, kTopUpAction, "", repeat, plan);
}

Result<Entry> Ledger::adjust(const Actor& actor, const Transfer& transfer,
                             const RepeatRule& repeat) {
  if (transfer.amount == 0) {
    return invalid_field("amount", "must not be zero");
  }
  TRY_OK(check_has_reason(transfer));
  const auto plan = [&](Transaction&, const Account& account) -> Result<Entry> {
    if (transfer.amount > 0) {
      return make_entry(movement::kAdjustUp, account.id, transfer.amount, clock_->now());
    }
    if (-transfer.amount > account.balance - account.held) {
      return invalid_field(
          "amount", fmt::format("takes more than is available: the balance is {}, of which running "
                                "requests hold {}",
                                format_credits(account.balance), format_credits(account.held)));
    }
    return make_entry(movement::kAdjustDown, account.id, -transfer.amount, clock_->now());
  };
  return transfer_once(actor, transfer, "credit.adjust", "", repeat, plan);
}

Result<Entry> Ledger::refund(const Actor& actor, const Transfer& transfer,
                             std::string_view charge_id, const RepeatRule& repeat) {
  TRY_OK(check_has_reason(transfer));
  const auto plan = [&](Transaction& transaction, const Account& account) -> Result<Entry> {
    TRY(const auto charge, find_entry(transaction, charge_id));
    if (!charge || charge->account_id != account.id || !charge->is_charge()) {
      return fail(Code::kNotFound, "This account has no charge with this `entry_id`.",
                  "entry_not_found");
    }
    TRY(const NanoCredits left, refundable(transaction, *charge));
    if (left == 0) {
      return fail(Code::kConflict, "Nothing of this charge is left to refund.", "already_refunded");
    }
    if (transfer.amount < 0 || transfer.amount > left) {
      return invalid_field("amount", fmt::format("must be at most the {} that is left to refund",
                                                 format_credits(left)));
    }
    return refund_of(*charge, transfer.amount > 0 ? transfer.amount : left, clock_->now());
  };
  return transfer_once(actor, transfer, "credit.refund", charge_id, repeat, plan);
}

Result<BulkOutcome> Ledger::top_up_all(const Actor& actor, const std::vector<BulkRow>& rows,
                                       bool is_dry_run, const RepeatRule& repeat) {
  if (rows.empty()) {
    return fail(Code::kInvalid, "The file has no top-ups.", "invalid_file");
  }
  Idempotency idempotency{.scope = kBulkScope, .key = repeat.idempotency_key};
  NanoCredits total = 0;
  for (const BulkRow& row : rows) {
    const Transfer& transfer = row.transfer;
    Json::array({transfer.account, transfer.amount, transfer.reason}).dump_to(idempotency.request);
    total += transfer.amount;
    if (total > kMaxAmount) {
      return invalid_field("amount", "adds up to more than one file may credit");
    }
  }

  // Dry runs, repeats and faulty files end in this read, so no charge waits for them.
  const UnixMillis now = clock_->now();
  bool is_replay = false;
  TRY(BulkOutcome foreseen,
      database_->report(kAdminReports, [&](Transaction& transaction) -> Result<BulkOutcome> {
        TRY(std::optional<Entries> earlier, find_earlier(transaction, idempotency));
        is_replay = earlier.has_value();
        if (earlier) {
          return BulkOutcome{.entries = std::move(*earlier)};
        }
        return plan_file(transaction, rows, repeat, now);
      }));
  if (is_dry_run || is_replay) {
    return foreseen;
  }
  if (!foreseen.repeat_warning.empty()) {
    return possible_repeat(foreseen.repeat_warning);
  }
  TRY(Entries paid, database_->write([&](Transaction& transaction) {
    return once(transaction, idempotency, [&]() -> Result<Entries> {
      const UnixMillis time = clock_->now();
      TRY(BulkOutcome plan, plan_file(transaction, rows, repeat, time));
      return pay_file(transaction, actor, std::move(plan), time);
    });
  }));
  return BulkOutcome{.entries = std::move(paid)};
}

}  // namespace sandgate::credits
