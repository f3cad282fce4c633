// Which vendors an account keeps `auto` away from, and whether it may explore.
#include <fmt/core.h>

#include <set>

#include "common/json_fields.h"
#include "common/text.h"
#include "credits/accounts.h"
#include "gateway/admin/routing/routes.h"

namespace sandgate::routing {
namespace {

constexpr std::size_t kNamesToSuggest = 3;
constexpr std::size_t kShownNameBytes = 60;

std::set<std::string> known_vendors(const router::Catalogue& catalogue) {
  std::set<std::string> names;
  for (const router::ModelPtr& model : catalogue.models()) {
    for (const std::string_view name : router::vendors_of(*model)) {
      names.emplace(name);
    }
  }
  names.erase("");
  return names;
}

// A misspelt name would exclude nothing, and the account's prompts would go where they must not.
Result<std::vector<std::string>> read_vendors(const JsonFields& fields,
                                              const std::set<std::string>& known) {
  TRY(const std::vector<std::string> given, fields.texts("excluded_vendors"));
  std::set<std::string> names;
  for (const std::string& text : given) {
    const std::string name = to_lower(utf8_head(trim(text), kShownNameBytes));
    if (!known.contains(name)) {
      return invalid_field(
          "excluded_vendors",
          fmt::format(
              "names \"{}\", which is no vendor here. The nearest are: {}", name,
              join(nearest_names(name, {known.begin(), known.end()}, kNamesToSuggest), ", ")));
    }
    names.insert(name);
  }
  return std::vector(names.begin(), names.end());
}

Json preferences_json(const router::Preferences& preferences) {
  return Json::object({{"excluded_vendors", Json::strings(preferences.excluded_vendors)},
                       {"explore", preferences.explores}});
}

Status change(const Parts& parts, http::Exchange& exchange, const std::string& account_id,
              router::Preferences& preferences) {
  TRY(const Json body, exchange.read_json());
  TRY(const JsonFields fields, JsonFields::of(body));
  TRY_OK(fields.allow_only({"excluded_vendors", "explore"}));
  if (body.has("excluded_vendors")) {
    TRY(preferences.excluded_vendors, read_vendors(fields, known_vendors(parts.catalogue)));
  }
  TRY(const auto explores, fields.flag("explore"));
  preferences.explores = explores.value_or(preferences.explores);
  TRY_OK(credits::Accounts(parts.database)
             .audit(credits::Actor::of(exchange.caller()), "account.routing", account_id,
                    preferences_json(preferences)));
  TRY_OK(router::ExperienceStore(parts.database).set_preferences(account_id, preferences));
  return parts.learning.catch_up();
}

Status serve_account(const Parts& parts, http::Exchange& exchange, const std::string& account_id) {
  TRY(router::Experience experience, router::ExperienceStore(parts.database).of(account_id));
  if (exchange.method() == "PATCH") {
    TRY_OK(change(parts, exchange, account_id, experience.preferences));
  }
  exchange.send_json(preferences_json(experience.preferences));
  return {};
}

Status serve_admin(const Parts& parts, http::Exchange& exchange) {
  TRY(const auto account, credits::Accounts(parts.database).get(exchange.parameter("id")));
  return serve_account(parts, exchange, account.id);
}

Status serve_member(const Parts& parts, http::Exchange& exchange) {
  if (exchange.method() == "PATCH") {
    TRY_OK(credits::Accounts(parts.database).check_is_manager(exchange.caller()));
  }
  return serve_account(parts, exchange, exchange.caller().account_id);
}

}  // namespace

void add_preference_routes(const Parts& parts, http::Routes& routes) {
  const http::Handler for_admin = std::bind_front(serve_admin, parts);
  const http::Handler for_member = std::bind_front(serve_member, parts);
  routes.add({"GET", "/admin/accounts/{id}/routing", http::Access::kAdmin,
              "Show an account's excluded vendors, and whether `auto` explores", for_admin});
  routes.add({"PATCH", "/admin/accounts/{id}/routing", http::Access::kAdmin,
              "Change an account's excluded vendors, or whether `auto` explores", for_admin});
  routes.add({"GET", "/v1/routing", http::Access::kUser,
              "Show your account's excluded vendors, and whether `auto` explores", for_member});
  routes.add({"PATCH", "/v1/routing", http::Access::kUser,
              "Change your account's excluded vendors, or whether `auto` explores, as a manager",
              for_member});
}

}  // namespace sandgate::routing
