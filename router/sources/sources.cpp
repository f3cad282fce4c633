#include "router/sources/sources.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "router/families.h"

namespace sandgate::catalogue {
namespace {

using router::Rows;

// A request keeps the model that it began with, so it has to know the changes that it may meet.
constexpr Millis kPriceLookAhead = 6 * kHour;

// The fault in a row's own fields. Its price may still come from a row beneath it.
std::string fault_of(const std::string& id, const Json& row, const Json& off_peak) {
  const auto model = router::model_from_row(id, row, off_peak);
  return model || model.error().reason == router::kNotPriced ? "" : model.error().message;
}

void read_server_models(const ConfigSection& server, const std::string& provider, Rows& rows) {
  const Json& models = server.raw("models");
  if (!models.is_null() && !models.is_array()) {
    server.reject("models", R"(must be a list such as [{ id = "llama3", input = 0, output = 0 }])");
  }
  for (Json row : models.items()) {
    if (row["id"].as_string().empty()) {
      server.reject("models",
                    R"(must hold tables such as { id = "llama3", input = 0, output = 0 })");
      continue;
    }
    const std::string id = provider + "/" + row["id"].as_string();
    row.erase("id");
    if (const std::string fault = fault_of(id, row, rows.off_peak); !fault.empty()) {
      server.reject("models", fmt::format("has a fault in {}: {}", id, fault));
    }
    rows.overlay(id, row);
  }
}

bool is_reserved(std::string_view alias) {
  return alias == "auto" || alias == "auto-cheap" || alias == "auto-best" || alias == "demo";
}

std::string_view provider_of(std::string_view id) { return id.substr(0, id.find('/')); }

// Schedules are applied first, so that a price which the operator has set outlasts them.
router::Listing listing_at(Rows listed, const Rows& operator_rows, UnixMillis time) {
  listed.apply_schedules(time);
  std::vector<std::string> added;
  for (const auto& [id, row] : operator_rows.models) {
    if (!listed.models[id].has("family")) {
      added.push_back(id);
    }
    listed.overlay(id, row);
  }
  listed.apply_schedules(time);
  // A compatible server may call any model by any name, so its rows inherit nothing.
  for (const std::string& id : added) {
    if (router::is_maker(provider_of(id)) || provider_of(id) == "openrouter") {
      listed.inherit_from_family(id);
    }
  }
  listed.add_cloud_rows(operator_rows.clouds);
  for (const router::Cloud& cloud : operator_rows.clouds) {
    for (const std::string& id : added) {
      if (provider_of(id) == cloud.name && !listed.models[id].has("maker")) {
        listed.inherit_from_family(id);
      }
    }
  }
  router::Listing listing = router::to_listing(std::move(listed), time);
  listing.serves_unknown = operator_rows.serves_unknown;
  return listing;
}

void add_price_changes(router::Listing& listing, const router::Listing& later, UnixMillis from) {
  std::map<std::string_view, const PriceCard*> later_prices;
  for (const router::Model& model : later.models) {
    later_prices[model.id] = &model.price;
  }
  for (router::Model& model : listing.models) {
    const auto found = later_prices.find(model.id);
    if (found == later_prices.end()) {
      continue;
    }
    const PriceCard& next = *found->second;
    PriceCard& price = model.price;
    if (next.rates != price.rates || next.tiers != price.tiers || !price.changes.empty()) {
      price.changes.push_back({.from = from, .rates = next.rates, .tiers = next.tiers});
    }
  }
}

std::set<UnixMillis> price_change_times(const Rows& listed, const Rows& operator_rows) {
  std::set<UnixMillis> times;
  for (const Rows* rows : {&listed, &operator_rows}) {
    for (const auto& [id, row] : rows->models) {
      const std::vector<UnixMillis> of_row = router::scheduled_times(row);
      times.insert(of_row.begin(), of_row.end());
    }
  }
  return times;
}

void end_validity_at(router::Listing& listing, UnixMillis time, UnixMillis now) {
  if (time > now) {
    listing.valid_until = std::min(listing.valid_until, time);
  }
}

}  // namespace

Rows read_operator_rows(const Config& config) {
  Rows rows{.off_peak = router::builtin_rows().off_peak};
  const ConfigSection providers = config.section("providers");
  const ConfigSection models = config.section("models");
  const ConfigSection aliases = config.section("aliases");
  rows.clouds = router::read_clouds(providers);
  rows.serves_unknown = config.section("catalogue").flag("serve_unknown_models", true);

  for (const std::string& provider : providers.keys()) {
    read_server_models(providers.section(provider), provider, rows);
  }
  for (const std::string& id : models.keys()) {
    if (const std::string fault = fault_of(id, models.raw(id), rows.off_peak); !fault.empty()) {
      models.reject(id, "has a fault: " + fault);
    }
    rows.overlay(id, models.raw(id));
  }
  for (const std::string& alias : aliases.keys()) {
    rows.aliases[alias] = aliases.text(alias);
    if (is_reserved(alias)) {
      aliases.reject(alias, "is a name that the gateway keeps for itself");
    }
  }
  return rows;
}

Rows listed_rows(const Rows& update) {
  Rows rows = router::builtin_rows();
  for (auto [id, row] : update.models) {
    // An export that lists no tiers does not say that there are none.
    if (!row.has("tiers")) {
      row.erase("tiers");
    }
    if (const auto known = rows.models.find(id);
        known == rows.models.end() || !known->second.has("same_as") || row.has("openrouter")) {
      rows.overlay(id, row);
    }
  }
  rows.add_openrouter_equivalents();
  return rows;
}

Result<router::Listing> make_listing(const StoredRows& stored, const Rows& config_rows,
                                     UnixMillis now) {
  Rows operator_rows = config_rows;
  operator_rows.models = stored.admin.models;
  for (const auto& [id, row] : config_rows.models) {
    operator_rows.overlay(id, row);
  }
  Rows early = stored.feed;
  // A row that names its OpenRouter equivalent has to be in place before that is derived.
  for (const auto& [id, row] : operator_rows.models) {
    if (row.has("openrouter")) {
      early.overlay(id, row);
    }
  }
  Rows listed = listed_rows(early);
  router::Listing listing = listing_at(listed, operator_rows, now);
  for (const auto& [alias, target] : operator_rows.aliases) {
    const std::vector<std::string> line = router::line_of(listing.models, target);
    const bool is_known =
        !line.empty() && (listing.refused.contains(target) ||
                          std::ranges::count(listing.models, line.front(), &router::Model::id) > 0);
    if (!is_known) {
      return fail(Code::kInvalid, fmt::format("The alias {} stands for \"{}\", which is not the "
                                              "provider/id of any model.",
                                              alias, target));
    }
    listing.aliases[alias] = target;
  }
  for (const UnixMillis change : price_change_times(listed, operator_rows)) {
    if (change > now && change - kPriceLookAhead <= now) {
      add_price_changes(listing, listing_at(listed, operator_rows, change), change);
    }
    end_validity_at(listing, change - kPriceLookAhead, now);
    end_validity_at(listing, change, now);
  }
  for (const router::Model& model : listing.models) {
    end_validity_at(listing, parse_time(model.retires).value_or(0), now);
  }
  return listing;
}

}  // namespace sandgate::catalogue
