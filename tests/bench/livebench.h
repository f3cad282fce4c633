// Routing policies on LiveBench. Each of its tests is answered by the model that a policy picks
// from the other tests alone, at the measured effort and the prices of the release.
#pragma once

#include <algorithm>
#include <functional>
#include <map>

#include "router/evidence/scales.h"

namespace sandgate::router {

struct Showing {
  double score = 0;  // The mean of the categories, as LiveBench has it.
  double cost = 0;
};

class LiveBench {
 public:
  // Gives the index of a run, for a task, from a source that lacks the test.
  using Policy = std::function<std::size_t(const EvidenceSource& others, Task task)>;

  [[nodiscard]] Showing of(const Policy& policy, bool with_agentic) const {
    std::map<std::string, std::vector<double>> scores;
    Showing showing;
    for (std::size_t at = 0; at < source_.tests.size(); ++at) {
      const PublicTest& test = source_.tests[at];
      if (with_agentic || test.category != "Agentic Coding") {
        const TestResult& result =
            source_.runs[policy(without(at), test.tasks.front())].results[at];
        scores[test.category].push_back(result.score);
        showing.cost += result.cost * test.questions;
      }
    }
    for (const auto& [category, of_category] : scores) {
      for (const double score : of_category) {
        showing.score += score / static_cast<double>(of_category.size() * scores.size());
      }
    }
    return showing;
  }

  static Policy always(std::size_t run) {
    return [run](const EvidenceSource&, Task) { return run; };
  }

  // The single model that has the most of `merit`, picked with hindsight.
  [[nodiscard]] Policy always_the(const std::function<double(const Showing&)>& merit) const {
    std::vector<double> merits;
    merits.reserve(source_.runs.size());
    for (std::size_t run = 0; run < source_.runs.size(); ++run) {
      merits.push_back(merit(of(always(run), true)));
    }
    return always(static_cast<std::size_t>(std::ranges::max_element(merits) - merits.begin()));
  }

  static Policy by_evidence(double cost_of_failure) {
    return [cost_of_failure](const EvidenceSource& others, Task task) {
      const Scales scales({.task = task, .difficulty = 1, .cost_of_failure = cost_of_failure});
      const std::vector<Ratings> ratings = rate_runs(others);
      std::vector<double> losses;
      for (std::size_t at = 0; at < ratings.size(); ++at) {
        const PublicRun& run = others.runs[at];
        const auto price = static_cast<NanoCredits>(run.output_price * kNanoPerCredit);
        losses.push_back(scales
                             .weigh({.model = {.price = {.rates = {.output = price}}},
                                     .id = run.name,
                                     .prior = {.basis = Basis::kMeasured, .ratings = ratings[at]}})
                             .loss);
      }
      return static_cast<std::size_t>(std::ranges::min_element(losses) - losses.begin());
    };
  }

  // The table's first choice in a tier, or the measured model whose results that one takes.
  static Policy by_table(Tier tier) {
    return [tier](const EvidenceSource& others, Task task) {
      static const RoutingTable table = builtin_routing_table();
      static const Priors priors(builtin_evidence());
      const Family& family = table.families.at(table.rule(task).families.front());
      const std::string model =
          priors.of(family.at(static_cast<std::size_t>(tier)).front()).value().measured_model;
      return static_cast<std::size_t>(std::ranges::find(others.runs, model, &PublicRun::model) -
                                      others.runs.begin());
    };
  }

 private:
  [[nodiscard]] EvidenceSource without(std::size_t test) const {
    EvidenceSource others = source_;
    const auto place = static_cast<std::ptrdiff_t>(test);
    others.tests.erase(others.tests.begin() + place);
    for (PublicRun& run : others.runs) {
      run.results.erase(run.results.begin() + place);
    }
    return others;
  }

  const EvidenceSource& source_ = builtin_evidence().sources.front();
};

}  // namespace sandgate::router
