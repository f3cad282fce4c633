#include "router/sources/models_dev.h"

#include <fmt/core.h>

#include <algorithm>

#include "router/families.h"
#include "router/sources/sources.h"

namespace sandgate::catalogue {
namespace {

using router::Rows;

// Their name for a provider, and ours.
constexpr std::pair<std::string_view, std::string_view> kProviders[] = {
    {"anthropic", "anthropic"}, {"deepseek", "deepseek"},     {"google", "gemini"},
    {"openai", "openai"},       {"openrouter", "openrouter"},
};
constexpr std::int64_t kLegacyTierTokens = 200'000;
constexpr double kClaudeOneHourWrite = 2;  // Times the input price.

bool lists(const Json& list, std::string_view item) {
  return std::find(list.items().begin(), list.items().end(), Json(item)) != list.items().end();
}

bool is_embedding(const std::string& id) { return id.contains("embedding"); }

// Models that draw or speak are billed in units that the catalogue does not have.
bool is_text_model(const Json& entry) {
  const Json& output = entry["modalities"]["output"];
  const Json& input = entry["modalities"]["input"];
  return (output.is_null() || output == Json::array({"text"})) &&
         (input.is_null() || lists(input, "text"));
}

// A cache price that the export leaves out stays as it is in `known`.
Json rates_of(const std::string& id, const Json& cost, const Json& known) {
  Json rates = Json::object({{"input", cost["input"]}, {"output", cost["output"]}});
  for (const std::string_view field : {"cache_read", "cache_write"}) {
    const Json& price = cost.has(field) ? cost[field] : known[field];
    // A cache price of 0 there means that none is offered.
    rates.set(field, cost[field].as_double(-1) == 0 ? Json() : price);
  }
  const bool is_claude = id.contains("anthropic/") && cost["input"].is_number();
  rates.set("cache_write_1h", is_claude ? Json(cost["input"].as_double() * kClaudeOneHourWrite)
                                        : known["cache_write_1h"]);
  return rates;
}

Json tier_above(const Json& row, std::int64_t tokens) {
  for (const Json& tier : row["tiers"].items()) {
    if (tier["above"].as_int() == tokens) {
      return tier;
    }
  }
  return {};
}

// `known` is null for a new model.
Json price_fields(const std::string& id, const Json& cost, const Json& known) {
  std::map<std::int64_t, const Json*> by_threshold;
  for (const Json& tier : cost["tiers"].items()) {
    if (const Json& kind = tier["tier"]["type"]; kind.is_null() || kind == Json("context")) {
      by_threshold.try_emplace(tier["tier"]["size"].as_int(), &tier);
    }
  }
  if (by_threshold.empty() && cost.has("context_over_200k")) {
    // Exports use this name whatever the threshold is, so a known one stays.
    by_threshold[known["tiers"].at(0)["above"].as_int(kLegacyTierTokens)] =
        &cost["context_over_200k"];
  }
  Json fields = rates_of(id, cost, known);
  Json& tiers = fields.set("tiers", by_threshold.empty() ? known["tiers"] : Json::array());
  for (const auto& [above, tier] : by_threshold) {
    tiers.push(rates_of(id, *tier, tier_above(known, above))).set("above", above);
  }
  return fields;
}

Json capabilities_of(const std::string& id, const Json& entry) {
  const Json& input = entry["modalities"]["input"];
  // OpenAI's models read a PDF as text and images, which exports often fail to say.
  const bool sees_pages = id.starts_with("openai/") && lists(input, "image");
  const std::pair<std::string_view, bool> flags[] = {
      {"tools", entry["tool_call"].as_bool()},
      {"vision", lists(input, "image")},
      {"pdf", lists(input, "pdf") || sees_pages},
      {"reasoning", entry["reasoning"].as_bool()},
      {"structured_output", entry["structured_output"].as_bool()},
  };
  Json names = Json::array();
  for (const auto& [name, has] : flags) {
    if (has) {
      names.push(name);
    }
  }
  return names;
}

// An export says nothing of wire rules, so a new model takes those of its nearest relative.
Json new_row(const Rows& rows, const std::string& id, const Json& entry) {
  const Json& relative = router::nearest_relative(
      rows.models, id, is_embedding(id) ? router::ModelKind::kEmbedding : router::ModelKind::kChat);
  const auto limit = [&](std::string_view name) {
    return entry["limit"][name].as_int() > 0 ? entry["limit"][name] : Json();
  };
  Json row =
      Json::object({{"family", relative.has("family") ? relative["family"] : entry["family"]},
                    {"released", entry["release_date"]},
                    {"context", limit("context")},
                    {"max_input", limit("input")}});
  if (is_embedding(id)) {
    row.set("kind", "embedding");
    return row;
  }
  row.set("max_output", limit("output"));
  Json& capabilities = row.set("capabilities", capabilities_of(id, entry));
  // Nor does it know the tools that a provider runs, or the service tiers.
  for (const char* tool : {"web_search", "web_fetch", "image_generation", "tool_search"}) {
    if (lists(relative["capabilities"], tool) && entry["tool_call"].as_bool()) {
      capabilities.push(tool);
    }
  }
  for (const std::string_view field :
       {"per_search", "per_fetch", "searches_by_prompt", "service_tiers", "regional", "limits"}) {
    if (relative.has(field)) {
      row.set(field, relative[field]);
    }
  }
  if (entry["reasoning"].as_bool() == lists(relative["capabilities"], "reasoning")) {
    for (const std::string_view field : {"efforts", "thinking_budget", "quirks"}) {
      row.set(field, relative[field]);
    }
  }
  for (const Json& option : entry["reasoning_options"].items()) {
    if (option["type"] == Json("effort")) {
      row.set("efforts", option["values"]);
    }
  }
  return row;
}

// True if the row has, at some time of its schedule, the price that the export gives. Exports are
// late for some changes and early for others, and know no dates.
bool is_on_schedule(const Json& row, const Json& cost) {
  const auto has_exported_rates = [&](UnixMillis time) {
    const Json then = router::row_at(row, time);
    return then["input"].as_double() == cost["input"].as_double(-1) &&
           then["output"].as_double() == cost["output"].as_double(-1);
  };
  const std::vector<UnixMillis> times = router::scheduled_times(row);
  return !times.empty() &&
         (has_exported_rates(0) || std::any_of(times.begin(), times.end(), has_exported_rates));
}

// An export that names one step of a built-in schedule confirms that schedule.
Json exported_prices(const std::string& id, const Json& cost, const Json& current, UnixMillis now) {
  static const Rows builtin = listed_rows({});
  const auto row = builtin.models.find(id);
  const bool confirms = row != builtin.models.end() && is_on_schedule(row->second, cost);
  return confirms ? router::row_at(row->second, now) : price_fields(id, cost, current);
}

// A row with a schedule gets the new prices as a step in it, so that later steps still follow.
void move_prices_into_schedule(Json& fields, UnixMillis now) {
  Json prices = Json::object();
  for (const std::string_view field : router::kPriceFields) {
    prices.set(field, fields[field]);
    fields.erase(field);
  }
  fields.slot("scheduled").set(format_time(now), std::move(prices));
}

// Empty for a change that a vendor might make.
std::string why_implausible(const PriceCard& before, const PriceCard& after) {
  constexpr NanoCredits kFactor = 10;
  std::vector<Rates> all = {after.rates};
  for (const PriceTier& tier : after.tiers) {
    all.push_back(tier.rates);
  }
  for (const Rates& rates : all) {
    for (const auto rate : {&Rates::input, &Rates::output}) {
      const NanoCredits old = before.rates.*rate;
      if (old > 0 && (rates.*rate >= old * kFactor || rates.*rate * kFactor <= old)) {
        return fmt::format("its {} price would go from {} to {}",
                           rate == &Rates::input ? "input" : "output", format_credits(old),
                           format_credits(rates.*rate));
      }
    }
  }
  return {};
}

bool is_listed_as_free(const router::Model& model) {
  const Rates& rates = model.price.rates;
  return rates.input == 0 || (rates.output == 0 && model.kind == router::ModelKind::kChat);
}

void compare_model(const Rows& rows, const std::string& id, const Json& entry, UnixMillis now,
                   Comparison& result) {
  const auto known = rows.models.find(id);
  const bool is_new = known == rows.models.end();
  // The feed's prices are by the token, which those of a model for pictures or sound may not be.
  const std::string kind = is_new ? "" : known->second["kind"].as_string();
  if (!is_new &&
      (known->second.has("same_as") || (!kind.empty() && kind != "chat" && kind != "embedding"))) {
    ++result.unchanged;
    return;
  }
  const Json current = is_new ? Json() : router::row_at(known->second, now);
  Change change{.fields = is_new ? new_row(rows, id, entry) : Json::object()};
  const Json prices = exported_prices(id, entry["cost"], current, now);
  for (const std::string_view field : router::kPriceFields) {
    change.fields.set(field, prices[field]);
  }
  if (entry["status"] == Json("deprecated")) {
    change.fields.set("deprecated", true);
  }

  Rows merged;
  if (!is_new) {
    merged.overlay(id, current);
    if (auto before = router::model_from_row(id, current, rows.off_peak)) {
      change.before = std::move(*before);
    }
  }
  merged.overlay(id, change.fields);
  Result<router::Model> after = router::model_from_row(id, merged.models[id], rows.off_peak);
  const std::string doubt = after && change.before && change.before->price != after->price
                                ? why_implausible(change.before->price, after->price)
                                : "";
  // OpenRouter reports what each call cost, and its hosts come and go.
  const bool is_resold = id.starts_with("openrouter/");
  if (!doubt.empty() && !is_resold) {
    result.implausible[id] = doubt;
  }
  if (!after) {
    result.skipped.push_back(Json(id).dump() + ": " + after.error().message);
  } else if (!doubt.empty() && is_resold) {
    result.skipped.push_back(Json(id).dump() + ": " + doubt);
  } else if (is_listed_as_free(*after) && !id.ends_with(":free")) {
    // Routers and previews are listed at 0 although their calls are billed.
    result.skipped.push_back(Json(id).dump() + ": its price is listed as 0");
  } else if (change.before && change.before->price == after->price &&
             change.before->deprecated == after->deprecated) {
    ++result.unchanged;
  } else {
    if (!is_new && known->second.has("scheduled")) {
      move_prices_into_schedule(change.fields, now);
    }
    change.after = std::move(*after);
    result.changes.push_back(std::move(change));
  }
}

}  // namespace

Result<Comparison> compare_with_export(const Rows& rows, const Json& exported, UnixMillis now) {
  const Json& providers = exported.has("providers") ? exported["providers"] : exported;
  Comparison result;
  std::size_t seen = 0;
  for (const auto& [their_name, our_name] : kProviders) {
    for (const JsonMember& model : providers[their_name]["models"].members()) {
      ++seen;
      if (const std::string id = std::string(our_name) + "/" + model.key;
          is_embedding(id) || is_text_model(model.value)) {
        compare_model(rows, id, model.value, now, result);
      }
    }
  }
  if (seen == 0) {
    return fail(Code::kInvalid,
                "This is no models.dev export: it lists no models of anthropic, deepseek, google, "
                "openai or openrouter.");
  }
  if (result.changes.empty() && result.unchanged == 0 && result.implausible.empty()) {
    return fail(Code::kInvalid, "This export has no price that can be used.");
  }
  return result;
}

}  // namespace sandgate::catalogue
