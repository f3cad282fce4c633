#include "credits/billing.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>
#include <unordered_map>

#include "common/crypto.h"
#include "common/log.h"
#include "common/request_notes.h"
#include "common/waiting.h"
#include "credits/amount.h"
#include "credits/hold_store.h"
#include "credits/keys.h"
#include "credits/rate_limiter.h"

namespace sandgate::credits {
namespace {

// How soon a waiting request notices a top-up, another node's release, or that its client left.
constexpr Millis kWaitPoll = 250;
constexpr int kRenewalsPerLease = 4;
constexpr std::int64_t kMaxTicketTokens = 1'000'000'000'000;

// Wakes one waiting request of an account at a time, so that a crowd does not storm the database.
class WaitingRoom {
 public:
  void wait(const std::string& account_id, Millis duration) {
    std::unique_lock lock(mutex_);
    Queue& queue = queues_[account_id];
    ++queue.size;
    ++total_;
    queue.signal.wait(lock, steady_ms() + duration);
    --total_;
    if (--queue.size == 0) {
      queues_.erase(account_id);
    }
  }

  void wake_one(const std::string& account_id) {
    if (total_ == 0) {
      return;
    }
    const std::lock_guard lock(mutex_);
    if (const auto queue = queues_.find(account_id); queue != queues_.end()) {
      queue->second.signal.notify_one();
    }
  }

 private:
  struct Queue {
    Condition signal;
    int size = 0;
  };
  std::mutex mutex_;
  std::unordered_map<std::string, Queue> queues_;
  std::atomic<int> total_ = 0;
};

// A settlement, or without a charge a release, that could not be written yet.
struct Ending {
  HoldRecord hold;
  std::optional<Charge> charge;
};

// While patient, a request takes no less than it would get if no other request were running.
std::optional<NanoCredits> amount_to_hold(const Funds& funds, const HoldRequest& request,
                                          bool is_patient) {
  const NanoCredits amount = std::min(request.wanted, funds.available());
  const bool could_get_more = amount < std::min(request.wanted, funds.without_holds());
  if (amount < std::min(request.minimum, request.wanted) || (is_patient && could_get_more)) {
    return std::nullopt;
  }
  return amount;
}

bool is_outage(const Error& error) {
  return error.code == Code::kUnavailable && error.reason != kAccountLocked;
}

bool is_worth_waiting(const Funds& funds, const HoldRequest& request) {
  return funds.without_holds() >= std::min(request.minimum, request.wanted);
}

Failure no_credit(const Funds& funds, const HoldRequest& request) {
  const NanoCredits needed = std::min(request.minimum, request.wanted);
  Error error = funds.shortage(needed);
  error.message =
      fmt::format("This request needs {} credits. {}", format_credits(needed), error.message);
  return Failure(std::move(error));
}

}  // namespace

struct Billing::State {
  State(Database& database, const Clock& time, BillingOptions given)
      : clock(&time),
        options(std::move(given)),
        tariff(options.markup_ppm),
        store(database, time, options.node_id),
        limiter(options.is_only_node ? make_local_rate_limiter(time)
                                     : make_shared_rate_limiter(database, time, options.node_id)) {}

  Status check_writable() const {
    if (is_stalled) {
      return fail_retry(Code::kUnavailable,
                        "Charges cannot be written to the database at the moment.",
                        "ledger_unavailable", kSecond);
    }
    return options.check_storage ? options.check_storage() : Status();
  }

  Result<HoldStore::Attempt> place(HoldRecord& hold, const HoldRequest& request, bool is_patient) {
    TRY_OK(check_writable());
    std::optional<NanoCredits> chosen;
    Result<HoldStore::Attempt> attempt = store.place(hold, [&](const Funds& funds) {
      return chosen = amount_to_hold(funds, request, is_patient);
    });
    hold.amount = chosen.value_or(0);
    if (!attempt && chosen) {  // Perhaps only the confirmation was lost.
      postpone({.hold = hold}, attempt.error());
    }
    return attempt;
  }

  // Waits, by reading only, until another attempt would have a different outcome.
  Status wait_for_funds(const HoldRecord& hold, const HoldRequest& request, Millis deadline) {
    for (Millis now = steady_ms(); now < deadline; now = steady_ms()) {
      waiting_room.wait(hold.account_id, std::min(kWaitPoll, deadline - now));
      if (request.should_stop && request.should_stop()) {
        return fail(Code::kCancelled, "The request was cancelled while it waited for credit.");
      }
      TRY(const Funds funds, store.funds(hold.payer()));
      if (amount_to_hold(funds, request, true) || !is_worth_waiting(funds, request)) {
        waiting_room.wake_one(hold.account_id);  // The same may hold for the next one.
        break;
      }
    }
    return {};
  }

