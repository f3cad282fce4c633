#include "router/choice.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "router/ranking.h"

namespace sandgate::router {
namespace {

// The length of a reply, for weighing a warm cache against another model's prices.
constexpr double kTypicalOutputTokens = 500;
// After code has failed several times, another failure counts this many times as much, and only a
// model with clearly fewer failures is worth the move.
constexpr double kUrgencyAfterFailures = 10;
constexpr double kFailuresOfAStrongerModel = 0.9;
// The public results are for models that think, which a smaller cap on the output has no room for.
constexpr std::int64_t kLeastTokensToThinkIn = 1000;

using Candidates = std::vector<const Candidate*>;

Tier shifted(Tier tier, std::int64_t steps) {
  return static_cast<Tier>(std::clamp<std::int64_t>(static_cast<std::int64_t>(tier) + steps, 0,
                                                    static_cast<std::int64_t>(Tier::kTop)));
}

Tier tier_for(double difficulty, const TaskRule& rule) {
  const auto passes = [difficulty](double limit) { return limit == 0 || difficulty > limit; };
  if (passes(rule.strong_above)) {
    return Tier::kStrong;
  }
  return passes(rule.standard_above) ? Tier::kStandard : Tier::kLight;
}

// The wanted tier, those above it, and only then those below.
Candidates nearest_first(const Lineup& lineup, Tier wanted) {
  const auto first = static_cast<std::size_t>(wanted);
  Candidates order;
  for (std::size_t step = 0; step < kTierCount; ++step) {
    const Candidates& tier =
        lineup.at(first + step < kTierCount ? first + step : kTierCount - 1 - step);
    order.insert(order.end(), tier.begin(), tier.end());
  }
  return order;
}

double cost_of_turn(const Model& model, std::int64_t input_tokens, std::int64_t warm_tokens) {
  const Rates& rates = model.price.rates;
  const auto warm = static_cast<double>(std::min(warm_tokens, input_tokens));
  const double cold = static_cast<double>(input_tokens) - warm;
  return (warm * static_cast<double>(rates.cache_read)) +
         (cold * static_cast<double>(rates.input)) +
         (kTypicalOutputTokens * static_cast<double>(rates.output));
}

double hundredths(double value) { return std::round(value * 100) / 100; }

// The making of one decision. Each step that changes the outcome adds to the reason.
class Choice {
 public:
  Choice(const Roster& roster, const Query& query)
      : table_(roster.table()),
        roster_(roster),
        query_(query),
        assessment_(assess(query)),
        constraints_(query, roster),
        ranking_(std::in_place, roster, query, assessment_),
        reason_(fmt::format("{}{}, difficulty {:.2f}", task_name(assessment_.task),
                            assessment_.remark, hundredths(assessment_.difficulty))) {
    if (query.mode != Mode::kAuto) {
      note(kModeNames.at(static_cast<std::size_t>(query.mode)));
    }
  }

  Result<Decision> choose() {
    if (std::optional<Decision> decision = has_evidence() ? choose_by_evidence() : std::nullopt) {
      return std::move(*decision);
    }
    const Tier wanted = wanted_tier();
    const Lineup& named = lineup();
    const Candidates order = shortlist(named, wanted);
    const Candidate* best = order.empty() ? nullptr : order.front();
    if (const Candidate* kept = model_to_keep(best, wanted)) {
      return decide(*kept, order);
    }
    if (best == nullptr) {
      return constraints_.nothing_fits();
    }
    explain(*best, wanted, named.at(static_cast<std::size_t>(wanted)));
    return decide(*best, order);
  }

  // In order of preference, from the first candidate that fits. Empty if none does.
  Candidates shortlist(const Lineup& named, Tier wanted) {
    Candidates order = from_first_fit(nearest_first(named, wanted));
    if (order.empty() && table_.use_other_models) {
      order = from_first_fit(nearest_first(roster_.everyone(), wanted));
    }
    return order;
  }

  std::optional<Decision> escalate(const Candidate& current) {
    Candidates order = has_evidence() ? stronger_by_evidence(current) : stronger_by_tier(current);
    if (order.empty() && !current.original->has_evidence()) {
      order = stronger_by_tier(current);
    }
    if (order.empty()) {
      return std::nullopt;
    }
    note(fmt::format("moved up from {} because its code kept failing", current.model->id));
    return decide(*order.front(), order);
  }

 private:
  void note(std::string_view remark) { reason_.append("; ").append(remark); }

  // The public results say nothing of images, PDFs or very long prompts.
  [[nodiscard]] bool has_evidence() const {
    const Needs& needs = query_.needs;
    return table_.weighs_evidence(assessment_.task) && !needs.vision && !needs.pdf &&
           needs.input_tokens <= table_.long_context_tokens &&
           (needs.output_tokens == 0 || needs.output_tokens >= kLeastTokensToThinkIn);
  }

