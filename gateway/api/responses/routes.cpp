// The Responses API's routes, and the stored conversations behind them.
#include "gateway/api/dialect/routes.h"

#include "common/log.h"
#include "common/text.h"
#include "gateway/api/dialect/native_chat.h"
#include "gateway/api/dialect/token_count.h"
#include "gateway/api/responses/compaction.h"
#include "gateway/api/responses/raw_items.h"
#include "gateway/api/responses/threaded_request.h"

namespace sandgate::api {
namespace {

Json repeated_settings(const Json& body, bool store) {
  Json settings = Json::object({
      {"instructions", nullptr},
      {"previous_response_id", nullptr},
      {"max_output_tokens", nullptr},
      {"temperature", nullptr},
      {"top_p", nullptr},
      {"reasoning", nullptr},
      {"text", Json::object({{"format", Json::object({{"type", "text"}})}})},
      {"tools", Json::array()},
      {"tool_choice", "auto"},
      {"parallel_tool_calls", true},
      {"metadata", Json::object()},
  });
  for (JsonMember& setting : settings.edit_members()) {
    if (body.has(setting.key)) {
      setting.value = body[setting.key];
    }
  }
  for (Json& tool : settings.slot("tools").edit_items()) {
    if (tool["type"].as_string() == "code_interpreter" && !tool.has("container")) {
      tool.set("container", Json::object({{"type", "auto"}}));  // The SDKs' type requires it.
    }
  }
  settings.set("store", store);
  return settings;
}

// The answer as the client saw it; the pipeline puts its hidden rounds back when it returns.
chat::Message visible_answer(const pipeline::Outcome& outcome) {
  chat::Message answer = outcome.choices.front().message;
  if (!outcome.executions.empty()) {
    answer.source.workspace = outcome.workspace;
    // State from several rounds is valid only with the calls that stood between them.
    for (chat::Part& part : answer.parts) {
      part.state = {};
    }
  }
  return answer;
}

// The answer is paid for, so the client gets it even if it cannot be stored.
bool try_to_store(ResponseStore& store, const std::string& user_id, const NewResponse& record) {
  const Status saved = store.save(user_id, record);
  if (!saved) {
    log::error("response_not_stored", {{"id", record.id}, {"cause", saved.error().message}});
  }
  return saved.has_value();
}

Status create_response(pipeline::Pipeline& pipeline, ResponseStore& store,
                       execution::ContainerFiles& container_files, const std::string& public_url,
                       http::Exchange& exchange) {
  const std::string& user_id = exchange.caller().user_id;
  TRY(ThreadedRequest request, ThreadedRequest::read(exchange, store));
  NewResponse record = request.new_record();
  record.id = new_id("resp");
  const auto store_translated = [&](const Json& response, const pipeline::Outcome& outcome) {
    record.turn.messages.push_back(visible_answer(outcome));
    record.body = response.dump();
    return try_to_store(store, user_id, record);
  };
  const auto translate = [&]() -> Result<Translation> {
    TRY(TranslatedResponses read, request.translate());
    ParsedResponses& parsed = read.parsed;
    if (parsed.asks_for_compaction) {
      return compaction_by_summary(exchange, std::move(parsed), CompactionForm::kResponse);
    }
    ResponsesReplyOptions options{.id = record.id,
                                  .settings = repeated_settings(read.body, parsed.request.store),
                                  .public_url = public_url,
                                  .client_tools = std::move(parsed.client_tools),
                                  .container_files = &container_files};
    if (parsed.request.store) {
      record.turn = std::move(read.input);
      options.store = store_translated;
    }
    std::unique_ptr<Reply> reply = make_responses_reply(exchange, parsed, std::move(options));
    return Translation{std::move(parsed), std::move(reply)};
  };
  NativeChat chat{.request = request.native(), .translate = translate, .answer_id = record.id};
  if (chat.request.outline.store) {
    chat.store = [&](std::string response) {
      record.turn = {.items = request.own_items()};
      return fill_from_response(std::move(response), record) &&
             try_to_store(store, user_id, record);
    };
  }
  return run_native_chat(pipeline, exchange, chat);
}

Status count_input_tokens(pipeline::Pipeline& pipeline, ResponseStore& store,
                          http::Exchange& exchange) {
  TRY(ThreadedRequest request, ThreadedRequest::read(exchange, store));
  return send_token_count(pipeline, exchange, request.native(), [&]() -> Result<chat::Request> {
    TRY(TranslatedResponses read, request.translate());
    return std::move(read.parsed.request);
  });
}

Status get_response(ResponseStore& store, http::Exchange& exchange) {
  if (exchange.query("stream") == "true") {
    return invalid_field("stream", "is not supported for a stored response");
  }
  http::MemoryShare& memory = exchange.memory();
  TRY(const std::string body,
      store.body(exchange.caller().user_id, exchange.parameter("id"), memory));
  exchange.send(200, "application/json", body);
  return {};
}

Status delete_response(ResponseStore& store, http::Exchange& exchange) {
  const std::string& id = exchange.parameter("id");
  TRY_OK(store.remove(exchange.caller().user_id, id));
  exchange.send_json(Json::object({{"id", id}, {"object", "response"}, {"deleted", true}}));
  return {};
}

}  // namespace

void add_responses_routes(pipeline::Pipeline& pipeline, ResponseStore& store,
                          execution::ContainerFiles& container_files, const std::string& public_url,
                          http::Routes& routes) {
  routes.add(http::on_loop(
      {"POST", "/v1/responses", http::Access::kUser, "Answer, as OpenAI's Responses API",
       [&pipeline, &store, &container_files, public_url](http::Exchange& exchange) {
         return create_response(pipeline, store, container_files, public_url, exchange);
       },
       http::Route::kPromptBody}));
  routes.add(
      {"POST", "/v1/responses/input_tokens", http::Access::kUser,
       "Count the input tokens of a Responses request",
       [&](http::Exchange& exchange) { return count_input_tokens(pipeline, store, exchange); },
       http::Route::kPromptBody});
  routes.add({"POST", "/v1/responses/compact", http::Access::kUser, "Shorten a conversation",
              [&](http::Exchange& exchange) -> Status {
                TRY(ThreadedRequest request, ThreadedRequest::read(exchange, store));
                return compact(pipeline, exchange, request);
              },
              http::Route::kPromptBody});
  routes.add({"GET", "/v1/responses/{id}", http::Access::kUser, "Read a stored response",
              [&](http::Exchange& exchange) { return get_response(store, exchange); }});
  routes.add({"DELETE", "/v1/responses/{id}", http::Access::kUser, "Delete a stored response",
              [&](http::Exchange& exchange) { return delete_response(store, exchange); }});
}

}  // namespace sandgate::api
