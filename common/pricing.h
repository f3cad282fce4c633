// The plain data that the catalogue, the providers and the ledger share. credits/ does the sums.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/clock.h"

namespace sandgate {

using NanoCredits = std::int64_t;
constexpr NanoCredits kNanoPerCredit = 1'000'000'000;

// "12.50", "0.000001234", "-3.00": at least two decimals, and no more than the amount needs.
std::string format_credits(NanoCredits amount);

// How fast a provider serves a call. Each tier multiplies the rates of tokens.
enum class ServiceTier : std::uint8_t { kStandard, kFlex, kPriority, kFast, kUltrafast };
constexpr std::array<std::string_view, 5> kServiceTierNames = {"standard", "flex", "priority",
                                                               "fast", "ultrafast"};
// From a vendor's `service_tier` or `speed`. Empty for a name that has no price here.
std::optional<ServiceTier> parse_service_tier(std::string_view name);

// What a call used. The first five buckets are disjoint: each token is in exactly one.
struct TokenUsage {
  std::int64_t input = 0;  // Neither read from nor written to a cache.
  std::int64_t cache_read = 0;
  std::int64_t cache_write = 0;  // The shortest lifetime.
  std::int64_t cache_write_1h = 0;
  std::int64_t output = 0;
  std::int64_t reasoning = 0;  // The part of `output` that was reasoning; not billed again.

  // The parts of `input` and of `output` that have rates of their own.
  std::int64_t input_audio = 0;
  std::int64_t input_image = 0;
  std::int64_t output_audio = 0;
  std::int64_t output_image = 0;

  std::int64_t web_searches = 0;  // Queries, also where the provider charges by the prompt.
  std::int64_t web_fetches = 0;
  // For calls that are billed by these instead of by tokens.
  std::int64_t images = 0;
  Millis audio_duration = 0;
  std::int64_t characters = 0;

  // Tokens of the image model behind a chat model's tool. They are in none of the buckets.
  std::int64_t image_tool_text_input = 0;
  std::int64_t image_tool_image_input = 0;
  std::int64_t image_tool_output = 0;

  // As the provider reports having served the call.
  ServiceTier service_tier = ServiceTier::kStandard;
  bool is_regional = false;

  [[nodiscard]] std::int64_t total_input() const {
    return input + cache_read + cache_write + cache_write_1h;
  }
  TokenUsage& operator+=(const TokenUsage& other);
  bool operator==(const TokenUsage&) const = default;
};

// List prices in nano-credits per million tokens. An unlisted cache price is the input price.
struct Rates {
  NanoCredits input = 0;
  NanoCredits cache_read = 0;
  NanoCredits cache_write = 0;
  NanoCredits cache_write_1h = 0;
  NanoCredits output = 0;
  bool operator==(const Rates&) const = default;
};

// Per million tokens. Where a rate is 0, such tokens cost what text does.
struct MediaRates {
  NanoCredits input_audio = 0;
  NanoCredits input_image = 0;
  NanoCredits output_audio = 0;
  NanoCredits output_image = 0;
  bool operator==(const MediaRates&) const = default;
};

// List prices that no tier, region or hour changes.
struct UnitPrices {
  NanoCredits web_search = 0;
  NanoCredits web_fetch = 0;
  NanoCredits image = 0;
  NanoCredits audio_minute = 0;
  NanoCredits million_characters = 0;
  // Per million tokens.
  NanoCredits image_tool_text_input = 0;
  NanoCredits image_tool_image_input = 0;
  NanoCredits image_tool_output = 0;
  bool searches_by_prompt = false;  // A call pays for one search, however many it makes.
  bool operator==(const UnitPrices&) const = default;
};

// Reprices the whole request once its total input is above the threshold.
struct PriceTier {
  std::int64_t above_input_tokens = 0;
  Rates rates;
  bool operator==(const PriceTier&) const = default;
};

// Minutes of the day in UTC, the end excluded.
struct PeakWindow {
  int from_minute = 0;
  int to_minute = 0;
  bool operator==(const PeakWindow&) const = default;
};

// Outside the peak windows, which hold from Monday to Friday, the rates are multiplied.
struct OffPeak {
  std::int64_t multiplier_ppm = 1'000'000;
  std::vector<PeakWindow> peak_windows;
  std::vector<std::string> holidays;  // "2026-10-01" in UTC: off-peak all day.
  bool operator==(const OffPeak&) const = default;
};

// New rates and tiers for the calls that are made from a given time on.
struct PriceChange {
  UnixMillis from = 0;
  Rates rates;
  std::vector<PriceTier> tiers;
  bool operator==(const PriceChange&) const = default;
};

struct PriceCard {
  Rates rates;
  std::vector<PriceTier> tiers;  // By rising threshold.
  std::optional<OffPeak> off_peak;
  // Those that a request which begins now may meet, by rising time. A hold covers them all.
  std::vector<PriceChange> changes;
  // A reseller picks the host, which may charge up to this many millionths of the rates.
  std::int64_t ceiling_ppm = 1'000'000;
  MediaRates media;
  UnitPrices units;
  // Multipliers in millionths, by ServiceTier; 0 for a tier that the model lacks.
  std::array<std::int64_t, kServiceTierNames.size()> service_ppm = {1'000'000};
  std::int64_t regional_ppm = 1'000'000;  // For a call that is kept within one region.
  // The price is not known yet. These are the family's highest, and the excess is refunded.
  bool provisional = false;

  [[nodiscard]] bool offers(ServiceTier tier) const {
    return service_ppm.at(static_cast<std::size_t>(tier)) > 0;
  }
  // Prices the image tool at the rates of the image model that runs it.
  void price_image_tool(const PriceCard& image_model);
  bool operator==(const PriceCard&) const = default;
};

}  // namespace sandgate
