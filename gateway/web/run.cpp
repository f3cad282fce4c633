#include "gateway/web/run.h"

#include "common/log.h"
#include "credits/billing.h"
#include "executor/workspace/workspaces.h"
#include "gateway/execution/mime.h"
#include "gateway/pipeline/pipeline.h"
#include "gateway/providers/adapter.h"
#include "gateway/web/history.h"
#include "gateway/web/private_report.h"
#include "router/router.h"

namespace sandgate::web {
namespace {

constexpr std::size_t kMaxChartsPerExecution = 12;
constexpr int kStoreAttempts = 5;

Json charts_among(const Json& kept) {
  Json charts = Json::array();
  for (const Json& copy : kept.items()) {
    if (charts.size() < kMaxChartsPerExecution &&
        is_image(execution::mime_of(copy["path"].as_string()))) {
      charts.push(copy);
    }
  }
  return charts;
}

Json error_json(const Error& error) {
  return Json::object(
      {{"status", http_status(error.code)}, {"code", error.reason}, {"message", error.message}});
}

bool is_about_the_message(const Error& error) {
  return error.code == Code::kInvalid || error.code == Code::kTooLarge ||
         error.reason == credits::kMaxCostTooLow;
}

bool may_pass_without_media(const Error& error) {
  return error.code == Code::kNoCredit || error.reason == router::kUnsupportedCapability ||
         error.reason == router::kContextLengthExceeded ||
         error.reason == providers::kUnsupportedFeature;
}

class Answerer final : public pipeline::Listener {
 public:
  Answerer(const AnswerParts& parts, ConversationStore& store, KeptFiles& kept, AnswerJob job,
           LiveAnswer& answer)
      : parts_(parts), store_(&store), kept_(&kept), job_(std::move(job)), answer_(&answer) {}

  void answer() {
    const Briefing briefing = brief();
    std::vector<chat::Message> messages = earlier_messages(job_.history, job_.prompt);
    job_.history.clear();
    messages.push_back(user_message(job_.prompt, briefing));
    pipeline::Outcome outcome = ask_with_media_that_fits(messages);
    blame_cost_limit(outcome);

    if (!has_started_) {
      leave_out_media(std::span(messages).last(1));
    }
    // A message that was refused as invalid or too large stays out of the transcript, or every
    // later turn would fail as well.
    if (has_started_ || outcome.status || !is_about_the_message(outcome.status.error())) {
      outcome.transcript.insert(outcome.transcript.begin(), std::move(messages.back()));
    }
    record(outcome, briefing.cost);
    finish();
  }

  // The turn gets no transcript, so later turns send the model the text that was shown so far.
  void give_up(const Error& error) {
    job_.history.clear();
    job_.turn.status = TurnStatus::kFailed;
    job_.turn.transcript = Json();
    job_.turn.answer = answer_->sum();
    job_.turn.answer.set("error", error_json(error));
    finish();
  }

  void on_event(const pipeline::Event& event) override {
    if (const auto* started = event.as<pipeline::Started>()) {
      has_started_ = true;
      answer_->set_route(to_json(started->route));
    } else if (const auto* delta = event.as<chat::Delta>()) {
      on_delta(*delta);
    } else if (const auto* call = event.as<pipeline::ExecutionStarted>()) {
      answer_->begin_execution(Json::object({{"id", call->id},
                                             {"language", call->language},
                                             {"code", call->code},
                                             {"packages", Json::strings(call->packages)}}));
    } else if (const auto* output = event.as<pipeline::ExecutionOutput>()) {
      answer_->add_output(output->text);
    } else if (const auto* execution = event.as<pipeline::ExecutionFinished>()) {
      const Json kept =
          kept_->keep(job_.caller, job_.conversation, execution->result.files, allowance_);
      answer_->end_execution(execution::to_json(execution->result), kept, charts_among(kept));
    }
  }

  bool should_stop() override { return answer_->stop_cause() != LiveAnswer::StopCause::kNone; }

