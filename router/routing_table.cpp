#include "router/routing_table.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/embedded.h"
#include "common/text.h"
#include "router/catalogue.h"
#include "router/router.h"

namespace sandgate {
EmbeddedFiles config_files();
}

namespace sandgate::router {
namespace {

constexpr std::int64_t kMaxFallbacks = 10;
constexpr std::int64_t kMaxTokensInRule = 1'000'000'000;
constexpr std::size_t kNamesToSuggest = 3;
constexpr double kMostExplored = 0.2;
constexpr double kDearestFailure = 1'000'000;

// A family's name goes into the reason, and that into a header.
bool is_plain_name(std::string_view name) {
  return !name.empty() &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") == std::string_view::npos;
}

void overlay_families(const ConfigSection& section, RoutingTable& table) {
  for (const std::string& name : section.keys()) {
    if (!is_plain_name(name)) {
      section.reject(name, "must be named with a-z, 0-9, _ and - only");
    }
    const ConfigSection tiers = section.section(name);
    Family& family = table.families[name];
    for (std::size_t tier = 0; tier < kTierCount; ++tier) {
      family.at(tier) = tiers.texts(kTierNames.at(tier), family.at(tier));
    }
  }
}

void overlay_order(const ConfigSection& section, const RoutingTable& table, FamilyOrder& order) {
  order = section.texts("families", order);
  if (order.empty()) {
    section.reject("families", "must name at least one family");
  }
  for (const std::string& name : order) {
    if (!table.families.contains(name)) {
      section.reject("families",
                     fmt::format("names \"{}\", which is not in [routing.families]", name));
    }
  }
}

void overlay_rule(const ConfigSection& section, const RoutingTable& table, TaskRule& rule) {
  overlay_order(section, table, rule.families);
  rule.standard_above = section.number("standard_above", rule.standard_above, 0, 1);
  rule.strong_above = section.number("strong_above", rule.strong_above, 0, 1);
}

RoutingTable overlay(const ConfigSection& section, RoutingTable table) {
  constexpr auto kMaxShift = static_cast<std::int64_t>(kTierCount - 1);
  table.baseline = section.text("baseline", table.baseline);
  table.fallbacks = section.integer("fallbacks", table.fallbacks, 0, kMaxFallbacks);
  table.cheap_shift = section.integer("cheap_shift", table.cheap_shift, 0, kMaxShift);
  table.best_shift = section.integer("best_shift", table.best_shift, 0, kMaxShift);
  table.unsure_below = section.number("unsure_below", table.unsure_below, 0, 1);
  table.warm_cache_tokens =
      section.integer("warm_cache_tokens", table.warm_cache_tokens, 1, kMaxTokensInRule);
  table.use_other_models = section.flag("use_other_models", table.use_other_models);
  table.use_evidence = section.flag("use_evidence", table.use_evidence);
  table.explore = section.number("explore", table.explore, 0, kMostExplored);
  for (std::size_t mode = 0; mode < kModeNames.size(); ++mode) {
    double& cost = table.cost_of_failure.at(mode);
    cost = section.section("cost_of_failure").number(kModeNames.at(mode), cost, 0, kDearestFailure);
  }

  overlay_families(section.section("families"), table);
  for (std::size_t task = 0; task < kTaskCount; ++task) {
    overlay_rule(section.section("tasks").section(kTaskNames.at(task)), table,
                 table.tasks.at(task));
  }
  overlay_order(section.section("media"), table, table.media_families);
  const ConfigSection long_context = section.section("long_context");
  overlay_order(long_context, table, table.long_context_families);
  table.long_context_tokens =
      long_context.integer("above_tokens", table.long_context_tokens, 0, kMaxTokensInRule);
  return table;
}

std::vector<std::string> model_names(const RoutingTable& table) {
  std::vector<std::string> names = {table.baseline};
  for (const auto& [name, family] : table.families) {
    for (const std::vector<std::string>& tier : family) {
      names.insert(names.end(), tier.begin(), tier.end());
    }
  }
  return names;
}

Failure unknown_model(const std::string& id, const Catalogue& catalogue) {
  std::vector<std::string> ids;
  for (const ModelPtr& model : catalogue.models()) {
    if (model->kind == ModelKind::kChat) {
      ids.push_back(model->id);
    }
  }
  return fail(Code::kInvalid,
              fmt::format("[routing] names \"{}\", which is not the id of a chat model. The "
                          "nearest ids are: {}.",
                          id, join(nearest_names(id, ids, kNamesToSuggest), ", ")));
}

}  // namespace

RoutingTable builtin_routing_table() {
  const EmbeddedFile* file = find_embedded(config_files(), "routing.toml");
  CHECK_INVARIANT(file != nullptr);
  const Result<Config> config = Config::parse(file->content, "routing.toml");
  CHECK_INVARIANT(config.has_value());
  RoutingTable table = overlay(config->section("routing"), {});
  CHECK_INVARIANT(config->finish().has_value());
  return table;
}

RoutingTable read_routing_table(const Config& config) {
  const ConfigSection section = config.section("routing");
  RoutingTable table = overlay(section, builtin_routing_table());
  const bool moves_tiers =
      section.has("cheap_shift") || section.has("best_shift") || section.has("unsure_below");
  const auto is_edited = [&](const std::string& name) {
    return section.section("families").has(name);
  };
  for (std::size_t task = 0; task < kTaskCount; ++task) {
    TaskRule& rule = table.tasks.at(task);
    rule.is_operators = moves_tiers || section.section("tasks").has(kTaskNames.at(task)) ||
                        std::ranges::any_of(rule.families, is_edited);
  }
  return table;
}

Status check_model_names(const RoutingTable& table, const Catalogue& catalogue) {
  // A catalogue update may retire a built-in name, which is then skipped: that is not a fault of
  // the operator's, and must not keep the server from starting.
  const std::vector<std::string> builtin = model_names(builtin_routing_table());
  for (const std::string& id : model_names(table)) {
    const ModelPtr model = catalogue.find(id);
    const bool is_served = model && model->kind == ModelKind::kChat;
    if (!is_served && std::find(builtin.begin(), builtin.end(), id) == builtin.end()) {
      return unknown_model(id, catalogue);
    }
  }
  return {};
}

}  // namespace sandgate::router
