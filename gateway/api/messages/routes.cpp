#include "gateway/api/dialect/routes.h"

#include "gateway/api/dialect/native_chat.h"
#include "gateway/api/dialect/token_count.h"
#include "gateway/http/errors.h"

namespace sandgate::api {
namespace {

// The SDK's tool runner first asks for a thread kept by the server. Given this code, it goes on
// without one.
Status refuse_message(http::Exchange& exchange, Error error) {
  if (error.field != "thread") {
    return Failure(std::move(error));
  }
  Json body = http::anthropic_error(error);
  body.slot("error").set("details", Json::object({{"error_code", "thread_unsupported_request"}}));
  exchange.send_json(body, http_status(error.code));
  return {};
}

Result<ParsedChat> read_messages(http::Exchange& exchange, const forwarding::NativeRequest& request,
                                 MessagesUse use) {
  TRY(const Json body, tree_of_body(exchange, request));
  TRY(ParsedChat parsed, parse_messages(body, use, exchange.header(kWorkspaceHeader)));
  drop_betas(exchange.header("anthropic-beta"), parsed.dropped);
  return parsed;
}

Status create_message(pipeline::Pipeline& pipeline, Millis workspace_lifetime,
                      http::Exchange& exchange) {
  TRY(forwarding::NativeRequest request, read_native(exchange, forwarding::Dialect::kMessages));
  // The parser says that it is required.
  request.needs_translation = request.needs_translation || !request.outline.max_output_tokens;
  const auto translate = [&]() -> Result<Translation> {
    TRY(ParsedChat parsed, read_messages(exchange, request, MessagesUse::kAnswer));
    std::unique_ptr<Reply> reply = make_messages_reply(exchange, parsed, workspace_lifetime);
    return Translation{std::move(parsed), std::move(reply)};
  };
  Status answered = run_native_chat(pipeline, exchange, {request, translate});
  return answered ? Status() : refuse_message(exchange, std::move(answered.error()));
}

Status count_tokens(pipeline::Pipeline& pipeline, http::Exchange& exchange) {
  TRY(const forwarding::NativeRequest request,
      read_native(exchange, forwarding::Dialect::kMessages));
  return send_token_count(pipeline, exchange, request, [&]() -> Result<chat::Request> {
    TRY(ParsedChat parsed, read_messages(exchange, request, MessagesUse::kCountTokens));
    return std::move(parsed.request);
  });
}

}  // namespace

void add_messages_routes(pipeline::Pipeline& pipeline, Millis workspace_lifetime,
                         http::Routes& routes) {
  routes.add(http::on_loop({"POST", "/v1/messages", http::Access::kUser,
                            "Answer, as Anthropic's Messages API",
                            [&pipeline, workspace_lifetime](http::Exchange& exchange) {
                              return create_message(pipeline, workspace_lifetime, exchange);
                            },
                            http::Route::kPromptBody}));
  routes.add({"POST", "/v1/messages/count_tokens", http::Access::kUser,
              "Count the input tokens of a Messages request",
              [&pipeline](http::Exchange& exchange) { return count_tokens(pipeline, exchange); },
              http::Route::kPromptBody});
}

}  // namespace sandgate::api