 private:
  Briefing brief() {
    BriefingRequest request{.caller = job_.caller,
                            .prompt = job_.prompt,
                            .request_id = job_.request_id,
                            .should_stop = [this] { return should_stop(); }};
    request.prompt.attachments = attachments_to_describe(job_.history, job_.prompt);
    Briefing briefing = brief_on_attachments(parts_.code, request);
    if (!request.prompt.attachments.empty() || !request.prompt.approved_lines.empty()) {
      answer_->add_text("briefing", briefing.text);
    }
    return briefing;
  }

  // If no model can take the images and PDFs, asks again without those of earlier turns. Those of
  // the question are left out last, and only if code can read them instead.
  pipeline::Outcome ask_with_media_that_fits(std::span<chat::Message> messages) {
    pipeline::Outcome outcome = ask(messages);
    const std::span<chat::Message> earlier = messages.first(messages.size() - 1);
    for (const std::span<chat::Message> lightened :
         {earlier, job_.prompt.run_code ? messages : earlier}) {
      if (has_started_ || outcome.status || !may_pass_without_media(outcome.status.error())) {
        break;
      }
      if (const std::string notes = leave_out_media(lightened); !notes.empty()) {
        answer_->add_text("briefing", notes);
        outcome = ask(messages);
      }
    }
    return outcome;
  }

  pipeline::Outcome ask(std::span<const chat::Message> messages) {
    chat::Request request{.model = job_.prompt.model,
                          .messages = {messages.begin(), messages.end()},
                          .reasoning = {.want_text = true, .text_is_optional = true},
                          .stream = true,
                          .code_interpreter = job_.prompt.run_code,
                          .workspace = job_.prompt.workspace,
                          .max_cost = job_.max_cost};
    pipeline::RunOptions options{.request_id = job_.request_id,
                                 .caller_keeps_transcript = true,
                                 .session = job_.conversation.id};
    if (job_.prompt.keep_data_in_sandbox) {
      options.report_execution = private_report;
    }
    return parts_.pipeline.run(job_.caller, request, options, *this);
  }

  // Of the balance and the answer's cost limit, the one with less left is what ran out.
  [[nodiscard]] bool is_short_of_credit(const pipeline::Outcome& outcome) const {
    const auto credit = parts_.billing.affordable(job_.caller);
    return !credit || credit->now < job_.max_cost - outcome.cost;
  }

  // The router reports kNoCredit for an empty balance and for max_cost alike. Tell them apart, so
  // that the page offers a top-up only when it helps.
  void blame_cost_limit(pipeline::Outcome& outcome) const {
    const bool found_no_model = !outcome.status && outcome.route.model.empty();
    if (found_no_model && outcome.status.error().code == Code::kNoCredit &&
        !is_short_of_credit(outcome)) {
      outcome.status.error().reason = credits::kMaxCostTooLow;
    }
  }

  void on_delta(const chat::Delta& delta) {
    if (const auto* text = delta.as<chat::TextDelta>()) {
      answer_->add_text("text", text->text);
    } else if (const auto* reasoning = delta.as<chat::ReasoningDelta>()) {
      answer_->add_text("reasoning", reasoning->text);
    } else if (const auto* refusal = delta.as<chat::RefusalDelta>()) {
      answer_->add_text("text", refusal->text);
    }
  }

  [[nodiscard]] TurnStatus status_of(const pipeline::Outcome& outcome) const {
    if (outcome.status) {
      return TurnStatus::kDone;
    }
    if (outcome.status.error().code != Code::kCancelled) {
      return TurnStatus::kFailed;
    }
    return answer_->stop_cause() == LiveAnswer::StopCause::kShutdown ? TurnStatus::kInterrupted
                                                                     : TurnStatus::kStopped;
  }

