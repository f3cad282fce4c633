#include "gateway/pipeline/call_hold.h"

#include <algorithm>
#include <utility>

#include "gateway/pipeline/priced_options.h"
#include "router/router.h"

namespace sandgate::pipeline {
namespace {

credits::CallBounds bounds_with(const Context& context, const PaidCall& call,
                                std::int64_t most_uses) {
  credits::CallBounds bounds =
      bounds_of(context.settings, call.request, call.size, call.model, most_uses);
  bounds.is_regional = call.is_regional;
  if (call.may_compact) {
    // The summary is one more reading of the prompt, and one more answer.
    bounds.input_tokens += call.size.most_tokens(call.model);
    ++bounds.choices;
  }
  return bounds;
}

std::int64_t most_uses_in(const chat::HostedTools& tools) {
  return std::max({tools.web_search ? tools.web_search->max_uses : 0,
                   tools.web_fetch ? tools.web_fetch->max_uses : 0,
                   tools.image_generation ? tools.image_generation->max_uses : 0});
}

}  // namespace

Result<CallHold> CallHold::take(const Context& context, const PaidCall& call,
                                std::function<bool()> should_stop) {
  TRY_OK(check_priced(call.request, call.model));
  TRY(PriceCard card, price_card_for(context.catalogue, call.request, call.model));
  const credits::Tariff& tariff = context.billing.tariff();
  credits::CallBounds shortest = bounds_with(context, call, 1);
  shortest.output_tokens = std::min(shortest.output_tokens, context.settings.min_output_tokens);
  const NanoCredits least = tariff.worst_case(card, shortest);
  const NanoCredits worst = tariff.worst_case(card, bounds_with(context, call, kMostToolUses));
  const std::optional<NanoCredits> allowed = call.spendable.left;
  Status covered = check_spendable(allowed, least);
  if (!covered && call.size.unmeasured_documents > 0) {
    covered.error().message +=
        ". A PDF that is given by URL, or whose pages cannot be counted, is held at the model's "
        "whole input limit";
  }
  TRY_OK(covered);
  TRY(credits::Hold hold,
      context.billing.reserve(call.caller, {.wanted = std::min(worst, allowed.value_or(worst)),
                                            .minimum = least,
                                            .request_id = call.request_id,
                                            .should_stop = std::move(should_stop)}));
  return CallHold(context, call, std::move(card), std::move(hold));
}

CallHold::CallHold(const Context& context, const PaidCall& call, PriceCard card, credits::Hold hold)
    : context_(context), call_(call), card_(std::move(card)), hold_(std::move(hold)) {
  const credits::Tariff& tariff = context.billing.tariff();
  // An answer of the usual length comes before further uses of a tool.
  const auto covers = [&](std::int64_t uses) {
    credits::CallBounds bounds = bounds_with(context, call, uses);
    bounds.output_tokens = std::min(bounds.output_tokens, context.settings.default_output_tokens);
    return tariff.worst_case(card_, bounds) <= hold_.amount();
  };
  const std::int64_t asked = most_uses_in(call.request.hosted);
  std::int64_t uses = std::min(asked, kMostToolUses);
  while (uses > 1 && !covers(uses)) {
    --uses;
  }
  tools_ = bounded_tools(call.request.hosted, uses);
  bounds_ = bounds_with(context, call, uses);
  if (uses < asked && bounds_.web_searches + bounds_.web_fetches + bounds_.image_tool_output > 0) {
    start_.dropped_parameters.emplace_back("tools.max_uses");
  }
  const std::int64_t cap = tariff.largest_output_cap(card_, bounds_, hold_.amount());
  if (cap < bounds_.output_tokens) {
    start_.lowered_output_cap = cap;
  }
  bounds_.output_tokens = cap;
}

Receipt CallHold::settle(const upstream::CallReport& report, bool has_output,
                         const TokenUsage& estimate) {
  // A caller who stops a call owes its prompt, but not when it is the server that stops it.
  const bool was_stopped_by_caller = report.sent && !report.status &&
                                     report.status.error().code == Code::kCancelled &&
                                     !context_.must_stop();
  if (!report.status && !report.is_billed && !has_output && !was_stopped_by_caller) {
    return {};
  }
  const credits::Tariff& tariff = context_.billing.tariff();
  const TokenUsage usage = usage_to_charge(report.metering, bounds_, estimate);
  credits::Charge charge = charge_for(tariff, call_.model, report.metering, usage, called_at_);
  if (!report.metering.reported_cost && card_ != call_.model.price) {
    charge.cost = tariff.of_tokens(card_, usage, called_at_);
  }
  if (const router::ModelPtr baseline = context_.router.baseline_model()) {
    charge.baseline_cost = tariff.amount_of(baseline->price, usage, called_at_);
  }
  return pipeline::settle(hold_, charge);
}

}  // namespace sandgate::pipeline
