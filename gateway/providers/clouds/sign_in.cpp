#include "gateway/providers/clouds/sign_in.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "common/config.h"
#include "common/fd.h"
#include "common/text.h"
#include "common/waiting.h"

namespace sandgate::providers {
namespace {

constexpr Millis kRenewalMargin = 5 * kMinute;
constexpr Millis kPauseBetweenFetches = 5 * kSecond;
constexpr Millis kSignInTimeout = 10 * kSecond;
constexpr std::size_t kMaxSignInBytes = 64 * kKiB;
constexpr std::size_t kMaxErrorCodeBytes = 40;
constexpr int kSignInRateLimited = 429;

Failure senseless_grant() { return fail(Code::kUpstream, "its reply holds no usable credentials"); }

// They go into headers.
bool is_usable(const Grant& grant) {
  const std::string all = grant.token + grant.access_key;
  return !all.empty() && std::ranges::all_of(all, [](char c) { return c > ' ' && c <= '~'; });
}

// "invalid_client" from OAuth, or "InvalidIdentityToken" from AWS.
std::string error_code_in(std::string_view body) {
  const Json reply = Json::parse(body).value_or(Json());
  const Json& error = reply.has("error") ? reply["error"] : reply["Error"]["Code"];
  return percent_encode(utf8_head(error.as_string(), kMaxErrorCodeBytes));
}

Result<Json> fetch_json(http::BlockingClient& client, http::BlockingCall call) {
  TRY(const std::string body, fetch_for_sign_in(client, std::move(call)));
  Result<Json> reply = Json::parse(body);
  return reply ? std::move(reply) : senseless_grant();
}

// Azure writes these numbers as text.
Millis seconds_in(const Json& value) {
  const std::int64_t seconds = value.as_int(parse_int(value.as_string()).value_or(0));
  return std::clamp<std::int64_t>(seconds, 0, std::numeric_limits<std::uint32_t>::max()) * kSecond;
}

}  // namespace

std::optional<Result<Grant>> SignIn::known(bool is_renewing) {
  const std::lock_guard lock(mutex_);
  const UnixMillis now = clock_->now();
  const bool must_wait = now < next_fetch_at_;
  if (now < grant_.expires_at - (must_wait || is_renewing ? 0 : kRenewalMargin)) {
    return grant_;
  }
  if (must_wait) {
    return Failure(failure_);
  }
  return std::nullopt;
}

Result<Grant> SignIn::grant() {
  if (auto current = known(/*is_renewing=*/false); current && *current) {
    return std::move(*current);
  }
  return off_loop([this] { return renew(); });
}

Result<Grant> SignIn::renew() {
  std::unique_lock renewal(renewal_, std::try_to_lock);
  if (!renewal) {
    if (auto current = known(/*is_renewing=*/true)) {
      return std::move(*current);
    }
    renewal.lock();
  }
  if (auto current = known(/*is_renewing=*/false)) {
    return std::move(*current);
  }
  Result<Grant> fetched = fetch_(client_);
  const std::lock_guard lock(mutex_);
  const UnixMillis now = clock_->now();
  if (fetched && (!is_usable(*fetched) || fetched->expires_at <= now)) {
    fetched = senseless_grant();
  }
  next_fetch_at_ = now + kPauseBetweenFetches;
  if (fetched) {
    grant_ = *fetched;
    next_fetch_at_ = std::min(next_fetch_at_, grant_.expires_at);
    return fetched;
  }
  failure_ = fetched.error();
  return now < grant_.expires_at ? grant_ : std::move(fetched);
}

void SignIn::forget() {
  const std::lock_guard lock(mutex_);
  // A grant that is refused again and again is renewed no more often than one that fails.
  grant_.expires_at = std::min(grant_.expires_at, next_fetch_at_);
}

Result<std::string> fetch_for_sign_in(http::BlockingClient& client, http::BlockingCall call) {
  call.timeout = kSignInTimeout;
  call.max_reply_bytes = kMaxSignInBytes;
  TRY(http::WholeReply reply, client.send(call));
  if (reply.status / 100 == 2) {
    return std::move(reply.body);
  }
  const bool is_refused = reply.status / 100 == 4 && reply.status != kSignInRateLimited;
  return fail(
      is_refused ? Code::kUnauthenticated : Code::kUpstream,
      std::string(trim(fmt::format("HTTP {} {}", reply.status, error_code_in(reply.body)))));
}

Result<Json> post_form(http::BlockingClient& client, std::string url, const std::string& form) {
  return fetch_json(client, {.method = "POST",
                             .url = std::move(url),
                             .headers = {"Content-Type: application/x-www-form-urlencoded",
                                         "Accept: application/json"},
                             .body = form});
}

Result<Json> ask_machine(http::BlockingClient& client, std::string url,
                         std::vector<std::string> headers) {
  return fetch_json(client,
                    {.url = std::move(url), .headers = std::move(headers), .avoids_proxy = true});
}

Grant read_oauth_grant(const Json& reply) {
  return {.token = reply["access_token"].as_string(),
          .expires_at = reply.has("expires_in")
                            ? system_clock().now() + seconds_in(reply["expires_in"])
                            : seconds_in(reply["expires_on"])};
}

Result<std::string> read_token_file(const std::string& path) {
  const Result<std::string> text = read_file(path, kMaxSignInBytes);
  if (!text) {
    return fail(Code::kUnauthenticated, "its token file cannot be read");
  }
  return std::string(trim(*text));
}

std::string environment_or(const char* variable, std::string fallback) {
  std::string value = environment(variable);
  return value.empty() ? std::move(fallback) : std::move(value);
}

}  // namespace sandgate::providers
