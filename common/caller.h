#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/tags.h"

namespace sandgate {

// Zero turns a limit off.
struct RateLimits {
  std::int64_t requests_per_minute = 0;
  std::int64_t tokens_per_minute = 0;
  std::int64_t concurrency = 0;
  bool operator==(const RateLimits&) const = default;
};

// Who a request is from, once its key or sign-in has been checked.
struct Caller {
  bool is_admin = false;
  std::string account_id;  // Empty for the admin key, which has no balance.
  std::string user_id;
  std::string key_id;                       // Empty for a web sign-in.
  std::vector<std::string> allowed_models;  // Empty allows all.
  RateLimits rate_limits;
  // The key has some limit, so it must not be traded for another key or for a sign-in.
  bool is_restricted = false;
  Tags tags;  // For its charges: the key's defaults, and then those of the request.
};

}  // namespace sandgate
