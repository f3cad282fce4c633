// What this installation has seen of the models: counts only, which fade.
#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "common/clock.h"
#include "router/model.h"
#include "router/task.h"

namespace sandgate::router {

// What is known of one answer: a person's rating, or whether its code ran.
struct Judgement {
  double weight = 0;    // 1 for a rating, and less for a weaker sign. 0 if nothing is known.
  double bad = 0;       // From 0 to 1.
  double expected = 0;  // The chance of a bad answer, by the evidence from outside the account.
};

// One account's results with one model on one task.
struct Tally {
  static constexpr Millis kHalfLife = 7 * kDay;
  // Newer results push out those beyond these, so that a busy account notices a change soon.
  static constexpr double kMostJudged = 50;
  static constexpr double kMostAnswers = 200;

  // What is left of each count by then, from 0 to 1.
  [[nodiscard]] double left_at(UnixMillis now) const;
  void fade_to(UnixMillis now);

  void add_answer(bool is_faulty, double lateness);
  // Returns the mark that take_back() needs.
  double add(const Judgement& judgement);
  // Removes what is left of an earlier judgement.
  void take_back(const Judgement& judgement, double mark);

  double judged = 0;  // These three are sums over judgements, by their weights.
  double bad = 0;
  double expected = 0;
  double answers = 0;
  double faults = 0;  // Refusals, broken tool calls and answers that missed their schema.
  double late = 0;    // Slowness, as the number of bad answers that it is worth.
  double faded = 0;   // The logarithm of all that `judged` has ever been divided by.
  UnixMillis as_of = 0;
};

// From 0 to 1: how far an answer's time was beyond what its length explains.
double lateness_of(Millis duration, std::int64_t output_tokens);

template <typename Counts>
using ByTaskAndModel = std::array<std::map<std::string, Counts, std::less<>>, kTaskCount>;

struct Preferences {
  // Whether one of the excluded vendors makes the model, or serves it.
  [[nodiscard]] bool excludes(const Model& model) const;

  std::vector<std::string> excluded_vendors;
  bool explores = true;
};

// The names by which the model can be excluded: its provider, its maker and its family.
std::array<std::string_view, 3> vendors_of(const Model& model);

// One account's.
struct Experience {
  ByTaskAndModel<Tally> tallies;
  Preferences preferences;
};

// The sum of the operator's evaluations of one model on one task.
struct TrialCounts {
  double prompts = 0;
  double failed = 0;
  double hardness = 0;  // The sum of hardness_of() over the prompts.
};
using Trials = ByTaskAndModel<TrialCounts>;

// How likely a model is to fail a prompt, as a share of its failures on the public tests.
constexpr double hardness_of(double difficulty) { return 0.05 + (0.95 * difficulty); }

}  // namespace sandgate::router
