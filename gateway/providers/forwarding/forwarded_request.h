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
  std::string_view routed_effort;  // Only for a request that leaves its reasoning open.
};

// Takes a model for which fit_of() is not kNone.
providers::WireRequest write_forwarded(const NativeRequest& request, const router::Model& model,
                                       const CallLimits& limits);
// For a route that only Anthropic or OpenAI has and that takes no limits, such as a count of
// tokens. Fails with kUnsupportedFeature if the request cannot go to the model as it is.
Result<providers::WireRequest> write_for_makers_route(const NativeRequest& request,
                                                      const router::Model& model,
                                                      std::string_view path);

}  // namespace sandgate::forwarding
