#include "gateway/web/run.h"

#include <cmath>

#include "common/log.h"
#include "credits/billing.h"
#include "executor/workspace/workspaces.h"
#include "gateway/pipeline/pipeline.h"
#include "gateway/providers/adapter.h"
#include "gateway/web/answer_events.h"
#include "gateway/web/history.h"
#include "gateway/web/private_report.h"
#include "gateway/web/summary.h"
#include "router/router.h"

namespace sandgate::web {
namespace {

constexpr int kStoreAttempts = 5;
constexpr std::int64_t kMostSearches = 5;

// Older turns are summed up from this share of the model's limit on, which leaves room for the
// answer, its tools and its rounds. No model reads less than the first figure. Beyond the second,
// `auto` would have to leave its best models.
constexpr double kShareOfLimitBeforeSummary = 0.75;
constexpr std::int64_t kTokensThatAlwaysFit = 2000;
constexpr std::int64_t kLimitOfAuto = 200'000;
constexpr double kShareOfCostForPrompt = 0.8;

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

class Answerer {
 public:
  Answerer(const AnswerParts& parts, ConversationStore& store, KeptFiles& kept, AnswerJob job,
           LiveAnswer& answer)
      : parts_(parts),
        store_(&store),
        job_(std::move(job)),
        answer_(&answer),
        events_(store, kept, job_, answer) {}

