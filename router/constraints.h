// The hard constraints of one request, and what to tell the client when no model meets them.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "router/roster.h"
#include "router/router.h"

namespace sandgate::router {

// In the order in which they are checked. Those that waiting or paying can mend come last, so that
// they are blamed only when a model meets all the others.
enum class Constraint : std::uint8_t {
  kConfigured,
  kAllowed,
  kNotExcluded,
  kVision,
  kPdf,
  kTools,
  kStructuredOutput,
  kOptions,
  kContext,
  kHealthy,
  kAffordable,
};

// Such as "is over budget", to follow a model's id.
std::string_view describe(Constraint failed);

class Constraints {
 public:
  // Both must outlive it.
  Constraints(const Query& query, const Roster& roster);

  // The first constraint that the candidate fails, if any.
  std::optional<Constraint> check(const Candidate& candidate);
  bool is_configured(const Candidate& candidate);
  // Blames the constraint that stopped the candidates that got furthest.
  [[nodiscard]] Failure nothing_fits() const;

 private:
  std::optional<Constraint> first_failed(const Candidate& candidate);

  const Query& query_;
  std::vector<std::optional<bool>> configured_;  // By provider, once it has been asked.
  Constraint furthest_ = Constraint::kConfigured;
  std::int64_t largest_context_ = 0;  // Of those that were too small.
  Error option_refusal_;              // The last.
};

}  // namespace sandgate::router
