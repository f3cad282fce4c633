#include "gateway/api/responses/compaction.h"

#include <fmt/core.h>

#include <utility>

#include "common/crypto.h"
#include "common/text.h"
#include "gateway/api/dialect/own_files.h"
#include "gateway/api/dialect/relayed_reply.h"
#include "gateway/api/dialect/usage.h"
#include "gateway/http/errors.h"
#include "gateway/pipeline/prompt_size.h"
#include "gateway/providers/adapter.h"
#include "gateway/providers/decoding/provider_errors.h"
#include "gateway/providers/forwarding/forwarded_request.h"
#include "gateway/providers/openai_format/responses_usage.h"
#include "router/router.h"

namespace sandgate::api {
namespace {

// Then the summary in base64. It holds nothing that its client has not seen, so it is not sealed.
constexpr std::string_view kSummaryPrefix = "sandgate-summary-v1:";
constexpr std::string_view kSummaryHeading = "A summary of the conversation so far:\n\n";
constexpr std::string_view kSummaryOrder =
    "This conversation is about to be replaced by a summary, from which you will go on with the "
    "work. Write that summary now, and call no tool. State the goal, what was decided and done, "
    "what is left, and every name, path, figure and constraint that is still needed.";

class OpenAiCompaction final : public RelayedReply {
 public:
  OpenAiCompaction(http::Exchange& exchange, const forwarding::NativeRequest& request)
      : RelayedReply(exchange), request_(request), size_(pipeline::PromptSize::of(request)) {}

  [[nodiscard]] std::int64_t estimated_tokens() const { return size_.estimated_tokens(); }

 private:
  // The route takes no cap on its output, so the hold covers the model's own.
  Result<pipeline::PreparedCall> plan(const router::Model& model) override {
    TRY(providers::WireRequest wire,
        forwarding::write_for_makers_route(request_, model, "/responses/compact"));
    return pipeline::PreparedCall{.wire = std::move(wire),
                                  .bounds = {.input_tokens = size_.most_tokens(model),
                                             .output_tokens = model.max_output_tokens,
                                             .may_write_cache = true}};
  }

  providers::Decoded<void> read_whole(Json& reply) override {
    providers::read_responses_usage(reply, {}, metering_);
    return reply["output"].is_array() ? providers::Decoded<void>()
                                      : providers::broken_reply("the reply has no output");
  }

  [[nodiscard]] pipeline::Consumption consumption(bool /*provider_broke_off*/) const override {
    if (metering_.is_final) {
      return {.usage = metering_.usage};
    }
    return {.usage = {.input = estimated_tokens()}, .is_estimate = true};
  }

  const forwarding::NativeRequest& request_;
  pipeline::PromptSize size_;
  providers::Metering metering_;
};

// Nothing of it is shown before its end, in a stream too.
class SummaryReply final : public Reply {
 public:
  SummaryReply(http::Exchange& exchange, bool stream, Json response)
      : exchange_(exchange), stream_(stream), response_(std::move(response)) {}

  void begin(const pipeline::Started& started) override {
    response_.set("model", started.route.model);
    write("response.created", Json::object({{"response", response_}}));
  }

  void add(const pipeline::Event& /*event*/) override {}

  void finish(const pipeline::Outcome& outcome) override {
    const chat::Choice& answer = outcome.choices.front();
    const std::string summary = chat::text_of(answer.message);
    if (summary.empty() || answer.finish.reason != chat::FinishReason::kStop) {
      // The client would drop its history for it.
      send_error({.code = Code::kUpstream, .message = "The model did not finish its summary."});
      return;
    }
    const Json item =
        Json::object({{"type", "compaction"},
                      {"id", new_id("cmp")},
                      {"encrypted_content", std::string(kSummaryPrefix) + to_base64(summary)}});
    for (const char* type : {"response.output_item.added", "response.output_item.done"}) {
      write(type, Json::object({{"output_index", 0}, {"item", item}}));
    }
    response_.slot("output").push(item);
    response_.set("status", "completed");
    response_.set("usage", responses_usage_json(outcome));
    response_.set("sandgate", extension(outcome));
    if (stream_) {
      write("response.completed", Json::object({{"response", response_}}));
    } else {
      exchange_.send_json(response_);
    }
  }

