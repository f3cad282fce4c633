#include "gateway/providers/openai_format/responses_usage.h"

#include <algorithm>

#include "gateway/providers/decoding/answer_writer.h"
#include "gateway/providers/openai_format/usage_counters.h"

namespace sandgate::providers {

void read_responses_usage(const Json& response, SeenUses seen, Metering& metering) {
  if (!response["usage"].has("input_tokens")) {
    return;
  }
  UsageCounters counters;
  counters.update(response["usage"]);
  TokenUsage& usage = metering.usage = counters.usage();
  metering.has_input = true;
  metering.is_final = true;
  usage.service_tier =
      parse_service_tier(response["service_tier"].as_string()).value_or(ServiceTier::kStandard);

  const Json& tools = response["tool_usage"];
  usage.web_searches = token_count(tools["web_search"]["num_requests"], seen.searches);
  const Json& drawn = tools["image_gen"];
  const std::int64_t input = token_count(drawn["input_tokens"]);
  usage.image_tool_image_input =
      std::min(input, token_count(drawn["input_tokens_details"]["image_tokens"]));
  usage.image_tool_text_input = input - usage.image_tool_image_input;
  const std::int64_t output = token_count(drawn["output_tokens"]);
  usage.image_tool_output = output > 0 ? output : seen.images * kUsualDrawnImageTokens;
}

}  // namespace sandgate::providers
