// Pays for a machine's running time. Each minute is held for before it begins, and charged when
// it is over.
#pragma once

#include <deque>
#include <string>

#include "gateway/execution/sandbox_rate.h"

namespace sandgate::execution {

// For one thread at a time. Times are in steady_ms(). Dropping it charges nothing more.
class Meter {
 public:
  Meter(credits::Billing& billing, Caller payer, const SandboxRate& rate, std::string request_id)
      : billing_(billing),
        payer_(std::move(payer)),
        rate_(rate),
        request_id_(std::move(request_id)) {}

  // Holds for the first stretch. The clock starts only with start().
  Status prepare();
  void start() { charged_until_ = steady_ms(); }
  [[nodiscard]] Millis paid_until() const;
  // False once its account is suspended or its key is void.
  [[nodiscard]] bool may_go_on() const;
  // Call it several times a second. What it cannot hold for shows in paid_until().
  void keep_up();
  Status stop(Millis at);

 private:
  struct Stretch {
    credits::Hold hold;
    Millis length = 0;
  };

  Status hold_for(NanoCredits most, NanoCredits least, bool may_wait);
  Status charge_first(Millis length);

  credits::Billing& billing_;
  const Caller payer_;
  const SandboxRate rate_;
  const std::string request_id_;
  std::deque<Stretch> stretches_;
  Millis charged_until_ = 0;
  Millis next_attempt_ = 0;
};

}  // namespace sandgate::execution
