#include "router/roster.h"

#include <algorithm>
#include <tuple>

#include "router/catalogue.h"

namespace sandgate::router {
namespace {

// Price is all that the catalogue knows of a model's strength.
Tier tier_by_price(const Model& model) {
  constexpr NanoCredits kStandardFrom = 3 * kNanoPerCredit;
  constexpr NanoCredits kStrongFrom = 12 * kNanoPerCredit;
  constexpr NanoCredits kTopFrom = 35 * kNanoPerCredit;
  const NanoCredits price = model.price.rates.output;
  if (price < kStrongFrom) {
    return price < kStandardFrom ? Tier::kLight : Tier::kStandard;
  }
  return price < kTopFrom ? Tier::kStrong : Tier::kTop;
}

bool is_preferred(const Candidate* a, const Candidate* b) {
  if (a->family.empty() != b->family.empty()) {
    return b->family.empty();
  }
  if (a->model->released != b->model->released) {
    return a->model->released > b->model->released;
  }
  return a->model->id < b->model->id;
}

}  // namespace

Roster::Roster(RoutingTable table, const Catalogue& catalogue) : table_(std::move(table)) {
  for (const ModelPtr& model : catalogue.models()) {
    if (model->kind == ModelKind::kChat) {
      add(model);
    }
  }
  for (const auto& [name, family] : table_.families) {
    assign(name, family);
  }
  for (std::size_t task = 0; task < kTaskCount; ++task) {
    tasks_.at(task) = line_up(table_.tasks.at(task).families);
  }
  media_ = line_up(table_.media_families);
  long_context_ = line_up(table_.long_context_families);
  line_up_everyone();
  attach_evidence();
}

const Candidate* Roster::find(std::string_view id) const {
  const auto found = candidates_.find(id);
  return found == candidates_.end() ? nullptr : &found->second;
}

void Roster::add(const ModelPtr& model) {
  const auto provider = static_cast<std::size_t>(
      std::find(providers_.begin(), providers_.end(), model->provider) - providers_.begin());
  if (provider == providers_.size()) {
    providers_.push_back(model->provider);
  }
  candidates_[model->id] = {.model = model, .tier = tier_by_price(*model), .provider = provider};
}

std::vector<Candidate*> Roster::ways_to(const std::string& id) {
  const auto direct = candidates_.find(id);
  if (direct == candidates_.end() || direct->second.model->deprecated) {
    return {};
  }
  std::vector<Candidate*> ways = {&direct->second};
  for (const std::string& equivalent : direct->second.model->equivalents) {
    if (const auto other = candidates_.find(equivalent); other != candidates_.end()) {
      ways.push_back(&other->second);
    }
  }
  return ways;
}

void Roster::assign(const std::string& name, const Family& family) {
  for (std::size_t index = 0; index < kTierCount; ++index) {
    const auto tier = static_cast<Tier>(index);
    for (const std::string& id : family.at(index)) {
      for (Candidate* candidate : ways_to(id)) {
        candidate->tier = candidate->family.empty() ? tier : std::max(candidate->tier, tier);
        candidate->family = name;
      }
    }
  }
}

Lineup Roster::line_up(const FamilyOrder& order) {
  Lineup lineup;
  for (const std::string& name : order) {
    const auto family = table_.families.find(name);
    for (std::size_t tier = 0; family != table_.families.end() && tier < kTierCount; ++tier) {
      for (const std::string& id : family->second.at(tier)) {
        const std::vector<Candidate*> ways = ways_to(id);
        lineup.at(tier).insert(lineup.at(tier).end(), ways.begin(), ways.end());
      }
    }
  }
  return lineup;
}

void Roster::line_up_everyone() {
  for (const auto& [id, candidate] : candidates_) {
    if (!candidate.model->deprecated) {
      everyone_.at(static_cast<std::size_t>(candidate.tier)).push_back(&candidate);
    }
  }
  for (std::vector<const Candidate*>& tier : everyone_) {
    std::sort(tier.begin(), tier.end(), is_preferred);
  }
}

void Roster::attach_evidence() {
  static const Priors priors(builtin_evidence());
  std::vector<Candidate*> all;
  for (auto& [id, candidate] : candidates_) {
    std::optional<Prior> prior = priors.of(id);
    // A higher number is not always a newer model: Grok 4.20 came before 4.6.
    const Candidate* measured = prior ? find(prior->measured_model) : nullptr;
    const std::string& released = candidate.model->released;
    if (measured != nullptr && !released.empty() && released < measured->model->released) {
      prior.reset();
    }
    candidate.prior = prior ? std::move(*prior) : priors.guess(candidate.tier);
    all.push_back(&candidate);
  }
  // A maker's own row claims its equivalents before they, or another name for it, can.
  const auto rank = [](const Candidate* candidate) {
    const Model& model = *candidate->model;
    return std::tuple(model.maker.empty() && model.provider != "openrouter",
                      candidate->prior.basis == Basis::kMeasured,
                      candidate->has_evidence() || !candidate->family.empty());
  };
  std::ranges::stable_sort(all, std::greater(), rank);
  for (Candidate* candidate : all) {
    if (candidate->original != nullptr) {
      continue;
    }
    const std::vector<Candidate*> ways = ways_to(candidate->model->id);
    const auto claimed = std::ranges::find_if(ways, &Candidate::original);
    if (claimed != ways.end()) {
      candidate->original = (*claimed)->original;
      continue;
    }
    candidate->original = candidate;
    for (Candidate* way : ways) {
      way->original = candidate;
      candidate->ways.push_back(way);
    }
    if (!candidate->ways.empty()) {
      originals_.push_back(candidate);
    }
  }
  std::ranges::stable_sort(originals_, std::greater(), [](const Candidate* candidate) {
    return ModelName(candidate->model->id).version;
  });
}

}  // namespace sandgate::router
