#include "gateway/pipeline/run.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "common/log.h"
#include "common/request_notes.h"
#include "common/text.h"
#include "gateway/pipeline/charts.h"
#include "gateway/pipeline/code_round.h"
#include "gateway/pipeline/history.h"
#include "gateway/pipeline/loop_rules.h"
#include "gateway/pipeline/planner.h"
#include "gateway/pipeline/preparation.h"
#include "gateway/pipeline/request_forms.h"
#include "gateway/pipeline/route_report.h"
#include "gateway/pipeline/sandbox_tools.h"

namespace sandgate::pipeline {
namespace {

using chat::FinishReason;
using credits::kMaxCostTooLow;

constexpr int kMostPauses = 4;

// A provider takes no bound below 1, which also lets it finish the use that it had begun.
void deduct_uses(const chat::Message& answer, chat::HostedTools& tools) {
  const auto deduct = [](auto& tool) {
    if (tool && tool->max_uses > 1) {
      --tool->max_uses;
    }
  };
  for (const chat::Part& part : answer.parts) {
    const auto* result = part.as<chat::HostedResult>();
    if (result != nullptr && result->kind == chat::HostedKind::kWebSearch) {
      deduct(tools.web_search);
    } else if (result != nullptr && result->kind == chat::HostedKind::kWebFetch) {
      deduct(tools.web_fetch);
    }
  }
}

class RequestRun {
 public:
  RequestRun(const Context& context, const Caller& caller, chat::Request& request,
             const RunOptions& options, Listener& listener, Outcome& outcome)
      : context_(context),
        caller_(caller),
        request_(request),
        options_(options),
        outcome_(outcome),
        narrator_(request, context.settings.keep_alive, listener, outcome),
        planner_(context, caller),
        forms_(context, caller, options, request),
        forwarder_(forms_.forwarder()),
        report_(context) {}

  Status execute() {
    if (forwarder_ == nullptr) {
      TRY_OK(forms_.translate());
      TRY_OK(forms_.conversation().claim_workspace([this] { return workspace_has_files(); }));
    }
    const Result<chat::Finish> finish = prepare_and_run();
    forms_.remember(finish.has_value(), narrator_.has_started(),
                    {.warm_tokens = warm_tokens_, .workspace_had_files = workspace_has_files_},
                    outcome_);
    if (finish && forms_.was_forwarded()) {
      report_.add_answer(plan_, outcome_.choices.front());
    }
    if (options_.is_reported_to_router) {
      report_.send(caller_, options_.request_id);
    }
    TRY_OK(finish);
    narrator_.finish(*finish);
    return {};
  }

 private:
  // The run's finish if the round ended it, or nothing if another round follows.
  using Ending = Result<std::optional<chat::Finish>>;

  Result<bool> workspace_has_files() {
    TRY(const execution::Surroundings found,
        context_.code.surroundings(caller_, request_.workspace));
    return !found.files.empty();
  }

  Status plan_translated() {
    TRY(const OpenContainer container, open_container(context_, caller_, request_));
    outcome_.container_lifetime = container.lifetime;
    TRY(workspace_has_files_,
        prepare(context_, caller_, options_, container.about_files, request_));
    size_ = PromptSize::of(request_);
    TRY(plan_, planner_.plan(situation()));
    return {};
  }

  Status plan_from_outline() {
    TRY(plan_, planner_.plan({.request = forwarder_->request_to_route(),
                              .size = forwarder_->size(),
                              .spendable = spendable(),
                              .last_answer = forwarder_->last_route(),
                              .translation_for =
                                  [this](const router::Model& model) {
                                    return forms_.translation_for(model);
                                  },
                              .may_explore = true}));
    // A request that is refused for its form should not count against a rate limit.
    if (plan_.models.size() == 1) {
      TRY_OK(forms_.translation_for(model()));
    }
    return {};
  }

