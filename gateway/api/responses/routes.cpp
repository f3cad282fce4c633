// The Responses API's routes, and the stored conversations behind them.
#include "gateway/api/dialect/routes.h"

#include <fmt/core.h>

#include <map>

#include "common/log.h"
#include "common/text.h"
#include "gateway/api/dialect/reply.h"
#include "gateway/api/responses/inline_files.h"
#include "gateway/api/responses/response_store.h"

namespace sandgate::api {
namespace {

// References are short, so without a limit a small request could grow without bound.
constexpr std::size_t kMaxReferencedBytes = ResponseStore::kMaxThreadBytes;

// Looks up the items that a request names by id.
class ItemFinder {
 public:
  ItemFinder(ResponseStore& store, const std::string& user_id, http::MemoryShare& memory)
      : store_(store), user_id_(user_id), memory_(memory) {}

  Result<Json> find(const std::string& item_id) {
    if (!items_.contains(item_id)) {
      TRY_OK(load(response_id_of_item(item_id)));
    }
    auto item = items_.extract(item_id);
    if (item.empty()) {
      return fail(Code::kNotFound, "The stored response has no item with this id.");
    }
    return std::move(item.mapped());
  }

 private:
  Status load(const std::string& response_id) {
    TRY(const std::string text, store_.body(user_id_, response_id, memory_));
    bytes_ += text.size();
    if (bytes_ > kMaxReferencedBytes) {
      return fail(Code::kTooLarge, "The referenced responses are larger than 64 MiB.");
    }
    TRY(Json response, Json::parse(text));
    for (Json& item : response.slot("output").edit_items()) {
      const std::string id = item["id"].as_string();
      items_[id] = std::move(item);
    }
    return {};
  }

  ResponseStore& store_;
  const std::string& user_id_;
  http::MemoryShare& memory_;
  std::map<std::string, Json> items_;
  std::size_t bytes_ = 0;
};

bool is_reference(const Json& item) {
  return item["type"].as_string() == "item_reference" ||
         (item.has("id") && !item.has("type") && !item.has("role"));
}

Status expand_references(ItemFinder finder, Json& body) {
  if (!body["input"].is_array()) {
    return {};
  }
  Json::Array& items = body.slot("input").edit_items();
  for (std::size_t index = 0; index < items.size(); ++index) {
    if (!is_reference(items[index])) {
      continue;
    }
    Result<Json> item = finder.find(items[index]["id"].as_string());
    if (!item) {
      item.error().field = fmt::format("input[{}].id", index);
    }
    TRY(items[index], std::move(item));
  }
  return {};
}

Result<ResponseThread> earlier_turns(ResponseStore& store, const std::string& user_id,
                                     const std::string& previous_id, http::MemoryShare& memory) {
  if (previous_id.empty()) {
    return ResponseThread{};
  }
  Result<ResponseThread> thread = store.thread(user_id, previous_id, memory);
  if (!thread && thread.error().code == Code::kNotFound) {
    // As OpenAI has it: the route exists, and the request is at fault.
    thread.error().code = Code::kInvalid;
    thread.error().reason = "previous_response_not_found";
    thread.error().field = "previous_response_id";
  }
  return thread;
}

Status assemble_messages(ParsedResponses& parsed, std::vector<chat::Message> earlier) {
  std::vector<chat::Message>& messages = parsed.request.messages;
  messages = std::move(earlier);
  if (!parsed.instructions.empty()) {
    messages.insert(messages.begin(), chat::text_message(chat::Role::kSystem, parsed.instructions));
  }
  for (chat::Message& message : parsed.input) {
    messages.push_back(parsed.request.store ? message : std::move(message));
  }
  return check_tool_results(messages, "input");
}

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
bool try_to_store(ResponseStore& store, const std::string& user_id, NewResponse& record,
                  const Json& response, const pipeline::Outcome& outcome) {
  record.turn.push_back(visible_answer(outcome));
  record.body = response.dump();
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
  TRY(Json body, exchange.read_json());
  http::MemoryShare& memory = exchange.memory();
  TRY_OK(expand_references(ItemFinder(store, user_id, memory), body));
  TRY(std::vector<chat::InlineFile> inline_files, take_inline_files(body, memory));
  TRY(ParsedResponses parsed, parse_responses(body, exchange.header(kWorkspaceHeader)));
  parsed.request.sandbox.inline_files = std::move(inline_files);
  TRY(ResponseThread thread, earlier_turns(store, user_id, parsed.previous_response_id, memory));
  TRY_OK(assemble_messages(parsed, std::move(thread.messages)));

  ResponsesReplyOptions options{.id = new_id("resp"),
                                .settings = repeated_settings(body, parsed.request.store),
                                .public_url = public_url,
                                .client_tools = std::move(parsed.client_tools),
                                .container_files = &container_files};
  body = Json();
  NewResponse record{.id = options.id,
                     .thread_id = thread.id.empty() ? options.id : thread.id,
                     .previous_id = parsed.previous_response_id,
                     .turn = std::move(parsed.input)};
  std::vector<std::string>& sealed_turns = parsed.request.sealed_turns;
  if (parsed.request.store) {
    record.sealed_turns = sealed_turns;
    options.store = [&](const Json& response, const pipeline::Outcome& outcome) {
      return try_to_store(store, user_id, record, response, outcome);
    };
  }
  sealed_turns.insert(sealed_turns.begin(), std::move_iterator(thread.sealed_turns.begin()),
                      std::move_iterator(thread.sealed_turns.end()));
  const auto reply = make_responses_reply(exchange, parsed, std::move(options));
  return run_chat(pipeline, exchange, std::move(parsed), *reply, record.id);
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
  routes.add({"POST", "/v1/responses", http::Access::kUser, "Answer, as OpenAI's Responses API",
              [&pipeline, &store, &container_files, public_url](http::Exchange& exchange) {
                return create_response(pipeline, store, container_files, public_url, exchange);
              },
              http::Route::kPromptBody});
  routes.add({"GET", "/v1/responses/{id}", http::Access::kUser, "Read a stored response",
              [&](http::Exchange& exchange) { return get_response(store, exchange); }});
  routes.add({"DELETE", "/v1/responses/{id}", http::Access::kUser, "Delete a stored response",
              [&](http::Exchange& exchange) { return delete_response(store, exchange); }});
}

}  // namespace sandgate::api
