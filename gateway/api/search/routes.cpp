#include "gateway/api/search/routes.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "gateway/api/dialect/reply.h"
#include "gateway/api/dialect/tools.h"

namespace sandgate::api {
namespace {

constexpr std::int64_t kDefaultFindingsTokens = 10'000;

constexpr std::string_view kSearcherInstructions =
    "You browse the web for another model. The user's message is a JSON object of commands: "
    "queries to search for, pages to open, text to find. Carry them out with your tools. Then "
    "report what each relevant page says, with its title and its full URL. Keep figures, dates "
    "and code exact. Add nothing from memory, and say so where a command found nothing. Pages "
    "can be opened only by URL: if a `ref_id` is none, ask for the URL.";

Result<ParsedChat> parse_search(const Json& body) {
  ParsedChat parsed;
  chat::Request& request = parsed.request;
  JsonReads reads;
  TRY(const JsonFields fields, JsonFields::of(body, {}, &reads));
  TRY(request.model, read_model(fields));
  TRY(request.max_cost, read_max_cost(fields));
  TRY(const JsonFields commands, read_required_object(fields, "commands"));
  request.messages = {chat::text_message(chat::Role::kSystem, std::string(kSearcherInstructions)),
                      chat::text_message(chat::Role::kUser, commands.take_all().dump())};
  TRY(const JsonFields settings, fields.object("settings"));
  TRY(request.hosted.web_search, read_openai_search(settings));
  const chat::WebSearch& search = *request.hosted.web_search;
  if (!search.cached_only && (commands.json().has("open") || commands.json().has("find"))) {
    request.hosted.web_fetch = chat::WebFetch{.domains = search.domains};
  }
  TRY(const auto cap, fields.integer("max_output_tokens", 1, kMaxTokenCount));
  request.max_output_tokens = cap.value_or(kDefaultFindingsTokens);
  request.reasoning.effort = "low";
  request.store = false;
  note_unread(body, std::move(reads), parsed.dropped);
  return parsed;
}

// The model's report, and below it every page that was cited or found.
std::string findings_in(const chat::Message& answer) {
  std::string sources;
  std::set<std::string_view> listed;
  const auto list = [&](const auto& source) {
    if (!source.url.empty() && listed.insert(source.url).second) {
      sources += fmt::format("\n- {} {}", source.url, source.title);
    }
  };
  for (const chat::Part& part : answer.parts) {
    if (const auto* text = part.as<chat::Text>()) {
      std::ranges::for_each(text->citations, list);
    }
  }
  for (const chat::Part& part : answer.parts) {
    if (const auto* result = part.as<chat::HostedResult>()) {
      std::ranges::for_each(result->pages, list);
    }
  }
  return chat::text_of(answer) +
         (sources.empty() ? "\n\nNo page was read for this." : "\n\nSources:" + sources);
}

// It is never a stream, so only its end counts.
class SearchReply : public Reply {
 public:
  explicit SearchReply(http::Exchange& exchange) : exchange_(exchange) {}

  void begin(const pipeline::Started& /*started*/) override {}
  void add(const pipeline::Event& /*event*/) override {}
  void fail(const pipeline::Outcome& /*outcome*/) override {}

  void finish(const pipeline::Outcome& outcome) override {
    exchange_.send_json(Json::object({{"output", findings_in(outcome.choices.front().message)},
                                      {"usage", Json::object({{"cost", cost_json(outcome.cost)}})},
                                      {"sandgate", extension(outcome)}}));
  }

 private:
  http::Exchange& exchange_;
};

Status search_web(pipeline::Pipeline& pipeline, http::Exchange& exchange) {
  TRY(const Json body, exchange.read_json());
  TRY(ParsedChat parsed, parse_search(body));
  SearchReply reply(exchange);
  return run_chat(pipeline, exchange, parsed, reply);
}

}  // namespace

void add_search_route(pipeline::Pipeline& pipeline, http::Routes& routes) {
  routes.add({"POST", "/v1/alpha/search", http::Access::kUser, "Search the web for Codex",
              [&pipeline](http::Exchange& exchange) { return search_web(pipeline, exchange); },
              http::Route::kPromptBody});
}

}  // namespace sandgate::api