  Result<chat::Finish> prepare_and_run() {
    TRY_OK(forwarder_ != nullptr ? plan_from_outline() : plan_translated());
    if (request_.code_interpreter) {
      TRY_OK(context_.code.available());
      // Refuse now if the turn could not be stored, and not after the user has paid for it.
      if (request_.store) {
        TRY_OK(context_.database.check_room());
      }
      outcome_.workspace = request_.workspace;
    }
    const PromptSize& size = forwarder_ != nullptr ? forwarder_->size() : size_;
    TRY(credits::Ticket ticket, context_.billing.admit(caller_, size.estimated_tokens()));

    Result<chat::Finish> finish = run_rounds();
    ticket.set_tokens(outcome_.usage.total_input() + outcome_.usage.output);
    if (narrator_.has_started() && !forms_.was_forwarded()) {
      const auto own =
          request_.messages.begin() + static_cast<std::ptrdiff_t>(forms_.history_length());
      outcome_.transcript.assign(std::move_iterator(own),
                                 std::move_iterator(request_.messages.end()));
    }
    return finish;
  }

  Result<chat::Finish> run_rounds() {
    for (round_ = 1;; ++round_) {
      const Ending ending = run_round();
      if (!ending && narrator_.has_started() && ending.error().reason == kMaxCostTooLow) {
        return stop_at_limit(LoopLimit::kCost, fmt::format("the cost limit of {} credits",
                                                           format_credits(*request_.max_cost)));
      }
      TRY_OK(ending);
      if (*ending) {
        return **ending;
      }
      prepare_next_round();
    }
  }

  Ending run_round() {
    Status called = call_with_fallbacks();
    chat::Choice answer = narrator_.take_round(called.has_value());
    for (int pauses = 0; called && answer.finish.is_paused && pauses < kMostPauses; ++pauses) {
      called = resume(answer);
    }
    if (!called) {
      keep_broken_answer(answer.message);
      return Failure(called.error());
    }
    if (forms_.was_forwarded()) {
      return chat::Finish{};  // The provider's own ending is in the reply.
    }
    report_.add_answer(plan_, answer);
    const std::vector<const chat::ToolCall*> calls = chat::tool_calls_of(answer.message);
    const auto is_code = [this](const chat::ToolCall* call) {
      return is_sandbox_tool(request_, call->name);
    };
    const auto code_calls = request_.code_interpreter ? std::ranges::count_if(calls, is_code) : 0;
    const bool calls_client = code_calls < std::ssize(calls);
    if (code_calls == 0) {
      request_.messages.push_back(std::move(answer.message));
      if (round_ > 1 && is_last_round() && !calls_client) {
        outcome_.limit_reached = LoopLimit::kRounds;
        return chat::Finish{FinishReason::kLength};
      }
      return answer.finish;
    }

    const FinishReason reason = answer.finish.reason;
    cut_off_rounds_ += reason == FinishReason::kLength ? 1 : 0;
    const RoundFacts facts{.number = round_,
                           .max_rounds = context_.settings.max_rounds,
                           .finish = reason,
                           .calls_client = calls_client,
                           .cut_off_rounds = cut_off_rounds_};
    const Status ran = run_code(std::move(answer), why_code_is_refused(facts));
    // Calls of the client's tools still go out when max_cost did not cover the code beside them.
    if (!ran && !(calls_client && ran.error().reason == kMaxCostTooLow)) {
      return Failure(ran.error());
    }
    switch (step_after(facts)) {
      case NextStep::kReturnToClient:
        return chat::Finish{reason == FinishReason::kStop ? FinishReason::kToolCalls : reason};
      case NextStep::kStopAtRoundLimit:
        return stop_at_limit(LoopLimit::kRounds, fmt::format("the limit of {} rounds", round_));
      case NextStep::kAnotherRound:
        break;
    }
    return std::nullopt;
  }

