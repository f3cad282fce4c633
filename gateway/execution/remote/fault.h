#pragma once

#include <string>
#include <string_view>

#include "common/result.h"

namespace sandgate::remote {

// The reason of every error that the service or a sandbox of it is to blame for.
constexpr std::string_view kServiceFault = "sandbox_unavailable";

inline Failure service_fault(std::string_view what) {
  return fail(Code::kUnavailable, "the remote sandbox service " + std::string(what),
              std::string(kServiceFault));
}

}  // namespace sandgate::remote
