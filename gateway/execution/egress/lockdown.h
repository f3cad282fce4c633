// Takes from the egress process what it could use to get at the server's keys.
#pragma once

#include <cstdint>

#include "common/result.h"

namespace sandgate::egress {

// Before the first thread starts. Root becomes `uid`. With Landlock, the process can then read
// only libraries and the resolver's files, and can neither trace nor inspect any other process.
Status lock_down(std::int64_t uid);

}  // namespace sandgate::egress
