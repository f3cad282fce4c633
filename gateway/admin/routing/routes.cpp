#include "gateway/admin/routing/routes.h"

#include <algorithm>

#include "common/json_fields.h"
#include "credits/accounts.h"
#include "gateway/admin/routing/trial.h"
#include "router/learning/trial_store.h"
#include "router/routing_table.h"

namespace sandgate::routing {
namespace {

using router::RoutingTable;

// The request by which the models are compared.
constexpr double kShownDifficulty = 0.5;
constexpr std::int64_t kShownInputTokens = 1000;
constexpr std::int64_t kShownDays = 30;

Json families_json(const RoutingTable& table) {
  Json families = Json::object();
  for (const auto& [name, family] : table.families) {
    Json& tiers = families.slot(name);
    for (std::size_t tier = 0; tier < router::kTierCount; ++tier) {
      tiers.set(router::kTierNames.at(tier), Json::strings(family.at(tier)));
    }
  }
  return families;
}

Json tasks_json(const RoutingTable& table) {
  Json tasks = Json::object();
  for (std::size_t task = 0; task < router::kTaskCount; ++task) {
    const router::TaskRule& rule = table.tasks.at(task);
    tasks.set(router::kTaskNames.at(task),
              Json::object({{"families", Json::strings(rule.families)},
                            {"standard_above", rule.standard_above},
                            {"strong_above", rule.strong_above},
                            {"chosen_by", table.weighs_evidence(static_cast<router::Task>(task))
                                              ? "evidence"
                                              : "table"}}));
  }
  return tasks;
}

// In the shape of the [routing] section.
Json table_json(const RoutingTable& table) {
  Json cost_of_failure = Json::object();
  for (std::size_t mode = 0; mode < router::kModeNames.size(); ++mode) {
    cost_of_failure.set(router::kModeNames.at(mode), table.cost_of_failure.at(mode));
  }
  return Json::object({
      {"baseline", table.baseline},
      {"use_evidence", table.use_evidence},
      {"explore", table.explore},
      {"cost_of_failure", std::move(cost_of_failure)},
      {"fallbacks", table.fallbacks},
      {"cheap_shift", table.cheap_shift},
      {"best_shift", table.best_shift},
      {"unsure_below", table.unsure_below},
      {"warm_cache_tokens", table.warm_cache_tokens},
      {"use_other_models", table.use_other_models},
      {"families", families_json(table)},
      {"tasks", tasks_json(table)},
      {"media", Json::object({{"families", Json::strings(table.media_families)}})},
      {"long_context", Json::object({{"above_tokens", table.long_context_tokens},
                                     {"families", Json::strings(table.long_context_families)}})},
  });
}

Result<Trial> parse_trial(const Json& body) {
  TRY(const JsonFields fields, JsonFields::of(body));
  TRY_OK(fields.allow_only({"text", "model", "system", "earlier", "needs", "account"}));
  Trial trial;
  TRY(trial.model, fields.text("model", trial.model));
  TRY(trial.system, fields.text("system"));
  TRY(trial.needs, fields.texts("needs"));
  TRY(trial.turns, fields.texts("earlier"));
  TRY(trial.turns.emplace_back(), fields.required_text("text"));
  return trial;
}

// Empty for an empty name.
Result<std::string> id_of_account(const Parts& parts, const std::string& name) {
  if (name.empty()) {
    return name;
  }
  TRY(credits::Account account, credits::Accounts(parts.database).get(name));
  return std::move(account.id);
}

// The query holds views of `knowledge`.
router::Query as_served(const Parts& parts, const router::Knowledge& knowledge,
                        router::Query query) {
  query.experience = knowledge.experience.get();
  query.trials = knowledge.trials.get();
  query.now = system_clock().now();
  query.provider_configured = [&upstream = parts.upstream](const std::string& provider) {
    return upstream.is_configured(provider);
  };
  query.model_healthy = [&upstream = parts.upstream](const router::Model& model) {
    return upstream.is_healthy(model);
  };
  return query;
}

Status show_table(const Parts& parts, http::Exchange& exchange) {
  const router::Router& router = parts.router;
  const router::Query query = as_served(parts, {}, {});
  Json reply = table_json(router.table());
  for (std::size_t task = 0; task < router::kTaskCount; ++task) {
    Json& tiers = reply.slot("current").slot(router::kTaskNames.at(task));
    for (std::size_t tier = 0; tier < router::kTierCount; ++tier) {
      const router::ModelPtr model =
          router.model_for(static_cast<router::Task>(task), static_cast<router::Tier>(tier), query);
      tiers.set(router::kTierNames.at(tier), model ? Json(model->id) : Json());
    }
  }
  exchange.send_json(reply);
  return {};
}

Status try_text(const Parts& parts, http::Exchange& exchange) {
  TRY(const Json body, exchange.read_json());
  TRY(const Trial trial, parse_trial(body));
  TRY(router::Query query, to_query(trial));
  TRY(const std::string account_id, id_of_account(parts, body["account"].as_string()));
  const router::Knowledge knowledge = parts.learning.known_to(account_id);
  TRY(const router::Decision decision,
      parts.router.choose(as_served(parts, knowledge, std::move(query))));
  exchange.send_json(to_json(decision));
  return {};
}

// Each model as `auto` would ask it, and the choices of the other modes.
Json prospects_json(const router::Router& router, router::Task task, router::Query query) {
  std::vector<router::Prospect> prospects = router.prospects(task, kShownDifficulty, query);
  std::vector<std::vector<std::string>> modes(prospects.size());
  for (std::size_t mode = 0; mode < router::kModeNames.size() && !prospects.empty(); ++mode) {
    query.mode = static_cast<router::Mode>(mode);
    const std::vector<router::Prospect> of_mode = router.prospects(task, kShownDifficulty, query);
    if (of_mode.empty()) {
      continue;  // The last provider has just gone down.
    }
    const auto same = std::ranges::find_if(prospects, [&](const router::Prospect& other) {
      return other.model == of_mode.front().model && other.effort == of_mode.front().effort;
    });
    const auto place = static_cast<std::size_t>(same - prospects.begin());
    if (same == prospects.end()) {
      prospects.push_back(of_mode.front());
      modes.emplace_back();
    }
    modes[place].emplace_back(router::kModeNames.at(mode));
  }
  Json list = Json::array();
  for (std::size_t at = 0; at < prospects.size(); ++at) {
    const router::Prospect& prospect = prospects[at];
    list.push(Json::object({{"model", prospect.model},
                            {"effort", prospect.effort.empty() ? Json() : Json(prospect.effort)},
                            {"quality", prospect.quality},
                            {"quality_before_learning", prospect.outside_quality},
                            {"cost", prospect.cost},
                            {"evidence", prospect.evidence},
                            {"answers", prospect.answers},
                            {"judged", prospect.judged},
                            {"chosen_by", Json::strings(modes[at])}}));
  }
  return list;
}

Json traffic_json(const router::Traffic& traffic) {
  return Json::object({{"task", traffic.task},
                       {"model", traffic.model},
                       {"requests", traffic.requests},
                       {"cost", format_credits(traffic.cost)},
                       {"estimated_baseline_cost", format_credits(traffic.baseline_cost)}});
}

Json evaluation_json(const router::TrialRow& row) {
  return Json::object({{"name", row.name},
                       {"task", router::task_name(row.task)},
                       {"model", row.model},
                       {"prompts", static_cast<std::int64_t>(row.counts.prompts)},
                       {"failed", static_cast<std::int64_t>(row.counts.failed)},
                       {"cost", format_credits(row.cost)},
                       {"created_at", format_time(row.created_at)}});
}

Status show_evidence(const Parts& parts, http::Exchange& exchange) {
  TRY(const std::string account_id, id_of_account(parts, exchange.query("account")));
  TRY_OK(parts.learning.catch_up());
  const router::Knowledge knowledge = parts.learning.known_to(account_id);
  const router::Query query =
      as_served(parts, knowledge, {.needs = {.input_tokens = kShownInputTokens}});
  Json reply = Json::object(
      {{"days", kShownDays}, {"traffic", Json::array()}, {"evaluations", Json::array()}});
  for (std::size_t task = 0; task < router::kTaskCount; ++task) {
    reply.slot("tasks").set(router::kTaskNames.at(task),
                            prospects_json(parts.router, static_cast<router::Task>(task), query));
  }
  TRY(const auto traffic, router::ExperienceStore(parts.database).traffic(account_id, kShownDays));
  for (const router::Traffic& each : traffic) {
    reply.slot("traffic").push(traffic_json(each));
  }
  TRY(const auto trials, router::read_trials(parts.database));
  for (const router::TrialRow& row : trials) {
    reply.slot("evaluations").push(evaluation_json(row));
  }
  exchange.send_json(reply);
  return {};
}

}  // namespace

void add_routes(const Parts& parts, http::Routes& routes) {
  routes.add({.method = "GET",
              .pattern = "/admin/routing",
              .summary = "The routing table, and the models that now serve each task",
              .handler = std::bind_front(show_table, parts)});
  routes.add({.method = "GET",
              .pattern = "/admin/routing/evidence",
              .summary = "Each model's quality and cost for each task, and what `auto` has chosen",
              .handler = std::bind_front(show_evidence, parts)});
  routes.add({.method = "POST",
              .pattern = "/admin/routing/try",
              .summary = "Which model `auto` would choose for a text, and why",
              .handler = std::bind_front(try_text, parts)});
}

}  // namespace sandgate::routing
