#pragma once

#include "gateway/http/exchange.h"

namespace sandgate::web {

// Empty if the request has none of that name.
std::string_view cookie_named(const http::Exchange& exchange, std::string_view name);
// No script can read it. `scope` has its Path and SameSite. A reply can set only one.
void set_cookie(http::Exchange& exchange, std::string_view name, std::string_view value,
                Millis lifetime, std::string_view scope);

std::string_view session_token(const http::Exchange& exchange);
void set_session_cookie(http::Exchange& exchange, std::string_view token, Millis lifetime);

}  // namespace sandgate::web
