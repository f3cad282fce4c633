// Writes the request that a provider gets when it speaks the client's dialect.
#pragma once

#include <cstdint>
#include <optional>

#include "gateway/providers/adapter.h"
#include "gateway/providers/forwarding/native_request.h"

namespace sandgate::forwarding {

// What the hold covers.
struct CallLimits {
  std::int64_t output_cap = 0;
  chat::HostedTools hosted;
  bool has_service_tier = false;  // Otherwise the request's own is left out.
  // The provider could not read the encrypted reasoning, which another account made.
  bool omits_reasoning = false;
};

// These two take a model for which fit_of() is not kNone.
providers::WireRequest write_forwarded(const NativeRequest& request, const router::Model& model,
                                       const CallLimits& limits);
// For a call that writes no answer, such as a count of tokens. It leaves the path to its caller.
providers::WireRequest write_without_limits(const NativeRequest& request,
                                            const router::Model& model);

}  // namespace sandgate::forwarding
