#include "gateway/pipeline/planner.h"

#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "gateway/pipeline/code_tool.h"
#include "gateway/pipeline/demo.h"
#include "gateway/pipeline/history.h"
#include "gateway/pipeline/priced_options.h"
#include "gateway/providers/encoding/request_options.h"
#include "router/assessment.h"

namespace sandgate::pipeline {
namespace {

// With little credit, a cheaper model that can finish beats a better one that is cut off.
constexpr std::int64_t kUsefulOutputTokens = 2000;
constexpr Millis kCacheLifetime = 5 * kMinute;

Status check_capabilities(const router::Model& model, const Situation& situation) {
  const router::Capabilities& can = model.capabilities;
  std::string_view missing;
  if (situation.size.images > 0 && !can.vision) {
    missing = "images";
  } else if (situation.size.documents > 0 && !can.pdf) {
    missing = "PDF documents";
  } else if (situation.size.has_audio && !can.audio) {
    missing = "audio";
  } else if (!situation.request.tools.empty() && !can.tools) {
    missing = situation.request.code_interpreter ? "tools, which running code needs" : "tools";
  } else {
    return {};
  }
  return fail(Code::kInvalid, fmt::format("{} does not take {}", model.id, missing),
              router::kUnsupportedCapability);
}

enum class Service : std::uint8_t { kAny, kFull };  // The latter leaves out none of the tools.

Status check_service(const Context& context, const Situation& situation, const router::Model& model,
                     Service service) {
  TRY_OK(check_priced(situation.request, model));
  TRY(const chat::Request* sent,
      situation.translation_for ? situation.translation_for(model) : &situation.request);
  if (sent == nullptr) {
    return {};
  }
  const providers::Adapter* adapter = context.upstream.adapter_of(model);
  return service == Service::kFull && adapter != nullptr
             ? adapter->check_full_service(*sent, model)
             : context.upstream.check_options(*sent, model);
}

// It may leave out a tool only if the first model would, too.
bool can_stand_in(const Context& context, const Situation& situation, const router::Model& model,
                  const router::Model& first) {
  return check_capabilities(model, situation) &&
         (check_service(context, situation, model, Service::kFull) ||
          (!check_service(context, situation, first, Service::kFull) &&
           check_service(context, situation, model, Service::kAny)));
}

void list_models(Plan& plan) {
  plan.route.model = plan.models.front()->id;
  const router::Terms* terms = plan.terms_of_first();
  plan.route.effort = terms == nullptr ? "" : terms->effort;
  plan.route.fallbacks.clear();
  for (std::size_t i = 1; i < plan.models.size(); ++i) {
    plan.route.fallbacks.push_back(plan.models[i]->id);
  }
}

Plan plan_from(router::Decision decision) {
  Plan plan{.models = std::move(decision.fallbacks),
            .route = {.task = std::string(router::task_name(decision.task)),
                      .difficulty = decision.difficulty,
                      .reason = std::move(decision.reason)},
            .terms = std::move(decision.terms)};
  plan.models.insert(plan.models.begin(), std::move(decision.model));
  list_models(plan);
  return plan;
}

// An effort turns some models' thinking on, which they refuse beside a forced call or a prefill.
bool leaves_effort_open(const chat::Request& request) {
  return request.reasoning.is_left_open() && !providers::forces_tool(request) &&
         (request.messages.empty() || request.messages.back().role != chat::Role::kAssistant);
}

bool is_from_coding_agent(const chat::Request& request) {
  return !request.code_interpreter &&
         std::ranges::any_of(request.tools, [](const chat::Tool& tool) {
           return router::is_coding_tool(tool.name);
         });
}

double draw_lot() {
  thread_local std::mt19937 random(std::random_device{}());
  return std::uniform_real_distribution<double>()(random);
}

}  // namespace

const router::Terms* Plan::terms_of_first() const {
  const auto found = std::ranges::find(terms, models.front()->id, &router::Terms::model);
  return found == terms.end() ? nullptr : &*found;
}

bool Plan::fall_back() {
  if (models.size() < 2) {
    return false;
  }
  route.reason += fmt::format("; {} failed, so {} stood in", models[0]->id, models[1]->id);
  models.erase(models.begin());
  list_models(*this);
  return true;
}

Planner::Planner(const Context& context, const Caller& caller)
    : context_(context),
      caller_(caller),
      is_configured_([&upstream = context.upstream](std::string_view provider) {
        return upstream.is_configured(provider);
      }),
      allowed_(caller.allowed_models, context.catalogue, is_configured_) {}

Result<Plan> Planner::plan(const Situation& situation) {
  const std::optional<router::Mode> mode = router::parse_mode(situation.request.model);
  if (!mode) {
    return plan_named(situation);
  }
  const router::Router& router = context_.router;
  const auto choose = [&](const router::Query& query) {
    // A model that would leave out a tool serves only when no other can.
    router::Query exacting = query;
    exacting.check_options = [&](const router::Model& model) {
      return check_service(context_, situation, model, Service::kFull);
    };
    Result<router::Decision> chosen = router.choose(exacting);
    return chosen ? chosen : router.choose(query);
  };
  Result<router::Decision> decision = choose(query_for(situation, *mode, kUsefulOutputTokens));
  if (!decision && decision.error().code == Code::kNoCredit) {
    decision = choose(query_for(situation, *mode, context_.settings.min_output_tokens));
  }
  // The router knows that money is short, but not whose.
  if (!decision && decision.error().code == Code::kNoCredit && limit_in_way_ &&
      limit_in_way_->reason != decision.error().reason) {
    limit_in_way_->message.insert(0, "No model can be paid for. ");
    return Failure(*limit_in_way_);
  }
  TRY_OK(decision);
  Plan plan = plan_from(std::move(*decision));
  TRY_OK(check_capabilities(*plan.models.front(), situation));
  TRY_OK(add_fallbacks(situation, plan));
  return plan;
}

std::optional<Plan> Planner::escalate(const Situation& situation, const router::Model& failing) {
  const std::optional<router::Mode> mode = router::parse_mode(situation.request.model);
  if (!mode) {
    return std::nullopt;
  }
  credit_.reset();
  router::Query query = query_for(situation, *mode, kUsefulOutputTokens);
  query.previous_model = {};  // That is of the answer before this one.
  query.check_options = [&](const router::Model& model) {
    return check_service(context_, situation, model, Service::kFull);
  };
  std::optional<router::Decision> decision = context_.router.stronger_than(failing, query);
  return decision ? std::optional(plan_from(std::move(*decision))) : std::nullopt;
}

Result<router::ModelPtr> Planner::named(std::string_view name, router::ModelKind kind) const {
  router::ModelPtr model = demo_model();
  if (name != kDemoModel) {
    TRY(model, context_.catalogue.resolve(name, is_configured_));
  }
  if (model->kind != kind) {
    return invalid_field("model", fmt::format("names {}, whose kind is {} and not {}", model->id,
                                              router::name_of(model->kind), router::name_of(kind)));
  }
  if (!allowed_.contains(model->id)) {
    return fail(Code::kForbidden, fmt::format("This key may not use {}", model->id),
                "model_not_allowed");
  }
  return model;
}

Result<Plan> Planner::plan_named(const Situation& situation) const {
  TRY(router::ModelPtr model, named(situation.request.model, router::ModelKind::kChat));
  TRY_OK(check_capabilities(*model, situation));
  Plan plan{.models = {std::move(model)}, .route = {.reason = "named in the request"}};
  TRY_OK(add_fallbacks(situation, plan));
  add_clouds(situation, plan);
  return plan;
}

// The same model at a cloud comes before any other model.
void Planner::add_clouds(const Situation& situation, Plan& plan) const {
  const chat::Request& request = situation.request;
  std::ptrdiff_t place = 1;
  for (router::ModelPtr& other :
       context_.catalogue.at_clouds(request.model, *plan.models.front(), is_configured_)) {
    const bool loses_a_tool = (request.hosted.web_search && !other->capabilities.web_search) ||
                              (request.hosted.web_fetch && !other->capabilities.web_fetch);
    if (allowed_.contains(other->id) && !loses_a_tool) {
      std::erase(plan.models, other);
      plan.models.insert(plan.models.begin() + place++, std::move(other));
    }
  }
  list_models(plan);
}

// The client's own come before the router's.
Status Planner::add_fallbacks(const Situation& situation, Plan& plan) const {
  std::ptrdiff_t place = 1;
  for (const std::string& name : situation.request.fallbacks) {
    if (name == kDemoModel) {
      return invalid_field("fallbacks", "cannot hold `demo`, which is no language model");
    }
    TRY(router::ModelPtr model, named(name, router::ModelKind::kChat));
    if (model != plan.models.front() &&
        can_stand_in(context_, situation, *model, *plan.models.front())) {
      place -= std::count(plan.models.begin(), plan.models.begin() + place, model);
      std::erase(plan.models, model);
      plan.models.insert(plan.models.begin() + place++, std::move(model));
    }
  }
  list_models(plan);
  return {};
}

void Planner::read_conversation(const Situation& situation, router::Query& query) {
  const chat::Request& request = situation.request;
  joined_turns_.clear();
  joined_turns_.reserve(request.messages.size());
  for (const chat::Message& message : request.messages) {
    if (message.role == chat::Role::kAssistant || is_workspace_note(message)) {
      continue;
    }
    const auto* only = message.parts.size() == 1 ? message.parts[0].as<chat::Text>() : nullptr;
    const std::string& text =
        only != nullptr ? only->text : joined_turns_.emplace_back(chat::text_of(message));
    if (message.role == chat::Role::kSystem) {
      query.system = query.system.empty() ? text : query.system;
    } else if (!text.empty()) {
      query.user_turns.push_back(text);
    }
  }

  if (situation.typed_turns != nullptr) {
    query.system = {};
    query.user_turns.assign(situation.typed_turns->begin(), situation.typed_turns->end());
  }
  if (situation.may_explore && query.user_turns.size() <= 1 && !query.in_tool_loop) {
    query.lot = draw_lot();
  }

  if (const std::optional<StoredTurn>& last = situation.last_answer) {
    query.previous_model = last->model;
    query.previous_effort = last->effort;
    query.warm_tokens = system_clock().now() - last->time < kCacheLifetime ? last->warm_tokens : 0;
  }
}

router::Query Planner::query_for(const Situation& situation, router::Mode mode,
                                 std::int64_t useful_output_tokens) {
  const chat::Request& request = situation.request;
  knowledge_ = context_.learning.known_to(caller_.account_id);
  router::Query query{
      .mode = mode,
      .needs = {.vision = situation.size.images > 0,
                .pdf = situation.size.documents > 0,
                .tools = !request.tools.empty(),
                .structured_output = request.format.kind == chat::OutputFormat::Kind::kJsonSchema,
                .input_tokens = situation.size.estimated_tokens(),
                .output_tokens = request.max_output_tokens.value_or(0)},
      .agent_loop = request.code_interpreter,
      .workspace_has_files = situation.workspace_has_files,
      .is_coding_agent = is_from_coding_agent(request),
      .may_set_effort = leaves_effort_open(request),
      .experience = knowledge_.experience.get(),
      .trials = knowledge_.trials.get(),
      .now = system_clock().now(),
      .in_tool_loop = ends_in_tool_results(request.messages)};

  read_conversation(situation, query);
  query.provider_configured = is_configured_;
  query.model_healthy = [this](const router::Model& model) {
    return context_.upstream.is_healthy(model, caller_.account_id);
  };
  query.check_options = [this, &situation](const router::Model& model) {
    return check_service(context_, situation, model, Service::kAny);
  };
  query.model_allowed = [this](const router::Model& model) { return allowed_.contains(model.id); };
  query.affordable = [this, &situation, useful_output_tokens](const router::Model& model) {
    credits::CallBounds bounds =
        bounds_of(context_.settings, situation.request, situation.size, model, /*most_uses=*/1);
    bounds.output_tokens = std::min(bounds.output_tokens, useful_output_tokens);
    const credits::Tariff& tariff = context_.billing.tariff();
    const NanoCredits least = tariff.worst_case(model.price, bounds);
    return least <= situation.spendable.left.value_or(least) && can_afford(least);
  };
  return query;
}

bool Planner::can_afford(NanoCredits amount) {
  if (!credit_) {
    Result<credits::Affordable> affordable = context_.billing.affordable(caller_);
    if (!affordable) {
      return true;  // The hold will meet the same fault, and report it.
    }
    credit_ = std::move(*affordable);
  }
  if (amount > credit_->after_holds) {
    limit_in_way_ = credit_->limit;
  }
  return amount <= credit_->after_holds;
}

}  // namespace sandgate::pipeline