  static Candidates ways_to(const std::vector<Ranked>& ranked) {
    Candidates order;
    for (const Ranked& each : ranked) {
      order.insert(order.end(), each.way->original->ways.begin(), each.way->original->ways.end());
    }
    return order;
  }

  // Nothing if no model that there is evidence of fits.
  std::optional<Decision> choose_by_evidence() {
    const std::vector<Ranked> ranked = ranking_->order(constraints_);
    const Candidates order = from_first_fit(ways_to(ranked));
    if (order.empty()) {
      return std::nullopt;
    }
    is_by_evidence_ = true;
    if (const Candidate* kept = query_.in_tool_loop ? model_to_keep(nullptr, {}) : nullptr) {
      return decide(*kept, order);
    }
    const Candidate* best = order.front();
    const Ranked& first = ranked.front();
    if (const auto failed = first.way == best ? std::nullopt : constraints_.check(*first.way)) {
      note(fmt::format("{} {}", first.way->model->id, describe(*failed)));
    }
    const Ranked& chosen = *std::ranges::find(
        ranked, best->original, [](const Ranked& each) { return each.way->original; });
    if (const Ranked* other = ranking_->to_explore(ranked, chosen, constraints_)) {
      note(fmt::format("exploring, in place of {}", best->model->id));
      best = other->way;
    } else if (is_warm(*best)) {
      note(fmt::format("stays on its model, which has {} tokens cached", query_.warm_tokens));
    }
    return decide(*best, order);
  }

  Candidates stronger_by_evidence(const Candidate& current) {
    ranking_.emplace(roster_, query_, assessment_, kUrgencyAfterFailures);
    const double most_failure = kFailuresOfAStrongerModel * ranking_->weigh(current).failure;
    std::vector<Ranked> ranked = ranking_->order(constraints_);
    std::erase_if(ranked, [&](const Ranked& each) { return each.estimate.failure > most_failure; });
    Candidates order = from_first_fit(ways_to(ranked));
    is_by_evidence_ = !order.empty();
    return order;
  }

  Candidates stronger_by_tier(const Candidate& current) {
    const Candidates order = from_first_fit(stronger_in(lineup(), current));
    return order.empty() && table_.use_other_models
               ? from_first_fit(stronger_in(roster_.everyone(), current))
               : order;
  }

  [[nodiscard]] bool is_warm(const Candidate& candidate) const {
    return candidate.model->id == query_.previous_model &&
           query_.warm_tokens >= table_.warm_cache_tokens;
  }

  Tier wanted_tier() {
    Tier tier = tier_for(assessment_.difficulty, table_.rule(assessment_.task));
    if (query_.mode != Mode::kAuto) {
      tier = shifted(tier, query_.mode == Mode::kCheap ? -table_.cheap_shift : table_.best_shift);
    }
    if (tier == Tier::kLight && assessment_.confidence < table_.unsure_below) {
      note("unsure of the task, so not the light tier");
      return Tier::kStandard;
    }
    return tier;
  }

  const Lineup& lineup() {
    if (query_.needs.vision || query_.needs.pdf) {
      note(query_.needs.pdf ? "has a PDF" : "has an image");
      return roster_.for_media();
    }
    if (query_.needs.input_tokens > table_.long_context_tokens) {
      note("very long context");
      return roster_.for_long_context();
    }
    return roster_.for_task(assessment_.task);
  }

  Candidates from_first_fit(Candidates order) {
    const auto fits = [this](const Candidate* candidate) {
      return !constraints_.check(*candidate);
    };
    order.erase(order.begin(), std::find_if(order.begin(), order.end(), fits));
    return order;
  }

  static Candidates stronger_in(const Lineup& lineup, const Candidate& current) {
    Candidates own_family;
    Candidates others;
    for (auto tier = static_cast<std::size_t>(current.tier) + 1; tier < kTierCount; ++tier) {
      for (const Candidate* candidate : lineup.at(tier)) {
        (candidate->family == current.family ? own_family : others).push_back(candidate);
      }
    }
    own_family.insert(own_family.end(), others.begin(), others.end());
    return own_family;
  }

  [[nodiscard]] bool cache_pays(const Candidate& previous, const Candidate& other) const {
    const std::int64_t input = query_.needs.input_tokens;
    return query_.warm_tokens >= table_.warm_cache_tokens &&
           cost_of_turn(*previous.model, input, query_.warm_tokens) <=
               cost_of_turn(*other.model, input, 0);
  }

