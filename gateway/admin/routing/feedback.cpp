// POST /v1/feedback: a rating of one answer, which moves the routing of the caller's account.
#include "common/json_fields.h"
#include "gateway/admin/routing/routes.h"

namespace sandgate::routing {
namespace {

// A request that has just ended on another node is stored a moment later.
constexpr int kLooks = 4;
constexpr Millis kPause = 100;

// Such a request can be rated, though nothing is learned: the router knows no task for it.
Result<bool> named_its_model(const Parts& parts, const std::string& account_id,
                             const std::string& request_id, bool is_last_look) {
  parts.request_log.catch_up();
  TRY(const auto found, requests::Store(parts.database)
                            .search(account_id, {.account = account_id, .id = request_id}, {}));
  return !found.items.empty() &&
         (is_last_look || !found.items.front()["requested_model"].as_string().starts_with("auto"));
}

Status take_feedback(const Parts& parts, http::Exchange& exchange) {
  TRY(const Json body, exchange.read_json());
  TRY(const JsonFields fields, JsonFields::of(body));
  TRY_OK(fields.allow_only({"request_id", "rating"}));
  TRY(const std::string id, fields.required_text("request_id"));
  TRY(const std::string rating, fields.required_text("rating"));
  if (rating != "good" && rating != "bad") {
    return invalid_field("rating", "must be good or bad");
  }
  const auto verdict = rating == "good" ? router::Verdict::kGood : router::Verdict::kBad;
  const std::string& account_id = exchange.caller().account_id;
  const bool may_be_id = id.starts_with("req_") && !id.contains('\0');
  for (int look = 1; look <= kLooks && may_be_id; ++look) {
    sleep_ms(look == 1 ? 0 : kPause);
    TRY(const bool is_counted, parts.learning.judge(account_id, id, verdict));
    bool is_known = is_counted;
    if (!is_known) {
      TRY(is_known, named_its_model(parts, account_id, id, look == kLooks));
    }
    if (is_known) {
      exchange.send_json(
          Json::object({{"request_id", id}, {"rating", rating}, {"counted", is_counted}}));
      return {};
    }
  }
  return fail(Code::kNotFound,
              "Your account has no request with this id. It may still be running, or be too old.",
              "request_not_found");
}

}  // namespace

void add_feedback_route(const Parts& parts, http::Routes& routes) {
  routes.add({"POST", "/v1/feedback", http::Access::kUser,
              "Rate an answer, so that `auto` learns what serves your account",
              std::bind_front(take_feedback, parts)});
}

}  // namespace sandgate::routing
