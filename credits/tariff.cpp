#include "credits/tariff.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "credits/amount.h"

namespace sandgate::credits {
namespace {

__extension__ using Wide = unsigned __int128;

constexpr std::int64_t kTokensPerRate = 1'000'000;
// Far beyond any real call, and small enough that sums of counts times rates fit in Wide.
constexpr std::int64_t kMaxCount = 1'000'000'000'000;

std::int64_t bounded(std::int64_t count) { return std::clamp<std::int64_t>(count, 0, kMaxCount); }

Wide widen(std::int64_t value) { return static_cast<Wide>(std::max<std::int64_t>(value, 0)); }

Wide times(std::int64_t count, NanoCredits rate) { return widen(bounded(count)) * widen(rate); }

// Saturates far above any amount, and low enough that two results can be added.
Wide scale(Wide list, std::int64_t factor) {
  constexpr Wide kMost = ~Wide{0} / 2;
  Wide scaled = 0;
  return __builtin_mul_overflow(list, widen(factor), &scaled) ? kMost : std::min(scaled, kMost);
}

// The one rounding: list / units, times the markup, rounded up.
NanoCredits round_up(Wide list, std::int64_t units, std::int64_t markup_ppm) {
  const Wide divisor = widen(units) * kPartsPerMillion;
  const Wide scaled = scale(list, markup_ppm);
  const Wide amount = scaled / divisor + (scaled % divisor != 0 ? 1 : 0);
  return static_cast<NanoCredits>(std::min(amount, widen(kMaxAmount)));
}

// Both sums are in millionths of a nano-credit. The multiplier is for the tokens alone.
NanoCredits total(Wide tokens, std::int64_t multiplier_ppm, Wide units, std::int64_t markup_ppm) {
  return round_up(scale(tokens, multiplier_ppm) + scale(units, kPartsPerMillion),
                  kTokensPerRate * kPartsPerMillion, markup_ppm);
}

std::int64_t combine(std::int64_t first_ppm, std::int64_t second_ppm) {
  return round_up(widen(first_ppm), 1, second_ppm);
}

// A tier that the card lacks costs what the standard one does.
std::int64_t service_multiplier(const PriceCard& card, ServiceTier tier) {
  return card.offers(tier) ? card.service_ppm.at(static_cast<std::size_t>(tier)) : kPartsPerMillion;
}

// One count that is billed beside the five buckets.
struct Item {
  std::string_view name;
  std::int64_t count = 0;
  NanoCredits price = 0;
  std::int64_t per = 1;  // How many of the count the price is for.
};

std::array<Item, 8> unit_items(const UnitPrices& prices, const TokenUsage& usage) {
  const std::int64_t searches = prices.searches_by_prompt
                                    ? std::min<std::int64_t>(usage.web_searches, 1)
                                    : usage.web_searches;
  return {
      {{"web_searches", searches, prices.web_search},
       {"web_fetches", usage.web_fetches, prices.web_fetch},
       {"images", usage.images, prices.image},
       {"audio_ms", usage.audio_duration, prices.audio_minute, kMinute},
       {"characters", usage.characters, prices.million_characters, kTokensPerRate},
       {"image_tool_text_input", usage.image_tool_text_input, prices.image_tool_text_input,
        kTokensPerRate},
       {"image_tool_image_input", usage.image_tool_image_input, prices.image_tool_image_input,
        kTokensPerRate},
       {"image_tool_output", usage.image_tool_output, prices.image_tool_output, kTokensPerRate}}};
}

// In millionths of a nano-credit.
Wide unit_cost(const UnitPrices& prices, const TokenUsage& usage) {
  Wide list = 0;
  for (const Item& item : unit_items(prices, usage)) {
    list += times(item.count, item.price) * kTokensPerRate / widen(item.per);
  }
  return list;
}

// The audio and image tokens that have rates of their own: first of the input, then of the output.
std::array<Item, 4> media_items(const MediaRates& rates, const TokenUsage& usage) {
  const auto part = [](std::string_view name, std::int64_t count, NanoCredits rate,
                       std::int64_t& rest) {
    const std::int64_t taken = rate > 0 ? std::min(bounded(count), rest) : 0;
    rest -= taken;
    return Item{name, taken, rate, kTokensPerRate};
  };
  std::int64_t input = bounded(usage.input);
  std::int64_t output = bounded(usage.output);
  return {part("input_audio", usage.input_audio, rates.input_audio, input),
          part("input_image", usage.input_image, rates.input_image, input),
          part("output_audio", usage.output_audio, rates.output_audio, output),
          part("output_image", usage.output_image, rates.output_image, output)};
}

Wide token_cost(const Rates& rates, const MediaRates& media, const TokenUsage& usage) {
  const std::array<Item, 4> parts = media_items(media, usage);
  Wide list = times(bounded(usage.input) - parts[0].count - parts[1].count, rates.input) +
              times(usage.cache_read, rates.cache_read) +
              times(usage.cache_write, rates.cache_write) +
              times(usage.cache_write_1h, rates.cache_write_1h) +
              times(bounded(usage.output) - parts[2].count - parts[3].count, rates.output);
  for (const Item& part : parts) {
    list += times(part.count, part.price);
  }
  return list;
}

const Rates& tier_rates(const Rates& base, const std::vector<PriceTier>& tiers,
                        const TokenUsage& usage) {
  const std::int64_t input = bounded(usage.input) + bounded(usage.cache_read) +
                             bounded(usage.cache_write) + bounded(usage.cache_write_1h);
  const Rates* rates = &base;
  for (const PriceTier& tier : tiers) {
    if (input > tier.above_input_tokens) {
      rates = &tier.rates;
    }
  }
  return *rates;
}

const Rates& rates_for(const PriceCard& card, const TokenUsage& usage, UnixMillis time) {
  const Rates* rates = &tier_rates(card.rates, card.tiers, usage);
  for (const PriceChange& change : card.changes) {
    if (time >= change.from) {
      rates = &tier_rates(change.rates, change.tiers, usage);
    }
  }
  return *rates;
}

bool is_peak(const OffPeak& schedule, UnixMillis time) {
  constexpr std::int64_t kWeekdayOfEpoch = 3;  // A Thursday, counting from Monday as 0.
  constexpr std::int64_t kSaturday = 5;
  if ((time / kDay + kWeekdayOfEpoch) % 7 >= kSaturday) {
    return false;
  }
  const std::int64_t minute = time % kDay / kMinute;
  const bool is_in_window = std::ranges::any_of(schedule.peak_windows, [&](const PeakWindow& peak) {
    return minute >= peak.from_minute && minute < peak.to_minute;
  });
  if (!is_in_window) {
    return false;
  }
  const std::string timestamp = format_time(time);
  return std::ranges::none_of(schedule.holidays,
                              [&](const std::string& day) { return timestamp.starts_with(day); });
}

std::optional<std::int64_t> off_peak_multiplier(const PriceCard& card, UnixMillis time) {
  if (!card.off_peak || is_peak(*card.off_peak, time)) {
    return std::nullopt;
  }
  return card.off_peak->multiplier_ppm;
}

Wide dearest_list_cost(const Rates& rates, const MediaRates& media, const CallBounds& bounds) {
  const NanoCredits input_rate =
      std::max({rates.input, rates.cache_read, bounds.may_write_cache ? rates.cache_write : 0,
                bounds.may_write_cache_1h ? rates.cache_write_1h : 0,
                bounds.may_hear_audio ? media.input_audio : 0,
                bounds.may_see_images ? media.input_image : 0});
  const NanoCredits output_rate = std::max({rates.output, bounds.may_speak ? media.output_audio : 0,
                                            bounds.may_draw ? media.output_image : 0});
  const Wide output = std::min(
      times(bounds.output_tokens, std::max<std::int64_t>(bounds.choices, 1)), widen(kMaxCount));
  return times(bounds.input_tokens, input_rate) + output * widen(output_rate);
}

Wide dearest_tier_cost(const Rates& base, const std::vector<PriceTier>& tiers,
                       const MediaRates& media, const CallBounds& bounds) {
  Wide list = dearest_list_cost(base, media, bounds);
  for (const PriceTier& tier : tiers) {
    if (bounds.input_tokens > tier.above_input_tokens) {
      list = std::max(list, dearest_list_cost(tier.rates, media, bounds));
    }
  }
  return list;
}

std::string format_factor(std::int64_t ppm) {
  return format_credits(ppm * (kNanoPerCredit / kPartsPerMillion));
}

// What else went into a charge, as members of a JSON object, each followed by a comma.
std::string further_terms(const PriceCard& card, const TokenUsage& usage, UnixMillis time) {
  std::string terms;
  const auto add_items = [&](const auto& items) {
    for (const Item& item : items) {
      if (item.count > 0) {
        terms += fmt::format(R"("{}":{{"count":{},"price":"{}","per":{}}},)", item.name,
                             bounded(item.count), format_credits(item.price), item.per);
      }
    }
  };
  const auto add_factor = [&](std::string_view name, std::int64_t ppm) {
    terms += fmt::format(R"("{}":"{}",)", name, format_factor(ppm));
  };
  add_items(media_items(card.media, usage));
  add_items(unit_items(card.units, usage));
  if (const std::optional<std::int64_t> multiplier = off_peak_multiplier(card, time)) {
    add_factor("off_peak", *multiplier);
  }
  if (usage.service_tier != ServiceTier::kStandard) {
    add_factor(kServiceTierNames.at(static_cast<std::size_t>(usage.service_tier)),
               service_multiplier(card, usage.service_tier));
  }
  if (usage.is_regional) {
    add_factor("regional", card.regional_ppm);
  }
  return card.provisional ? terms + R"("provisional":true,)" : terms;
}

}  // namespace

NanoCredits Tariff::worst_case(const PriceCard& card, const CallBounds& bounds) const {
  Wide list = dearest_tier_cost(card.rates, card.tiers, card.media, bounds);
  for (const PriceChange& change : card.changes) {
    list = std::max(list, dearest_tier_cost(change.rates, change.tiers, card.media, bounds));
  }
  std::int64_t multiplier = std::max(
      {kPartsPerMillion, card.ceiling_ppm, card.off_peak ? card.off_peak->multiplier_ppm : 0});
  multiplier = combine(multiplier,
                       std::max(kPartsPerMillion, service_multiplier(card, bounds.service_tier)));
  multiplier = combine(multiplier, bounds.is_regional ? card.regional_ppm : kPartsPerMillion);
  TokenUsage most{.web_searches = bounds.web_searches,
                  .web_fetches = bounds.web_fetches,
                  .images = bounds.images,
                  .audio_duration = bounds.audio_duration,
                  .characters = bounds.characters,
                  .image_tool_output = bounds.image_tool_output};
  const bool is_text_dearer = card.units.image_tool_text_input > card.units.image_tool_image_input;
  (is_text_dearer ? most.image_tool_text_input : most.image_tool_image_input) =
      bounds.image_tool_input;
  return total(list, multiplier, unit_cost(card.units, most), markup_ppm_);
}

std::int64_t Tariff::largest_output_cap(const PriceCard& card, const CallBounds& bounds,
                                        NanoCredits amount) const {
  if (worst_case(card, bounds) <= amount) {
    return bounds.output_tokens;
  }
  std::int64_t covered = 0;
  std::int64_t too_dear = bounds.output_tokens;
  CallBounds trial = bounds;
  while (too_dear - covered > 1) {
    trial.output_tokens = covered + (too_dear - covered) / 2;
    (worst_case(card, trial) <= amount ? covered : too_dear) = trial.output_tokens;
  }
  return covered;
}

NanoCredits Tariff::amount_of(const PriceCard& card, const TokenUsage& usage,
                              UnixMillis time) const {
  std::int64_t multiplier = off_peak_multiplier(card, time).value_or(kPartsPerMillion);
  multiplier = combine(multiplier, service_multiplier(card, usage.service_tier));
  multiplier = combine(multiplier, usage.is_regional ? card.regional_ppm : kPartsPerMillion);
  return total(token_cost(rates_for(card, usage, time), card.media, usage), multiplier,
               unit_cost(card.units, usage), markup_ppm_);
}

Cost Tariff::of_tokens(const PriceCard& card, const TokenUsage& usage, UnixMillis time) const {
  const Rates& rates = rates_for(card, usage, time);
  const ProvisionalTerms terms{.called_at = time, .markup_ppm = markup_ppm_, .units = card.units};
  return {
      .amount = amount_of(card, usage, time),
      .prices = fmt::format(
          R"({{"input":"{}","cache_read":"{}","cache_write":"{}","cache_write_1h":"{}",)"
          R"("output":"{}",{}"markup":"{}"}})",
          format_credits(rates.input), format_credits(rates.cache_read),
          format_credits(rates.cache_write), format_credits(rates.cache_write_1h),
          format_credits(rates.output), further_terms(card, usage, time),
          format_factor(markup_ppm_)),
      .provisional = card.provisional ? std::optional(terms) : std::nullopt,
  };
}

Cost Tariff::of_reported(NanoCredits list_cost) const {
  return {.amount = round_up(widen(list_cost), 1, markup_ppm_),
          .prices = fmt::format(R"({{"reported":"{}","markup":"{}"}})", format_credits(list_cost),
                                format_factor(markup_ppm_))};
}

Cost Tariff::of_execution(NanoCredits list_price_per_second, Millis duration) const {
  return {.amount = round_up(times(duration, list_price_per_second), kSecond, markup_ppm_),
          .prices = fmt::format(R"({{"second":"{}","markup":"{}"}})",
                                format_credits(list_price_per_second), format_factor(markup_ppm_))};
}

}  // namespace sandgate::credits
