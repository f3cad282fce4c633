// Credit that an administrator moves: top-ups, adjustments and refunds.
#pragma once

#include "credits/accounts.h"
#include "credits/journal.h"

namespace sandgate::credits {

struct Transfer {
  std::string account;
  NanoCredits amount = 0;
  std::string reason;
};

struct BulkRow {
  std::int64_t line = 0;  // In the file, for messages.
  Transfer transfer;
};

// How a new payment is told from an earlier one that is entered again. A call that repeats an
// idempotency key returns the earlier entries, or kConflict if it asks for something else. A new
// key marks a new payment. With no key, a payment just like a recent one is kConflict until it is
// confirmed.
struct RepeatRule {
  std::string_view idempotency_key;
  bool is_confirmed = false;

  [[nodiscard]] bool allows_lookalike() const { return is_confirmed || !idempotency_key.empty(); }
};

struct BulkOutcome {
  std::vector<Entry> entries;  // One for each row.
  std::string repeat_warning;  // In a dry run, why the real one would have to be confirmed.
};

// The faults of a file, so that all of them can be mended in one go.
class LineFaults {
 public:
  void add(std::int64_t line, std::string_view message);
  // kInvalid, listing the first few, if there are any.
  [[nodiscard]] Status status(std::string_view outcome = "Nothing was credited.") const;

 private:
  std::string listed_;
  std::size_t count_ = 0;
};

// Thread-safe and cheap to make.
class Ledger {
 public:
  explicit Ledger(Database& database, const Clock& clock = system_clock())
      : database_(&database), clock_(&clock) {}

  Result<Entry> top_up(const Actor& actor, const Transfer& transfer, const RepeatRule& repeat = {});
  // Adds credit, or with a negative amount takes away some that is not held.
  Result<Entry> adjust(const Actor& actor, const Transfer& transfer, const RepeatRule& repeat = {});
  // Gives back part of a charge; with an amount of 0, all that is not yet refunded.
  Result<Entry> refund(const Actor& actor, const Transfer& transfer, std::string_view charge_id,
                       const RepeatRule& repeat = {});
  // All or nothing. A dry run returns the entries that it would make.
  Result<BulkOutcome> top_up_all(const Actor& actor, const std::vector<BulkRow>& rows,
                                 bool is_dry_run, const RepeatRule& repeat = {});

 private:
  using Plan = std::function<Result<Entry>(Transaction&, const Account&)>;
  // Posts the entry that `plan` makes, once. `action` and `subject` tell requests apart.
  Result<Entry> transfer_once(const Actor& actor, const Transfer& transfer, std::string_view action,
                              std::string_view subject, const RepeatRule& repeat, const Plan& plan);

  Database* database_;
  const Clock* clock_;
};

}  // namespace sandgate::credits
