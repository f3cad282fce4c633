#include "router/evidence/priors.h"

#include <fmt/core.h>

#include <algorithm>

namespace sandgate::router {

Priors::Priors(const Evidence& evidence) : predecessors_(evidence.predecessors) {
  for (const EvidenceSource& source : evidence.sources) {
    const std::vector<Ratings> ratings = rate_runs(source);
    for (std::size_t at = 0; at < ratings.size(); ++at) {
      const PublicRun& run = source.runs[at];
      for (std::size_t task = 0; task < kTaskCount; ++task) {
        failures_.at(task).push_back(ratings[at].at(task).failure);
      }
      if (!run.model.empty()) {
        std::string origin = fmt::format("{} {}{}{}", source.name, source.date,
                                         run.effort.empty() ? "" : " at effort ", run.effort);
        measured_.push_back(
            {ModelName(run.model),
             {Basis::kMeasured, run.model, run.effort, std::move(origin), ratings[at]}});
      }
    }
  }
  for (std::vector<double>& failures : failures_) {
    std::ranges::sort(failures);
  }
}

std::optional<Prior> Priors::of(const std::string& model_id) const {
  if (const Measured* own = find(model_id)) {
    return own->prior;
  }
  const Measured* older = predecessor_of(model_id);
  if (older == nullptr) {
    return std::nullopt;
  }
  Prior prior = older->prior;
  prior.basis = Basis::kInherited;
  prior.origin += " of its predecessor " + prior.measured_model.substr(older->name.source.size());
  return prior;
}

Prior Priors::guess(Tier tier) const {
  constexpr std::array<double, kTierCount> kShareThatIsBetter = {0.95, 0.75, 0.5, 0.25};
  const double share = kShareThatIsBetter.at(static_cast<std::size_t>(tier));
  Prior prior{.origin = fmt::format("a guess for the {} tier", tier_name(tier))};
  for (std::size_t task = 0; task < kTaskCount; ++task) {
    const std::vector<double>& failures = failures_.at(task);
    prior.ratings.at(task).failure =
        failures.at(static_cast<std::size_t>(share * static_cast<double>(failures.size())));
  }
  return prior;
}

const Priors::Measured* Priors::find(const std::string& model_id) const {
  const auto found = std::ranges::find(
      measured_, model_id,
      [](const Measured& each) -> const std::string& { return each.prior.measured_model; });
  return found == measured_.end() ? nullptr : &*found;
}

const Priors::Measured* Priors::predecessor_of(const std::string& model_id) const {
  if (const auto named = predecessors_.find(model_id); named != predecessors_.end()) {
    return find(named->second);
  }
  const ModelName name(model_id);
  const Measured* newest = nullptr;
  for (const Measured& other : measured_) {
    if (other.name.source == name.source && other.name.words == name.words &&
        other.name.version <= name.version &&
        (newest == nullptr || other.name.version > newest->name.version)) {
      newest = &other;
    }
  }
  // One of the same version is a dated snapshot, and not another model to choose from.
  return newest != nullptr && newest->name.version < name.version ? newest : nullptr;
}

}  // namespace sandgate::router
