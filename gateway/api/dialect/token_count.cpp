#include "gateway/api/dialect/token_count.h"

#include "gateway/api/dialect/own_files.h"
#include "gateway/api/dialect/relayed_reply.h"
#include "gateway/providers/decoding/provider_errors.h"
#include "gateway/providers/forwarding/forwarded_request.h"

namespace sandgate::api {
namespace {

class ProvidersCount final : public RelayedReply {
 public:
  ProvidersCount(http::Exchange& exchange, const forwarding::NativeRequest& request)
      : RelayedReply(exchange), request_(request) {}

 private:
  Result<pipeline::PreparedCall> plan(const router::Model& model) override {
    const bool is_messages = request_.dialect == forwarding::Dialect::kMessages;
    TRY(providers::WireRequest wire,
        forwarding::write_for_makers_route(
            request_, model,
            is_messages ? "/v1/messages/count_tokens" : "/responses/input_tokens"));
    return pipeline::PreparedCall{.wire = std::move(wire)};
  }

  providers::Decoded<void> read_whole(Json& reply) override {
    return reply["input_tokens"].is_int() ? providers::Decoded<void>()
                                          : providers::broken_reply("the reply has no count");
  }

  [[nodiscard]] pipeline::Consumption consumption(bool /*provider_broke_off*/) const override {
    return {};
  }

  const forwarding::NativeRequest& request_;
};

}  // namespace

Status send_token_count(pipeline::Pipeline& pipeline, http::Exchange& exchange,
                        const forwarding::NativeRequest& request,
                        const std::function<Result<chat::Request>()>& translate) {
  TRY(const auto filled, with_own_files(pipeline, exchange, request));
  ProvidersCount count(exchange, filled ? *filled : request);
  const pipeline::RelayOutcome counted =
      count.call(pipeline, {.model = request.outline.model, .is_free = true});
  if (counted.status) {
    return count.finish(counted);
  }
  const Result<chat::Request> translated = translate();
  if (!translated) {
    return counted.refusal ? count.finish(counted) : Failure(translated.error());
  }
  Json reply = Json::object({{"input_tokens", pipeline.estimate_input_tokens(*translated)},
                             {"sandgate", Json::object({{"is_estimate", true}})}});
  if (request.dialect == forwarding::Dialect::kResponses) {
    reply.set("object", "response.input_tokens");
  }
  exchange.send_json(reply);
  return {};
}

}  // namespace sandgate::api
