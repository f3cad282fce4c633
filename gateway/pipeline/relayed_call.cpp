#include "gateway/pipeline/relayed_call.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "gateway/base/metrics.h"
#include "gateway/pipeline/abandoned_calls.h"
#include "gateway/pipeline/paid_call.h"
#include "gateway/pipeline/planner.h"
#include "router/provisional.h"

namespace sandgate::pipeline {
namespace {

credits::ChargeKind charge_kind_of(router::ModelKind kind) {
  switch (kind) {
    case router::ModelKind::kImage:
      return credits::ChargeKind::kImage;
    case router::ModelKind::kTranscription:
      return credits::ChargeKind::kTranscription;
    case router::ModelKind::kSpeech:
      return credits::ChargeKind::kSpeech;
    case router::ModelKind::kModeration:
      return credits::ChargeKind::kModeration;
    case router::ModelKind::kEmbedding:
      return credits::ChargeKind::kEmbedding;
    case router::ModelKind::kChat:
      break;
  }
  return credits::ChargeKind::kChat;
}

// The named model, the same model at other providers, and then the client's fallbacks.
Result<Plan> plan_relay(const Context& context, const Caller& caller, const RelayOrder& order) {
  const Planner planner(context, caller);
  TRY(const router::ModelPtr first, planner.named(order.model, order.kind));
  Plan plan{.models = {first}, .route = {.model = first->id, .reason = "named in the request"}};
  const auto add = [&plan](const router::ModelPtr& model) {
    const auto id_of = [](const router::ModelPtr& each) { return each->id; };
    if (std::ranges::find(plan.models, model->id, id_of) == plan.models.end()) {
      plan.models.push_back(model);
      plan.route.fallbacks.push_back(model->id);
    }
  };
  for (const std::string& id : first->equivalents) {
    if (const Result<router::ModelPtr> model = planner.named(id, order.kind)) {
      add(*model);
    }
  }
  for (const std::string& name : order.fallbacks) {
    TRY(const router::ModelPtr model, planner.named(name, order.kind));
    add(model);
  }
  return plan;
}

class RelayedCall final : public upstream::RelayListener {
 public:
  RelayedCall(const Context& context, const Caller& caller, const RelayOrder& order,
              RelayedWork& work)
      : context_(context), caller_(caller), order_(order), work_(work) {}
  RelayedCall(const RelayedCall&) = delete;
  RelayedCall& operator=(const RelayedCall&) = delete;

  ~RelayedCall() override {
    if (has_place_) {
      context_.abandoned_calls.remove(caller_.account_id);
    }
  }

  // Fills in all of the outcome but its route. True if another model may help.
  bool try_model(const router::Model& model, RelayOutcome& outcome) {
    const Result<PreparedCall> prepared = work_.prepare(model);
    if (!prepared) {
      outcome.status = Failure(prepared.error());
      return true;
    }
    Result<std::optional<credits::Hold>> hold = hold_for(model, *prepared);
    if (!hold) {
      outcome.status = Failure(hold.error());
      return false;
    }
    const UnixMillis called_at = system_clock().now();
    upstream::CallReport report =
        context_.upstream.relay({.request = prepared->wire,
                                 .affinity = caller_.user_id,
                                 .most_reply_bytes = prepared->most_reply_bytes},
                                model, caller_.account_id, *this);
    outcome.status = report.status;
    outcome.refusal =
        report.refusal && report.refusal->may_be_shown ? std::move(report.refusal) : std::nullopt;
    if (*hold) {
      charge(**hold, model, report, called_at, outcome);
    }
    if (was_abandoned_) {
      outcome.status = fail(Code::kCancelled, "The request was stopped");
    }
    return report.another_model_may_help && !report.is_billed && !was_abandoned_;
  }

