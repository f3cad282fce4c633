#include "gateway/providers/decoding/provider_errors.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "common/text.h"

namespace sandgate::providers {
namespace {

using Kind = ProviderFault::Kind;

constexpr std::size_t kMaxRelayedBytes = 600;

enum HttpStatus : int {
  kBadRequest = 400,
  kUnauthorized = 401,
  kPaymentRequired = 402,
  kForbidden = 403,
  kNotFound = 404,
  kRequestTimeout = 408,
  kConflict = 409,
  kTooLarge = 413,
  kTooManyRequests = 429,
  kServerError = 500,
  kGatewayTimeout = 504,
};

// The status that an error's type or code stands for, where it comes without one.
constexpr std::pair<std::string_view, int> kStatusOfName[] = {
    {"authentication_error", kUnauthorized},  {"invalid_api_key", kUnauthorized},
    {"billing_error", kPaymentRequired},      {"permission_error", kForbidden},
    {"not_found_error", kNotFound},           {"request_too_large", kTooLarge},
    {"rate_limit_error", kTooManyRequests},   {"rate_limit_exceeded", kTooManyRequests},
    {"timeout_error", kGatewayTimeout},       {"invalid_request_error", kBadRequest},
    {"context_length_exceeded", kBadRequest},
};

using Phrases = std::initializer_list<std::string_view>;

bool has_any(std::string_view text, Phrases phrases) {
  return std::any_of(phrases.begin(), phrases.end(),
                     [&](std::string_view phrase) { return text.contains(phrase); });
}

// The fields of an error, wherever this provider keeps them.
struct Report {
  const Json& error;
  std::string message;
  // These three are in lower case.
  std::string codes;
  std::string clues;      // The codes and the message.
  std::string own_words;  // The codes, and what of the message cannot be a quote of the request.

