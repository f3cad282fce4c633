#include "router/router.h"

#include <algorithm>
#include <mutex>

#include "router/catalogue.h"
#include "router/choice.h"
#include "router/ranking.h"

namespace sandgate::router {

std::optional<Mode> parse_mode(std::string_view model_name) {
  const auto* found = std::ranges::find(kModeNames, model_name);
  return found == kModeNames.end() ? std::nullopt
                                   : std::optional(static_cast<Mode>(found - kModeNames.begin()));
}

struct Router::State {
  explicit State(const Catalogue& models) : catalogue(models) {}

  std::shared_ptr<const Roster> current_roster() {
    const std::lock_guard lock(mutex);
    if (generation != catalogue.generation()) {
      rebuild(roster->table());
    }
    return roster;
  }

  // The generation is read first, so that a reload in between causes one more rebuild.
  void rebuild(RoutingTable table) {
    generation = catalogue.generation();
    roster = std::make_shared<const Roster>(std::move(table), catalogue);
  }

  const Catalogue& catalogue;
  std::mutex mutex;  // Guards what follows.
  std::shared_ptr<const Roster> roster;
  std::uint64_t generation = 0;
};

Router::Router(const Catalogue& catalogue, RoutingTable table)
    : state_(std::make_unique<State>(catalogue)) {
  set_table(std::move(table));
}

Router::~Router() = default;

Result<Decision> Router::choose(const Query& query) const {
  return choose_from(*state_->current_roster(), query);
}

std::optional<Decision> Router::stronger_than(const Model& model, const Query& query) const {
  const auto roster = state_->current_roster();
  const Candidate* current = roster->find(model.id);
  if (current == nullptr) {
    return std::nullopt;
  }
  return escalate_from(*roster, query, *current);
}

ModelPtr Router::baseline_model() const {
  return state_->catalogue.find(state_->current_roster()->table().baseline);
}

RoutingTable Router::table() const { return state_->current_roster()->table(); }

void Router::set_table(RoutingTable table) {
  const std::lock_guard lock(state_->mutex);
  state_->rebuild(std::move(table));
}

ModelPtr Router::model_for(Task task, Tier tier, const Query& query) const {
  return model_of_tier(*state_->current_roster(), query, task, tier);
}

std::vector<Prospect> Router::prospects(Task task, double difficulty, const Query& query) const {
  const auto roster = state_->current_roster();
  Constraints constraints(query, *roster);
  const Ranking ranking(*roster, query, {.task = task, .confidence = 1, .difficulty = difficulty});
  std::vector<Prospect> prospects;
  for (const auto& [way, estimate] : ranking.order(constraints)) {
    if (!constraints.check(*way)) {
      prospects.push_back({.model = way->model->id,
                           .effort = std::string(estimate.effort),
                           .evidence = describe_evidence(estimate, way->original->prior),
                           .quality = 1 - estimate.failure,
                           .outside_quality = 1 - estimate.outside_failure,
                           .cost = estimate.cost,
                           .judged = estimate.judged,
                           .answers = estimate.answers});
    }
  }
  return prospects;
}

std::string Router::counted_as(const std::string& model_id) const {
  const auto roster = state_->current_roster();
  const Candidate* candidate = roster->find(model_id);
  return candidate == nullptr ? model_id : candidate->original->model->id;
}

}  // namespace sandgate::router
