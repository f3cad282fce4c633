// One call to one model: hold its worst case, call, and settle what it used.
#pragma once

#include "common/caller.h"
#include "credits/billing.h"
#include "gateway/pipeline/context.h"
#include "gateway/pipeline/pipeline.h"
#include "gateway/pipeline/prompt_size.h"
#include "gateway/providers/calls/upstream.h"

namespace sandgate::pipeline {

// What is left of a request's max_cost.
struct Spendable {
  std::optional<NanoCredits> left;  // Nothing if there is no limit.
};

// With the output cap that is sent when credit is plenty, and `most_uses` of each hosted tool.
credits::CallBounds bounds_of(const Settings& settings, const chat::Request& request,
                              const PromptSize& size, const router::Model& model,
                              std::int64_t most_uses);
// Fails if max_cost does not allow the least that a call must hold.
Status check_spendable(std::optional<NanoCredits> spendable, NanoCredits least);

// The provider's count, with the estimate for what it did not give. An estimate stays within the
// bounds, so that it never costs more than was held.
TokenUsage usage_to_charge(const providers::Metering& metering, const credits::CallBounds& bounds,
                           const TokenUsage& estimate);

class AnswerListener {
 public:
  virtual ~AnswerListener() = default;
  // Before the first delta. `started` lacks the route.
  virtual void on_begin(Started started) = 0;
  virtual void on_delta(chat::Delta delta) = 0;
  virtual bool should_stop() = 0;
};

struct PaidCall {
  const Caller& caller;
  const std::string& request_id;
  chat::Request& request;  // Adjusted for the model during the call, and put back after it.
  const PromptSize& size;
  const router::Model& model;
  Spendable spendable;
  // Only a forwarded request can ask for these. See forwarding::NativeRequest.
  bool is_regional = false;
  bool may_compact = false;
};

// A failed call may have cost something too.
struct Receipt {
  Status status;
  bool another_model_may_help = false;
  TokenUsage usage;
  NanoCredits cost = 0;
  bool is_estimate = false;
};

credits::Charge charge_for(const credits::Tariff& tariff, const router::Model& model,
                           const providers::Metering& metering, const TokenUsage& usage,
                           UnixMillis called_at);
// A charge that could not be written is retried by the ledger, so it still counts.
Receipt settle(credits::Hold& hold, const credits::Charge& charge);

// For a call that got no hold.
Receipt refused_hold(Error error);

class FormatGuard;
// Completes the receipt of a call that was settled: whether it gave an answer, and what may follow.
void conclude(const Context& context, const PaidCall& call, const upstream::CallReport& report,
              FormatGuard& guard, bool was_abandoned, Receipt& receipt);

// A call that is not streamed runs on when the listener asks to stop, because only its reply tells
// what it cost. It is then charged, and ends with kCancelled.
Receipt call_and_settle(const Context& context, const PaidCall& call, AnswerListener& listener);

Result<EmbeddingReply> embed_and_settle(const Context& context, const Caller& caller,
                                        const std::string& request_id,
                                        const chat::EmbeddingRequest& request,
                                        const router::Model& model);

}  // namespace sandgate::pipeline