  [[nodiscard]] bool mentions(Phrases phrases) const { return has_any(clues, phrases); }
};

// A refusal quotes the request after a colon or a quotation mark, or opens with a field's path. A
// forwarded field can have any name, so the words before a colon may be such a path. Only the
// servers that give errors no type open a message about the key in that way.
std::string_view before_any_quote(std::string_view message, bool has_type) {
  const bool opens_with_path = has_any(message.substr(0, message.find(' ')), {".", "["}) ||
                               (has_type && message.contains(": "));
  return opens_with_path ? "" : message.substr(0, message.find_first_of(":'\"`"));
}

const Json& error_of(const Json& body) {
  const Json& first = body.is_array() ? body.at(0) : body;
  return first.has("error") ? first["error"] : first;
}

std::string message_of(const Json& error) {
  const std::string& own =
      error.has("detail") ? error["detail"].as_string() : error["message"].as_string();
  return error.is_string() ? error.as_string() : own;
}

Report read_report(const Json& body) {
  Report report{.error = error_of(body)};
  report.message = message_of(report.error);
  // OpenRouter says "Provider returned error" and keeps the host's own body beside it.
  if (const auto host = Json::parse(report.error["metadata"]["raw"].as_string())) {
    if (const std::string words = message_of(error_of(*host)); !words.empty()) {
      report.message += ": " + words;
    }
  }
  std::string codes = report.error["metadata"]["error_type"].as_string();
  for (const std::string_view field : {"code", "type", "status"}) {
    codes += " " + report.error[field].as_string();
  }
  for (const Json& detail : report.error["details"].items()) {
    codes += " " + detail["reason"].as_string();
  }
  report.codes = to_lower(codes);
  report.clues = report.codes + " " + to_lower(report.message);
  report.own_words =
      report.codes + " " + to_lower(before_any_quote(report.message, report.error.has("type")));
  return report;
}

// Gemini's "48s" or "0.5s".
Millis retry_delay(const Json& error) {
  for (const Json& detail : error["details"].items()) {
    const std::string& delay = detail["retryDelay"].as_string();
    double seconds = 0;
    std::from_chars(delay.data(), delay.data() + delay.size(), seconds);
    if (seconds > 0) {
      return std::llround(std::min(seconds * kSecond, static_cast<double>(kDay)));
    }
  }
  return 0;
}

Kind kind_of_refusal(const Report& report) {
  if (has_any(report.own_words, {"api_key_invalid", "invalid_api_key", "api key not valid",
                                 "api key expired", "incorrect api key", "invalid api key"})) {
    return Kind::kBadKey;
  }
  if (report.codes.contains("failed_precondition")) {  // Gemini: no billing, or a barred region.
    return Kind::kNoQuota;
  }
  if (report.mentions({"context_length_exceeded", "prompt is too long", "maximum context length",
                       "context window", "context size", "exceed context limit",
                       "exceeds the maximum number of tokens"})) {
    return Kind::kContextTooLong;
  }
  if (report.mentions({"model_not_found", "model not exist", "not a valid model id",
                       "supported api model names"})) {
    return Kind::kUnknownModel;
  }
  return Kind::kBadRequest;
}

// What concerns one model or one request must not put the key to rest.
Kind kind_of_denial(const Report& report) {
  if (report.mentions({"model_not_found", "access to model", "access to the model"})) {
    return Kind::kUnknownModel;
  }
  // OpenRouter's moderation, and a file that Gemini may not read.
  if (report.mentions({"moderation", "flagged", "permission to access the file"})) {
    return Kind::kBadRequest;
  }
  return Kind::kBadKey;
}

// A policy that the request breaks, or an image that cannot be read. Providers send these as a 400,
// a 403, a 500 or inside a stream, and the same request would meet them again.
bool is_about_content(int status, const Report& report) {
  const bool is_about_account = status == kUnauthorized || status == kPaymentRequired ||
                                status == kTooManyRequests ||
                                has_any(report.codes, {"access_terminated", "account_deactivated"});
  if (is_about_account) {
    return false;
  }
  return has_any(report.codes, {"_policy", "policy_violation", "content_filter", "moderation",
                                "refusal", "invalid_prompt", "data_inspection_failed",
                                "data_residency_mismatch", "image"}) ||
         report.mentions({"content policy", "usage policy", "content filter", "safety system",
                          "prohibited_content", "content exists risk", "blocked by guardrail",
                          "could not process image", "failed to load image",
                          "cannot identify image"});
}

Kind kind_of(int status, const Report& report) {
  if (is_about_content(status, report)) {
    return Kind::kBadRequest;
  }
  // A caller must not be able to put the key to rest with words that the provider quotes back.
  if (has_any(status == kTooManyRequests ? report.clues : report.own_words,
              {"insufficient_quota", "credit balance is too low", "api usage limits", "spend limit",
               "billing_hard_limit"})) {
    return Kind::kNoQuota;
  }
  switch (status) {
    case kUnauthorized:
      return Kind::kBadKey;
    case kPaymentRequired:
      return Kind::kNoQuota;
    case kForbidden:
      return kind_of_denial(report);
    case kNotFound:
      return Kind::kUnknownModel;
    case kRequestTimeout:
    case kGatewayTimeout:
      return Kind::kTimeout;
    case kConflict:
      return Kind::kTransient;
    case kTooLarge:
      return Kind::kContextTooLong;
    case kTooManyRequests:
      return Kind::kRateLimited;
    default:
      return status >= kBadRequest && status < kServerError ? kind_of_refusal(report)
                                                            : Kind::kTransient;
  }
}

// OpenRouter answers 404 when none of its hosts meets the conditions that the gateway sends.
std::string_view why_model_is_unknown(const Report& report) {
  if (report.mentions({"satisfy the max price"})) {
    return "no host offers this model at the price in the catalogue; the operator can run "
           "`sandgate models update`, or raise the model's `max_price_factor`";
  }
  return report.mentions({"data policy"}) ? "no host offers this model without keeping the prompt"
                                          : kModelIsUnknown;
}

std::string describe(Kind kind, int status, const Report& report) {
  switch (kind) {
    case Kind::kBadRequest:
    case Kind::kContextTooLong:
      return report.message.empty() ? fmt::format("the request was refused with status {}", status)
                                    : std::string(utf8_head(report.message, kMaxRelayedBytes));
    case Kind::kUnknownModel:
      return std::string(why_model_is_unknown(report));
    case Kind::kBadKey:
      return "the provider refused the key";
    case Kind::kNoQuota:
      return "the account with the provider has no quota left";
    case Kind::kRateLimited:
      return "the provider's rate limit was reached";
    case Kind::kTimeout:
      return "the provider timed out";
    case Kind::kTransient:
      break;
  }
  return report.mentions({"overloaded"})
             ? "the provider is overloaded"
             : fmt::format("the provider failed with status {}", status);
}

int implied_status(const Json& error) {
  if (const std::int64_t code = error["code"].as_int();
      code >= kBadRequest && code < 2 * kServerError) {
    return static_cast<int>(code);
  }
  for (const auto& [name, status] : kStatusOfName) {
    if (error["code"].as_string() == name || error["type"].as_string() == name) {
      return status;
    }
  }
  return kServerError;
}

}  // namespace

ProviderFault classify_error(int http_status, const Json& body) {
  const Report report = read_report(body);
  const Kind kind = kind_of(http_status, report);
  return {.kind = kind,
          .message = describe(kind, http_status, report),
          .retry_after = retry_delay(report.error),
          .own_words = std::string(utf8_head(report.message, kMaxRelayedBytes))};
}

ProviderFault classify_inline_error(const Json& event) {
  return classify_error(implied_status(error_of(event)), event);
}

std::unexpected<ProviderFault> broken_reply(std::string message) {
  return std::unexpected(ProviderFault{.kind = Kind::kTransient, .message = std::move(message)});
}

std::unexpected<ProviderFault> cut_off_reply() {
  return broken_reply("the reply ended before the answer was complete");
}

}  // namespace sandgate::providers