  // Has the provider go on with an answer that it broke off amid its own tools. Only Anthropic's
  // clients know how to do that themselves.
  Status resume(chat::Choice& answer) {
    request_.messages.push_back(answer.message);
    size_ = PromptSize::of(request_);
    const chat::HostedTools offered = request_.hosted;
    deduct_uses(answer.message, request_.hosted);
    if (request_.tool_choice.mode != chat::ToolChoice::Mode::kNone) {
      request_.tool_choice = {};
    }
    const Status called = call_with_fallbacks();
    request_.hosted = offered;
    request_.messages.pop_back();
    chat::Choice rest = narrator_.take_round(called.has_value());
    std::ranges::move(rest.message.parts, std::back_inserter(answer.message.parts));
    answer.finish = std::move(rest.finish);
    return called;
  }

  Status call_with_fallbacks() {
    Status status;
    while (true) {
      if (narrator_.should_stop()) {
        return fail(Code::kCancelled, "The request was stopped");
      }
      outcome_.route = plan_.route;
      if (options_.watcher != nullptr) {
        options_.watcher->on_attempt(plan_.route);
      }
      const Result<const chat::Request*> translation = forms_.translation_for(model());
      const Millis began = steady_ms();
      const Receipt receipt = translation ? call_once(*translation == nullptr)
                                          : Receipt{Failure(translation.error()), true};
      report_.add_call(plan_, receipt, steady_ms() - began);
      outcome_.usage += receipt.usage;
      outcome_.cost += receipt.cost;
      if (receipt.usage.web_searches > 0) {
        const NanoCredits listed = context_.billing.tariff().amount_of(
            model().price, {.web_searches = receipt.usage.web_searches}, system_clock().now());
        outcome_.search_cost += std::min(listed, receipt.cost);  // OpenRouter states its own cost.
      }
      outcome_.cost_is_estimate = outcome_.cost_is_estimate || receipt.is_estimate;
      warm_tokens_ = warm_tokens_after(model(), receipt.usage);
      // If a fallback cannot express the request, keep the earlier model's error: that one tells
      // the client what went wrong.
      if (status || receipt.status ||
          (translation && receipt.status.error().reason != providers::kUnsupportedFeature)) {
        status = receipt.status;
      }
      const bool has_sent_bytes = request_.stream && narrator_.has_started();
      if (!receipt.another_model_may_help || has_sent_bytes || !plan_.fall_back()) {
        return status;
      }
      log::warn("fallback", {{"from", outcome_.route.model}, {"to", plan_.route.model}});
    }
  }

  Receipt call_once(bool forwards) {
    if (forwards) {
      Receipt receipt =
          forwarder_->call(plan_.models.front(), plan_.route.effort, spendable(), narrator_);
      if (!forwarder_->client().forwarded->has_wrong_form() || !forms_.translate()) {
        return receipt;
      }
    }
    if (forwarder_ != nullptr) {
      forwarder_->step_aside();
      size_ = PromptSize::of(request_);
    }
    request_.reasoning.routed_effort = plan_.route.effort;
    const PaidCall call{caller_, options_.request_id, request_, size_, model(), spendable()};
    Receipt receipt = call_and_settle(context_, call, narrator_);
    // A client's copy does not say for which account its reasoning was encrypted.
    const bool is_foreign = !receipt.status && receipt.status.error().code == Code::kInvalid &&
                            receipt.status.error().message.contains("encrypted content");
    if (is_foreign && forget_encrypted_reasoning(request_.messages)) {
      return call_and_settle(context_, call, narrator_);
    }
    return receipt;
  }

  Status run_code(chat::Choice answer, std::string_view refusal) {
    const CodeRound round{context_,  caller_, options_,
                          request_,  model(), forms_.conversation().session(),
                          narrator_, outcome_};
    const std::size_t earlier_runs = outcome_.executions.size();
    CodeResults results = answer_code_calls(round, answer.message, refusal);
    report_.add_runs(plan_, std::span(outcome_.executions).subspan(earlier_runs));
    failed_rounds_ = results.all_failed ? failed_rounds_ + 1 : 0;
    request_.messages.push_back(std::move(answer.message));
    request_.messages.push_back(std::move(results.message));
    return results.status;
  }

