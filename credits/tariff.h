// From list prices to amounts. Sums are exact, and each result is rounded up once, after the
// markup. Results stay within 0 and kMaxAmount, whatever counts a provider reports.
#pragma once

#include <optional>
#include <string>

#include "common/clock.h"
#include "common/pricing.h"

namespace sandgate::credits {

constexpr std::int64_t kPartsPerMillion = 1'000'000;

// The most that one provider call can use.
struct CallBounds {
  std::int64_t input_tokens = 0;
  std::int64_t output_tokens = 0;  // The cap that is sent, which holds for each choice.
  std::int64_t choices = 1;
  bool may_write_cache = false;
  bool may_write_cache_1h = false;
  // Whether tokens of these kinds may be among the input or the output.
  bool may_hear_audio = false;
  bool may_see_images = false;
  bool may_speak = false;
  bool may_draw = false;
  // The most of each count of TokenUsage. What tools feed the model belongs in `input_tokens`.
  std::int64_t web_searches = 0;
  std::int64_t web_fetches = 0;
  std::int64_t images = 0;
  Millis audio_duration = 0;
  std::int64_t characters = 0;
  std::int64_t image_tool_input = 0;  // Text and images.
  std::int64_t image_tool_output = 0;
  // As asked for. The hold also covers the standard tier, to which a provider may fall back.
  ServiceTier service_tier = ServiceTier::kStandard;
  bool is_regional = false;
};

// What it takes, beside the usage, to price a call again once its model's price is known.
struct ProvisionalTerms {
  UnixMillis called_at = 0;
  std::int64_t markup_ppm = kPartsPerMillion;
  UnitPrices units;  // As they were applied. Those of the image tool stay.
};

struct Cost {
  NanoCredits amount = 0;
  std::string prices;  // The prices that were applied, as JSON text, for the journal.
  std::optional<ProvisionalTerms> provisional;
};

class Tariff {
 public:
  explicit Tariff(std::int64_t markup_ppm = kPartsPerMillion) : markup_ppm_(markup_ppm) {}

  // No usage within the bounds costs more: at any hour, in any tier, on either side of a price
  // change, and from any host below the ceiling.
  [[nodiscard]] NanoCredits worst_case(const PriceCard& card, const CallBounds& bounds) const;
  // The largest cap, up to bounds.output_tokens, whose worst case `amount` covers; 0 if none.
  [[nodiscard]] std::int64_t largest_output_cap(const PriceCard& card, const CallBounds& bounds,
                                                NanoCredits amount) const;

  // `time` is when the call was made, for off-peak prices and price changes.
  [[nodiscard]] Cost of_tokens(const PriceCard& card, const TokenUsage& usage,
                               UnixMillis time) const;
  // The same amount, without the record of the prices.
  [[nodiscard]] NanoCredits amount_of(const PriceCard& card, const TokenUsage& usage,
                                      UnixMillis time) const;
  // For a provider that reports what it charged.
  [[nodiscard]] Cost of_reported(NanoCredits list_cost) const;
  // With the timeout as `duration`, this is an execution's worst case.
  [[nodiscard]] Cost of_execution(NanoCredits list_price_per_second, Millis duration) const;

 private:
  std::int64_t markup_ppm_;
};

}  // namespace sandgate::credits
