#include "router/ranking.h"

#include <algorithm>

namespace sandgate::router {
namespace {

constexpr double kDifficultyWhenUnsure = 0.5;

// Exploring teaches nothing to an account whose answers nobody judges.
constexpr double kJudgedBeforeExploring = 5;
constexpr std::size_t kModelsExplored = 3;
constexpr double kMostCostOfExploring = 2;  // As a multiple of the chosen model's.

Job job_of(const RoutingTable& table, const Query& query, const Assessment& assessment,
           double urgency) {
  const bool is_unsure = assessment.confidence < table.unsure_below;
  Job job{
      .task = assessment.task,
      .difficulty = std::max(assessment.difficulty, is_unsure ? kDifficultyWhenUnsure : 0),
      .input_tokens = static_cast<double>(query.needs.input_tokens),
      .cost_of_failure = urgency * table.cost_of_failure.at(static_cast<std::size_t>(query.mode)),
      .experience = query.experience,
      .trials = query.trials,
      .now = query.now};
  if (query.may_set_effort) {
    const int further = (query.mode == Mode::kBest ? 1 : 0) + (urgency > 1 ? 1 : 0);
    job.most_effort = std::min(most_useful_effort(job.task, job.difficulty, further),
                               most_effort_within(query.needs.output_tokens));
  }
  return job;
}

}  // namespace

Ranking::Ranking(const Roster& roster, const Query& query, const Assessment& assessment,
                 double urgency)
    : roster_(roster),
      query_(query),
      task_(assessment.task),
      scales_(job_of(roster.table(), query, assessment, urgency)) {}

Estimate Ranking::weigh(const Candidate& candidate) const {
  const bool is_warm = candidate.model->id == query_.previous_model;
  return scales_.weigh({.model = *candidate.model,
                        .id = candidate.original->model->id,
                        .prior = candidate.original->prior,
                        .warm_tokens = is_warm ? static_cast<double>(query_.warm_tokens) : 0});
}

// A guess from the price alone is too little to send a request on.
bool Ranking::is_contender(const Candidate& original) const {
  const RoutingTable& table = roster_.table();
  if (!table.use_other_models) {
    return std::ranges::count(table.rule(task_).families, original.family) > 0;
  }
  return original.has_evidence() || !original.family.empty() ||
         (query_.trials != nullptr &&
          query_.trials->at(index_of(task_)).contains(original.model->id));
}

std::vector<Ranked> Ranking::order(Constraints& constraints) const {
  const auto is_configured = [&](const Candidate* way) { return constraints.is_configured(*way); };
  std::vector<Ranked> ranked;
  for (const Candidate* original : roster_.originals()) {
    const auto way = std::ranges::find_if(original->ways, is_configured);
    if (way != original->ways.end() && is_contender(*original)) {
      ranked.push_back({*way, weigh(**way)});
    }
  }
  std::ranges::stable_sort(ranked, {}, [](const Ranked& each) { return each.estimate.loss; });
  return ranked;
}

// The models are taken in the order that they would have without the account's results, so that
// one which has fallen out of favour is tried again.
const Ranked* Ranking::to_explore(const std::vector<Ranked>& order, const Ranked& chosen,
                                  Constraints& constraints) const {
  const double share = roster_.table().explore;
  if (!query_.lot || *query_.lot >= share || query_.mode == Mode::kBest ||
      scales_.judged() < kJudgedBeforeExploring || !query_.experience->preferences.explores) {
    return nullptr;
  }
  std::vector<const Ranked*> others;
  for (const Ranked& other : order) {
    if (&other != &chosen && other.estimate.cost <= kMostCostOfExploring * chosen.estimate.cost &&
        !constraints.check(*other.way)) {
      others.push_back(&other);
    }
  }
  std::ranges::stable_sort(others, {},
                           [](const Ranked* each) { return each->estimate.outside_loss; });
  const auto count = static_cast<double>(std::min(others.size(), kModelsExplored));
  return others.empty() ? nullptr : others[static_cast<std::size_t>(*query_.lot / share * count)];
}

}  // namespace sandgate::router
