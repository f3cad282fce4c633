#include "gateway/web/oidc/identity_provider.h"

#include <cjose/cjose.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "common/crypto.h"
#include "common/text.h"
#include "common/url.h"

namespace sandgate::web {
namespace {

constexpr Millis kProviderTimeout = 10 * kSecond;
constexpr double kClockLeewaySeconds = 60;
constexpr double kOldestTokenSeconds = 15 * 60;
// With "none" or a shared key, anyone who knows the public key could sign.
constexpr auto kAlgorithms = std::to_array<std::string_view>(
    {"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512"});

Failure sign_on_unavailable(std::string cause) {
  return fail(Code::kUnavailable, std::move(cause), "sso_unavailable");
}

// One value counts as a list of one.
std::vector<std::string> texts_in(const Json& value) {
  std::vector<std::string> texts;
  for (const Json& item : value.is_string() ? Json::Array{value} : value.items()) {
    texts.push_back(item.as_string());
  }
  return texts;
}

// The claims of a token that one of `keys` has signed.
Result<Json> verified_claims(const std::string& token, const Json& keys) {
  using Token = std::unique_ptr<cjose_jws_t, decltype(&cjose_jws_release)>;
  using Key = std::unique_ptr<cjose_jwk_t, decltype(&cjose_jwk_release)>;
  for (const Json& described : keys["keys"].items()) {
    const Token parsed(cjose_jws_import(token.data(), token.size(), nullptr), cjose_jws_release);
    const char* algorithm =
        parsed ? cjose_header_get(cjose_jws_get_protected(parsed.get()), CJOSE_HDR_ALG, nullptr)
               : nullptr;
    if (algorithm == nullptr || std::ranges::count(kAlgorithms, algorithm) == 0) {
      return sign_on_refused("The ID token is malformed, or is not signed with RSA or ECDSA");
    }
    const std::string text = described.dump();
    const Key key(cjose_jwk_import(text.data(), text.size(), nullptr), cjose_jwk_release);
    std::uint8_t* payload = nullptr;
    std::size_t size = 0;
    if (key && described["use"].as_string() != "enc" &&
        cjose_jws_verify(parsed.get(), key.get(), nullptr) &&
        cjose_jws_get_plaintext(parsed.get(), &payload, &size, nullptr)) {
      return Json::parse({reinterpret_cast<const char*>(payload), size}).value_or(Json());
    }
  }
  return sign_on_refused("None of the provider's keys has signed the ID token");
}

}  // namespace

Failure sign_on_refused(std::string cause) {
  return fail(Code::kUnauthenticated, std::move(cause), "sso_refused");
}

SignOnFlow::SignOnFlow(std::string_view secret)
    : state(to_base64_url(hmac_sha256(secret, "state"))),
      nonce(to_base64_url(hmac_sha256(secret, "nonce"))),
      verifier(to_base64_url(hmac_sha256(secret, "verifier"))) {}

Result<Json> IdentityProvider::fetch(std::string_view what, http::BlockingCall call) {
  constexpr std::size_t kLongestCode = 60;
  if (!is_safe_for_secrets(call.url)) {
    return sign_on_unavailable(fmt::format("The provider names no https address for its {}", what));
  }
  call.timeout = kProviderTimeout;
  call.max_reply_bytes = kMiB;
  call.headers.emplace_back("Accept: application/json");
  const Result<http::WholeReply> reply = client_.send(call);
  if (!reply) {
    return sign_on_unavailable(
        fmt::format("The provider's {} cannot be reached: {}", what, reply.error().message));
  }
  Json body = Json::parse(reply->body).value_or(Json());
  if (reply->status / 100 == 2 && body.is_object()) {
    return body;
  }
  const std::string cause =
      fmt::format("The provider's {} answered with HTTP {} {}", what, reply->status,
                  utf8_head(body["error"].as_string(), kLongestCode));
  return body.has("error") && reply->status / 100 == 4 ? sign_on_refused(cause)
                                                       : sign_on_unavailable(cause);
}

Result<Json> IdentityProvider::discover() {
  const std::string& issuer = settings_.issuer;
  TRY(Json provider,
      fetch("description", {.url = issuer.substr(0, issuer.find_last_not_of('/') + 1) +
                                   "/.well-known/openid-configuration"}));
  if (provider["issuer"].as_string() != issuer) {
    return sign_on_unavailable(
        fmt::format("The provider calls itself {}, and web.oidc.issuer must be exactly that",
                    provider["issuer"].dump()));
  }
  return provider;
}

Result<std::string> IdentityProvider::sign_in_url(const SignOnFlow& flow) {
  TRY(const Json provider, discover());
  const std::string& page = provider["authorization_endpoint"].as_string();
  if (!is_safe_for_secrets(page)) {
    return sign_on_unavailable("The provider names no https address for its sign-in page");
  }
  return page + (page.contains('?') ? "&" : "?") +
         form_of({{"response_type", "code"},
                  {"client_id", settings_.client_id},
                  {"redirect_uri", redirect_url_},
                  {"scope", settings_.scopes},
                  {"state", flow.state},
                  {"nonce", flow.nonce},
                  {"code_challenge", to_base64_url(sha256(flow.verifier))},
                  {"code_challenge_method", "S256"}});
}

Result<Json> IdentityProvider::fetch_tokens(const Json& provider, const SignOnFlow& flow,
                                            const std::string& code) {
  std::string form = form_of({{"grant_type", "authorization_code"},
                              {"code", code},
                              {"redirect_uri", redirect_url_},
                              {"code_verifier", flow.verifier}});
  http::BlockingCall call{.method = "POST", .url = provider["token_endpoint"].as_string()};
  const std::vector<std::string> methods =
      texts_in(provider["token_endpoint_auth_methods_supported"]);
  if (settings_.client_secret.empty()) {
    form += "&" + form_of({{"client_id", settings_.client_id}});
  } else if (methods.empty() || std::ranges::count(methods, "client_secret_basic") > 0) {
    call.headers.push_back("Authorization: Basic " +
                           to_base64(percent_encode(settings_.client_id) + ":" +
                                     percent_encode(settings_.client_secret)));
  } else {
    form += "&" + form_of({{"client_id", settings_.client_id},
                           {"client_secret", settings_.client_secret}});
  }
  call.body = form;
  return fetch("token endpoint", std::move(call));
}

Status IdentityProvider::check_claims(const Json& claims, const SignOnFlow& flow) const {
  const double now = static_cast<double>(system_clock().now()) / kSecond;
  const std::vector<std::string> audiences = texts_in(claims["aud"]);
  const bool is_for_us =
      claims.has("azp") ? claims["azp"].as_string() == settings_.client_id : audiences.size() == 1;
  const std::string& subject = claims["sub"].as_string();
  if (claims["iss"].as_string() != settings_.issuer || subject.empty() ||
      has_control_character(subject)) {
    return sign_on_refused("The ID token is from another issuer, or names nobody");
  }
  if (!is_for_us || std::ranges::count(audiences, settings_.client_id) == 0) {
    return sign_on_refused("The ID token is for another client");
  }
  if (claims["exp"].as_double() < now - kClockLeewaySeconds ||
      claims["nbf"].as_double() > now + kClockLeewaySeconds ||
      claims["iat"].as_double() < now - kOldestTokenSeconds) {
    return sign_on_refused("The ID token is not valid now, by this server's clock");
  }
  if (!equals_constant_time(claims["nonce"].as_string(), flow.nonce)) {
    return sign_on_refused("The ID token is of another sign-in");
  }
  return {};
}

// Some providers give the email and the groups only here.
Status IdentityProvider::add_user_info(const Json& provider, const Json& tokens, Json& claims) {
  if (!provider.has("userinfo_endpoint") ||
      (claims.has("email_verified") && claims.has(settings_.groups_claim))) {
    return {};
  }
  const std::string& token = tokens["access_token"].as_string();
  if (has_control_character(token)) {
    return sign_on_refused("The access token is malformed");
  }
  TRY(const Json info, fetch("UserInfo", {.url = provider["userinfo_endpoint"].as_string(),
                                          .headers = {"Authorization: Bearer " + token}}));
  if (info["sub"] != claims["sub"]) {
    return sign_on_refused("UserInfo is about someone else than the ID token");
  }
  if (info.has("email") && !claims.has("email_verified")) {
    claims.erase("email");  // The word on an address counts only for that address.
  }
  for (const auto& [name, value] : info.members()) {
    if (!claims.has(name) && (name != "email_verified" || info.has("email"))) {
      claims.set(name, value);
    }
  }
  return {};
}

Result<Identity> IdentityProvider::redeem(const SignOnFlow& flow, const std::string& code) {
  TRY(const Json provider, discover());
  TRY(const Json tokens, fetch_tokens(provider, flow, code));
  TRY(const Json keys, fetch("keys", {.url = provider["jwks_uri"].as_string()}));
  TRY(Json claims, verified_claims(tokens["id_token"].as_string(), keys));
  TRY_OK(check_claims(claims, flow));
  TRY_OK(add_user_info(provider, tokens, claims));

  const bool is_verified =
      claims["email_verified"].as_bool() || claims["email_verified"].as_string() == "true";
  Identity identity{.issuer = settings_.issuer,
                    .subject = claims["sub"].as_string(),
                    .verified_email = is_verified ? to_lower(claims["email"].as_string()) : "",
                    .groups = texts_in(claims[settings_.groups_claim])};
  identity.name = identity.verified_email;
  for (const char* claim : {"preferred_username", "name", "email", "sub"}) {
    identity.name = identity.name.empty() ? claims[claim].as_string() : identity.name;
  }
  return identity;
}

}  // namespace sandgate::web
