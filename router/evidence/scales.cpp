#include "router/evidence/scales.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace sandgate::router {
namespace {

// Dollars for a token at a middling model.
constexpr double kUsualInputPrice = 2e-6;
constexpr double kUsualOutputPrice = 10e-6;
constexpr double kDollarsPerRate = 1e-15;  // A rate is in nano-credits per million tokens.

// The median model's output with its reasoning, from the easiest prompt to the hardest.
constexpr double kLeastOutputTokens = 500;
constexpr double kMostOutputTokens = 4000;

// The public results are taken to hold down to the most effort that a prompt can use. Each step
// below that saves tokens and adds failures, the more so on hard prompts.
constexpr double kTokensAfterStep = 0.6;
constexpr double kFailuresAddedByStep = 0.4;
// For a model that was measured with its thinking on, and is asked with it off.
constexpr double kFailuresWithoutThinking = 1.5;

// How much it takes to move an estimate halfway, by Basis: this is its uncertainty.
constexpr std::array<double, 3> kBadAnswersOfPrior = {4, 2, 1};
constexpr std::array<double, 3> kTrialsOfPrior = {10, 5, 2};
constexpr double kAnswersWithoutFault = 20;
constexpr double kModelsJudgedAsExpected = 3;
constexpr double kMostFailure = 0.95;

const Rates& rates_for(const PriceCard& price, double input_tokens) {
  const Rates* rates = &price.rates;
  for (const PriceTier& tier : price.tiers) {
    rates = input_tokens > static_cast<double>(tier.above_input_tokens) ? &tier.rates : rates;
  }
  return *rates;
}

template <typename Counts>
const Counts* counts_of(const ByTaskAndModel<Counts>* all, Task task, const std::string& id) {
  if (all == nullptr) {
    return nullptr;
  }
  const auto& of_task = all->at(index_of(task));
  const auto found = of_task.find(id);
  return found == of_task.end() ? nullptr : &found->second;
}

}  // namespace

struct Scales::Record {
  double failure = 0;  // On hard prompts, by the public results and the operator's trials.
  double trials = 0;
  double factor = 1;  // By which the account's judgements multiply it.
  double faults = 0;  // The share of its answers to the account that were faulty or late.
  double judged = 0;
  double answers = 0;
};

// Some teams rate only what is bad. Without their strictness, every model that they had used would
// look worse than every one that they had not, and their traffic would drift to the dearest.
Scales::Scales(const Job& job)
    : job_(job),
      output_tokens_(std::lerp(kLeastOutputTokens, kMostOutputTokens, job.difficulty)),
      price_of_failure_(job.cost_of_failure * ((job.input_tokens * kUsualInputPrice) +
                                               (output_tokens_ * kUsualOutputPrice))) {
  if (job.experience == nullptr) {
    return;
  }
  double ratios = kModelsJudgedAsExpected;
  double models = kModelsJudgedAsExpected;
  for (const auto& [id, tally] : job.experience->tallies.at(index_of(job.task))) {
    const double left = tally.left_at(job.now);
    const double seen = (left * tally.expected) + kBadAnswersOfPrior.back();
    ratios += left * tally.bad / seen;
    models += left * tally.expected / seen;
    judged_ += left * tally.judged;
  }
  strictness_ = ratios / models;
}

Scales::Record Scales::record_of(const Contender& contender) const {
  const auto basis = static_cast<std::size_t>(contender.prior.basis);
  Record record{.failure = contender.prior.ratings.at(index_of(job_.task)).failure};
  if (const TrialCounts* trials = counts_of(job_.trials, job_.task, contender.id)) {
    const double known = kTrialsOfPrior.at(basis);
    record.failure = ((known * record.failure) + trials->failed) / (known + trials->hardness);
    record.trials = trials->prompts;
  }
  const auto* tallies = job_.experience != nullptr ? &job_.experience->tallies : nullptr;
  if (const Tally* tally = counts_of(tallies, job_.task, contender.id)) {
    const double left = tally->left_at(job_.now);
    const double known = kBadAnswersOfPrior.at(basis);
    record.judged = left * tally->judged;
    record.answers = left * tally->answers;
    const double expected = strictness_ * left * tally->expected;
    const double excess = (left * tally->bad) - expected;
    // What chance explains moves nothing, or traffic would wander between models that are alike.
    const double by_chance = std::sqrt(expected + 1);
    record.factor += (excess - std::clamp(excess, -by_chance, by_chance)) / (known + expected);
    record.faults = left * (tally->faults + tally->late) / (record.answers + kAnswersWithoutFault);
  }
  return record;
}

Estimate Scales::at_effort(const Contender& contender, const Record& record,
                           std::string_view effort, int steps_below) const {
  double output = output_tokens_ * contender.prior.ratings.at(index_of(job_.task)).verbosity;
  double failure = record.failure * hardness_of(job_.difficulty);
  for (int step = 0; step < steps_below; ++step) {
    output *= kTokensAfterStep;
    failure *= 1 + (kFailuresAddedByStep * hardness_of(job_.difficulty));
  }
  const Rates& rates = rates_for(contender.model.price, job_.input_tokens);
  const double warm = std::min(contender.warm_tokens, job_.input_tokens);
  const double cost =
      kDollarsPerRate * ((warm * static_cast<double>(rates.cache_read)) +
                         ((job_.input_tokens - warm) * static_cast<double>(rates.input)) +
                         (output * static_cast<double>(rates.output)));
  // A bad answer is asked for again, until one is good.
  const auto loss_at = [&](double chance) {
    return (cost + (chance * price_of_failure_)) / (1 - chance);
  };
  const double outside = std::min(failure, kMostFailure);
  const double own = std::min((failure * record.factor) + record.faults, kMostFailure);
  return {.effort = effort,
          .failure = own,
          .outside_failure = outside,
          .cost = cost,
          .loss = loss_at(own),
          .outside_loss = loss_at(outside),
          .trials = record.trials,
          .judged = record.judged,
          .answers = record.answers};
}

Estimate Scales::weigh(const Contender& contender) const {
  Record record = record_of(contender);
  const Model& model = contender.model;
  if (job_.most_effort && !contender.prior.effort.empty() && !model.quirks.thinks_by_default) {
    record.failure *= kFailuresWithoutThinking;
  }
  const std::string_view highest =
      job_.most_effort
          ? effort_up_to(model, std::min(*job_.most_effort, effort_named(contender.prior.effort)))
          : "";
  Estimate best = at_effort(contender, record, highest, 0);
  for (const std::string& lower : model.quirks.efforts) {
    const int steps =
        static_cast<int>(effort_named(highest)) - static_cast<int>(effort_named(lower));
    if (!highest.empty() && lower != "none" && steps > 0) {
      const Estimate estimate = at_effort(contender, record, lower, steps);
      best = estimate.loss < best.loss ? estimate : best;
    }
  }
  return best;
}

std::string describe_evidence(const Estimate& estimate, const Prior& prior) {
  std::string text = prior.origin;
  if (estimate.trials > 0) {
    text += fmt::format(", {:.0f} of the operator's prompts", estimate.trials);
  }
  if (std::round(estimate.answers) > 0) {
    text += fmt::format(" and this account's answers ({:.0f} seen, {:.0f} judged)",
                        estimate.answers, estimate.judged);
  }
  return text;
}

}  // namespace sandgate::router
