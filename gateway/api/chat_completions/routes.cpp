#include "gateway/api/dialect/routes.h"

#include "gateway/api/dialect/native_chat.h"

namespace sandgate::api {
namespace {

Status complete_chat(pipeline::Pipeline& pipeline, http::Exchange& exchange) {
  TRY(const forwarding::NativeRequest request,
      read_native(exchange, forwarding::Dialect::kChatCompletions));
  const auto translate = [&]() -> Result<Translation> {
    TRY(const Json body, tree_of_body(exchange, request));
    TRY(ParsedChat parsed, parse_chat_completions(body, exchange.header(kWorkspaceHeader)));
    std::unique_ptr<Reply> reply = make_chat_reply(exchange, parsed);
    return Translation{std::move(parsed), std::move(reply)};
  };
  return run_native_chat(pipeline, exchange, {request, translate});
}

Status preview_route(pipeline::Pipeline& pipeline, http::Exchange& exchange) {
  TRY(const Json request, exchange.read_json());
  TRY(ParsedChat parsed, parse_chat_completions(request, exchange.header(kWorkspaceHeader)));
  TRY(const pipeline::RoutePreview preview,
      pipeline.preview(exchange.caller(), std::move(parsed.request), {}));
  Json body = pipeline::to_json(preview.route);
  body.set("max_cost", format_credits(preview.max_cost));
  exchange.send_json(body);
  return {};
}

}  // namespace

void add_chat_completions_routes(pipeline::Pipeline& pipeline, http::Routes& routes) {
  routes.add(http::on_loop(
      {"POST", "/v1/chat/completions", http::Access::kUser,
       "Answer, as OpenAI's Chat Completions API",
       [&pipeline](http::Exchange& exchange) { return complete_chat(pipeline, exchange); },
       http::Route::kPromptBody}));
  routes.add({"POST", "/v1/route", http::Access::kUser,
              "Tell which model would answer a chat request, free of charge",
              [&pipeline](http::Exchange& exchange) { return preview_route(pipeline, exchange); },
              http::Route::kPromptBody});
}

}  // namespace sandgate::api
