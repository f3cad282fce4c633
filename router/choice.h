// The making of one decision, by the evidence or by the routing table.
#pragma once

#include "router/roster.h"
#include "router/router.h"

namespace sandgate::router {

// Router has the descriptions of these three.
Result<Decision> choose_from(const Roster& roster, const Query& query);
std::optional<Decision> escalate_from(const Roster& roster, const Query& query,
                                      const Candidate& current);
ModelPtr model_of_tier(const Roster& roster, const Query& query, Task task, Tier tier);

}  // namespace sandgate::router
