// Why an attempt failed, and what follows from that.
#pragma once

#include <string>
#include <string_view>

#include "gateway/providers/adapter.h"

namespace sandgate::upstream {

struct Setback {
  enum class Blame : std::uint8_t {
    kCaller,   // The request is bad, or the client left.
    kModel,    // This model cannot take the request, but the provider works.
    kKey,      // The provider rejects the key.
    kQuota,    // The key's account is out of funds.
    kRate,     // The key is over a rate limit.
    kService,  // The provider fails for this model.
    kNetwork,  // The provider cannot be reached for any model.
  };

  [[nodiscard]] bool is_about_key() const {
    return blame == Blame::kKey || blame == Blame::kQuota || blame == Blame::kRate;
  }

  Blame blame = Blame::kService;
  bool may_pass = false;   // The same call may work a moment later.
  bool is_billed = false;  // The model did its work, and the provider charges for it.
  Error error;             // For the client. Its retry_after_ms is the provider's delay.
  std::string summary;     // For logs and the admin API: none of the provider's own words.
  int http_status = 0;
  std::string words;  // The provider's, without the key. They may quote the prompt.
};

// Providers quote keys in part too, with the middle starred out.
bool shows_key(std::string_view text, std::string_view secret);

// `what` completes the sentence "The provider NAME ...".
Setback make_setback(Setback::Blame blame, std::string_view provider, std::string_view what,
                     Code code, std::string reason);
Setback timeout_setback(std::string_view provider, std::string_view what, Millis limit);
Setback cancelled_setback();
// `http_status` is 0 for a fault in a 2xx body. Nothing of `secret` survives in the result.
Setback setback_of(const providers::ProviderFault& fault, std::string_view provider,
                   int http_status, std::string_view secret);

}  // namespace sandgate::upstream
