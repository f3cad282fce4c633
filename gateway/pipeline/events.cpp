#include "gateway/pipeline/events.h"

namespace sandgate::pipeline {

std::string_view name_of(LoopLimit limit) {
  switch (limit) {
    case LoopLimit::kRounds:
      return "rounds";
    case LoopLimit::kCost:
      return "cost";
    case LoopLimit::kNone:
      break;
  }
  return "";
}

Json to_json(const RouteInfo& route) {
  const bool was_routed = !route.task.empty();
  return Json::object({{"model", route.model},
                       {"task", was_routed ? Json(route.task) : Json()},
                       {"difficulty", was_routed ? Json(route.difficulty) : Json()},
                       {"effort", route.effort.empty() ? Json() : Json(route.effort)},
                       {"reason", route.reason},
                       {"fallbacks", Json::strings(route.fallbacks)}});
}

Json to_json(const ExecutionFinished& execution) {
  Json json = execution::to_json(execution.result);
  json.set("id", execution.call.id);
  json.set("language", execution.call.language);
  json.set("code", execution.call.code);
  json.set("packages", Json::strings(execution.call.packages));
  return json;
}

Json extension_json(const Outcome& outcome) {
  Json executions = Json::array();
  for (const ExecutionFinished& execution : outcome.executions) {
    executions.push(to_json(execution));
  }
  Json files = Json::array();
  for (const execution::FileInfo& file : outcome.files) {
    files.push(execution::to_json(file));
  }
  Json json = Json::object({{"route", to_json(outcome.route)},
                            {"executions", std::move(executions)},
                            {"files", std::move(files)}});
  for (const RemoteCall& call : outcome.remote_calls) {
    json.slot("mcp_calls")
        .push(Json::object({{"server_label", call.tool.server},
                            {"name", call.tool.name},
                            {"arguments", call.arguments},
                            {"output", call.output},
                            {"is_error", call.is_error}}));
  }
  if (outcome.limit_reached != LoopLimit::kNone) {
    json.set("limit_reached", name_of(outcome.limit_reached));
  }
  if (outcome.cost_is_estimate) {
    json.set("cost_is_estimate", true);
  }
  return json;
}

}  // namespace sandgate::pipeline
