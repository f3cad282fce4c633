// Tries a provider's key with a free call.
#pragma once

#include <optional>

#include "gateway/providers/calls/provider.h"

namespace sandgate::upstream {

// Nothing if the key works. It passes an open circuit, and closes it by succeeding.
std::optional<Setback> test_key(http::Transport& transport, Policy policy, Provider& provider,
                                const Credential& credential);

}  // namespace sandgate::upstream
