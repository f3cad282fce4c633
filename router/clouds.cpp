#include "router/clouds.h"

#include <algorithm>
#include <array>
#include <string_view>

namespace sandgate::router {
namespace {

constexpr double kRegionalPremium = 1.1;

struct Offering {
  std::string_view cloud;
  std::string_view maker;
  bool serves_media = false;  // Embeddings, images and audio, beside chat.
  std::array<std::string_view, 2> lacks;
};

constexpr Offering kOfferings[] = {
    {.cloud = "azure", .maker = "openai", .serves_media = true},
    {.cloud = "azure", .maker = "anthropic"},
    {.cloud = "bedrock", .maker = "anthropic", .lacks = {"web_search", "web_fetch"}},
    {.cloud = "vertex", .maker = "anthropic", .lacks = {"web_fetch"}},
    {.cloud = "vertex", .maker = "gemini"},
};

void add_premium(Json& prices) {
  for (const std::string_view field :
       {"input", "output", "cache_read", "cache_write", "cache_write_1h", "input_audio",
        "input_image", "output_audio", "output_image"}) {
    if (prices[field].is_number()) {
      prices.set(field, prices[field].as_double() * kRegionalPremium);
    }
  }
}

}  // namespace

std::vector<Cloud> read_clouds(const ConfigSection& providers) {
  struct Keys {
    const char* cloud;
    const char* place;
    const char* region;
  };
  constexpr Keys kKeys[] = {{"azure", "endpoint", nullptr},
                            {"bedrock", "region", "geography"},
                            {"vertex", "project", "location"}};
  std::vector<Cloud> clouds;
  for (const Keys& keys : kKeys) {
    if (const ConfigSection section = providers.section(keys.cloud); section.has(keys.place)) {
      clouds.push_back({.name = keys.cloud,
                        .is_regional = keys.region != nullptr &&
                                       section.text(keys.region, "global") != "global"});
    }
  }
  return clouds;
}

Json row_at_cloud(const Cloud& cloud, const std::string& id, const Json& row) {
  const std::string maker = id.substr(0, id.find('/'));
  const auto* offering = std::ranges::find_if(kOfferings, [&](const Offering& entry) {
    return entry.cloud == cloud.name && entry.maker == maker;
  });
  const std::string& kind = row["kind"].as_string();
  const bool is_fine_tuned = id.contains(':');
  if (offering == std::end(kOfferings) || kind == "moderation" || is_fine_tuned ||
      !(kind.empty() || kind == "chat" || offering->serves_media)) {
    return {};
  }
  Json derived = row;
  derived.set("maker", maker);
  for (const std::string_view field : {"openrouter", "service_tiers", "regional", "scheduled"}) {
    derived.erase(field);
  }
  if (derived.has("capabilities")) {
    std::erase_if(derived.slot("capabilities").edit_items(), [&](const Json& capability) {
      return std::ranges::find(offering->lacks, capability.as_string()) != offering->lacks.end();
    });
  }
  // Google asks the premium from Gemini 3 on.
  if (cloud.is_regional && !id.starts_with("gemini/gemini-2")) {
    add_premium(derived);
    for (Json& tier : derived.slot("tiers").edit_items()) {
      add_premium(tier);
    }
  }
  return derived;
}

}  // namespace sandgate::router
