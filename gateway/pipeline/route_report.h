// Collects how the models of a routed request did, for the router to learn from.
#pragma once

#include <span>

#include "gateway/pipeline/planner.h"

namespace sandgate::pipeline {

// It takes no note of a model that the client named.
class RouteReport {
 public:
  explicit RouteReport(const Context& context) : context_(context) {}

  // These three are about the plan's first model.
  void add_call(const Plan& plan, const Receipt& receipt, Millis duration);
  void add_answer(const Plan& plan, const chat::Choice& answer);
  void add_runs(const Plan& plan, std::span<const ExecutionFinished> runs);

  void send(const Caller& caller, const std::string& request_id);

 private:
  router::ModelResult* result_of(const Plan& plan);

  const Context& context_;
  router::RoutedRequest request_;
};

}  // namespace sandgate::pipeline
