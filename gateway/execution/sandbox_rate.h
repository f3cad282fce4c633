// What the time of one sandbox costs.
#pragma once

#include "credits/billing.h"

namespace sandgate::execution {

class SandboxRate {
 public:
  // `usual_price` is for a second with `usual_bytes`. Twice the memory costs twice as much.
  SandboxRate(const credits::Tariff& tariff, NanoCredits usual_price, std::int64_t usual_bytes,
              std::int64_t memory_bytes);

  [[nodiscard]] credits::Cost cost_of(Millis duration) const {
    return tariff_->of_execution(price_, duration);
  }
  // The longest time, up to `most`, that costs no more than `amount`.
  [[nodiscard]] Millis time_covered_by(NanoCredits amount, Millis most) const;

 private:
  const credits::Tariff* tariff_;
  NanoCredits price_;
};

}  // namespace sandgate::execution