  // The model that answered last, if the conversation should stay on it.
  const Candidate* model_to_keep(const Candidate* best, Tier wanted) {
    const Candidate* previous = roster_.find(query_.previous_model);
    if (previous == nullptr) {
      return nullptr;
    }
    const bool is_better_warm = best != nullptr && best != previous &&
                                previous->tier >= std::min(wanted, best->tier) &&
                                cache_pays(*previous, *best);
    if (!query_.in_tool_loop && !is_better_warm) {
      return nullptr;
    }
    if (const auto failed = constraints_.check(*previous)) {
      note(fmt::format("left {}, which {}", previous->model->id, describe(*failed)));
      return nullptr;
    }
    note(query_.in_tool_loop
             ? "stays on the model of its tool loop"
             : fmt::format("stays on its model, which has {} tokens cached", query_.warm_tokens));
    return previous;
  }

  void explain(const Candidate& chosen, Tier wanted, const Candidates& of_wanted_tier) {
    const bool is_as_wanted =
        std::find(of_wanted_tier.begin(), of_wanted_tier.end(), &chosen) != of_wanted_tier.end();
    note(chosen.family.empty()
             ? "no model in the routing table fits"
             : fmt::format("{} tier of {}", tier_name(is_as_wanted ? wanted : chosen.tier),
                           chosen.family));
    // A provider without a key is passed over on every request, which is not worth a remark.
    for (const Candidate* candidate : of_wanted_tier) {
      const auto failed = candidate == &chosen ? std::nullopt : constraints_.check(*candidate);
      if (failed != Constraint::kConfigured) {
        if (failed) {
          note(fmt::format("{} {}", candidate->model->id, describe(*failed)));
        }
        return;
      }
    }
  }

  // What fails is mostly a whole provider, so each gets one place before any gets a second.
  Candidates with_fallbacks(const Candidate& chosen, const Candidates& order) {
    Candidates taken = {&chosen};
    for (const bool wants_new_provider : {true, false}) {
      for (const Candidate* candidate : order) {
        if (taken.size() > static_cast<std::size_t>(table_.fallbacks)) {
          return taken;
        }
        const auto repeats = [&](const Candidate* other) {
          return wants_new_provider ? other->provider == candidate->provider : other == candidate;
        };
        if (std::none_of(taken.begin(), taken.end(), repeats) && !constraints_.check(*candidate)) {
          taken.push_back(candidate);
        }
      }
    }
    return taken;
  }

  // Another effort would break the reasoning of a tool loop. It also voids the provider's cache,
  // which only a harder turn or a tighter cap is worth.
  [[nodiscard]] std::string_view effort_for(const Candidate& candidate,
                                            const Estimate& estimate) const {
    if (!query_.may_set_effort) {
      return {};
    }
    const std::string_view previous = query_.previous_effort;
    if (query_.in_tool_loop && candidate.model->id == query_.previous_model) {
      return previous;
    }
    const std::string_view fresh = is_by_evidence_ ? estimate.effort : "";
    const bool must_change =
        !fresh.empty() && (effort_named(fresh) > effort_named(previous) ||
                           effort_named(previous) > most_effort_within(query_.needs.output_tokens));
    return is_warm(candidate) && !must_change ? previous : fresh;
  }

  Decision decide(const Candidate& chosen, const Candidates& order) {
    Decision decision{.task = assessment_.task,
                      .confidence = hundredths(assessment_.confidence),
                      .difficulty = hundredths(assessment_.difficulty),
                      .model = chosen.model};
    for (const Candidate* candidate : with_fallbacks(chosen, order)) {
      const Estimate estimate = ranking_->weigh(*candidate);
      decision.terms.push_back({.model = candidate->model->id,
                                .counted_as = candidate->original->model->id,
                                .effort = std::string(effort_for(*candidate, estimate)),
                                .expected_failure = estimate.outside_failure});
      if (candidate != &chosen) {
        decision.fallbacks.push_back(candidate->model);
      } else if (is_by_evidence_) {
        note(fmt::format("expected {:.0f}% good at ${:.4f}, by {}", 100 * (1 - estimate.failure),
                         estimate.cost, describe_evidence(estimate, chosen.original->prior)));
      }
    }
    decision.reason = std::move(reason_);
    return decision;
  }

  const RoutingTable& table_;
  const Roster& roster_;
  const Query& query_;
  Assessment assessment_;
  Constraints constraints_;
  std::optional<Ranking> ranking_;  // Always set. An escalation replaces it.
  std::string reason_;
  bool is_by_evidence_ = false;
};

}  // namespace

Result<Decision> choose_from(const Roster& roster, const Query& query) {
  return Choice(roster, query).choose();
}

std::optional<Decision> escalate_from(const Roster& roster, const Query& query,
                                      const Candidate& current) {
  return Choice(roster, query).escalate(current);
}

ModelPtr model_of_tier(const Roster& roster, const Query& query, Task task, Tier tier) {
  const Candidates order = Choice(roster, query).shortlist(roster.for_task(task), tier);
  return order.empty() ? nullptr : order.front()->model;
}

}  // namespace sandgate::router
