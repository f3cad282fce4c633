#include "router/evidence/efforts.h"

#include <algorithm>
#include <array>

namespace sandgate::router {

Effort effort_named(std::string_view name) {
  constexpr std::array<std::string_view, 6> kNames = {"minimal", "low",   "medium",
                                                      "high",    "xhigh", "max"};
  const auto* found = std::ranges::find(kNames, name);
  return found == kNames.end() ? Effort::kHigh : static_cast<Effort>(found - kNames.begin());
}

Effort most_useful_effort(Task task, double difficulty, int further_steps) {
  constexpr std::array kNextEffortFrom = {0.35, 0.65, 0.9};
  auto steps = static_cast<int>(
      std::ranges::count_if(kNextEffortFrom, [=](double from) { return difficulty >= from; }));
  // Some hard maths gets a low difficulty, since both of the models behind that score failed it.
  steps += task == Task::kReasoning ? 1 : 0;
  steps = task == Task::kSimple ? 0 : steps;
  return std::min(static_cast<Effort>(static_cast<int>(Effort::kLow) + steps + further_steps),
                  Effort::kExtraHigh);
}

Effort most_effort_within(std::int64_t output_tokens) {
  constexpr std::array kNextEffortFrom = {2000, 4000, 8000, 16'000};
  return static_cast<Effort>(std::ranges::count_if(
      kNextEffortFrom, [=](int from) { return output_tokens == 0 || output_tokens >= from; }));
}

bool takes_effort(const Model& model) {
  return model.quirks.thinks_by_default && !model.quirks.efforts.empty() &&
         !(model.provider == "openrouter" && model.family == "claude");
}

std::string_view effort_up_to(const Model& model, Effort most) {
  std::string_view chosen;
  for (const std::string& effort : model.quirks.efforts) {
    if (effort != "none" && (chosen.empty() || effort_named(effort) <= most)) {
      chosen = effort;
    }
  }
  return takes_effort(model) ? chosen : "";
}

}  // namespace sandgate::router
