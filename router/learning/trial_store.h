// The results of the operator's own prompts, which are evidence for every account.
#pragma once

#include <string>
#include <vector>

#include "common/database.h"
#include "common/pricing.h"
#include "router/evidence/experience.h"

namespace sandgate::router {

struct TrialRow {
  std::string name;  // Of the evaluation.
  Task task = Task::kSimple;
  std::string model;
  TrialCounts counts;
  NanoCredits cost = 0;
  UnixMillis created_at = 0;
};

Result<std::vector<TrialRow>> read_trials(Database& database);
// Each replaces the row of the same name, task and model, so that no prompt counts twice.
Status save_trials(Database& database, const std::vector<TrialRow>& rows);
// False if there is no evaluation of this name.
Result<bool> forget_trials(Database& database, const std::string& name);

Trials sum_of(const std::vector<TrialRow>& rows);

}  // namespace sandgate::router
