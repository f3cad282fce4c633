// What is expected of a model before anyone here has used it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "router/evidence/evidence.h"
#include "router/families.h"
#include "router/routing_table.h"

namespace sandgate::router {

// From the surest to the least sure.
enum class Basis : std::uint8_t { kMeasured, kInherited, kGuessed };

struct Prior {
  Basis basis = Basis::kGuessed;
  std::string measured_model;  // Its own id, or its predecessor's.
  std::string effort;          // At which it was measured. Empty for the model's default.
  std::string origin;          // For people, such as "LiveBench 2026-06-25 at effort max".
  Ratings ratings;
};

class Priors {
 public:
  explicit Priors(const Evidence& evidence);

  // The model's own results, or else those of the newest older model of its line.
  [[nodiscard]] std::optional<Prior> of(const std::string& model_id) const;
  // On the cautious side: the light tier gets the ratings of one of the weakest models measured.
  [[nodiscard]] Prior guess(Tier tier) const;

 private:
  struct Measured {
    ModelName name;
    Prior prior;
  };

  [[nodiscard]] const Measured* find(const std::string& model_id) const;
  [[nodiscard]] const Measured* predecessor_of(const std::string& model_id) const;

  std::map<std::string, std::string> predecessors_;
  std::vector<Measured> measured_;
  std::array<std::vector<double>, kTaskCount> failures_;  // Of all runs, the lowest first.
};

}  // namespace sandgate::router
