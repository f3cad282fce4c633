// What the gateway reports of a request that `auto` routed.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/pricing.h"
#include "router/task.h"

namespace sandgate::router {

// One model's part in a request.
struct ModelResult {
  std::string model;  // Terms::counted_as.
  double expected_failure = 0;
  int runs = 0;  // Of its code.
  int failed_runs = 0;
  bool is_faulty = false;  // It refused, broke a tool call or missed its schema.
  double lateness = 0;
  NanoCredits cost = 0;
  NanoCredits baseline_cost = 0;
};

struct RoutedRequest {
  std::string id;
  std::string account_id;
  Task task = Task::kSimple;
  std::vector<ModelResult> results;  // The last is the one that a rating is about.
};

enum class Verdict : std::uint8_t { kGood, kBad, kAskedAgain };

}  // namespace sandgate::router
