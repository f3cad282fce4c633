// Signing in to Google Cloud.
#pragma once

#include <memory>

#include "common/config.h"
#include "gateway/providers/clouds/sign_in.h"

namespace sandgate::providers {

// With a file of credentials or as the machine. Faults go to the config.
std::unique_ptr<SignIn> google_sign_in(const ConfigSection& table);

}  // namespace sandgate::providers
