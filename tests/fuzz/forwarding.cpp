// What is read and edited without a tree, checked against the parser that builds one.
#include "gateway/providers/forwarding/fit.h"
#include "gateway/providers/forwarding/forwarded_reply.h"
#include "gateway/providers/forwarding/forwarded_request.h"
#include "router/catalogue.h"
#include "tests/fuzz/targets.h"

namespace sandgate::fuzz {
namespace {

using forwarding::Dialect;
using forwarding::NativeRequest;

constexpr std::int64_t kCap = 2000;
constexpr std::int64_t kFetchedTokens = 1000;

constexpr std::pair<Dialect, std::string_view> kRoutes[] = {
    {Dialect::kMessages, "anthropic/claude-haiku-4-5"},
    {Dialect::kMessages, "anthropic/claude-fable-5"},
    {Dialect::kResponses, "openai/gpt-5.4"},
    {Dialect::kChatCompletions, "openai/gpt-5.4"},
    {Dialect::kChatCompletions, "deepseek/deepseek-flash"},
    {Dialect::kChatCompletions, "openrouter/anthropic/claude-opus-4.6"},
};

router::ModelPtr listed_model(std::string_view id) {
  static const router::Catalogue catalogue(router::builtin_listing());
  return catalogue.find(id);
}

Result<NativeRequest> scan(Dialect dialect, std::string body) {
  return NativeRequest::scan(dialect, std::move(body),
                             [](std::string_view) { return std::string_view(); });
}

void check_sent(const std::string& sent, Dialect dialect, const router::Model& model) {
  const Result<Json> body = Json::parse(sent);
  CHECK_INVARIANT(body && scan(dialect, sent));  // The second refuses a key that comes twice.
  CHECK_INVARIANT((*body)["model"].as_string() == model.upstream_id);
  const char* own_cap = dialect == Dialect::kResponses ? "max_output_tokens" : "max_tokens";
  const std::int64_t other_cap =
      dialect == Dialect::kChatCompletions ? (*body)["max_completion_tokens"].as_int() : 0;
  CHECK_INVARIANT((*body)[own_cap].as_int() + other_cap == kCap);
  CHECK_INVARIANT(!body->has("workspace") && !body->has("previous_response_id"));
}

}  // namespace

void forwarded_request(std::string_view bytes) {
  for (const auto& [dialect, id] : kRoutes) {
    const Result<NativeRequest> request = scan(dialect, std::string(bytes));
    const router::ModelPtr model = listed_model(id);
    if (!request || fit_of(*request, *model) == forwarding::Fit::kNone) {
      continue;
    }
    forwarding::CallLimits limits{.output_cap = kCap,
                                  .hosted = request->outline.hosted,
                                  .omits_reasoning = bytes.size() % 2 == 0};
    if (limits.hosted.web_fetch) {
      limits.hosted.web_fetch->max_content_tokens = kFetchedTokens;
    }
    check_sent(write_forwarded(*request, *model, limits).body, dialect, *model);
  }
}

void forwarded_reply(std::string_view bytes) {
  const char* body =
      bytes.starts_with('{')
          ? R"({"model":"m","input":"a","messages":[{"role":"user"}]})"
          : R"({"model":"m","input":"a","messages":[{"role":"user"}],"stream":true})";
  for (const auto& [dialect, id] : kRoutes) {
    const Result<NativeRequest> request = scan(dialect, body);
    const router::ModelPtr model = listed_model(id);
    const auto reply = forwarding::ForwardedReply::make(*request, *model);
    const std::size_t half = bytes.size() / 2;
    std::string out;
    if (reply->feed(bytes.substr(0, half), out) && reply->feed(bytes.substr(half), out) &&
        reply->finish(out)) {
      const std::string closing = reply->closing(
          {.usage = Json::object({{"cost", 1}}), .extension = Json::object({{"route", 1}})});
      CHECK_INVARIANT(closing.contains(R"("sandgate":)"));
    }
    const TokenUsage& usage = reply->notes().metering.usage;
    CHECK_INVARIANT(std::min({usage.input, usage.cache_read, usage.output, usage.web_searches}) >=
                    0);
  }
}

}  // namespace sandgate::fuzz
