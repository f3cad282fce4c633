// A prompt that an operator tries on the router, from the command line or the console. No key's
// limits and no balance apply.
#pragma once

#include <string>
#include <vector>

#include "common/json.h"
#include "router/router.h"

namespace sandgate::routing {

struct Trial {
  std::string model = "auto";
  std::string system;
  std::vector<std::string> turns;  // The user's, the oldest first.
  std::vector<std::string> needs;  // By their names in router::Needs.
};

// The query holds views of the trial, and no callbacks yet.
Result<router::Query> to_query(const Trial& trial);

// {task, confidence, difficulty, model, effort, fallbacks, reason}
Json to_json(const router::Decision& decision);

}  // namespace sandgate::routing
