#include "gateway/api/e2b/errors.h"

#include <algorithm>
#include <array>

#include "common/clock.h"
#include "common/text.h"
#include "gateway/http/envelopes.h"

namespace sandgate::api::e2b {
namespace {

constexpr std::size_t kMaxErrorBytes = 4096;
constexpr int kInsufficientStorage = 507;
constexpr std::string_view kExhausted = "resource_exhausted";

struct ConnectCode {
  Code code;
  std::string_view name;
};

// Where a code or a name is here twice, the first counts.
constexpr auto kConnectCodes = std::to_array<ConnectCode>({
    {Code::kInvalid, "invalid_argument"},
    {Code::kInvalid, "unimplemented"},
    {Code::kTooLarge, "invalid_argument"},
    {Code::kUnauthenticated, "unauthenticated"},
    {Code::kForbidden, "permission_denied"},
    {Code::kNoCredit, "permission_denied"},
    {Code::kNotFound, "not_found"},
    {Code::kConflict, "already_exists"},
    {Code::kRateLimited, kExhausted},
    {Code::kTimeout, "deadline_exceeded"},
    {Code::kTooSlow, "deadline_exceeded"},
    {Code::kCancelled, "canceled"},
    {Code::kUpstream, "unavailable"},
});

Json connect_error(const Error& error) {
  const auto* known = std::ranges::find(kConnectCodes, error.code, &ConnectCode::code);
  return Json::object({{"code", known != kConnectCodes.end() ? known->name : "internal"},
                       {"message", error.message}});
}

// The SDKs repeat a call after 429, 502 and 503 unless told not to.
void advise_on_retry(http::Exchange& exchange, const Error& error) {
  if (error.retry_after_ms > 0) {
    exchange.set_header("Retry-After",
                        std::to_string((error.retry_after_ms + kSecond - 1) / kSecond));
  } else {
    exchange.set_header("Should-Retry", "false");
  }
}

}  // namespace

void send_error(http::Exchange& exchange, const Error& error) {
  advise_on_retry(exchange, error);
  const int status = error.reason == kExhausted ? kInsufficientStorage : http_status(error.code);
  exchange.send_json(Json::object({{"code", status}, {"message", error.message}}), status);
}

void send_connect_error(http::Exchange& exchange, const Error& error) {
  advise_on_retry(exchange, error);
  // Of a refused stream, a client reads only the status, which says enough in these two cases.
  const bool has_telling_status =
      error.code == Code::kUnauthenticated || error.code == Code::kUpstream;
  if (exchange.header("Content-Type").starts_with(kStreamType) && !has_telling_status) {
    exchange.send(200, kStreamType, last_envelope_for(error));
  } else {
    exchange.send_json(connect_error(error), http_status(error.code));
  }
}

std::string last_envelope_for(const Error& error) {
  return http::envelope(http::kLastEnvelope,
                        Json::object({{"error", connect_error(error)}}).dump());
}

Error error_from(const Json& described) {
  const auto* known =
      std::ranges::find(kConnectCodes, described["code"].as_string(), &ConnectCode::name);
  const bool is_known = known != kConnectCodes.end();
  return {.code = is_known ? known->code : Code::kInvalid,
          .message = std::string(utf8_head(described["message"].as_string(), kMaxErrorBytes)),
          .reason = is_known ? std::string(known->name) : ""};
}

}  // namespace sandgate::api::e2b
