#include "common/pricing.h"

#include <algorithm>

namespace sandgate {

std::string format_credits(NanoCredits amount) {
  constexpr std::uint64_t kUnit = kNanoPerCredit;
  const std::uint64_t size =
      amount < 0 ? 0 - static_cast<std::uint64_t>(amount) : static_cast<std::uint64_t>(amount);
  // Adding the unit keeps the fraction's leading zeros, behind a 1 that becomes the point.
  std::string fraction = std::to_string(kUnit + size % kUnit);
  fraction.front() = '.';
  constexpr std::size_t kPointAndCents = 3;
  fraction.resize(std::max(fraction.find_last_not_of('0') + 1, kPointAndCents));
  return (amount < 0 ? "-" : "") + std::to_string(size / kUnit) + fraction;
}

std::optional<ServiceTier> parse_service_tier(std::string_view name) {
  if (name.empty() || name == "auto" || name == "default" || name == "standard_only") {
    return ServiceTier::kStandard;
  }
  const auto* found = std::ranges::find(kServiceTierNames, name);
  if (found == kServiceTierNames.end()) {
    return std::nullopt;
  }
  return static_cast<ServiceTier>(found - kServiceTierNames.begin());
}

void PriceCard::price_image_tool(const PriceCard& image_model) {
  units.image_tool_text_input = image_model.rates.input;
  units.image_tool_image_input = std::max(image_model.media.input_image, image_model.rates.input);
  units.image_tool_output = std::max(image_model.media.output_image, image_model.rates.output);
}

TokenUsage& TokenUsage::operator+=(const TokenUsage& other) {
  input += other.input;
  cache_read += other.cache_read;
  cache_write += other.cache_write;
  cache_write_1h += other.cache_write_1h;
  output += other.output;
  reasoning += other.reasoning;
  input_audio += other.input_audio;
  input_image += other.input_image;
  output_audio += other.output_audio;
  output_image += other.output_image;
  web_searches += other.web_searches;
  web_fetches += other.web_fetches;
  images += other.images;
  audio_duration += other.audio_duration;
  characters += other.characters;
  image_tool_text_input += other.image_tool_text_input;
  image_tool_image_input += other.image_tool_image_input;
  image_tool_output += other.image_tool_output;
  service_tier = std::max(service_tier, other.service_tier);
  is_regional = is_regional || other.is_regional;
  return *this;
}

}  // namespace sandgate
