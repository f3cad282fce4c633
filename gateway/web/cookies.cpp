#include "gateway/web/cookies.h"

#include <fmt/core.h>

#include "common/text.h"

namespace sandgate::web {
namespace {

constexpr std::string_view kSessionCookie = "sandgate_session";

}  // namespace

std::string_view cookie_named(const http::Exchange& exchange, std::string_view name) {
  for (const std::string_view piece : split(exchange.header("Cookie"), ';')) {
    if (const std::string_view cookie = trim(piece);
        cookie.starts_with(name) && cookie.substr(name.size()).starts_with('=')) {
      return cookie.substr(name.size() + 1);
    }
  }
  return {};
}

void set_cookie(http::Exchange& exchange, std::string_view name, std::string_view value,
                Millis lifetime, std::string_view scope) {
  exchange.set_header(
      "Set-Cookie", fmt::format("{}={}; Max-Age={}; HttpOnly; {}{}", name, value,
                                lifetime / kSecond, scope, exchange.is_secure() ? "; Secure" : ""));
}

std::string_view session_token(const http::Exchange& exchange) {
  return cookie_named(exchange, kSessionCookie);
}

void set_session_cookie(http::Exchange& exchange, std::string_view token, Millis lifetime) {
  set_cookie(exchange, kSessionCookie, token, lifetime, "Path=/; SameSite=Strict");
}

}  // namespace sandgate::web
