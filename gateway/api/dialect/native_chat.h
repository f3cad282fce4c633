// Answers a chat request from its body as it came: it is forwarded to a provider that speaks its
// dialect, and parsed only when another model is tried.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "gateway/api/dialect/reply.h"
#include "gateway/providers/forwarding/native_request.h"

namespace sandgate::api {

struct Translation {
  ParsedChat parsed;
  std::unique_ptr<Reply> reply;
};

struct NativeChat {
  const forwarding::NativeRequest& request;
  std::function<Result<Translation>()> translate;  // Called at most once.
  std::string answer_id;                           // As in pipeline::RunOptions.
  // Gets a forwarded response before the client does, and says whether it was stored. May be empty.
  std::function<bool(std::string response)> store;
};

// These three count what they keep in the request's share of the memory.
Result<forwarding::NativeRequest> read_native(http::Exchange& exchange,
                                              forwarding::Dialect dialect);
Result<forwarding::NativeRequest> scan_native(http::Exchange& exchange, forwarding::Dialect dialect,
                                              std::string body);
Result<Json> tree_of_body(http::Exchange& exchange, const forwarding::NativeRequest& request);

// Like run_chat().
Status run_native_chat(pipeline::Pipeline& pipeline, http::Exchange& exchange,
                       const NativeChat& chat);

}  // namespace sandgate::api
