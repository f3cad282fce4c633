// Whether a request can go to a model as its client wrote it.
#pragma once

#include <cstdint>

#include "gateway/providers/forwarding/native_request.h"
#include "router/model.h"

namespace sandgate::forwarding {

enum class Fit : std::uint8_t {
  kNone,  // The model's provider does not speak the dialect, or must not get this request.
  // The model is known to refuse something in it, which translation adapts. A request that cannot
  // be translated is forwarded all the same, for the provider to judge.
  kNeedsAdapting,
  // The client dropped the reasoning of a tool loop, which the gateway may have kept.
  kUnlessStateIsKept,
  kAsItIs,
};

Fit fit_of(const NativeRequest& request, const router::Model& model);

// Whether the client said nothing of how much the model should reason.
bool leaves_reasoning_open(const NativeRequest& request);
// Whether the model will reason, by order or by default.
bool will_think(const NativeRequest& request, const router::Model& model);
// Whether the answer may hold reasoning that its provider wants back, and clients often drop.
bool may_leave_state(const NativeRequest& request, const router::Model& model);

}  // namespace sandgate::forwarding