  void report_shortfall(const HoldRecord& hold, const std::string& model, NanoCredits amount) {
    log::warn("shortfall", {{"account", hold.account_id},
                            {"entry", hold.id},
                            {"model", model},
                            {"held", format_credits(hold.amount)},
                            {"amount", format_credits(amount)}});
    const std::lock_guard lock(mutex);
    ++shortfalls.count;
    shortfalls.amount = std::min(shortfalls.amount + amount, kMaxAmount);
  }

  Result<NanoCredits> write(const Ending& ending) {
    NanoCredits paid = 0;
    if (ending.charge) {
      TRY(const Settlement settlement, store.settle(ending.hold, *ending.charge));
      paid = settlement.paid;
      if (settlement.shortfall > 0) {
        report_shortfall(ending.hold, ending.charge->model, settlement.shortfall);
      }
    } else {
      TRY_OK(store.release(ending.hold));
    }
    waiting_room.wake_one(ending.hold.account_id);
    return paid;
  }

  Result<NanoCredits> end(Ending ending) {
    Result<NanoCredits> paid = write(ending);
    if (!paid) {
      postpone(std::move(ending), paid.error());
    }
    return paid;
  }

  void postpone(Ending ending, const Error& cause) {
    log::error(ending.charge ? "settlement_postponed" : "release_postponed",
               {{"account", ending.hold.account_id},
                {"entry", ending.hold.id},
                {"amount", format_credits(ending.charge ? ending.charge->cost.amount : 0)},
                {"error", cause.message}});
    const std::lock_guard lock(mutex);
    postponed.push_back(std::move(ending));
    is_stalled = is_stalled || is_outage(cause);
  }

  Status retry_postponed() {
    std::unique_lock lock(mutex);
    Status outcome;
    for (std::size_t left = postponed.size(); left > 0 && !postponed.empty(); --left) {
      Ending ending = std::move(postponed.front());
      postponed.pop_front();
      lock.unlock();
      const Result<NanoCredits> paid = write(ending);
      lock.lock();
      if (!paid) {
        postponed.push_back(std::move(ending));
        outcome = Failure(paid.error());
        if (paid.error().code == Code::kUnavailable) {
          is_stalled = is_stalled && is_outage(paid.error());
          return outcome;  // The rest may fail the same way, and each after a long wait.
        }
      }
    }
    is_stalled = false;
    return outcome;
  }

  Status renew_lease(HoldStore::Dead dead) {
    TRY(const auto freed, store.renew_lease(options.lease, dead));
    renewed_at = clock->now();
    for (const HoldRecord& hold : freed) {
      log::warn("dead_hold_released", {{"account", hold.account_id},
                                       {"of_request", hold.request_id},
                                       {"amount", format_credits(hold.amount)}});
    }
    return {};
  }

  // After an outage of the database every lease has run out, though the nodes are alive. So a node
  // judges the others only once it has itself been in touch for long enough for them to renew.
  Status keep_lease() {
    const UnixMillis now = clock->now();
    const Millis silence = now - renewed_at;
    if (silence >= 0 && silence < options.lease / kRenewalsPerLease) {
      return {};
    }
    if (silence < 0 || silence >= options.lease) {
      in_touch_since = now;
    }
    const bool may_judge = now - in_touch_since >= options.lease / 2;
    if (Status renewed =
            renew_lease(may_judge ? HoldStore::Dead::kExpired : HoldStore::Dead::kNone);
        !renewed) {
      in_touch_since = clock->now();
      return renewed;
    }
    return limiter->sweep();
  }

  const Clock* clock;
  const BillingOptions options;
  const Tariff tariff;
  HoldStore store;
  std::unique_ptr<RateLimiter> limiter;
  WaitingRoom waiting_room;
  std::atomic<UnixMillis> renewed_at = 0;
  std::atomic<UnixMillis> in_touch_since = clock->now();