 private:
  Result<std::optional<credits::Hold>> hold_for(const router::Model& model,
                                                const PreparedCall& call) {
    if (order_.is_free) {
      return std::nullopt;
    }
    const NanoCredits worst = context_.billing.tariff().worst_case(model.price, call.bounds);
    Result<credits::Hold> hold = reserve(worst);
    if (!hold && hold.error().code == Code::kNoCredit && !call.advice.empty()) {
      std::string& message = hold.error().message;
      message += (message.ends_with('.') ? " " : ". ") + call.advice;
    }
    return hold;
  }

  Result<credits::Hold> reserve(NanoCredits worst) {
    if (worst > order_.max_cost.value_or(worst)) {
      return Failure(
          Error{.code = Code::kNoCredit,
                .message = fmt::format("This call could cost {}, and `max_cost` allows {}",
                                       format_credits(worst), format_credits(*order_.max_cost)),
                .reason = std::string(credits::kMaxCostTooLow),
                .field = "max_cost"});
    }
    return context_.billing.reserve(
        caller_,
        {.wanted = worst, .minimum = worst, .request_id = order_.request_id, .should_stop = [this] {
           return work_.client_left();
         }});
  }

  void charge(credits::Hold& hold, const router::Model& model, const upstream::CallReport& report,
              UnixMillis called_at, RelayOutcome& outcome) {
    const bool was_stopped_by_caller = report.sent && !report.status &&
                                       report.status.error().code == Code::kCancelled &&
                                       !context_.must_stop();
    Receipt receipt;
    if (report.status || report.is_billed || work_.has_begun() || was_stopped_by_caller) {
      outcome.consumption = work_.consumption(!report.status && !was_stopped_by_caller);
      credits::Charge charge = charge_for(context_.billing.tariff(), model,
                                          {.is_final = !outcome.consumption.is_estimate},
                                          outcome.consumption.usage, called_at);
      charge.kind = charge_kind_of(model.kind);
      receipt = settle(hold, charge);
    }
    context_.metrics.count_model_call(label_of(model), report.status.has_value(), receipt.usage,
                                      receipt.cost);
    outcome.cost = receipt.cost;
    if (!receipt.status) {
      outcome.status = receipt.status;
    }
  }

  void on_head(const upstream::ReplyHead& head) override { work_.on_head(head); }
  providers::Decoded<bool> on_bytes(std::string_view bytes) override {
    return work_.on_bytes(bytes);
  }
  providers::Decoded<void> on_end() override { return work_.on_end(); }
  [[nodiscard]] bool has_begun() const override { return work_.has_begun(); }
  bool wants_another_attempt() override { return !was_abandoned_ && !work_.client_left(); }

  bool should_stop() override {
    if (!was_abandoned_ && work_.client_left()) {
      was_abandoned_ = true;
      has_place_ = !order_.is_free && context_.abandoned_calls.add(caller_.account_id);
    }
    return was_abandoned_ && (!has_place_ || context_.must_stop());
  }

  const Context& context_;
  const Caller& caller_;
  const RelayOrder& order_;
  RelayedWork& work_;
  bool was_abandoned_ = false;
  bool has_place_ = false;  // Among the abandoned calls that run on.
};

}  // namespace

RelayOutcome relay_and_settle(const Context& context, const Caller& caller, const RelayOrder& order,
                              RelayedWork& work) {
  Result<Plan> plan = plan_relay(context, caller, order);
  if (!plan) {
    return {.status = Failure(plan.error())};
  }
  Result<credits::Ticket> ticket = context.billing.admit(caller, order.estimated_tokens);
  if (!ticket) {
    return {.status = Failure(ticket.error())};
  }
  RelayedCall call(context, caller, order, work);
  RelayOutcome outcome;
  while (call.try_model(*plan->models.front(), outcome) && plan->fall_back()) {
    outcome = {};
  }
  outcome.route = std::move(plan->route);
  const TokenUsage& usage = outcome.consumption.usage;
  ticket->set_tokens(usage.total_input() + usage.output);
  return outcome;
}

}  // namespace sandgate::pipeline
