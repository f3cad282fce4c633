#include "gateway/pipeline/paid_call.h"

#include <fmt/core.h>

#include <algorithm>

#include "credits/billing.h"
#include "gateway/base/metrics.h"
#include "gateway/pipeline/charts.h"
#include "gateway/pipeline/demo.h"
#include "gateway/pipeline/format_guard.h"
#include "gateway/pipeline/meter.h"
#include "router/router.h"

namespace sandgate::pipeline {
namespace {

using credits::CallBounds;

chat::CacheMark cache_mark_for(const chat::Request& request, const PromptSize& size,
                               const router::Model& model) {
  const bool is_automatic = request.code_interpreter && caches_on_request(model) &&
                            size.longest_cache == chat::CacheMark::kNone;
  return is_automatic ? chat::CacheMark::kShort : request.cache_whole_prompt;
}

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

Result<credits::Hold> hold_worst_case(const Context& context, const PaidCall& call,
                                      const CallBounds& bounds, AnswerListener& listener) {
  const credits::Tariff& tariff = context.billing.tariff();
  CallBounds shortest = bounds;
  shortest.output_tokens = std::min(bounds.output_tokens, context.settings.min_output_tokens);
  const NanoCredits least = tariff.worst_case(call.model.price, shortest);
  const NanoCredits worst = tariff.worst_case(call.model.price, bounds);
  const std::optional<NanoCredits> allowed = call.spendable.left;
  Status covered = check_spendable(allowed, least);
  if (!covered && call.size.unmeasured_documents > 0) {
    covered.error().message +=
        ". A PDF that is given by URL, or whose pages cannot be counted, is held at the model's "
        "whole input limit";
  }
  TRY_OK(covered);
  return context.billing.reserve(call.caller,
                                 {.wanted = std::min(worst, allowed.value_or(worst)),
                                  .minimum = least,
                                  .request_id = call.request_id,
                                  .should_stop = [&listener] { return listener.should_stop(); }});
}

upstream::CallReport call_model(const Context& context, const PaidCall& call, std::int64_t cap,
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
  const auto own_cap = std::exchange(request.max_output_tokens, cap);
  const auto own_mark =
      std::exchange(request.cache_whole_prompt, cache_mark_for(request, call.size, call.model));
  upstream::CallReport report =
      context.upstream.call(request, call.model, call.caller.account_id, meter);
  request.max_output_tokens = own_cap;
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

Receipt settle(credits::Hold& hold, credits::Charge charge) {
  Receipt receipt{.usage = charge.usage,
                  .cost = std::min(charge.cost.amount, hold.amount()),
                  .is_estimate = charge.is_estimate};
  if (const Result<NanoCredits> paid = hold.settle(std::move(charge))) {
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
  }
  return usage;
}

CallBounds bounds_of(const Settings& settings, const chat::Request& request, const PromptSize& size,
                     const router::Model& model) {
  // Some servers refuse a cap that does not fit in the context beside the prompt.
  const std::int64_t room =
      std::max(model.context_tokens - size.estimated_tokens() * 3 / 2, settings.min_output_tokens);
  const std::int64_t cap =
      request.max_output_tokens.value_or(std::min(settings.default_output_tokens, room));
  const bool is_marked = size.longest_cache != chat::CacheMark::kNone || request.code_interpreter;
  return {.input_tokens = size.most_tokens(model),
          .output_tokens = std::min(cap, model.max_output_tokens),
          .choices = request.choices,
          .may_write_cache = is_marked || !caches_on_request(model),
          .may_write_cache_1h = size.longest_cache == chat::CacheMark::kOneHour};
}

Receipt call_and_settle(const Context& context, const PaidCall& call, AnswerListener& listener) {
  const credits::Tariff& tariff = context.billing.tariff();
  CallBounds bounds = bounds_of(context.settings, call.request, call.size, call.model);
  Result<credits::Hold> hold = hold_worst_case(context, call, bounds, listener);
  if (!hold) {
    return {.status = Failure(hold.error())};
  }
  const std::int64_t cap = tariff.largest_output_cap(call.model.price, bounds, hold->amount());
  FormatGuard guard(call.request, call.model, listener);
  Meter meter(context, call, guard, cap < bounds.output_tokens ? std::optional(cap) : std::nullopt);
  bounds.output_tokens = cap;

  const UnixMillis called_at = system_clock().now();
  const upstream::CallReport report = call_model(context, call, cap, meter);
  // A caller who stops a call owes its prompt, but not when it is the server that stops it.
  const bool was_stopped_by_caller = report.sent && !report.status &&
                                     report.status.error().code == Code::kCancelled &&
                                     !context.must_stop();
  Receipt receipt;
  if (report.status || report.is_billed || meter.has_output() || was_stopped_by_caller) {
    const TokenUsage estimate = meter.estimate();
    const TokenUsage usage = usage_to_charge(report.metering, bounds, estimate);
    credits::Charge charge = charge_for(tariff, call.model, report.metering, usage, called_at);
    if (const router::ModelPtr baseline = context.router.baseline_model()) {
      charge.baseline_cost = tariff.amount_of(baseline->price, usage, called_at);
    }
    receipt = settle(*hold, std::move(charge));
  }
  const Status answered = report.status ? guard.finish() : report.status;
  context.metrics.count_model_call(call.model.id, answered.has_value(), receipt.usage,
                                   receipt.cost);
  if (receipt.status && meter.was_abandoned()) {
    receipt.status = fail(Code::kCancelled, "The request was stopped");
  } else if (receipt.status && !answered) {
    receipt.status = answered;
    const bool is_models_fault =
        answered.error().code != Code::kInvalid && answered.error().code != Code::kCancelled;
    receipt.another_model_may_help =
        report.another_model_may_help || (guard.withholds() && is_models_fault);
  }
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
    context.metrics.count_model_call(model.id, false, {}, 0);
    return Failure(report.status.error());
  }
  const TokenUsage estimate{.input = estimate_embedded(request, done.vectors.size())};
  const TokenUsage usage = usage_to_charge(done.metering, bounds, estimate);
  credits::Charge charge = charge_for(billing.tariff(), model, done.metering, usage, called_at);
  charge.kind = credits::ChargeKind::kEmbedding;
  const Receipt receipt = settle(hold, std::move(charge));
  context.metrics.count_model_call(model.id, report.status.has_value(), usage, receipt.cost);
  ticket.set_tokens(usage.total_input());
  TRY_OK(receipt.status);
  TRY_OK(report.status);
  return EmbeddingReply{model.id, std::move(done.vectors), usage, receipt.cost};
}

}  // namespace sandgate::pipeline
