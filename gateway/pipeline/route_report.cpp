#include "gateway/pipeline/route_report.h"

#include <algorithm>

namespace sandgate::pipeline {
namespace {

// A call that was cut off at the client's cap is no fault of the model's.
bool is_faulty(const chat::Choice& answer) {
  const auto is_at_fault = [&answer](const chat::Part& part) {
    const auto* call = part.as<chat::ToolCall>();
    if (call == nullptr) {
      return part.as<chat::Refusal>() != nullptr;
    }
    return answer.finish.reason != chat::FinishReason::kLength && !call->arguments.empty() &&
           !Json::parse(call->arguments).value_or(Json()).is_object();
  };
  return answer.finish.reason == chat::FinishReason::kContentFilter ||
         std::ranges::any_of(answer.message.parts, is_at_fault);
}

}  // namespace

router::ModelResult* RouteReport::result_of(const Plan& plan) {
  const router::Terms* terms = plan.terms_of_first();
  if (terms == nullptr) {
    return nullptr;
  }
  request_.task = router::parse_task(plan.route.task).value_or(request_.task);
  std::vector<router::ModelResult>& results = request_.results;
  if (results.empty() || results.back().model != terms->counted_as) {
    results.push_back({.model = terms->counted_as, .expected_failure = terms->expected_failure});
  }
  return &results.back();
}

// A provider that is down says nothing of its model, and has a circuit breaker of its own.
void RouteReport::add_call(const Plan& plan, const Receipt& receipt, Millis duration) {
  const bool missed_format =
      !receipt.status && receipt.status.error().reason == "invalid_model_output";
  const bool has_answered = receipt.status || missed_format || receipt.cost > 0;
  if (router::ModelResult* result = has_answered ? result_of(plan) : nullptr) {
    result->is_faulty = result->is_faulty || missed_format;
    result->lateness =
        std::max(result->lateness, router::lateness_of(duration, receipt.usage.output));
    result->cost += receipt.cost;
    const router::ModelPtr baseline = context_.router.baseline_model();
    result->baseline_cost += baseline ? context_.billing.tariff().amount_of(
                                            baseline->price, receipt.usage, system_clock().now())
                                      : receipt.cost;
  }
}

void RouteReport::add_answer(const Plan& plan, const chat::Choice& answer) {
  if (router::ModelResult* result = result_of(plan)) {
    result->is_faulty = result->is_faulty || is_faulty(answer);
  }
}

void RouteReport::add_runs(const Plan& plan, std::span<const ExecutionFinished> runs) {
  router::ModelResult* result = result_of(plan);
  for (const ExecutionFinished& run : runs) {
    const execution::ExecutionStatus status = run.result.status;
    if (result != nullptr && !run.failure && status != execution::ExecutionStatus::kCancelled) {
      ++result->runs;
      result->failed_runs += status == execution::ExecutionStatus::kOk ? 0 : 1;
    }
  }
}

void RouteReport::send(const Caller& caller, const std::string& request_id) {
  if (!request_.results.empty()) {
    request_.id = request_id;
    request_.account_id = caller.account_id;
    context_.learning.report(std::move(request_));
  }
}

}  // namespace sandgate::pipeline
