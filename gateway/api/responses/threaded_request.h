// A Responses request together with what it names in the store: items, and the turns before it.
#pragma once

#include <optional>

#include "gateway/api/dialect/requests.h"
#include "gateway/api/responses/response_store.h"
#include "gateway/http/exchange.h"
#include "gateway/providers/forwarding/native_request.h"

namespace sandgate::api {

struct TranslatedResponses {
  ParsedResponses parsed;  // With the whole conversation in its request.
  Json body;
  ResponseTurn input;  // The request's own part of the conversation, if it is to be stored.
};

class ThreadedRequest {
 public:
  // The exchange must outlive it.
  static Result<ThreadedRequest> read(http::Exchange& exchange, ResponseStore& store);

  // With the earlier turns in its input. It needs translation if one of those was translated.
  [[nodiscard]] const forwarding::NativeRequest& native() const { return whole_ ? *whole_ : own_; }
  [[nodiscard]] RawItems own_items() const;
  // At most once.
  Result<TranslatedResponses> translate();
  // Its place in the thread, for a response that has no id yet.
  [[nodiscard]] NewResponse new_record() const;

 private:
  ThreadedRequest(http::Exchange& exchange, forwarding::NativeRequest own)
      : exchange_(&exchange), own_(std::move(own)) {}
  Status join_thread(ResponseStore& store);

  http::Exchange* exchange_;
  forwarding::NativeRequest own_;
  std::optional<forwarding::NativeRequest> whole_;
  ResponseThread thread_;
};

}  // namespace sandgate::api