  void prepare_next_round() {
    // A forced call holds for the first round only, or the loop could never end. The tools stay
    // listed to the last, because a changed prefix voids caches and Claude's thinking.
    request_.tool_choice = {};
    if (round_ + 1 == context_.settings.max_rounds) {
      request_.tool_choice.mode = chat::ToolChoice::Mode::kNone;
      std::get<chat::ToolResult>(request_.messages.back().parts.back().content).text +=
          "\nNo more code can be run for this request. Answer with what you have.";
    }
    remove_excess_charts(request_.messages);
    size_ = PromptSize::of(request_);
    if (failed_rounds_ >= context_.settings.escalate_after) {
      if (std::optional<Plan> stronger = planner_.escalate(situation(), model())) {
        plan_ = std::move(*stronger);
        failed_rounds_ = 0;
      }
    }
  }

  chat::Finish stop_at_limit(LoopLimit limit, std::string_view description) {
    outcome_.limit_reached = limit;
    const std::string notice = fmt::format("[Stopped at {} for one request.]", description);
    narrator_.say(notice);
    request_.messages.push_back(chat::text_message(chat::Role::kAssistant, notice));
    return {FinishReason::kLength};
  }

  // Keeps only the text, because providers refuse a history with half a call or unsigned reasoning.
  void keep_broken_answer(const chat::Message& answer) {
    if (std::string text = chat::text_of(answer); !text.empty()) {
      request_.messages.push_back(chat::text_message(chat::Role::kAssistant, std::move(text)));
    }
  }

  [[nodiscard]] const router::Model& model() const { return *plan_.models.front(); }
  [[nodiscard]] bool is_last_round() const { return round_ >= context_.settings.max_rounds; }

  [[nodiscard]] Spendable spendable() const {
    if (!request_.max_cost) {
      return {};
    }
    return {std::max<NanoCredits>(0, *request_.max_cost - outcome_.cost)};
  }

  [[nodiscard]] Situation situation() {
    return {.request = request_,
            .size = size_,
            .spendable = spendable(),
            .workspace_has_files = workspace_has_files_,
            .last_answer = forms_.conversation().last_answer(),
            .typed_turns = options_.typed_turns ? &*options_.typed_turns : nullptr,
            .may_explore = true};
  }

  const Context& context_;
  const Caller& caller_;
  chat::Request& request_;  // Its messages grow with each round.
  const RunOptions& options_;
  Outcome& outcome_;
  Narrator narrator_;
  Planner planner_;
  RequestForms forms_;
  Forwarder* forwarder_;  // Null unless the request may be forwarded.
  RouteReport report_;

  bool workspace_has_files_ = false;
  PromptSize size_;
  Plan plan_;
  std::int64_t round_ = 0;
  std::int64_t failed_rounds_ = 0;
  std::int64_t warm_tokens_ = 0;
  int cut_off_rounds_ = 0;
};

}  // namespace

Outcome run_request(const Context& context, const Caller& caller, chat::Request& request,
                    const RunOptions& options, Listener& listener) {
  constexpr std::size_t kLongestNotedName = 100;
  RequestNotes* notes = RequestNotes::current();
  if (notes != nullptr) {
    notes->requested_model = repair_utf8(utf8_head(request.model, kLongestNotedName));
  }
  read_agent_suffix(request);
  Outcome outcome;
  outcome.status = RequestRun(context, caller, request, options, listener, outcome).execute();
  if (notes != nullptr) {
    notes->model = outcome.route.model;
    notes->route_reason = outcome.route.reason;
    notes->failure = outcome.status ? std::nullopt : std::optional(outcome.status.error());
  }
  return outcome;
}

}  // namespace sandgate::pipeline