  std::mutex mutex;
  // Bounded by the holds that were open when the database failed, since no new ones are given.
  std::deque<Ending> postponed;
  Shortfalls shortfalls;
  std::atomic<bool> is_stalled = false;
};

Ticket::Ticket() = default;

Ticket::Ticket(Ticket&& other) noexcept = default;

Ticket& Ticket::operator=(Ticket&& other) noexcept {
  if (this != &other) {
    const Ticket replaced(std::move(*this));
    limiter_ = other.limiter_;
    admission_ = std::move(other.admission_);
  }
  return *this;
}

Ticket::~Ticket() {
  if (admission_) {
    limiter_->finish(*admission_);
  }
}

void Ticket::set_tokens(std::int64_t total) {
  total = std::clamp<std::int64_t>(total, 0, kMaxTicketTokens);
  if (admission_ && admission_->limits.tokens_per_minute > 0 && total != admission_->tokens) {
    limiter_->correct_tokens(*admission_, total - admission_->tokens);
    admission_->tokens = total;
  }
}

Hold::Hold(Billing& billing, std::unique_ptr<HoldRecord> record)
    : billing_(&billing), record_(std::move(record)), amount_(record_->amount) {}

Hold::Hold(Hold&& other) noexcept = default;

Hold& Hold::operator=(Hold&& other) noexcept {
  if (this != &other) {
    const Hold replaced(std::move(*this));
    billing_ = other.billing_;
    record_ = std::move(other.record_);
    amount_ = other.amount_;
  }
  return *this;
}

Hold::~Hold() {
  if (record_) {
    // A failure is logged and retried there.
    static_cast<void>(billing_->state_->end({.hold = std::move(*record_)}));
  }
}

Result<NanoCredits> Hold::settle(const Charge& charge) {
  CHECK_INVARIANT(record_ != nullptr);
  const std::unique_ptr<HoldRecord> record = std::move(record_);
  TRY(const NanoCredits paid,
      billing_->state_->end({.hold = std::move(*record), .charge = charge}));
  if (RequestNotes* notes = RequestNotes::current()) {
    notes->add_charge(charge.model, charge.usage, paid);
  }
  return paid;
}

Billing::Billing(std::unique_ptr<State> state) : state_(std::move(state)) {}

Billing::~Billing() {
  if (const Status written = state_->retry_postponed(); !written) {
    log::error("settlements_lost",
               {{"count", state_->postponed.size()}, {"error", written.error().message}});
  }
}

Result<std::unique_ptr<Billing>> Billing::open(Database& database, const Clock& clock,
                                               BillingOptions options) {
  auto state = std::make_unique<State>(database, clock, std::move(options));
  TRY_OK(state->renew_lease(state->options.is_only_node ? HoldStore::Dead::kAllOthers
                                                        : HoldStore::Dead::kNone));
  return std::unique_ptr<Billing>(new Billing(std::move(state)));
}

const Tariff& Billing::tariff() const { return state_->tariff; }

Result<Ticket> Billing::admit(const Caller& caller, std::int64_t estimated_tokens) {
  Ticket ticket;
  if (caller.rate_limits == RateLimits{}) {
    return ticket;
  }
  Admission admission{.id = new_id("run"),
                      .account_id = caller.account_id,
                      .key_id = caller.key_id,
                      .limits = caller.rate_limits,
                      .time = state_->clock->now(),
                      .tokens = std::clamp<std::int64_t>(estimated_tokens, 0, kMaxTicketTokens)};
  TRY_OK(state_->limiter->admit(admission));
  ticket.limiter_ = state_->limiter.get();
  ticket.admission_ = std::make_unique<Admission>(std::move(admission));
  return ticket;
}

Result<Hold> Billing::reserve(const Caller& caller, const HoldRequest& request) {
  CHECK_INVARIANT(request.wanted >= 0);
  auto hold = std::make_unique<HoldRecord>(HoldRecord{.id = new_id("txn"),
                                                      .account_id = caller.account_id,
                                                      .user_id = caller.user_id,
                                                      .key_id = caller.key_id,
                                                      .request_id = request.request_id,
                                                      .tags = caller.tags.stored()});
  const Millis deadline = steady_ms() + state_->options.hold_wait;
  while (true) {
    const bool is_patient = steady_ms() < deadline;
    TRY(const HoldStore::Attempt attempt, state_->place(*hold, request, is_patient));
    if (attempt.held) {
      return Hold(*this, std::move(hold));
    }
    if (!is_patient || !is_worth_waiting(attempt.funds, request)) {
      return no_credit(attempt.funds, request);
    }
    TRY_OK(state_->wait_for_funds(*hold, request, deadline));
  }
}

Status Billing::check_writable() const { return state_->check_writable(); }

Result<Affordable> Billing::affordable(const Caller& caller) {
  TRY(const Funds funds, state_->store.funds({caller.account_id, caller.user_id, caller.key_id}));
  return Affordable{.now = funds.available(),
                    .after_holds = funds.without_holds(),
                    .limit = funds.shortage(funds.available() + 1)};
}

Shortfalls Billing::shortfalls() const {
  const std::lock_guard lock(state_->mutex);
  return state_->shortfalls;
}

Status Billing::maintain() {
  const Status kept = state_->keep_lease();
  TRY_OK(state_->retry_postponed());
  TRY_OK(state_->limiter->catch_up());
  return kept;
}

}  // namespace sandgate::credits
