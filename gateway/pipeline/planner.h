// Decides which models may answer a request, and in which order.
#pragma once

#include "credits/billing.h"
#include "gateway/pipeline/allowed_models.h"
#include "gateway/pipeline/context.h"
#include "gateway/pipeline/events.h"
#include "gateway/pipeline/paid_call.h"
#include "gateway/pipeline/prompt_size.h"
#include "gateway/pipeline/turn_store.h"
#include "router/learning/learning.h"
#include "router/router.h"

namespace sandgate::pipeline {

struct Plan {
  // Gives the first place to the next model. False if there is none.
  bool fall_back();
  // The router's, for the model to call. Null for one that the client named.
  [[nodiscard]] const router::Terms* terms_of_first() const;

  std::vector<router::ModelPtr> models;  // The one to call, and then its fallbacks.
  RouteInfo route;
  std::vector<router::Terms> terms;
};

struct Situation {
  const chat::Request& request;
  const PromptSize& size;
  Spendable spendable;
  bool workspace_has_files = false;
  const std::optional<StoredTurn>& last_answer;
  // Set if `request` is only an outline. It gives the request that a model would get, or null if
  // the client's own is forwarded, and fails if neither can reach the model.
  std::function<Result<const chat::Request*>(const router::Model&)> translation_for;
  const std::vector<std::string>* typed_turns = nullptr;  // As in RunOptions.
  bool may_explore = false;
};

class Planner {
 public:
  Planner(const Context& context, const Caller& caller);

  Result<Plan> plan(const Situation& situation);
  // Nothing if the client named its model, or if there is no stronger one.
  std::optional<Plan> escalate(const Situation& situation, const router::Model& failing);
  // The model of this name, if it is of this kind and the key may use it.
  [[nodiscard]] Result<router::ModelPtr> named(std::string_view name, router::ModelKind kind) const;

 private:
  Result<Plan> plan_named(const Situation& situation) const;
  void add_clouds(const Situation& situation, Plan& plan) const;
  Status add_fallbacks(const Situation& situation, Plan& plan) const;
  router::Query query_for(const Situation& situation, router::Mode mode,
                          std::int64_t useful_output_tokens);
  void read_conversation(const Situation& situation, router::Query& query);
  bool can_afford(NanoCredits amount);

  const Context& context_;
  const Caller& caller_;
  router::IsConfigured is_configured_;
  AllowedModels allowed_;
  std::optional<credits::Affordable> credit_;  // Read when it is first needed.
  std::optional<Error> limit_in_way_;
  // These two back the views in a query.
  std::vector<std::string> joined_turns_;
  router::Knowledge knowledge_;
};

}  // namespace sandgate::pipeline
