#include "gateway/pipeline/priced_options.h"

#include <fmt/core.h>

#include <algorithm>

#include "gateway/providers/encoding/request_options.h"

namespace sandgate::pipeline {
namespace {

constexpr std::int64_t kMostTokensPerSearch = 20'000;
constexpr std::int64_t kDefaultTokensPerFetch = 50'000;
// A provider does not bound its searches for tools. The prompt is held at a token for each byte,
// which covers about four readings, so this allows for a dozen.
constexpr std::int64_t kToolSearchPasses = 2;
constexpr std::int64_t kMostTokensPerDrawing = 32'000;
constexpr std::int64_t kMostInputPerDrawing = 16'000;
constexpr std::int64_t kUsualTokensPerResult = 5000;

template <typename Tool>
void limit_uses(std::optional<Tool>& tool, std::int64_t most_uses) {
  if (tool) {
    tool->max_uses = std::min(tool->max_uses, most_uses);
  }
}

template <typename Tool>
std::int64_t uses_of(const std::optional<Tool>& tool, bool is_offered) {
  return tool && is_offered ? tool->max_uses : 0;
}

}  // namespace

chat::HostedTools bounded_tools(chat::HostedTools tools, std::int64_t most_uses) {
  limit_uses(tools.web_search, most_uses);
  limit_uses(tools.web_fetch, most_uses);
  limit_uses(tools.image_generation, most_uses);
  if (tools.web_fetch && !tools.web_fetch->max_content_tokens) {
    tools.web_fetch->max_content_tokens = kDefaultTokensPerFetch;
  }
  return tools;
}

void add_tool_bounds(const chat::HostedTools& tools, const router::Model& model,
                     credits::CallBounds& bounds) {
  const router::Capabilities& can = model.capabilities;
  bounds.web_searches = uses_of(tools.web_search, can.web_search);
  bounds.web_fetches = uses_of(tools.web_fetch, can.web_fetch);
  if (!tools.web_search && model.vendor() == "openai") {
    bounds.web_searches = bounds.web_fetches;  // It opens pages with its search tool.
  }
  const std::int64_t drawings = uses_of(tools.image_generation, can.image_generation);
  bounds.image_tool_input = drawings * kMostInputPerDrawing;
  bounds.image_tool_output = drawings * kMostTokensPerDrawing;

  // After each use the model reads everything again, and is billed for it again.
  std::int64_t context = bounds.input_tokens;
  const auto read_again = [&](std::int64_t times, std::int64_t result_tokens) {
    for (std::int64_t pass = 0; pass < times; ++pass) {
      context += std::min(result_tokens, model.max_input_tokens - context);
      bounds.input_tokens += context;
    }
  };
  read_again(bounds.web_fetches,
             tools.web_fetch ? tools.web_fetch->max_content_tokens.value_or(0) : 0);
  read_again(bounds.web_searches, kMostTokensPerSearch);
  read_again(drawings + (tools.tool_search && can.tool_search ? kToolSearchPasses : 0), 0);
}

void add_unreported_uses(const TokenUsage& seen, const credits::CallBounds& bounds,
                         TokenUsage& usage) {
  usage.web_searches =
      std::max(usage.web_searches, std::min(seen.web_searches, bounds.web_searches));
  usage.web_fetches = std::max(usage.web_fetches, std::min(seen.web_fetches, bounds.web_fetches));
  usage.image_tool_output =
      std::max(usage.image_tool_output, std::min(seen.image_tool_output, bounds.image_tool_output));
  const std::int64_t room = std::max<std::int64_t>(0, bounds.input_tokens - usage.total_input());
  usage.input += std::min(room, (usage.web_searches + usage.web_fetches) * kUsualTokensPerResult);
  if (usage.service_tier == ServiceTier::kStandard) {
    usage.service_tier = bounds.service_tier;
  }
}

ServiceTier tier_for(const chat::Request& request, const router::Model& model) {
  const ServiceTier asked =
      parse_service_tier(request.service_tier).value_or(ServiceTier::kStandard);
  return model.price.offers(asked) ? asked : ServiceTier::kStandard;
}

Status check_priced(const chat::Request& request, const router::Model& model) {
  // Other vendors have no such tiers. There the field is named as dropped.
  const bool has_tiers = model.vendor() == "openai" ||
                         (model.vendor() == "anthropic" && request.service_tier == "fast");
  if (has_tiers && !request.service_tier.empty() &&
      tier_for(request, model) == ServiceTier::kStandard) {
    const char* field = model.vendor() == "openai" ? "service_tier" : "speed";
    return providers::unsupported(
        model, fmt::format("this {} at a price that Sandgate knows", field), field);
  }
  if (const auto& tool = request.hosted.image_generation;
      tool && model.capabilities.image_generation &&
      (tool->options["output_format"] == Json("svg") ||
       tool->options["frame_count"].as_double() > 1)) {
    return providers::unsupported(model, "SVG or animations from its image tool", "tools");
  }
  return {};
}

Result<PriceCard> price_card_for(const router::Catalogue& catalogue, const chat::Request& request,
                                 const router::Model& model) {
  PriceCard card = model.price;
  const auto& tool = request.hosted.image_generation;
  if (!tool || !tool->options.has("model") || !model.capabilities.image_generation) {
    return card;
  }
  const router::ModelPtr drawer =
      catalogue.find(fmt::format("{}/{}", model.vendor(), tool->options["model"].as_string()));
  if (!drawer || drawer->kind != router::ModelKind::kImage) {
    return invalid_field("tools", "names an image model for which Sandgate has no price");
  }
  card.price_image_tool(drawer->price);
  return card;
}

}  // namespace sandgate::pipeline
