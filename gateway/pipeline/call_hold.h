// The hold on one call for an answer, translated or forwarded, and the limits that it covers.
#pragma once

#include <cstdint>
#include <functional>

#include "credits/billing.h"
#include "gateway/pipeline/paid_call.h"

namespace sandgate::pipeline {

class CallHold {
 public:
  // With too little credit for the worst case, it allows fewer uses of tools and less output.
  // The context and the call must outlive it.
  static Result<CallHold> take(const Context& context, const PaidCall& call,
                               std::function<bool()> should_stop);

  [[nodiscard]] std::int64_t output_cap() const { return bounds_.output_tokens; }
  [[nodiscard]] const chat::HostedTools& tools() const { return tools_; }
  [[nodiscard]] bool has_service_tier() const {
    return bounds_.service_tier != ServiceTier::kStandard;
  }
  // Tells the client what the hold does not cover as it was asked for.
  [[nodiscard]] const Started& start() const { return start_; }

  // Charges the call if it is owed. `estimate` stands in for counts that the provider did not give.
  Receipt settle(const upstream::CallReport& report, bool has_output, const TokenUsage& estimate);

 private:
  CallHold(const Context& context, const PaidCall& call, PriceCard card, credits::Hold hold);

  const Context& context_;
  const PaidCall& call_;
  PriceCard card_;
  credits::Hold hold_;
  credits::CallBounds bounds_;
  chat::HostedTools tools_;
  Started start_;
  UnixMillis called_at_ = system_clock().now();
};

}  // namespace sandgate::pipeline