  void fail(const pipeline::Outcome& outcome) override { send_error(outcome.status.error()); }

 private:
  void send_error(const Error& error) {
    if (!stream_) {
      exchange_.send_json(http::openai_error(error), http_status(error.code));
    }
    response_.set("status", "failed");
    response_.set("error", Json::object({{"code", "server_error"}, {"message", error.message}}));
    write("response.failed", Json::object({{"response", response_}}));
  }

  void write(std::string_view type, Json event) {
    if (stream_) {
      event.set("type", type);
      event.set("sequence_number", next_number_++);
      exchange_.write_event(type, event);
    }
  }

  http::Exchange& exchange_;
  bool stream_;
  Json response_;
  std::int64_t next_number_ = 0;
};

// Only their text, since the summary tells what the files held.
Json users_messages(const std::vector<chat::Message>& messages) {
  Json items = Json::array();
  for (const chat::Message& message : messages) {
    std::string text = message.role == chat::Role::kUser ? chat::text_of(message) : "";
    if (!text.empty() && !text.starts_with(kSummaryHeading)) {
      Json part = Json::object({{"type", "input_text"}, {"text", std::move(text)}});
      items.push(Json::object({{"type", "message"},
                               {"id", new_id("msg")},
                               {"status", "completed"},
                               {"role", "user"},
                               {"content", Json::array({std::move(part)})}}));
    }
  }
  return items;
}

}  // namespace

Status compact(pipeline::Pipeline& pipeline, http::Exchange& exchange, ThreadedRequest& request) {
  TRY(const auto filled, with_own_files(pipeline, exchange, request.native()));
  const forwarding::NativeRequest& native = filled ? *filled : request.native();
  // A tier or a cost limit is for the ordinary path to price.
  if (!native.needs_translation && !router::parse_mode(native.outline.model) &&
      native.outline.service_tier.empty() && !native.root.has("max_cost")) {
    OpenAiCompaction call(exchange, native);
    const pipeline::RelayOutcome outcome = call.call(
        pipeline, {.model = native.outline.model, .estimated_tokens = call.estimated_tokens()});
    if (outcome.status || outcome.status.error().reason != providers::kUnsupportedFeature) {
      return call.finish(outcome);
    }
  }
  TRY(TranslatedResponses read, request.translate());
  read.parsed.request.stream = false;
  Translation summary =
      compaction_by_summary(exchange, std::move(read.parsed), CompactionForm::kCompacted);
  return run_chat(pipeline, exchange, summary.parsed, *summary.reply);
}

Translation compaction_by_summary(http::Exchange& exchange, ParsedResponses parsed,
                                  CompactionForm form) {
  chat::Request& request = parsed.request;
  const bool is_response = form == CompactionForm::kResponse;
  Json response =
      Json::object({{"id", new_id("resp")},
                    {"object", is_response ? "response" : "response.compaction"},
                    {"created_at", system_clock().now() / kSecond},
                    {"status", "in_progress"},
                    {"output", is_response ? Json::array() : users_messages(request.messages)}});
  // The tools stay listed, because a changed prefix voids the provider's cache.
  request.messages.push_back(chat::text_message(chat::Role::kUser, std::string(kSummaryOrder)));
  request.tool_choice = {.mode = chat::ToolChoice::Mode::kNone};
  request.format = {};
  request.store = false;
  auto reply = std::make_unique<SummaryReply>(exchange, request.stream, std::move(response));
  return {std::move(parsed), std::move(reply)};
}

Result<chat::Message> read_compaction(const JsonFields& item) {
  item.skip({"id", "status", "created_by"});
  TRY(const std::string content, item.required_text("encrypted_content"));
  const std::optional<std::string> summary =
      content.starts_with(kSummaryPrefix) ? from_base64(content.substr(kSummaryPrefix.size()))
                                          : std::nullopt;
  if (!summary) {
    return invalid_field("input",
                         "holds a compaction that OpenAI made, which only its models can read");
  }
  return chat::text_message(chat::Role::kUser,
                            std::string(kSummaryHeading) + repair_utf8(*summary));
}

}  // namespace sandgate::api
