#include "router/provisional.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <memory>
#include <set>
#include <utility>

#include "common/text.h"
#include "router/families.h"

namespace sandgate::router {
namespace {

constexpr std::size_t kMaxNameBytes = 100;

// Makers and clouds put the name into a URL, and keep fine-tuned models, which are the operator's
// own, behind a colon.
bool can_be_sent(std::string_view name, bool is_plain) {
  const std::string_view marks = is_plain ? "-._" : "-._:/";
  const auto is_alphanumeric = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0;
  };
  return !name.empty() && name.size() <= kMaxNameBytes && !name.contains("..") &&
         is_alphanumeric(name.front()) && is_alphanumeric(name.back()) &&
         std::ranges::all_of(name, [&](char c) { return is_alphanumeric(c) || marks.contains(c); });
}

const Model* nearest_of(const std::vector<const Model*>& models, const std::string& id) {
  const ModelName wanted(id);
  const Model* nearest = nullptr;
  std::vector<std::int64_t> best;
  for (const Model* model : models) {
    if (auto rank = kinship(wanted, ModelName(model->id)); rank > best) {
      best = std::move(rank);
      nearest = model;
    }
  }
  return nearest;
}

template <typename Prices>
void raise_to(Prices& highest, const Prices& other,
              std::initializer_list<NanoCredits Prices::*> fields) {
  for (const auto field : fields) {
    highest.*field = std::max(highest.*field, other.*field);
  }
}

// The highest rates of the family for a prompt of more than `tokens`.
Rates highest_rates(const std::vector<const Model*>& family, std::int64_t tokens) {
  Rates highest;
  for (const Model* model : family) {
    const Rates* rates = &model->price.rates;
    for (const PriceTier& tier : model->price.tiers) {
      rates = tier.above_input_tokens <= tokens ? &tier.rates : rates;
    }
    raise_to(highest, *rates,
             {&Rates::input, &Rates::cache_read, &Rates::cache_write, &Rates::cache_write_1h,
              &Rates::output});
  }
  return highest;
}

PriceCard highest_price(const Model& relative, const std::vector<const Model*>& family) {
  PriceCard card = relative.price;
  card.provisional = true;
  card.off_peak.reset();
  card.changes.clear();
  card.rates = highest_rates(family, 0);
  std::set<std::int64_t> thresholds;
  for (const Model* model : family) {
    const PriceCard& price = model->price;
    raise_to(card.media, price.media,
             {&MediaRates::input_audio, &MediaRates::input_image, &MediaRates::output_audio,
              &MediaRates::output_image});
    raise_to(card.units, price.units,
             {&UnitPrices::web_search, &UnitPrices::web_fetch, &UnitPrices::image,
              &UnitPrices::audio_minute, &UnitPrices::million_characters});
    for (const PriceTier& tier : price.tiers) {
      thresholds.insert(tier.above_input_tokens);
    }
  }
  card.tiers.clear();
  for (const std::int64_t above : thresholds) {
    const Rates rates = highest_rates(family, above);
    if (rates != (card.tiers.empty() ? card.rates : card.tiers.back().rates)) {
      card.tiers.push_back({.above_input_tokens = above, .rates = rates});
    }
  }
  return card;
}

bool is_billed_by_tokens(const Model& model) {
  const UnitPrices& units = model.price.units;
  return units.image == 0 && units.audio_minute == 0 && units.million_characters == 0;
}

}  // namespace

ModelPtr provisional_model(std::string_view name, const std::vector<ModelPtr>& known) {
  const ModelKind kind = kind_of_name(name);
  std::vector<const Model*> family;
  for (const ModelPtr& model : known) {
    if (model->kind == kind && !model->retired) {
      family.push_back(model.get());
    }
  }
  if (family.empty()) {
    return nullptr;
  }
  const std::string& provider = family.front()->provider;
  const bool is_cloud = !family.front()->maker.empty();
  if (!can_be_sent(name, is_cloud || is_maker(provider))) {
    return nullptr;
  }
  const std::string id = fmt::format("{}/{}", provider, name);
  const Model* relative = nearest_of(family, id);
  const bool has_family = relative != nullptr;
  if (has_family) {
    std::erase_if(family, [&](const Model* model) { return model->family != relative->family; });
  } else if (is_cloud) {
    return nullptr;  // Nothing says in which maker's format to call it.
  } else {
    relative = *std::ranges::max_element(family, {}, &Model::released);
  }
  // A card with the prices of both ways of billing would charge a call twice.
  std::erase_if(family, [&](const Model* model) {
    return is_billed_by_tokens(*model) != is_billed_by_tokens(*relative);
  });

  Model model = *relative;
  model.id = id;
  model.upstream_id = name;
  model.price = highest_price(*relative, family);
  model.released.clear();
  model.retires.clear();
  model.deprecated = false;
  model.equivalents.clear();
  for (const std::string& other : relative->equivalents) {
    if (!other.starts_with("openrouter/")) {
      model.equivalents.push_back(fmt::format("{}/{}", other.substr(0, other.find('/')), name));
    }
  }
  if (!has_family && !is_maker(provider)) {
    model.family = provider;
    model.quirks = {};
  }
  return std::make_shared<const Model>(std::move(model));
}

std::string name_at_openrouter(std::string_view maker, std::string_view name) {
  std::string spelt;
  bool follows_number = false;
  for (const std::string_view part : split(name, '-')) {
    const bool is_number = part.size() <= 2 && parse_int(part).has_value();
    const bool joins_version = is_number && follows_number && maker == "anthropic";
    spelt.append(spelt.empty() ? "" : joins_version ? "." : "-").append(part);
    follows_number = is_number;
  }
  return fmt::format("{}/{}", maker == "gemini" ? "google" : maker, spelt);
}

std::string label_of(const Model& model) {
  return model.price.provisional ? model.provider + "/(provisional)" : model.id;
}

}  // namespace sandgate::router
