#include "gateway/providers/calls/setback.h"

#include <fmt/core.h>

#include "common/text.h"
#include "gateway/providers/decoding/provider_errors.h"

namespace sandgate::upstream {
namespace {

using Blame = Setback::Blame;
using Kind = providers::ProviderFault::Kind;

constexpr std::size_t kMaxRelayedBytes = 1000;
constexpr std::size_t kTellingRun = 8;
constexpr int kServiceUnavailable = 503;
constexpr int kOverloaded = 529;

std::string without_key(std::string_view message, std::string_view secret) {
  std::vector<std::string> words;
  for (const std::string_view word : split(utf8_head(message, kMaxRelayedBytes), ' ')) {
    words.emplace_back(shows_key(word, secret) ? "[hidden]" : word);
  }
  return join(words, " ");
}

Setback classify(Kind kind, std::string_view provider, int http_status) {
  const std::string status = http_status == 0 ? "" : fmt::format(" (HTTP {})", http_status);
  const auto make = [&](Blame blame, const char* what, Code code, const char* reason) {
    return make_setback(blame, provider, what + status, code, reason);
  };
  switch (kind) {
    case Kind::kBadRequest:
      return make(Blame::kCaller, "refused the request", Code::kInvalid, "provider_refused");
    case Kind::kContextTooLong:
      return make(Blame::kModel, "found the prompt too long for the model", Code::kInvalid,
                  "context_length_exceeded");
    case Kind::kUnknownModel:
      return make(Blame::kModel, "does not offer this model", Code::kNotFound, "model_not_found");
    case Kind::kBadKey:
      return make(Blame::kKey, "rejected this gateway's key", Code::kUpstream,
                  "provider_key_rejected");
    case Kind::kNoQuota:
      return make(Blame::kQuota, "says that this gateway's account is out of quota",
                  Code::kUpstream, "provider_quota_exhausted");
    case Kind::kRateLimited:
      return make(Blame::kRate, "is limiting this gateway's requests", Code::kRateLimited,
                  "provider_rate_limited");
    case Kind::kTimeout:
      return make(Blame::kService, "timed out", Code::kTimeout, "provider_timeout");
    case Kind::kTransient:
      break;
  }
  if (http_status == kServiceUnavailable || http_status == kOverloaded) {
    return make(Blame::kService, "is overloaded", Code::kUnavailable, "provider_overloaded");
  }
  return make(Blame::kService, "failed", Code::kUpstream, "provider_error");
}

}  // namespace

bool shows_key(std::string_view text, std::string_view secret) {
  if (text.contains("***")) {
    return true;
  }
  for (std::size_t at = 0; at + kTellingRun <= text.size(); ++at) {
    if (secret.contains(text.substr(at, kTellingRun))) {
      return true;
    }
  }
  return false;
}

Setback make_setback(Blame blame, std::string_view provider, std::string_view what, Code code,
                     std::string reason) {
  const std::string summary = fmt::format("The provider {} {}.", provider, what);
  return {.blame = blame,
          .may_pass = blame == Blame::kRate || blame == Blame::kService || blame == Blame::kNetwork,
          .error = {.code = code, .message = summary, .reason = std::move(reason)},
          .summary = summary};
}

Setback timeout_setback(std::string_view provider, std::string_view what, Millis limit) {
  const double seconds = static_cast<double>(limit) / kSecond;
  return make_setback(Blame::kService, provider, fmt::format("{} {:g} s", what, seconds),
                      Code::kTimeout, "provider_timeout");
}

Setback cancelled_setback() {
  return {.blame = Blame::kCaller,
          .error = {.code = Code::kCancelled, .message = "The request was cancelled."}};
}

Setback setback_of(const providers::ProviderFault& fault, std::string_view provider,
                   int http_status, std::string_view secret) {
  Setback setback = classify(fault.kind, provider, http_status);
  setback.http_status = http_status;
  setback.words = without_key(fault.own_words.empty() ? fault.message : fault.own_words, secret);
  if (fault.is_failed_answer) {
    // A prompt can cause this, so it says nothing of the provider's health. A retry would be
    // billed.
    setback.blame = Blame::kModel;
    setback.may_pass = false;
    setback.is_billed = true;
  }
  if (!fault.advice.empty()) {
    setback.summary += fmt::format(" {}", fault.advice);
    setback.error.message = setback.summary;
  }
  if (setback.blame == Blame::kKey || setback.blame == Blame::kQuota) {
    setback.error.message += " That is for the gateway's operator to mend; your own key is fine.";
  }
  // Other messages add nothing to the status, and some would name the operator's account.
  const bool is_telling =
      fault.kind == Kind::kBadRequest || fault.kind == Kind::kContextTooLong ||
      (fault.kind == Kind::kUnknownModel && fault.message != providers::kModelIsUnknown) ||
      (fault.kind == Kind::kTransient && http_status == 0);
  if (is_telling && !fault.message.empty()) {
    setback.error.message.back() = ':';
    setback.error.message += " " + without_key(fault.message, secret);
  }
  setback.error.retry_after_ms = fault.retry_after;
  return setback;
}

}  // namespace sandgate::upstream
