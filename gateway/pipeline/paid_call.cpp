#include "gateway/pipeline/paid_call.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "credits/billing.h"
#include "gateway/base/metrics.h"
#include "gateway/pipeline/call_hold.h"
#include "gateway/pipeline/charts.h"
#include "gateway/pipeline/demo.h"
#include "gateway/pipeline/format_guard.h"
#include "gateway/pipeline/meter.h"
#include "gateway/pipeline/priced_options.h"
#include "router/provisional.h"

namespace sandgate::pipeline {
namespace {

using credits::CallBounds;

chat::CacheMark cache_mark_for(const chat::Request& request, const PromptSize& size,
                               const router::Model& model) {
  const bool is_automatic = request.code_interpreter && caches_on_request(model) &&
                            size.longest_cache == chat::CacheMark::kNone;
  return is_automatic ? chat::CacheMark::kShort : request.cache_whole_prompt;
}

upstream::CallReport call_model(const Context& context, const PaidCall& call, const CallHold& hold,
                                Meter& meter) {
  if (call.model.id == kDemoModel) {
    return call_demo(call.request, meter);
  }
  std::optional<chat::Request> without_charts;
  if (call.size.charts > 0 && !call.model.capabilities.vision) {
    without_charts = call.request;
    remove_charts(without_charts->messages);
  }
  chat::Request& request = without_charts ? *without_charts : call.request;
  const auto own_cap = std::exchange(request.max_output_tokens, hold.output_cap());
  chat::HostedTools own_tools = std::exchange(request.hosted, hold.tools());
  const auto own_mark =
      std::exchange(request.cache_whole_prompt, cache_mark_for(request, call.size, call.model));
  upstream::CallReport report =
      context.upstream.call(request, call.model, call.caller.account_id, meter);
  request.max_output_tokens = own_cap;
  request.hosted = std::move(own_tools);
  request.cache_whole_prompt = own_mark;
  return report;
}

// Of the first `count` inputs.
std::int64_t estimate_embedded(const chat::EmbeddingRequest& request, std::size_t count) {
  std::int64_t tokens = 0;
  for (std::size_t i = 0; i < std::min(count, request.texts.size()); ++i) {
    tokens += estimate_tokens(std::ssize(request.texts[i]));
  }
  for (std::size_t i = 0; i < std::min(count, request.token_lists.size()); ++i) {
    tokens += std::ssize(request.token_lists[i]);
  }
  return tokens;
}

}  // namespace

Status check_spendable(std::optional<NanoCredits> spendable, NanoCredits least) {
  if (!spendable || least <= *spendable) {
    return {};
  }
  return Failure(Error{.code = Code::kNoCredit,
                       .message = fmt::format("This call could cost {} even with a short answer, "
                                              "and `max_cost` allows {}",
                                              format_credits(least), format_credits(*spendable)),
                       .reason = std::string(credits::kMaxCostTooLow),
                       .field = "max_cost"});
}

credits::Charge charge_for(const credits::Tariff& tariff, const router::Model& model,
                           const providers::Metering& metering, const TokenUsage& usage,
                           UnixMillis called_at) {
  return {.model = model.id,
          .usage = usage,
          .cost = metering.reported_cost ? tariff.of_reported(*metering.reported_cost)
                                         : tariff.of_tokens(model.price, usage, called_at),
          .is_estimate = !metering.is_final && !metering.reported_cost,
          .duration = std::max<Millis>(0, system_clock().now() - called_at)};
}

Receipt settle(credits::Hold& hold, const credits::Charge& charge) {
  Receipt receipt{.usage = charge.usage,
                  .cost = std::min(charge.cost.amount, hold.amount()),
                  .is_estimate = charge.is_estimate};
  if (const Result<NanoCredits> paid = hold.settle(charge)) {
    receipt.cost = *paid;
  } else {
    receipt.status = Failure(paid.error());
  }
  return receipt;
}

TokenUsage usage_to_charge(const providers::Metering& metering, const CallBounds& bounds,
                           const TokenUsage& estimate) {
  TokenUsage usage = metering.usage;
  if (!metering.is_final) {
    if (!metering.has_input) {
      usage.input = std::min(estimate.input, bounds.input_tokens);
    }
    usage.output =
        std::max(usage.output, std::min(estimate.output, bounds.output_tokens * bounds.choices));
    add_unreported_uses(estimate, bounds, usage);
  }
  return usage;
}

CallBounds bounds_of(const Settings& settings, const chat::Request& request, const PromptSize& size,
                     const router::Model& model, std::int64_t most_uses) {
  // Some servers refuse a cap that does not fit in the context beside the prompt.
  const std::int64_t room =
      std::max(model.context_tokens - size.estimated_tokens() * 3 / 2, settings.min_output_tokens);
  const std::int64_t usual = model.capabilities.reasoning && !request.code_interpreter
                                 ? settings.default_output_with_reasoning
                                 : settings.default_output_tokens;
  const std::int64_t cap = request.max_output_tokens.value_or(std::min(usual, room));
  const bool is_marked = size.longest_cache != chat::CacheMark::kNone || request.code_interpreter;
  CallBounds bounds{.input_tokens = size.most_tokens(model),
                    .output_tokens = std::min(cap, model.max_output_tokens),
                    .choices = request.choices,
                    .may_write_cache = is_marked || !caches_on_request(model),
                    .may_write_cache_1h = size.longest_cache == chat::CacheMark::kOneHour,
                    .may_hear_audio = size.has_audio,
                    .may_see_images = size.images > 0,
                    .may_draw = model.capabilities.image_generation,
                    .service_tier = tier_for(request, model)};
  add_tool_bounds(bounded_tools(request.hosted, most_uses), model, bounds);
  return bounds;
}

Receipt refused_hold(Error error) {
  const bool is_unpriced = error.reason == providers::kUnsupportedFeature;
  return {.status = Failure(std::move(error)), .another_model_may_help = is_unpriced};
}

void conclude(const Context& context, const PaidCall& call, const upstream::CallReport& report,
              FormatGuard& guard, bool was_abandoned, Receipt& receipt) {
  const Status answered = report.status ? guard.finish() : report.status;
  context.metrics.count_model_call(label_of(call.model), answered.has_value(), receipt.usage,
                                   receipt.cost);
  if (receipt.status && was_abandoned) {
    receipt.status = fail(Code::kCancelled, "The request was stopped");
  } else if (receipt.status && !answered) {
    receipt.status = answered;
    if (call.model.price.provisional && answered.error().code == Code::kNotFound) {
      // Most likely a slip in the name.
      receipt.status = Failure(
          context.catalogue.not_known(call.request.model, [&context](std::string_view provider) {
            return context.upstream.is_configured(provider);
          }));
    }
    const bool is_models_fault =
        answered.error().code != Code::kInvalid && answered.error().code != Code::kCancelled;
    receipt.another_model_may_help =
        report.another_model_may_help || (guard.withholds() && is_models_fault);
  }
}

Receipt call_and_settle(const Context& context, const PaidCall& call, AnswerListener& listener) {
  Result<CallHold> hold =
      CallHold::take(context, call, [&listener] { return listener.should_stop(); });
  if (!hold) {
    return refused_hold(std::move(hold.error()));
  }
  FormatGuard guard(call.request, call.model, listener);
  Meter meter(context, call, guard, hold->start());
  const upstream::CallReport report = call_model(context, call, *hold, meter);
  Receipt receipt = hold->settle(report, meter.has_output(), meter.estimate());
  conclude(context, call, report, guard, meter.was_abandoned(), receipt);
  return receipt;
}

Result<EmbeddingReply> embed_and_settle(const Context& context, const Caller& caller,
                                        const std::string& request_id,
                                        const chat::EmbeddingRequest& request,
                                        const router::Model& model) {
  constexpr std::int64_t kMostFramingTokens = 4;
  CallBounds bounds;
  for (const std::string& text : request.texts) {
    bounds.input_tokens += std::ssize(text) + kMostFramingTokens;
  }
  for (const auto& tokens : request.token_lists) {
    bounds.input_tokens += std::ssize(tokens) + kMostFramingTokens;
  }

  credits::Billing& billing = context.billing;
  const NanoCredits worst = billing.tariff().worst_case(model.price, bounds);
  TRY_OK(check_spendable(request.max_cost, worst));
  const std::size_t inputs = request.texts.size() + request.token_lists.size();
  TRY(credits::Ticket ticket, billing.admit(caller, estimate_embedded(request, inputs)));
  TRY(credits::Hold hold,
      billing.reserve(caller, {.wanted = worst, .minimum = worst, .request_id = request_id}));

  const UnixMillis called_at = system_clock().now();
  upstream::EmbeddingReport report = context.upstream.embed(request, model, caller.account_id);
  providers::Embeddings& done = report.done;
  if (!report.status && done.vectors.empty()) {
    context.metrics.count_model_call(label_of(model), false, {}, 0);
    return Failure(report.status.error());
  }
  const TokenUsage estimate{.input = estimate_embedded(request, done.vectors.size())};
  const TokenUsage usage = usage_to_charge(done.metering, bounds, estimate);
  credits::Charge charge = charge_for(billing.tariff(), model, done.metering, usage, called_at);
  charge.kind = credits::ChargeKind::kEmbedding;
  const Receipt receipt = settle(hold, charge);
  context.metrics.count_model_call(label_of(model), report.status.has_value(), usage, receipt.cost);
  ticket.set_tokens(usage.total_input());
  TRY_OK(receipt.status);
  TRY_OK(report.status);
  return EmbeddingReply{model.id, std::move(done.vectors), usage, receipt.cost};
}

}  // namespace sandgate::pipeline
