// The models in the order of the evidence, for one request.
#pragma once

#include <vector>

#include "router/assessment.h"
#include "router/constraints.h"
#include "router/evidence/scales.h"

namespace sandgate::router {

struct Ranked {
  const Candidate* way = nullptr;  // The first to the model whose provider is configured.
  Estimate estimate;
};

class Ranking {
 public:
  // The roster and the query must outlive it. `urgency` multiplies the cost of a failure.
  Ranking(const Roster& roster, const Query& query, const Assessment& assessment,
          double urgency = 1);

  [[nodiscard]] Estimate weigh(const Candidate& candidate) const;
  // The least loss first. Only configured providers are asked for, and no other constraint.
  [[nodiscard]] std::vector<Ranked> order(Constraints& constraints) const;
  // Another model to try for this request in place of `chosen`, if its lot has come up.
  [[nodiscard]] const Ranked* to_explore(const std::vector<Ranked>& order, const Ranked& chosen,
                                         Constraints& constraints) const;

 private:
  [[nodiscard]] bool is_contender(const Candidate& original) const;

  const Roster& roster_;
  const Query& query_;
  Task task_;
  Scales scales_;
};

}  // namespace sandgate::router
