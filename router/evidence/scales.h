// Weighs a model for one request: how likely its answer is to be good, and what it will cost.
#pragma once

#include <string>
#include <string_view>

#include "router/evidence/efforts.h"
#include "router/evidence/experience.h"
#include "router/evidence/priors.h"

namespace sandgate::router {

struct Job {
  Task task = Task::kSimple;
  double difficulty = 0;
  double input_tokens = 0;
  // What a bad answer costs beside its retry, as a multiple of this job's price at a middling
  // model.
  double cost_of_failure = 0;
  std::optional<Effort> most_effort;  // Nothing if the effort is not Sandgate's to choose.
  const Experience* experience = nullptr;
  const Trials* trials = nullptr;
  UnixMillis now = 0;
};

struct Contender {
  const Model& model;
  const std::string& id;  // Under which its results are counted, whichever provider serves it.
  const Prior& prior;
  double warm_tokens = 0;
};

struct Estimate {
  std::string_view effort;  // Of the model's row. Empty for its default.
  double failure = 0;
  double outside_failure = 0;  // Without the account's own results.
  double cost = 0;             // Of one answer, in dollars at list prices.
  double loss = 0;             // The expected cost of a good answer. The least wins.
  double outside_loss = 0;
  double trials = 0;
  double judged = 0;
  double answers = 0;
};

class Scales {
 public:
  explicit Scales(const Job& job);

  // At the model's best effort for the job.
  [[nodiscard]] Estimate weigh(const Contender& contender) const;
  // How many of the account's answers for this task have been judged, after fading.
  [[nodiscard]] double judged() const { return judged_; }

 private:
  struct Record;
  [[nodiscard]] Record record_of(const Contender& contender) const;
  [[nodiscard]] Estimate at_effort(const Contender& contender, const Record& record,
                                   std::string_view effort, int steps_below) const;

  Job job_;
  double output_tokens_;
  double price_of_failure_;
  double strictness_ = 1;
  double judged_ = 0;
};

// Such as "LiveBench 2026-06-25, 12 of the operator's prompts".
std::string describe_evidence(const Estimate& estimate, const Prior& prior);

}  // namespace sandgate::router
