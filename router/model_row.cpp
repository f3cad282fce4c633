#include "router/model_row.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "common/clock.h"
#include "common/json_fields.h"
#include "common/text.h"
#include "router/quirk_names.h"

namespace sandgate::router {
namespace {

constexpr double kMaxPrice = 100'000;  // Keeps every product of tokens and rates in range.
constexpr double kPartsPerMillion = 1e6;
constexpr std::int64_t kMaxTokens = 1'000'000'000;
constexpr std::int64_t kDefaultContext = 128'000;
constexpr std::size_t kMaxIdBytes = 200;
constexpr std::size_t kMaxScheduledPrices = 1000;
// OpenRouter lists the price of one host. Others, such as regional ones, ask a little more.
constexpr double kDefaultMaxPriceFactor = 1.25;
constexpr NanoCredits kOpenRouterSearch = kNanoPerCredit / 50;  // For holds: it reports the cost.
constexpr double kHighestMaxPriceFactor = 100;

template <typename Flags>
using NamedFlag = std::pair<std::string_view, bool Flags::*>;

constexpr NamedFlag<Capabilities> kCapabilities[] = {
    {"tools", &Capabilities::tools},
    {"vision", &Capabilities::vision},
    {"pdf", &Capabilities::pdf},
    {"reasoning", &Capabilities::reasoning},
    {"structured_output", &Capabilities::structured_output},
    {"audio", &Capabilities::audio},
    {"audio_output", &Capabilities::audio_output},
    {"web_search", &Capabilities::web_search},
    {"web_fetch", &Capabilities::web_fetch},
    {"image_generation", &Capabilities::image_generation},
    {"tool_search", &Capabilities::tool_search},
};

constexpr NamedFlag<Quirks> kQuirks[] = {
    {"thinks_by_default", &Quirks::thinks_by_default},
    {"always_thinks", &Quirks::always_thinks},
    {"adaptive_thinking", &Quirks::adaptive_thinking},
    {"binds_thinking", &Quirks::binds_thinking},
    {"no_sampling", &Quirks::no_sampling},
    {"no_stop", &Quirks::no_stop},
    {"no_prefill", &Quirks::no_prefill},
    {"no_forced_tools", &Quirks::no_forced_tools},
    {"no_schema_with_tools", &Quirks::no_schema_with_tools},
    {"inline_system", &Quirks::inline_system},
    {"checks_signatures", &Quirks::checks_signatures},
    {"tool_result_media", &Quirks::tool_result_media},
    {"cache_marks", &Quirks::cache_marks},
    {"responses_only", &Quirks::responses_only},
    {"responses_for_tools", &Quirks::responses_for_tools},
    {"max_completion_tokens", &Quirks::max_completion_tokens},
    {"verbosity", &Quirks::verbosity},
};

template <typename Flags>
Status read_flags(const std::vector<std::string>& names, std::string_view key,
                  std::span<const NamedFlag<Flags>> known, Flags& flags) {
  for (const std::string& name : names) {
    const auto flag = std::find_if(known.begin(), known.end(),
                                   [&](const auto& entry) { return entry.first == name; });
    if (flag == known.end()) {
      return invalid_field(key, fmt::format("has the unknown entry \"{}\"", name));
    }
    flags.*(flag->second) = true;
  }
  return {};
}

Result<NanoCredits> read_rate(const Json& row, std::string_view key,
                              std::optional<NanoCredits> fallback) {
  const Json& price = row[key];
  if (price.is_null() && fallback) {
    return *fallback;
  }
  if (price.is_null()) {
    return fail(Code::kInvalid, fmt::format("it has no {} price", key), std::string(kNotPriced));
  }
  const double dollars = price.as_double(-1);
  if (!(dollars >= 0 && dollars <= kMaxPrice)) {
    return fail(Code::kInvalid,
                fmt::format("its {} price is not a number from 0 to {}", key, kMaxPrice),
                std::string(kNotPriced));
  }
  return std::llround(dollars * kNanoPerCredit);
}

Result<Rates> read_rates(const Json& row, ModelKind kind) {
  const auto no_output = kind == ModelKind::kChat ? std::nullopt : std::optional<NanoCredits>(0);
  const bool has_unit_price =
      row.has("per_image") || row.has("per_minute") || row.has("per_million_characters");
  Rates rates;
  TRY(rates.input, read_rate(row, "input", has_unit_price ? no_output : std::nullopt));
  TRY(rates.output, read_rate(row, "output", no_output));
  TRY(rates.cache_read, read_rate(row, "cache_read", rates.input));
  TRY(rates.cache_write, read_rate(row, "cache_write", rates.input));
  TRY(rates.cache_write_1h, read_rate(row, "cache_write_1h", rates.cache_write));
  return rates;
}

// "06:30" as minutes of the day.
std::optional<int> read_minute(std::string_view time) {
  if (time == "24:00") {
    return static_cast<int>(kDay / kMinute);
  }
  const std::optional<UnixMillis> parsed = parse_time(fmt::format("1970-01-01T{}:00Z", time));
  return parsed ? std::optional(static_cast<int>(*parsed / kMinute)) : std::nullopt;
}

Result<OffPeak> read_off_peak(const Json& schedule) {
  TRY(const JsonFields fields, JsonFields::of(schedule, "off_peak"));
  TRY_OK(fields.allow_only({"multiplier", "peak_hours", "holidays"}));
  OffPeak off_peak;
  TRY(const auto multiplier, fields.number("multiplier", 0, 1));
  off_peak.multiplier_ppm = std::llround(multiplier.value_or(1) * kPartsPerMillion);
  TRY(off_peak.holidays, fields.texts("holidays"));
  TRY(const auto windows, fields.texts("peak_hours"));
  for (const std::string& window : windows) {
    const std::vector<std::string_view> ends = split(window, '-');
    const auto from = ends.size() == 2 ? read_minute(ends[0]) : std::nullopt;
    const auto to = ends.size() == 2 ? read_minute(ends[1]) : std::nullopt;
    if (!from || !to || *from >= *to) {
      return invalid_field("off_peak.peak_hours", "must hold ranges such as \"01:00-04:00\"");
    }
    off_peak.peak_windows.push_back({.from_minute = *from, .to_minute = *to});
  }
  return off_peak;
}

Result<std::vector<PriceTier>> read_tiers(const JsonFields& row, ModelKind kind) {
  std::vector<PriceTier> read;
  TRY(const auto tiers, row.objects("tiers"));
  for (const JsonFields& tier : tiers) {
    TRY_OK(tier.allow_only(
        {"above", "input", "output", "cache_read", "cache_write", "cache_write_1h"}));
    const std::int64_t previous = read.empty() ? 0 : read.back().above_input_tokens;
    TRY(const auto above, tier.integer("above", previous + 1, kMaxTokens));
    if (!above) {
      return invalid_field(tier.path_of("above"), "is required");
    }
    TRY(const Rates rates, read_rates(tier.json(), kind));
    read.push_back({.above_input_tokens = *above, .rates = rates});
  }
  return read;
}

Status read_further_prices(const JsonFields& row, PriceCard& price) {
  const std::pair<std::string_view, NanoCredits*> fields[] = {
      {"input_audio", &price.media.input_audio},
      {"input_image", &price.media.input_image},
      {"output_audio", &price.media.output_audio},
      {"output_image", &price.media.output_image},
      {"per_search", &price.units.web_search},
      {"per_fetch", &price.units.web_fetch},
      {"per_image", &price.units.image},
      {"per_minute", &price.units.audio_minute},
      {"per_million_characters", &price.units.million_characters}};
  for (const auto& [key, rate] : fields) {
    TRY(*rate, read_rate(row.json(), key, 0));
  }
  TRY(const auto by_prompt, row.flag("searches_by_prompt"));
  price.units.searches_by_prompt = by_prompt.value_or(false);
  TRY(const auto regional, row.number("regional", 1, kHighestMaxPriceFactor));
  price.regional_ppm = std::llround(regional.value_or(1) * kPartsPerMillion);
  for (const JsonMember& entry : row.json()["service_tiers"].members()) {
    const ServiceTier tier = parse_service_tier(entry.key).value_or(ServiceTier::kStandard);
    const double factor = entry.value.as_double(0);
    if (tier == ServiceTier::kStandard || !(factor > 0 && factor <= kHighestMaxPriceFactor)) {
      return invalid_field("service_tiers",
                           "must give flex, priority, fast or ultrafast a factor above 0");
    }
    price.service_ppm.at(static_cast<std::size_t>(tier)) = std::llround(factor * kPartsPerMillion);
  }
  return {};
}

Status read_price(const JsonFields& row, ModelKind kind, const Json& schedules, PriceCard& price) {
  TRY(price.rates, read_rates(row.json(), kind));
  TRY(price.tiers, read_tiers(row, kind));
  TRY_OK(read_further_prices(row, price));
  const Json& schedule = row.json()["off_peak"];
  if (!schedule.is_null() && schedule != Json(false)) {
    TRY(price.off_peak,
        read_off_peak(schedule.is_string() ? schedules[schedule.as_string()] : schedule));
  }
  return {};
}

Result<std::int64_t> read_ceiling(const JsonFields& row, const Model& model) {
  TRY(const auto factor, row.number("max_price_factor", 1, kHighestMaxPriceFactor));
  const bool is_resold = model.provider == "openrouter";
  if (factor && !is_resold) {
    return invalid_field("max_price_factor", "is only for the models of openrouter");
  }
  return std::llround(factor.value_or(is_resold ? kDefaultMaxPriceFactor : 1) * kPartsPerMillion);
}

Status check_scheduled_price(const Json& price, ModelKind kind) {
  TRY(const JsonFields fields, JsonFields::of(price));
  TRY_OK(fields.allow_only(
      {"input", "output", "cache_read", "cache_write", "cache_write_1h", "tiers"}));
  for (const JsonMember& rate : price.members()) {
    if (rate.key != "tiers") {
      TRY_OK(read_rate(price, rate.key, 0));
    }
  }
  TRY_OK(read_tiers(fields, kind));
  return {};
}

// A slip in a later price is reported now, and not on the day when it would end the service.
Status check_schedule(const Json& schedule, ModelKind kind) {
  if ((!schedule.is_null() && !schedule.is_object()) || schedule.size() > kMaxScheduledPrices) {
    return invalid_field("scheduled",
                         fmt::format("must be a table of up to {} dates", kMaxScheduledPrices));
  }
  for (const JsonMember& change : schedule.members()) {
    if (!parse_time(change.key)) {
      return invalid_field("scheduled", fmt::format("has \"{}\", which is no date", change.key));
    }
    if (const Status valid = check_scheduled_price(change.value, kind); !valid) {
      return invalid_field("scheduled",
                           fmt::format("has a fault at {}: {}", change.key, valid.error().message));
    }
  }
  return {};
}

Status read_identity(const std::string& id, const JsonFields& row, Model& model) {
  const std::size_t slash = id.find('/');
  const bool is_printable =
      std::all_of(id.begin(), id.end(), [](char c) { return c > ' ' && c <= '~'; });
  if (slash == std::string::npos || slash == 0 || slash + 1 == id.size() || !is_printable ||
      id.size() > kMaxIdBytes) {
    return fail(Code::kInvalid, "its name must be \"provider/id\", in ASCII without spaces");
  }
  model.id = id;
  model.provider = id.substr(0, slash);
  model.upstream_id = id.substr(slash + 1);
  TRY(model.family, row.text("family", model.provider));
  TRY(model.maker, row.text("maker"));
  TRY(model.released, row.text("released"));
  TRY(const std::string equivalent, row.text("openrouter"));
  if (!equivalent.empty()) {
    model.equivalents.push_back("openrouter/" + equivalent);
  }
  TRY(const std::string kind, row.text("kind", "chat"));
  const auto* named = std::ranges::find(kModelKindNames, kind);
  if (named == kModelKindNames.end()) {
    return invalid_field("kind",
                         "must be chat, embedding, image, transcription, speech or moderation");
  }
  model.kind = static_cast<ModelKind>(named - kModelKindNames.begin());
  TRY(const auto deprecated, row.flag("deprecated"));
  model.deprecated = deprecated.value_or(false);
  TRY(model.retires, row.text("retires"));
  if (!model.retires.empty() && !parse_time(model.retires)) {
    return invalid_field("retires", "must be a date such as \"2027-01-14\"");
  }
  TRY_OK(row.text("same_as"));
  return {};
}

Status read_limits(const JsonFields& row, Model& model) {
  TRY(const auto context, row.integer("context", 1, kMaxTokens));
  TRY(const auto max_input, row.integer("max_input", 1, kMaxTokens));
  TRY(const auto max_output, row.integer("max_output", 1, kMaxTokens));
  TRY(const auto dimensions, row.integer("dimensions", 1, kMaxTokens));
  model.context_tokens = context.value_or(kDefaultContext);
  model.max_input_tokens = std::min(max_input.value_or(kMaxTokens), model.context_tokens);
  if (model.kind == ModelKind::kChat) {
    // By default leave room for a prompt: some servers refuse a cap as large as their context.
    const std::int64_t half = (model.context_tokens + 1) / 2;
    model.max_output_tokens = std::min(max_output.value_or(half), model.context_tokens);
  } else {
    model.max_output_tokens = max_output.value_or(0);
  }
  model.dimensions = dimensions.value_or(0);
  return {};
}

Status read_behaviour(const JsonFields& row, Model& model) {
  if (!row.json().has("capabilities") && model.kind == ModelKind::kChat) {
    model.capabilities = {.tools = true, .structured_output = true};
  }
  TRY(const auto capabilities, row.texts("capabilities"));
  TRY_OK(read_flags<Capabilities>(capabilities, "capabilities", kCapabilities, model.capabilities));
  Quirks& quirks = model.quirks;
  TRY(const auto names, row.texts("quirks"));
  std::vector<std::string> members;
  for (const std::string& name : names) {
    const bool is_named = std::ranges::find(kNamedQuirks, name) != std::end(kNamedQuirks);
    (is_named ? quirks.named : members).push_back(name);
  }
  TRY_OK(read_flags<Quirks>(members, "quirks", kQuirks, quirks));
  for (const JsonMember& limit : row.json()["limits"].members()) {
    if (std::ranges::find(kNamedLimits, limit.key) == std::end(kNamedLimits) ||
        limit.value.as_int(-1) < 0) {
      return invalid_field("limits",
                           fmt::format("has \"{}\", which is unknown or no count", limit.key));
    }
    quirks.limits.emplace_back(limit.key, limit.value.as_int());
  }
  quirks.thinks_by_default |= quirks.always_thinks;
  TRY(quirks.efforts, row.texts("efforts"));
  if (const Json& budget = row.json()["thinking_budget"]; !budget.is_null()) {
    quirks.min_thinking_budget = budget.at(0).as_int(-1);
    quirks.max_thinking_budget = budget.at(1).as_int(-1);
    if (quirks.min_thinking_budget < 0 || quirks.max_thinking_budget < quirks.min_thinking_budget) {
      return invalid_field("thinking_budget", "must be [least, most], in tokens");
    }
  }
  return {};
}

// OpenRouter searches for any model, and runs no other tool of a model's maker.
void use_openrouters_tools(const Json& row, Model& model) {
  Capabilities& can = model.capabilities;
  can.web_search = model.kind == ModelKind::kChat;
  can.web_fetch = can.image_generation = can.tool_search = false;
  if (!row.has("per_search")) {
    model.price.units.web_search = kOpenRouterSearch;
  }
}

}  // namespace

Result<Model> model_from_row(const std::string& id, const Json& row, const Json& off_peak) {
  TRY(const JsonFields fields, JsonFields::of(row));
  TRY_OK(fields.allow_only({"family",
                            "released",
                            "kind",
                            "dimensions",
                            "context",
                            "max_input",
                            "max_output",
                            "deprecated",
                            "input",
                            "output",
                            "cache_read",
                            "cache_write",
                            "cache_write_1h",
                            "tiers",
                            "off_peak",
                            "capabilities",
                            "efforts",
                            "thinking_budget",
                            "quirks",
                            "openrouter",
                            "note",
                            "retires",
                            "same_as",
                            "scheduled",
                            "max_price_factor",
                            "limits",
                            "input_audio",
                            "input_image",
                            "output_audio",
                            "output_image",
                            "per_search",
                            "per_fetch",
                            "per_image",
                            "per_minute",
                            "per_million_characters",
                            "searches_by_prompt",
                            "regional",
                            "service_tiers",
                            "maker"}));
  Model model;
  TRY_OK(read_identity(id, fields, model));
  TRY_OK(read_limits(fields, model));
  TRY_OK(read_behaviour(fields, model));
  TRY_OK(check_schedule(row["scheduled"], model.kind));
  TRY(model.price.ceiling_ppm, read_ceiling(fields, model));
  TRY_OK(read_price(fields, model.kind, off_peak, model.price));
  if (model.provider == "openrouter") {
    use_openrouters_tools(row, model);
  }
  return model;
}

}  // namespace sandgate::router
