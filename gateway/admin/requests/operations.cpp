// Searching the request log: all of it for an admin, their account's for a manager, and their own
// for any other user.
#include "gateway/admin/accounts/scope.h"
#include "gateway/admin/requests/store.h"

namespace sandgate::accounts {
namespace {

Result<Json> search_requests(const Call& call, ScopeOf scope_of) {
  TRY(const Scope scope, scope_of(call));
  TRY(const TimeSpan span, call.time_span());
  requests::Filter filter{.account = scope.account, .from = span.from, .until = span.until};
  TRY(filter.user, call.fields().text("user_id"));
  TRY(filter.model, call.fields().text("model"));
  TRY(filter.error_code, call.fields().text("error_code"));
  TRY(filter.id, call.fields().text("request_id"));
  TRY(const auto failed, call.fields().flag("failed"));
  filter.failures_only = failed.value_or(false);
  if (!scope.user_id.empty()) {
    if (!filter.user.empty() && filter.user != scope.user_id) {
      return fail(Code::kForbidden, "Only a manager can see the requests of others.",
                  "manager_only");
    }
    filter.user = scope.user_id;
  }
  filter.user_may_be_name = scope.user_id.empty();
  TRY(const auto page, call.page());
  TRY(const auto found, requests::Store(call.database).search(scope.asker, filter, page));
  return page_json(found, std::identity());
}

// A request that has just ended, perhaps on another node, is stored a moment later.
Result<Json> show_request(const Call& call, ScopeOf scope_of) {
  constexpr int kLooks = 4;
  constexpr Millis kPause = 80;
  TRY(const Scope scope, scope_of(call));
  const requests::Filter filter{.account = scope.account, .user = scope.user_id, .id = call.id};
  for (int look = 0; look < kLooks && call.id.starts_with("req_"); ++look) {
    sleep_ms(look == 0 ? 0 : kPause);
    TRY(auto found, requests::Store(call.database).search(scope.asker, filter, {}));
    if (!found.items.empty()) {
      return std::move(found.items.front());
    }
  }
  return fail(Code::kNotFound,
              "The log has no request with this id. It may still be running, or have expired.",
              "request_not_found");
}

}  // namespace

Operations request_operations() {
  constexpr std::string_view kColumns =
      "request_id created_at status error_code user_name model duration_ms cost";
  const Parameters filters = {{"request_id", "Only this request"},
                              {"user_id", "Only this person, by id or name"},
                              {"model", "Only this model, by its full id"},
                              {"error_code", "Only those that failed with this code"},
                              {"failed", "Only those that failed", Parameter::Type::kFlag},
                              {"from", "The first day or moment, in UTC"},
                              {"to", "The last day, or the moment after the last"}};
  Parameters for_admins = filters;
  for_admins.push_back({"account", "Only this account"});
  return {
      {.route = "GET /v1/requests",
       .summary = "Search your requests, or a manager's whole account's, newest first",
       .parameters = filters,
       .columns = kColumns,
       .run = [](const Call& call) { return search_requests(call, callers_own); },
       .is_paged = true,
       .reads_request_log = true},
      {.route = "GET /v1/requests/{id}",
       .summary = "Show what happened to one of your requests",
       .run = [](const Call& call) { return show_request(call, callers_own); },
       .reads_request_log = true},
      {.route = "GET /admin/requests",
       .command = "requests list",
       .example = "--failed --user-id ada",
       .summary = "Search the request log, newest first",
       .parameters = for_admins,
       .columns = kColumns,
       .run = [](const Call& call) { return search_requests(call, all_or_named_account); },
       .is_paged = true,
       .reads_request_log = true},
      {.route = "GET /admin/requests/{id}",
       .command = "requests show",
       .id_name = "REQUEST_ID",
       .example = "req_...",
       .summary = "Show what happened to a request, with each attempt",
       .run = [](const Call& call) { return show_request(call, all_or_named_account); },
       .reads_request_log = true},
  };
}

}  // namespace sandgate::accounts
