// A team whose first choice for a task is in truth poor, and later recovers. Every answer is rated.
#pragma once

#include <algorithm>
#include <deque>
#include <random>

#include "router/router.h"

namespace sandgate::test {

class RoutingSimulation {
 public:
  static constexpr int kRequestsPerDay = 100;
  static constexpr int kGiveUpAfter = 5000;
  static constexpr double kFailuresWhilePoor = 0.5;

  RoutingSimulation(const router::Router& router, unsigned seed) : router_(router), random_(seed) {
    favourite_ = decide(std::nullopt).model->id;
  }

  // Each gives the requests until 15 of the last 20 went that way, or kGiveUpAfter.
  int until_traffic_leaves() { return run_until(/*is_poor=*/true, /*wants_favourite=*/false); }
  int until_traffic_returns() { return run_until(/*is_poor=*/false, /*wants_favourite=*/true); }

 private:
  static constexpr std::size_t kWindow = 20;
  static constexpr int kMajority = 15;

  router::Decision decide(std::optional<double> lot) {
    return router_
        .choose(
            {.user_turns = {"Load orders.csv and plot the mean price per category."},
             .experience = &experience_,
             .now = now_,
             .lot = lot,
             .provider_configured = [](const std::string& name) { return name != "openrouter"; }})
        .value();
  }

  // The other models, and the favourite once it has recovered, are as good as the evidence says.
  bool went_to_favourite(bool is_poor) {
    now_ += kDay / kRequestsPerDay;
    const router::Decision decision = decide(draw());
    const router::Terms& terms = decision.terms.front();
    const bool is_favourite = terms.model == favourite_;
    const double failures = is_favourite && is_poor ? kFailuresWhilePoor : terms.expected_failure;
    router::Tally& tally = experience_.tallies.at(index_of(decision.task))[terms.counted_as];
    tally.fade_to(now_);
    tally.add_answer(false, 0);
    tally.add(
        {.weight = 1, .bad = draw() < failures ? 1.0 : 0.0, .expected = terms.expected_failure});
    return is_favourite;
  }

  int run_until(bool is_poor, bool wants_favourite) {
    std::deque<bool> latest;
    int requests = 0;
    while (requests < kGiveUpAfter && std::ranges::count(latest, wants_favourite) < kMajority) {
      latest.push_back(went_to_favourite(is_poor));
      if (latest.size() > kWindow) {
        latest.pop_front();
      }
      ++requests;
    }
    return requests;
  }

  double draw() { return static_cast<double>(random_()) / (1.0 + std::mt19937::max()); }

  const router::Router& router_;
  std::mt19937 random_;
  router::Experience experience_;
  UnixMillis now_ = 0;
  std::string favourite_;
};

}  // namespace sandgate::test
