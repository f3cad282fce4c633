#include "gateway/admin/routing/trial.h"

namespace sandgate::routing {
namespace {

constexpr std::size_t kBytesPerToken = 4;

Result<router::Needs> parse_needs(const std::vector<std::string>& names) {
  router::Needs needs;
  for (const std::string& name : names) {
    if (name == "vision") {
      needs.vision = true;
    } else if (name == "pdf") {
      needs.pdf = true;
    } else if (name == "tools") {
      needs.tools = true;
    } else if (name == "structured_output") {
      needs.structured_output = true;
    } else {
      return invalid_field("needs", "may hold only vision, pdf, tools and structured_output");
    }
  }
  return needs;
}

}  // namespace

Result<router::Query> to_query(const Trial& trial) {
  const std::optional<router::Mode> mode = router::parse_mode(trial.model);
  if (!mode) {
    return invalid_field("model", "must be auto, auto-cheap or auto-best");
  }
  router::Query query{.mode = *mode, .system = trial.system};
  TRY(query.needs, parse_needs(trial.needs));
  std::size_t bytes = trial.system.size();
  for (const std::string& turn : trial.turns) {
    query.user_turns.emplace_back(turn);
    bytes += turn.size();
  }
  query.needs.input_tokens = static_cast<std::int64_t>(bytes / kBytesPerToken);
  return query;
}

Json to_json(const router::Decision& decision) {
  const std::string& effort = decision.terms.front().effort;
  Json fallbacks = Json::array();
  for (const router::ModelPtr& model : decision.fallbacks) {
    fallbacks.push(model->id);
  }
  return Json::object({{"task", router::task_name(decision.task)},
                       {"confidence", decision.confidence},
                       {"difficulty", decision.difficulty},
                       {"model", decision.model->id},
                       {"effort", effort.empty() ? Json() : Json(effort)},
                       {"fallbacks", std::move(fallbacks)},
                       {"reason", decision.reason}});
}

}  // namespace sandgate::routing
