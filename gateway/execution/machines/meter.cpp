#include "gateway/execution/machines/meter.h"

#include <algorithm>

namespace sandgate::execution {
namespace {

constexpr Millis kStretch = kMinute;
// The account's other requests may hold its whole balance for a while.
constexpr Millis kHoldAhead = 20 * kSecond;

}  // namespace

Status Meter::prepare() {
  return hold_for(rate_.cost_of(kStretch).amount, rate_.cost_of(kSecond).amount, true);
}

Status Meter::hold_for(NanoCredits most, NanoCredits least, bool may_wait) {
  TRY(credits::Hold hold,
      billing_.reserve(payer_, {.wanted = most,
                                .minimum = least,
                                .request_id = request_id_,
                                .should_stop = [may_wait] { return !may_wait; }}));
  const Millis length = rate_.time_covered_by(hold.amount(), kStretch);
  stretches_.push_back({.hold = std::move(hold), .length = length});
  return {};
}

Millis Meter::paid_until() const {
  Millis until = charged_until_;
  for (const Stretch& stretch : stretches_) {
    until += stretch.length;
  }
  return until;
}

bool Meter::may_go_on() const {
  const Result<credits::Affordable> funds = billing_.affordable(payer_);
  return funds || funds.error().code == Code::kUnavailable;
}

void Meter::keep_up() {
  const Millis now = steady_ms();
  if (now >= paid_until() - kHoldAhead && now >= next_attempt_) {
    next_attempt_ = now + kSecond / 2;
    const Result<credits::Affordable> funds = billing_.affordable(payer_);
    const NanoCredits amount = std::min(rate_.cost_of(kStretch).amount, funds ? funds->now : 0);
    if (amount >= rate_.cost_of(kSecond).amount) {
      (void)hold_for(amount, amount, false);
    }
  }
  while (!stretches_.empty() && now >= charged_until_ + stretches_.front().length) {
    (void)charge_first(stretches_.front().length);  // Billing itself retries a charge that fails.
  }
}

Status Meter::charge_first(Millis length) {
  Stretch stretch = std::move(stretches_.front());
  stretches_.pop_front();
  charged_until_ += length;
  TRY_OK(stretch.hold.settle({.kind = credits::ChargeKind::kExecution,
                              .model = "sandbox/e2b",
                              .cost = rate_.cost_of(length),
                              .duration = length}));
  return {};
}

Status Meter::stop(Millis at) {
  Status charged;
  while (!stretches_.empty() && at > charged_until_) {
    if (Status one = charge_first(std::min(stretches_.front().length, at - charged_until_)); !one) {
      charged = std::move(one);
    }
  }
  stretches_.clear();
  return charged;
}

}  // namespace sandgate::execution
