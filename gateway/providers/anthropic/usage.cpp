#include "gateway/providers/anthropic/usage.h"

#include <algorithm>

#include "gateway/providers/decoding/answer_writer.h"

namespace sandgate::providers {
namespace {

// The split by lifetime comes in a stream's first event alone.
void read_claude_tokens(const Json& counters, TokenUsage& usage) {
  const Json& by_lifetime = counters["cache_creation"];
  usage.input = token_count(counters["input_tokens"], usage.input);
  usage.cache_read = token_count(counters["cache_read_input_tokens"], usage.cache_read);
  usage.cache_write_1h =
      token_count(by_lifetime["ephemeral_1h_input_tokens"], usage.cache_write_1h);
  usage.cache_write = token_count(by_lifetime["ephemeral_5m_input_tokens"], usage.cache_write);
  const std::int64_t all_writes = token_count(counters["cache_creation_input_tokens"],
                                              usage.cache_write + usage.cache_write_1h);
  usage.cache_write_1h = std::min(usage.cache_write_1h, all_writes);
  usage.cache_write = all_writes - usage.cache_write_1h;
  usage.output = token_count(counters["output_tokens"], usage.output);
  usage.reasoning =
      std::min(usage.output,
               token_count(counters["output_tokens_details"]["thinking_tokens"], usage.reasoning));
}

// The counters at the top leave out what a compaction used, so the iterations are the whole.
void read_iterations(const Json& iterations, TokenUsage& usage) {
  TokenUsage sum;
  for (const Json& iteration : iterations.items()) {
    TokenUsage one;
    read_claude_tokens(iteration, one);
    sum += one;
  }
  if (sum.total_input() + sum.output > usage.total_input() + usage.output) {
    usage.input = sum.input;
    usage.cache_read = sum.cache_read;
    usage.cache_write = sum.cache_write;
    usage.cache_write_1h = sum.cache_write_1h;
    usage.output = sum.output;
  }
}

}  // namespace

void read_anthropic_usage(const Json& counters, Metering& metering) {
  TokenUsage& usage = metering.usage;
  read_claude_tokens(counters, usage);
  read_iterations(counters["iterations"], usage);
  const Json& uses = counters["server_tool_use"];
  usage.web_searches = token_count(uses["web_search_requests"], usage.web_searches);
  usage.web_fetches = token_count(uses["web_fetch_requests"], usage.web_fetches);
  if (counters.has("speed")) {
    usage.service_tier =
        parse_service_tier(counters["speed"].as_string()).value_or(ServiceTier::kFast);
  }
  if (const std::string& region = counters["inference_geo"].as_string(); !region.empty()) {
    usage.is_regional = region.size() == 2;  // Such as "us", unlike "global" and "not_available".
  }
  metering.has_input |= counters.has("input_tokens");
}

bool is_billed_without_output(std::string_view category) {
  return category == "bio" || category == "frontier_llm" || category == "reasoning_extraction";
}

}  // namespace sandgate::providers
