#include "gateway/api/responses/threaded_request.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "common/waiting.h"
#include "gateway/api/dialect/native_chat.h"
#include "gateway/api/dialect/routes.h"
#include "gateway/api/responses/inline_files.h"
#include "gateway/api/responses/raw_items.h"

namespace sandgate::api {
namespace {

Result<forwarding::NativeRequest> with_input(http::Exchange& exchange,
                                             const forwarding::NativeRequest& request,
                                             const RawItems& input) {
  return scan_native(exchange, request.dialect, body_with_input(request, input));
}

// As OpenAI has it: the route exists, and the request is at fault.
Error as_fault_of_previous_id(Error error) {
  if (error.code == Code::kNotFound) {
    error.code = Code::kInvalid;
    error.reason = "previous_response_not_found";
    error.field = "previous_response_id";
  }
  return error;
}

// A turn that was forwarded is read as if its items were the input of a request.
Status translate_turn(const ParsedResponses& request, ResponseTurn& turn) {
  if (!turn.items) {
    return {};
  }
  TRY(Json items, Json::parse("[" + *turn.items + "]"));
  Result<ParsedResponses> parsed =
      parse_responses(Json::object({{"model", request.request.model},
                                    {"previous_response_id", request.previous_response_id},
                                    {"input", std::move(items)}}));
  if (!parsed) {
    return invalid_field("previous_response_id",
                         "names a conversation that only its own vendor's models can go on with: " +
                             parsed.error().message);
  }
  turn = {.messages = std::move(parsed->input),
          .sealed_turns = std::move(parsed->request.sealed_turns)};
  return {};
}

}  // namespace

Result<ThreadedRequest> ThreadedRequest::read(http::Exchange& exchange, ResponseStore& store) {
  TRY(forwarding::NativeRequest own, read_native(exchange, forwarding::Dialect::kResponses));
  // A stored conversation can be far larger than the request that names it.
  if (names_stored_items(own)) {
    TRY(own, off_loop([&]() -> Result<forwarding::NativeRequest> {
          TRY(const RawItems input,
              resolve_input(own, StoredItems(store, exchange.caller().user_id, exchange.memory())));
          return with_input(exchange, own, input);
        }));
  }
  const bool has_thread = own.root.has("previous_response_id");
  ThreadedRequest request(exchange, std::move(own));
  TRY_OK(off_loop_if(has_thread, [&] { return request.join_thread(store); }));
  return request;
}

Status ThreadedRequest::join_thread(ResponseStore& store) {
  const std::string previous_id = own_.root["previous_response_id"].text();
  if (previous_id.empty()) {
    return {};
  }
  Result<ResponseThread> thread =
      store.thread(exchange_->caller().user_id, previous_id, exchange_->memory());
  if (!thread) {
    return Failure(as_fault_of_previous_id(std::move(thread.error())));
  }
  thread_ = std::move(*thread);
  RawItems input;
  for (const ResponseTurn& turn : thread_.turns) {
    own_.needs_translation = own_.needs_translation || !turn.items;
    append_items(input, turn.items.value_or(""));
  }
  if (!own_.needs_translation) {
    append_items(input, own_items());
    TRY(whole_, with_input(*exchange_, own_, input));
  }
  return {};
}

RawItems ThreadedRequest::own_items() const { return input_of(own_); }

Result<TranslatedResponses> ThreadedRequest::translate() {
  TRY(Json body, tree_of_body(*exchange_, own_));
  TRY(std::vector<chat::InlineFile> inline_files, take_inline_files(body, exchange_->memory()));
  TRY(ParsedResponses parsed, parse_responses(body, exchange_->header(kWorkspaceHeader)));
  chat::Request& request = parsed.request;
  request.sandbox.inline_files = std::move(inline_files);
  if (!parsed.previous_response_id.empty() && thread_.turns.empty()) {
    return fail(Code::kTooLarge, "The request has too many values to go on with a conversation.");
  }

  ResponseTurn input{.messages = std::move(parsed.input),
                     .sealed_turns = std::exchange(request.sealed_turns, {})};
  thread_.turns.push_back(request.store ? input : std::exchange(input, {}));
  if (!parsed.instructions.empty()) {
    request.messages.push_back(chat::text_message(chat::Role::kSystem, parsed.instructions));
  }
  for (ResponseTurn& turn : thread_.turns) {
    TRY_OK(translate_turn(parsed, turn));
    std::ranges::move(turn.messages, std::back_inserter(request.messages));
    std::ranges::move(turn.sealed_turns, std::back_inserter(request.sealed_turns));
  }
  TRY_OK(check_tool_results(request.messages, "input"));
  return TranslatedResponses{std::move(parsed), std::move(body), std::move(input)};
}

NewResponse ThreadedRequest::new_record() const {
  return {.thread_id = thread_.id, .previous_id = own_.root["previous_response_id"].text()};
}

}  // namespace sandgate::api
