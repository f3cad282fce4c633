// The authority by which the egress proxy answers for the hosts that a secret is bound to. Only
// sandboxes trust it, and it is never stored.
#pragma once

#include <string>

#include "common/result.h"
#include "executor/egress/policy.h"

namespace sandgate::executor {

// Both are in PEM.
struct Identity {
  std::string certificate;
  std::string key;
};

Result<Identity> make_authority();
Result<Identity> issue_identity(const Identity& authority, const Destination& host);

}  // namespace sandgate::executor
