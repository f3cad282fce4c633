// Reads what a finished response of OpenAI's Responses API says that it used.
#pragma once

#include <cstdint>

#include "gateway/providers/adapter.h"

namespace sandgate::providers {

// A square picture of high quality, for one whose tokens nobody counted.
constexpr std::int64_t kUsualDrawnImageTokens = 4160;

// Counted from the output's items, because `tool_usage` is optional.
struct SeenUses {
  std::int64_t searches = 0;
  std::int64_t images = 0;
};

// It reads the response's `usage`, `tool_usage` and `service_tier`.
void read_responses_usage(const Json& response, SeenUses seen, Metering& metering);

}  // namespace sandgate::providers
