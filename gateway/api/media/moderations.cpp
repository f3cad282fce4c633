// POST /v1/moderations
#include <utility>

#include "gateway/api/dialect/fields.h"
#include "gateway/api/dialect/relayed_reply.h"
#include "gateway/api/media/media_body.h"
#include "gateway/api/media/routes.h"
#include "gateway/pipeline/prompt_size.h"
#include "gateway/providers/decoding/answer_writer.h"
#include "gateway/providers/decoding/provider_errors.h"

namespace sandgate::api {
namespace {

constexpr std::string_view kDefaultModerationModel = "omni-moderation-latest";

Result<pipeline::PromptSize> size_of_moderated(const Json& input) {
  if (!input.is_string() && input.items().empty()) {
    return invalid_field("input", "must be a string, or a list of strings or of parts");
  }
  pipeline::PromptSize size{.text_bytes = std::ssize(input.as_string()),
                            .items = std::ssize(input.items())};
  for (const Json& item : input.items()) {
    size.text_bytes += std::ssize(item.as_string()) + std::ssize(item["text"].as_string());
    size.images += item.has("image_url") ? 1 : 0;
  }
  return size;
}

class ModerationReply final : public RelayedReply {
 public:
  ModerationReply(http::Exchange& exchange, MediaBody& body, const pipeline::PromptSize& size)
      : RelayedReply(exchange), body_(body), size_(size) {}

 private:
  Result<pipeline::PreparedCall> plan(const router::Model& model) override {
    has_token_prices_ = is_priced_by_tokens(model);
    // The model's limit holds for each of the inputs, and not for their sum.
    router::Model unlimited = model;
    unlimited.max_input_tokens = kMaxTokenCount;

    return pipeline::PreparedCall{.wire = body_.write("/moderations", model),
                                  .bounds = {.input_tokens = size_.most_tokens(unlimited)}};
  }

  providers::Decoded<void> read_whole(Json& reply) override {
    if (reply["results"].items().empty()) {
      return providers::broken_reply("the reply has no results");
    }
    if (const Json& tokens = reply["usage"]["prompt_tokens"]; tokens.is_int()) {
      reported_tokens_ = providers::token_count(tokens);
    }
    return {};
  }

  [[nodiscard]] pipeline::Consumption consumption(bool /*provider_broke_off*/) const override {
    return {.usage = {.input = reported_tokens_.value_or(size_.estimated_tokens())},
            .is_estimate = has_token_prices_ && !reported_tokens_};
  }

  MediaBody& body_;
  const pipeline::PromptSize& size_;
  bool has_token_prices_ = false;
  std::optional<std::int64_t> reported_tokens_;
};

Status moderate(pipeline::Pipeline& pipeline, http::Exchange& exchange) {
  TRY(MediaBody body, MediaBody::read_json(exchange));
  TRY(pipeline::RelayOrder order,
      body.take_order(router::ModelKind::kModeration, kDefaultModerationModel));
  TRY(const pipeline::PromptSize size, size_of_moderated(body.fields["input"]));
  order.estimated_tokens = size.estimated_tokens();
  return ModerationReply(exchange, body, size).serve(pipeline, std::move(order));
}

}  // namespace

void add_moderation_route(pipeline::Pipeline& pipeline, http::Routes& routes) {
  routes.add({"POST", "/v1/moderations", http::Access::kUser, "Check texts and images for harm",
              [&](http::Exchange& exchange) { return moderate(pipeline, exchange); },
              http::Route::kPromptBody});
}

}  // namespace sandgate::api
