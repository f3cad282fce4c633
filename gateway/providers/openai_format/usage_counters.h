// Reads the `usage` object of OpenAI's APIs, in the spellings of the servers that imitate them.
#pragma once

#include "common/json.h"
#include "common/pricing.h"

namespace sandgate::providers {

class UsageCounters {
 public:
  // A counter that `counters` lacks keeps its last value.
  void update(const Json& counters);

  // After update(), adds the cached and reasoning tokens that the input and the output leave out.
  // That is for compatible servers; the vendors' own counts are whole.
  void add_unlisted(const Json& counters);

  [[nodiscard]] TokenUsage usage() const;

 private:
  std::int64_t input_ = 0;  // With the cache's part.
  std::int64_t cache_read_ = 0;
  std::int64_t cache_write_ = 0;
  std::int64_t output_ = 0;  // With the reasoning.
  std::int64_t reasoning_ = 0;
  std::int64_t audio_input_ = 0;
  std::int64_t searches_ = 0;
};

// The counters of a Chat Completions event, wherever its server puts them. Null if it has none.
Json find_chat_usage(const Json& event);

}  // namespace sandgate::providers
