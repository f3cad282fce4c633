#include "gateway/web/oidc/single_sign_on.h"

#include "common/crypto.h"
#include "common/log.h"
#include "common/text.h"
#include "gateway/web/cookies.h"
#include "gateway/web/sign_in.h"

namespace sandgate::web {
namespace {

constexpr std::string_view kFlowCookie = "sandgate_sign_on";
constexpr const char* kCallbackPath = "/web/oidc/callback";
constexpr int kUnfinishedPerAddress = 300;  // A whole office may share one.

AttemptLimit limit_for(const http::Exchange& exchange) {
  return {"sign-on " + exchange.client_address(), kUnfinishedPerAddress};
}

void redirect(http::Exchange& exchange, const std::string& location) {
  constexpr int kSeeOther = 303;
  exchange.set_header("Location", location);
  exchange.set_header("Referrer-Policy", "no-referrer");
  exchange.send(kSeeOther, "", "");
}

// Only the code goes into the address, so that no link can make the page say something.
void show_failure(http::Exchange& exchange, const Error& error) {
  log::warn("sign_on_failed", {{"reason", error.reason}, {"cause", error.message}});
  redirect(exchange, "/#/sign-on-failed/" + percent_encode(error.reason));
}

}  // namespace

SingleSignOn::SingleSignOn(Database& database, const OidcSettings& settings,
                           const std::string& public_url)
    : settings_(settings),
      provider_(settings, public_url + kCallbackPath),
      identities_(database),
      sessions_(database) {}

void SingleSignOn::add_routes(http::Routes& routes) {
  const auto pages = std::make_shared<http::Protocol>(http::Protocol{.send_error = show_failure});
  routes.add({.method = "GET",
              .pattern = "/web/oidc/start",
              .access = http::Access::kPublic,
              .handler = std::bind_front(&SingleSignOn::start, this),
              .protocol = pages});
  routes.add({.method = "GET",
              .pattern = kCallbackPath,
              .access = http::Access::kPublic,
              .handler = std::bind_front(&SingleSignOn::come_back, this),
              .protocol = pages});
  routes.add({.method = "POST",
              .pattern = "/web/oidc/connect",
              .access = http::Access::kUser,
              .handler = std::bind_front(&SingleSignOn::start_connecting, this),
              .protocol = std::make_shared<http::Protocol>()});
}

Result<std::string> SingleSignOn::begin(http::Exchange& exchange, std::string_view user_id) {
  TRY_OK(sessions_.count_attempt({limit_for(exchange)}));
  TRY(const std::string secret, identities_.begin_flow(user_id));
  // The way back begins on the provider's site, from which a strict cookie would not be sent.
  set_cookie(exchange, kFlowCookie, secret, IdentityStore::kFlowLifetime,
             "Path=/web/oidc; SameSite=Lax");
  return provider_.sign_in_url(SignOnFlow(secret));
}

Status SingleSignOn::start(http::Exchange& exchange) {
  TRY(const std::string url, begin(exchange, ""));
  redirect(exchange, url);
  return {};
}

Status SingleSignOn::start_connecting(http::Exchange& exchange) {
  TRY_OK(require_sign_in(exchange));
  TRY(const std::string url, begin(exchange, exchange.caller().user_id));
  exchange.send_json(Json::object({{"url", url}}));
  return {};
}

Status SingleSignOn::come_back(http::Exchange& exchange) {
  constexpr std::size_t kLongestCode = 60;
  const std::string_view secret = cookie_named(exchange, kFlowCookie);
  const SignOnFlow flow(secret);
  if (secret.empty() || !equals_constant_time(exchange.query("state"), flow.state)) {
    return fail(Code::kUnauthenticated,
                "This browser did not begin this sign-in, or began it at another address than "
                "server.public_url",
                "sso_expired");
  }
  TRY(const std::string connecting, identities_.end_flow(secret));
  if (const std::string error = exchange.query("error"); !error.empty()) {
    return sign_on_refused("The provider says " + percent_encode(utf8_head(error, kLongestCode)));
  }
  if (const std::string issuer = exchange.query("iss");
      !issuer.empty() && issuer != settings_.issuer) {
    return sign_on_refused("The answer is from another issuer");
  }
  TRY(const Identity identity, provider_.redeem(flow, exchange.query("code")));
  TRY_OK(sessions_.uncount_attempt({limit_for(exchange)}));
  if (!connecting.empty()) {
    TRY_OK(identities_.connect(identity, connecting));
    redirect(exchange, "/#/account/settings");
    return {};
  }
  TRY(const std::string user_id, identities_.sign_in(identity, settings_.rules));
  TRY(const std::string token, sessions_.open_session_of(user_id, settings_.session_lifetime));
  set_session_cookie(exchange, token, settings_.session_lifetime);
  redirect(exchange, "/#/");
  return {};
}

}  // namespace sandgate::web
