#include "gateway/web/answer_events.h"

#include <algorithm>

#include "common/url.h"
#include "gateway/execution/mime.h"

namespace sandgate::web {
namespace {

constexpr std::size_t kMaxChartsPerExecution = 12;
constexpr std::size_t kMostSources = 30;
constexpr Millis kLongestWaitForDecision = 30 * kMinute;
constexpr Millis kDecisionPollInterval = 200;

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

}  // namespace

void AnswerEvents::on_event(const pipeline::Event& event) {
  if (const auto* started = event.as<pipeline::Started>()) {
    has_started_ = true;
    answer_.set_route(to_json(started->route));
  } else if (const auto* delta = event.as<chat::Delta>()) {
    on_delta(*delta);
  } else if (const auto* call = event.as<pipeline::ExecutionStarted>()) {
    note_cost();
    answer_.begin_execution(Json::object({{"id", call->id},
                                          {"language", call->language},
                                          {"code", call->code},
                                          {"packages", Json::strings(call->packages)}}));
  } else if (const auto* output = event.as<pipeline::ExecutionOutput>()) {
    answer_.add_output(output->text);
  } else if (const auto* execution = event.as<pipeline::ExecutionFinished>()) {
    on_execution(*execution);
  }
}

bool AnswerEvents::should_stop() { return answer_.stop_cause() != LiveAnswer::StopCause::kNone; }

void AnswerEvents::on_execution(const pipeline::ExecutionFinished& execution) {
  const Json kept = kept_.keep(job_.caller, job_.conversation, execution.result.files, allowance_);
  Json result = execution::to_json(execution.result);
  if (execution.failure == Code::kNoCredit) {
    result.set("status", "no_credit");
    result.set("stderr", "");
  }
  answer_.end_execution(result, kept, charts_among(kept));
}

void AnswerEvents::on_delta(const chat::Delta& delta) {
  if (const auto* text = delta.as<chat::TextDelta>()) {
    answer_.add_text("text", text->text);
  } else if (const auto* reasoning = delta.as<chat::ReasoningDelta>()) {
    answer_.add_text("reasoning", reasoning->text);
  } else if (const auto* refusal = delta.as<chat::RefusalDelta>()) {
    answer_.add_text("text", refusal->text);
  } else if (const auto* search = delta.as<chat::HostedCall>()) {
    answer_.add_part(
        Json::object({{"type", "search"}, {"queries", Json::strings(search->queries)}}));
  } else if (const auto* found = delta.as<chat::HostedResult>();
             found != nullptr && !has_citations_) {
    for (const chat::WebPage& page : found->pages) {
      add_source(page.url, page.title);
    }
  } else if (const auto* cited = delta.as<chat::CitationDelta>()) {
    // The pages that the answer rests on replace those that were only found.
    if (!std::exchange(has_citations_, true)) {
      sources_ = Json::array();
    }
    add_source(cited->citation.url, cited->citation.title);
  }
}

void AnswerEvents::add_source(const std::string& url, const std::string& title) {
  const auto is_same = [&url](const Json& source) { return source["url"].as_string() == url; };
  if (is_web_url(url) && sources_.size() < kMostSources &&
      std::ranges::none_of(sources_.items(), is_same)) {
    sources_.push(Json::object({{"url", url}, {"title", title}}));
    answer_.note(Json::object({{"sources", sources_}}));
  }
}

// So that the cost is known even if the server dies.
void AnswerEvents::note_cost() {
  const NanoCredits cost = RequestNotes::current()->cost;
  if (std::exchange(noted_cost_, cost) != cost) {
    answer_.note(Json::object({{"cost", format_credits(cost)}}));
  }
}

void AnswerEvents::on_attempt(const pipeline::RouteInfo& route) {
  note_cost();
  Json::Array& attempts = attempts_.edit_items();
  const bool is_another_round = !attempts.empty() && attempts.back()["model"] == Json(route.model);
  if (!is_another_round) {
    const bool stands_in = !attempts.empty() && route.reason.ends_with(" stood in");
    attempts.push_back(Json::object({{"model", route.model}, {"stands_in", stands_in}}));
    answer_.note(Json::object({{"attempts", attempts_}}));
  }
}

std::string_view AnswerEvents::wait_for_decision(const std::string& call_id) {
  const Millis deadline = steady_ms() + kLongestWaitForDecision;
  while (!should_stop() && steady_ms() < deadline) {
    if (const auto is_allowed = store_.decision_on(job_.turn, call_id).value_or(std::nullopt)) {
      return *is_allowed ? "running" : "declined";
    }
    sleep_ms(kDecisionPollInterval);
  }
  return "unanswered";
}

bool AnswerEvents::allows(const pipeline::RemoteCall& call) {
  note_cost();
  // Not the model's id, which a later call could repeat to pass as one that was allowed.
  const std::string id = new_id("call");
  answer_.add_part(Json::object({{"type", "tool"},
                                 {"id", id},
                                 {"server", call.tool.server},
                                 {"name", call.tool.name},
                                 {"arguments", call.arguments},
                                 {"status", call.tool.is_read_only ? "running" : "waiting"}}));
  if (call.tool.is_read_only) {
    return true;
  }
  const std::string_view status = wait_for_decision(id);
  answer_.change_part(Json::object({{"status", status}}));
  return status == "running";
}

void AnswerEvents::on_remote_result(const pipeline::RemoteCall& call) {
  answer_.change_part(
      Json::object({{"status", call.is_error ? "failed" : "done"}, {"output", call.output}}));
}

}  // namespace sandgate::web
