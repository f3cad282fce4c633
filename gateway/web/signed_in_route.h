#pragma once

#include <string>
#include <utility>

#include "gateway/web/conversation_store.h"
#include "gateway/web/sign_in.h"

namespace sandgate::web {

// A route of the page's own: it refuses API keys, and its replies are not cached.
inline http::Route signed_in_route(const char* method, std::string pattern, const char* summary,
                                   http::Handler handle) {
  return {method, std::move(pattern), http::Access::kUser, summary,
          [handle = std::move(handle)](http::Exchange& exchange) -> Status {
            TRY_OK(require_sign_in(exchange));
            exchange.set_header("Cache-Control", "no-store");
            return handle(exchange);
          }};
}

// The same, under /web/conversations/{id}, for a conversation of the caller's.
inline http::Route conversation_route(
    ConversationStore& store, const char* method, const std::string& rest, const char* summary,
    std::function<Status(http::Exchange&, const Conversation&)> handle) {
  return signed_in_route(method, "/web/conversations/{id}" + rest, summary,
                         [&store, handle = std::move(handle)](http::Exchange& exchange) -> Status {
                           TRY(const Conversation conversation,
                               store.get(exchange.caller().user_id, exchange.parameter("id")));
                           return handle(exchange, conversation);
                         });
}

}  // namespace sandgate::web
