// Which models serve which task. config/routing.toml has the defaults and explains each setting.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "common/config.h"
#include "router/task.h"

namespace sandgate::router {

class Catalogue;

enum class Tier : std::uint8_t { kLight, kStandard, kStrong, kTop };

constexpr std::size_t kTierCount = 4;
constexpr std::array<std::string_view, kTierCount> kTierNames = {"light", "standard", "strong",
                                                                 "top"};

constexpr std::string_view tier_name(Tier tier) {
  return kTierNames.at(static_cast<std::size_t>(tier));
}

using FamilyOrder = std::vector<std::string>;
using Family = std::array<std::vector<std::string>, kTierCount>;  // Model ids, by tier.

struct TaskRule {
  FamilyOrder families;
  double standard_above = 0;
  double strong_above = 1;
  bool is_operators = false;  // They changed the rule or one of its families, so it decides.
};

struct RoutingTable {
  std::string baseline;
  std::int64_t fallbacks = 0;
  std::int64_t cheap_shift = 0;
  std::int64_t best_shift = 0;
  double unsure_below = 0;
  std::int64_t warm_cache_tokens = 0;
  bool use_other_models = true;
  bool use_evidence = true;
  std::array<double, 3> cost_of_failure{};  // By Mode.
  double explore = 0;

  std::map<std::string, Family> families;
  std::array<TaskRule, kTaskCount> tasks;
  FamilyOrder media_families;
  FamilyOrder long_context_families;
  std::int64_t long_context_tokens = 0;

  [[nodiscard]] bool weighs_evidence(Task task) const {
    return use_evidence && !rule(task).is_operators;
  }

  [[nodiscard]] const TaskRule& rule(Task task) const {
    return tasks.at(static_cast<std::size_t>(task));
  }
};

RoutingTable builtin_routing_table();

// The built-in table, with the config's [routing] section laid over it. Faults go to the config.
RoutingTable read_routing_table(const Config& config);

// Fails if the operator named a model that the catalogue does not serve for chat.
Status check_model_names(const RoutingTable& table, const Catalogue& catalogue);

}  // namespace sandgate::router
