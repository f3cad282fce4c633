#include "gateway/admin/routing/examiner.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/crypto.h"
#include "credits/amount.h"
#include "router/evidence/efforts.h"

namespace sandgate::routing {
namespace {

constexpr std::int64_t kOutputTokens = 16'000;
constexpr Millis kLongestAnswer = 20 * kMinute;
constexpr std::size_t kLargestReply = 32 * kMiB;
constexpr int kMostTries = 4;
constexpr Millis kPauseBeforeRetry = 5 * kSecond;
constexpr const char* kAboutFinalAnswer = "End with a last line that holds only the final answer.";

Json chat_about(const Question& question, std::string_view model) {
  Json messages = Json::array();
  if (!question.expected.empty()) {
    messages.push(Json::object({{"role", "system"}, {"content", kAboutFinalAnswer}}));
  }
  messages.push(Json::object({{"role", "user"}, {"content", question.prompt}}));
  return Json::object({{"model", model}, {"messages", std::move(messages)}, {"store", false}});
}

}  // namespace

Result<Json> Examiner::send(const char* method, const std::string& path, const std::string& body) {
  constexpr int kRateLimited = 429;
  const http::BlockingCall call{
      .method = method,
      .url = url_ + path,
      .headers = {"Authorization: Bearer " + key_, "Content-Type: application/json"},
      .body = body,
      .timeout = kLongestAnswer,
      .max_reply_bytes = kLargestReply,
      .avoids_proxy = true,
      .wants_detailed_errors = true};
  Result<http::WholeReply> reply = client_.send(call);
  for (int tries = 1; reply && reply->status == kRateLimited && tries < kMostTries; ++tries) {
    sleep_ms(tries * kPauseBeforeRetry);
    reply = client_.send(call);
  }
  if (!reply) {
    return fail(Code::kUnavailable,
                fmt::format("No server answers at {} ({}). Start it, or give --url.", url_,
                            reply.error().message));
  }
  Json json = Json::parse(reply->body).value_or(Json());
  if (reply->status / 100 != 2) {
    return fail(reply->status == http_status(Code::kNoCredit) ? Code::kNoCredit : Code::kUpstream,
                fmt::format("{} (HTTP {})", json["error"]["message"].as_string(), reply->status));
  }
  return json;
}

Result<std::vector<std::string>> Examiner::candidates(const Question& question,
                                                      MarkedQuestion& marked) {
  std::vector<std::string> models;
  const auto add = [&](const Json& id) {
    const auto counted_as = [this](const std::string& model) { return router_.counted_as(model); };
    if (std::ranges::count(models, counted_as(id.as_string()), counted_as) == 0) {
      models.push_back(id.as_string());
    }
  };
  for (const std::string_view mode : router::kModeNames) {
    TRY(const Json route, post("/v1/route", chat_about(question, mode)));
    marked.task =
        question.task.value_or(router::parse_task(route["task"].as_string()).value_or(marked.task));
    marked.difficulty = route["difficulty"].as_double();
    if (!models_.empty()) {
      return models_;
    }
    add(route["model"]);
    if (mode == router::kModeNames.front()) {
      std::ranges::for_each(route["fallbacks"].items(), add);
    }
  }
  return models;
}

// In a workspace of its own, so that no answer passes by another's files or touches the user's.
Result<bool> Examiner::passes_check(const std::string& answer, const Question& question) {
  const std::string workspace = new_id("check");
  const Result<Json> run =
      post("/v1/executions", Json::object({{"language", "python"},
                                           {"workspace", workspace},
                                           {"code", checking_program(answer, question.check)}}));
  std::ignore = send("DELETE", "/v1/workspaces/" + workspace, "");  // There is none without files.
  TRY_OK(run);
  return (*run)["status"].as_string() == "ok";
}

Result<Mark> Examiner::ask(const std::string& model, const Question& question,
                           const MarkedQuestion& about) {
  Json request = chat_about(question, model);
  const router::ModelPtr known = catalogue_.find(model);
  const std::int64_t cap =
      known ? std::min(known->max_output_tokens, kOutputTokens) : kOutputTokens;
  request.set("max_completion_tokens", cap);
  if (known && router::takes_effort(*known)) {
    request.set(
        "reasoning_effort",
        router::effort_up_to(*known, router::most_useful_effort(about.task, about.difficulty)));
  }
  TRY(const Json reply, post("/v1/chat/completions", request));
  const Json& choice = reply["choices"].at(0);
  if (choice["finish_reason"].as_string() == "length" &&
      reply["usage"]["completion_tokens"].as_int() < cap) {
    return fail(Code::kNoCredit, "The budget cut an answer short");
  }
  Mark mark{.model = router_.counted_as(reply["sandgate"]["route"]["model"].as_string()),
            .cost = credits::credits_from_json(reply["usage"]["cost"], "cost").value_or(0)};
  const std::string& answer = choice["message"]["content"].as_string();
  mark.has_passed = question.expected.empty() || ends_with_answer(answer, question.expected);
  if (mark.has_passed && !question.check.empty()) {
    TRY(mark.has_passed, passes_check(answer, question));
  }
  return mark;
}

Result<MarkedQuestion> Examiner::examine(const Question& question) {
  MarkedQuestion marked;
  TRY(const std::vector<std::string> models, candidates(question, marked));
  for (const std::string& model : models) {
    Result<Mark> mark = ask(model, question, marked);
    if (!mark) {
      mark.error().message = fmt::format("{}: {}", model, mark.error().message);
      return Failure(mark.error());
    }
    marked.marks.push_back(std::move(*mark));
  }
  return marked;
}

}  // namespace sandgate::routing