  void answer() {
    const Briefing briefing = brief();
    preparation_cost_ = briefing.cost;
    Recollection past = recollect(job_.history, job_.prompt);
    typed_ = typed_turns(job_.history, job_.prompt);
    job_.history.clear();
    std::vector<chat::Message> messages{user_message(job_.prompt, briefing)};
    pipeline::Outcome outcome = ask_within_limit(past, messages);
    blame_cost_limit(outcome);

    if (!events_.has_started()) {
      leave_out_media(std::span(messages).last(1));
    }
    // A message that was refused as invalid or too large stays out of the transcript, or every
    // later turn would fail as well.
    if (events_.has_started() || outcome.status || !is_about_the_message(outcome.status.error())) {
      outcome.transcript.insert(outcome.transcript.begin(), std::move(messages.back()));
    }
    record(outcome);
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

 private:
  Briefing brief() {
    BriefingRequest request{.caller = job_.caller,
                            .prompt = job_.prompt,
                            .request_id = job_.request_id,
                            .should_stop = [this] { return events_.should_stop(); }};
    request.prompt.attachments = attachments_to_describe(job_.history, job_.prompt);
    Briefing briefing = brief_on_attachments(parts_.code, request);
    if (!request.prompt.attachments.empty() || !request.prompt.approved_lines.empty() ||
        !request.prompt.released_output.empty()) {
      answer_->add_text("briefing", briefing.text);
    }
    return briefing;
  }

  // Nothing if no model can take even an empty conversation, which the answer itself will report.
  std::optional<std::int64_t> limit_of_model(const std::vector<chat::Message>& messages,
                                             std::int64_t tokens) {
    const auto preview = parts_.pipeline.preview(
        job_.caller,
        {.model = job_.prompt.model,
         .messages = {chat::text_message(chat::Role::kUser, job_.prompt.text)}},
        {.caller_keeps_transcript = true});
    if (!preview) {
      return std::nullopt;
    }
    const bool is_routed = !preview->route.task.empty();
    const std::int64_t other_limit = is_routed ? kLimitOfAuto : limit_of_cost(messages, tokens);
    return std::min(preview->max_input_tokens, other_limit);
  }

  // On a dear model, the hold for the prompt reaches the answer's cost limit before the context is
  // full.
  std::int64_t limit_of_cost(const std::vector<chat::Message>& messages, std::int64_t tokens) {
    const auto preview = parts_.pipeline.preview(
        job_.caller, {.model = job_.prompt.model, .messages = messages, .max_output_tokens = 1},
        {.caller_keeps_transcript = true});
    if (!preview || preview->max_cost == 0) {
      return INT64_MAX;
    }
    const double times =
        static_cast<double>(job_.max_cost) / static_cast<double>(preview->max_cost);
    return std::max(kTokensThatAlwaysFit, std::int64_t{std::llround(kShareOfCostForPrompt * times *
                                                                    static_cast<double>(tokens))});
  }

  Status summarise(Recollection& past, std::int64_t limit) {
    const std::size_t count = turns_to_summarise(parts_.pipeline, past, limit);
    answer_->add_part(Json::object({{"type", "summary"}}));
    Summary summary = write_summary(parts_.pipeline,
                                    {.caller = job_.caller,
                                     .model = job_.prompt.model,
                                     .request_id = job_.request_id,
                                     .limit_tokens = limit,
                                     .max_cost = job_.max_cost,
                                     .should_stop = [this] { return events_.should_stop(); }},
                                    past, count);
    preparation_cost_ += summary.cost;
    // What was paid for before a failure is kept, and the next message goes on from there.
    if (summary.turns > 0) {
      answer_->change_part(Json::object({{"through", past.turns[summary.turns - 1].turn_id},
                                         {"text", summary.text},
                                         {"cost", format_credits(summary.cost)}}));
      past.summarise(summary.turns, std::move(summary.text));
    }
    return summary.status;
  }

  // `messages` ends in the question, and gets the past put before that. The count of tokens is an
  // estimate, so a provider's refusal leads to a summary as well.
  pipeline::Outcome ask_within_limit(Recollection& past, std::vector<chat::Message>& messages) {
    const auto put_past_first = [&] {
      chat::Message question = std::move(messages.back());
      messages = past.messages(job_.instructions);
      messages.push_back(std::move(question));
    };
    put_past_first();
    const std::int64_t tokens = parts_.pipeline.estimate_input_tokens({.messages = messages});
    const bool is_long = tokens > kTokensThatAlwaysFit && !past.turns.empty();
    const std::optional<std::int64_t> limit =
        is_long ? limit_of_model(messages, tokens) : std::nullopt;
    const bool is_near = limit && static_cast<double>(tokens) >=
                                      kShareOfLimitBeforeSummary * static_cast<double>(*limit);
    if (!is_near) {
      pipeline::Outcome outcome = ask_with_media_that_fits(messages);
      if (!limit || outcome.status || events_.has_started() ||
          outcome.status.error().reason != router::kContextLengthExceeded) {
        return outcome;
      }
    }
    if (Status summarised = summarise(past, is_near ? *limit : tokens); !summarised) {
      return {.status = std::move(summarised)};
    }
    put_past_first();
    return ask_with_media_that_fits(messages);
  }

  // If no model can take the images and PDFs, asks again without those of earlier turns. Those of
  // the question are left out last, and only if code can read them instead.
  pipeline::Outcome ask_with_media_that_fits(std::span<chat::Message> messages) {
    pipeline::Outcome outcome = ask(messages);
    const std::span<chat::Message> earlier = messages.first(messages.size() - 1);
    for (const std::span<chat::Message> lightened :
         {earlier, job_.prompt.run_code ? messages : earlier}) {
      if (events_.has_started() || outcome.status ||
          !may_pass_without_media(outcome.status.error())) {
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
                          .tool_servers = job_.tools,
                          .reasoning = {.want_text = true, .text_is_optional = true},
                          .stream = true,
                          .code_interpreter = job_.prompt.run_code,
                          .workspace = job_.prompt.workspace,
                          .max_cost = std::max<NanoCredits>(0, job_.max_cost - preparation_cost_)};
    pipeline::RunOptions options{.request_id = job_.request_id,
                                 .caller_keeps_transcript = true,
                                 .session = job_.conversation.id,
                                 .typed_turns = typed_,
                                 .watcher = &events_};
    if (job_.prompt.web_search) {
      request.hosted.web_search = {.max_uses = kMostSearches};
    }
    if (job_.prompt.keep_data_in_sandbox) {
      options.report_execution = private_report;
    }
    return parts_.pipeline.run(job_.caller, request, options, events_);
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

  void record(const pipeline::Outcome& outcome) {
    Turn& turn = job_.turn;
    turn.status = status_of(outcome);
    turn.transcript = chat::to_stored(outcome.transcript);
    turn.answer = answer_->sum();
    if (!outcome.route.model.empty() && turn.answer.has("route")) {
      turn.answer.set("route", to_json(outcome.route));
    }
    turn.answer.set("cost", format_credits(outcome.cost + preparation_cost_));
    turn.answer.set("cost_is_estimate", outcome.cost_is_estimate);
    turn.answer.set("request_id", job_.request_id);
    if (outcome.usage.web_searches > 0) {
      turn.answer.set("searches", outcome.usage.web_searches);
      turn.answer.set("search_cost", format_credits(outcome.search_cost));
    }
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
  AnswerJob job_;
  LiveAnswer* answer_;
  AnswerEvents events_;
  std::vector<std::string> typed_;
  NanoCredits preparation_cost_ = 0;  // Of the briefing and of summaries.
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