  void record(const pipeline::Outcome& outcome, NanoCredits briefing_cost) {
    Turn& turn = job_.turn;
    turn.status = status_of(outcome);
    turn.transcript = chat::to_stored(outcome.transcript);
    turn.answer = answer_->sum();
    if (!outcome.route.model.empty() && turn.answer.has("route")) {
      turn.answer.set("route", to_json(outcome.route));
    }
    turn.answer.set("cost", format_credits(outcome.cost + briefing_cost));
    turn.answer.set("cost_is_estimate", outcome.cost_is_estimate);
    turn.answer.set("limit_reached", limit_reached(outcome));
    if (turn.status == TurnStatus::kFailed) {
      turn.answer.set("error", error_json(outcome.status.error()))
          .set("request_id", job_.request_id);
    }
  }

  [[nodiscard]] std::string_view limit_reached(const pipeline::Outcome& outcome) const {
    if (outcome.limit_reached != pipeline::LoopLimit::kNone || outcome.choices.empty()) {
      return name_of(outcome.limit_reached);
    }
    const chat::FinishReason reason = outcome.choices.front().finish.reason;
    if (reason == chat::FinishReason::kContentFilter) {
      return "content_filter";
    }
    if (reason != chat::FinishReason::kLength) {
      return "";
    }
    if (!outcome.output_cap_was_lowered) {
      return "length";
    }
    return is_short_of_credit(outcome) ? "credit" : "cost";
  }

  void finish() {
    store_turn();
    answer_->finish(to_json(job_.turn));
  }

  // An answer that could not be stored is shown as failed, so that nobody relies on finding it.
  void store_turn() {
    Status stored = store_->finish_turn(job_.conversation, job_.turn);
    if (!stored && stored.error().code == Code::kNotFound) {
      remove_leftover_files();
      return;
    }
    for (int attempt = 1; !stored && attempt < kStoreAttempts; ++attempt) {
      sleep_ms(kSecond);
      stored = store_->finish_turn(job_.conversation, job_.turn);
    }
    if (!stored) {
      log::error("web.turn_not_stored",
                 {{"turn", job_.turn.id}, {"error", stored.error().message}});
      stored.error().message = "This answer could not be saved: " + stored.error().message;
      job_.turn.status = TurnStatus::kFailed;
      job_.turn.answer.set("error", error_json(stored.error()));
      RequestNotes::current()->failure = stored.error();
    }
  }

  // The conversation was deleted during the run, whose code may have saved files since.
  void remove_leftover_files() {
    if (!parts_.code.close_session(job_.conversation.user_id, job_.conversation.id)) {
      log::warn("web.session_not_closed");
    }
    const Status removed = parts_.workspaces.remove(
        {.user_id = job_.conversation.user_id, .name = job_.conversation.own_workspace()});
    if (!removed && removed.error().code != Code::kNotFound) {
      log::warn("web.workspace_not_removed", {{"error", removed.error().message}});
    }
  }

  AnswerParts parts_;
  ConversationStore* store_;
  KeptFiles* kept_;
  KeepingAllowance allowance_;
  AnswerJob job_;
  LiveAnswer* answer_;
  bool has_started_ = false;
};

}  // namespace

void carry_out(const AnswerParts& parts, ConversationStore& store, KeptFiles& kept, AnswerJob job,
               LiveAnswer& answer) {
  RequestNotes notes{.id = job.request_id, .route = "chat", .caller = job.caller};
  const RequestScope scope(&notes);
  Answerer answerer(parts, store, kept, std::move(job), answer);
  try {
    answerer.answer();
  } catch (const std::bad_alloc&) {
    log::error("web.out_of_memory", {});
    notes.failure = {.code = Code::kUnavailable,
                     .message = "The server is out of memory.",
                     .reason = "overloaded"};
    answerer.give_up(*notes.failure);
  }
  constexpr int kAnswered = 200;
  notes.ended_us = steady_us();
  notes.status = notes.failure ? http_status(notes.failure->code) : kAnswered;
  parts.request_log.add(std::move(notes));
}

}  // namespace sandgate::web
