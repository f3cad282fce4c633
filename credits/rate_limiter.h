// The store behind the per-key limits on requests, tokens and concurrency.
#pragma once

#include <memory>
#include <string>

#include "common/caller.h"
#include "common/clock.h"
#include "common/database.h"

namespace sandgate::credits {

// One request of a key that has limits.
struct Admission {
  std::string id;
  std::string account_id;
  std::string key_id;
  RateLimits limits;
  UnixMillis time = 0;
  std::int64_t tokens = 0;
};

// Thread-safe. A limit per minute holds for every span of sixty seconds.
class RateLimiter {
 public:
  virtual ~RateLimiter() = default;

  // Counts a request as begun, or refuses it without counting it.
  virtual Status admit(const Admission& admission) = 0;
  // More tokens count from now; fewer are taken back from the time of the admission.
  virtual void correct_tokens(const Admission& admission, std::int64_t change) = 0;
  virtual void finish(const Admission& admission) = 0;

  // Writes what could not be written before.
  virtual Status catch_up() { return {}; }
  // Forgets quiet keys, and the requests of dead nodes.
  virtual Status sweep() = 0;
};

// Counts in this process's memory, so a restart begins a new minute.
std::unique_ptr<RateLimiter> make_local_rate_limiter(const Clock& clock);
// Counts in the database, for all nodes together.
std::unique_ptr<RateLimiter> make_shared_rate_limiter(Database& database, const Clock& clock,
                                                      std::string node_id);

}  // namespace sandgate::credits
