// What a request needs from the ledger: admit, reserve the worst case, work, settle.
//
//   TRY(Ticket ticket, billing.admit(caller, estimated_tokens));
//   TRY(Hold hold, billing.reserve(caller, {.wanted = worst, .minimum = floor, ...}));
//   ... call the provider with a cap that hold.amount() covers ...
//   TRY(const NanoCredits charged, hold.settle({.cost = billing.tariff().of_tokens(...), ...}));
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "common/caller.h"
#include "common/result.h"
#include "credits/charge.h"

namespace sandgate {
class Database;
}

namespace sandgate::credits {

class Billing;
class RateLimiter;
struct Admission;
struct HoldRecord;

// One running request of a key, counted against its rate limits until it is dropped. Move-only.
class [[nodiscard]] Ticket {
 public:
  Ticket();
  Ticket(Ticket&& other) noexcept;
  Ticket& operator=(Ticket&& other) noexcept;
  ~Ticket();

  // Replaces the estimate with all the tokens that the request has used so far.
  void set_tokens(std::int64_t total);

 private:
  friend class Billing;
  RateLimiter* limiter_ = nullptr;
  std::unique_ptr<Admission> admission_;  // Null if the key has no limits.
};

// Reserved credit, given back when it is dropped unless it was settled. Move-only.
class [[nodiscard]] Hold {
 public:
  Hold(Hold&& other) noexcept;
  Hold& operator=(Hold&& other) noexcept;
  ~Hold();

  [[nodiscard]] NanoCredits amount() const { return amount_; }

  // Call at most once. Charges the cost, frees the rest and syncs both to disk. Returns what the
  // account paid: the cost, but never more than amount(). The rest is the operator's shortfall.
  // After an error the credit stays held, and Billing::maintain() retries the charge until it is
  // written.
  Result<NanoCredits> settle(const Charge& charge);

 private:
  friend class Billing;
  Hold(Billing& billing, std::unique_ptr<HoldRecord> record);

  Billing* billing_;
  std::unique_ptr<HoldRecord> record_;  // Null once moved from or settled.
  NanoCredits amount_;
};

struct HoldRequest {
  NanoCredits wanted = 0;   // The worst case.
  NanoCredits minimum = 0;  // The least that is of use; `wanted` if the work cannot shrink.
  std::string request_id;
  std::function<bool()> should_stop;  // Polled while waiting; true gives kCancelled. May be empty.
};

// Both figures honour the balance, the person's allowance and the key's spending cap.
struct Affordable {
  NanoCredits now = 0;
  NanoCredits after_holds = 0;  // If all running requests turned out free.
  Error limit;                  // What a request for more than `now` would be told.
};

// What the operator has paid for charges above their holds since this process started.
struct Shortfalls {
  std::int64_t count = 0;
  NanoCredits amount = 0;
};

struct BillingOptions {
  std::string node_id;
  std::int64_t markup_ppm = kPartsPerMillion;
  Millis hold_wait = 5 * kSecond;  // How long to wait when only other holds are in the way.
  Millis lease = kMinute;          // A node that is silent for this long loses its holds.
  // No other node can be running: holds found at the start are dead, and rates are counted in
  // memory rather than in the database.
  bool is_only_node = true;
  // Asked before each hold, to refuse work whose charge could not be written. May be empty.
  std::function<Status()> check_storage;
};

// Thread-safe. It must outlive its tickets and holds.
class Billing {
 public:
  static Result<std::unique_ptr<Billing>> open(Database& database, const Clock& clock,
                                               BillingOptions options);
  ~Billing();

  [[nodiscard]] const Tariff& tariff() const;

  // Once per request. kRateLimited, with the time to wait, if the key is over a limit.
  Result<Ticket> admit(const Caller& caller, std::int64_t estimated_tokens);

  // Holds as much of `wanted` as the balance and the caps allow, and at least `minimum`.
  // kNoCredit names the amount needed and the amount that other requests hold. A suspended
  // account, a revoked key and a database that cannot be written are refused too.
  Result<Hold> reserve(const Caller& caller, const HoldRequest& request);

  // What reserve() would say of a full disk, or of charges that are waiting to be written.
  [[nodiscard]] Status check_writable() const;

  // One read of the database.
  Result<Affordable> affordable(const Caller& caller);

  [[nodiscard]] Shortfalls shortfalls() const;

  // Call about once a second: retries failed settlements and releases, renews this node's lease,
  // and frees the holds of dead nodes.
  Status maintain();

 private:
  friend class Hold;
  struct State;
  explicit Billing(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace sandgate::credits
