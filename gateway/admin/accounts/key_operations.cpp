// API keys: any account's for an admin, and their own for a user.
#include <algorithm>

#include "credits/allowance.h"
#include "credits/keys.h"
#include "gateway/admin/accounts/operation.h"

namespace sandgate::accounts {
namespace {

using credits::Key;
using credits::Keys;
using credits::KeySettings;
using Type = Parameter::Type;
using Use = Parameter::Use;

constexpr std::int64_t kMaxRateLimit = 1'000'000'000;

std::string_view status_of(const Key& key) {
  if (key.revoked_at) {
    return "revoked";
  }
  const auto& expiry = key.settings.expires_at;
  return expiry && *expiry <= system_clock().now() ? "expired" : "active";
}

// Calls are refused while a crumb of the cap is still left, since none would fit in it.
void add_rest_of_cap(Json& json, const Key& key) {
  constexpr NanoCredits kCrumb = kNanoPerCredit / 1000;
  const std::optional<NanoCredits>& cap = key.settings.spending_cap;
  const NanoCredits left = std::max<NanoCredits>(cap.value_or(0) - key.spent, 0);
  json.set("left", cap ? Json(format_credits(left)) : Json());
  json.set("cap_reached", cap && left < kCrumb);
  json.set("resets_at", cap ? optional_time_json(credits::end_of_period(key.settings.cap_period,
                                                                        system_clock().now()))
                            : Json());
}

Json key_json(const Key& key) {
  Json json = Json::object({{"id", key.id}});
  if (!key.secret.empty()) {
    json.set("key", key.secret);
  }
  json.set("hint", key.hint);
  json.set("status", status_of(key));
  json.set("account_id", key.account_id);
  json.set("user_id", key.user_id);
  json.set("made_by", optional_text_json(key.made_by));
  const Json settings = key.settings.to_json();
  for (const JsonMember& setting : settings.members()) {
    json.set(setting.key, setting.value);
  }
  json.set("spent", format_credits(key.spent));
  json.set("created_at", format_time(key.created_at));
  add_rest_of_cap(json, key);
  if (!key.also_revoked.empty()) {
    json.set("also_revoked", Json::strings(key.also_revoked));
  }
  return json;
}

Result<Json> reply_with(const Result<Key>& result) {
  TRY(const Key key, result);
  return key_json(key);
}

Status read_rate_limit(const Call& call, std::string_view name, std::int64_t& limit) {
  if (call.mentions(name)) {
    TRY(const auto given, call.fields().integer(name, 1, kMaxRateLimit));
    limit = given.value_or(0);
  }
  return {};
}

// Changes the settings that the call mentions.
Status read_settings(const Call& call, KeySettings& settings) {
  TRY(settings.name, call.fields().text("name", settings.name));
  TRY_OK(call.read_cap(settings.spending_cap, settings.cap_period));
  if (call.mentions("tags")) {
    TRY(settings.tags, call.tags());
  }
  if (call.mentions("expires_at")) {
    TRY(settings.expires_at, call.expiry());
  }
  if (call.mentions("allowed_models")) {
    TRY(settings.allowed_models, call.fields().texts("allowed_models"));
    if (settings.allowed_models.empty() && call.arguments.has("allowed_models")) {
      return invalid_field("allowed_models", "must name a model, or be null to allow all");
    }
  }
  RateLimits& rates = settings.rate_limits;
  TRY_OK(read_rate_limit(call, "requests_per_minute", rates.requests_per_minute));
  TRY_OK(read_rate_limit(call, "tokens_per_minute", rates.tokens_per_minute));
  return read_rate_limit(call, "concurrency", rates.concurrency);
}

Result<Json> list(const Call& call, std::string_view account, std::string_view of_user) {
  TRY(const auto page, call.page());
  TRY(const auto found, Keys(call.database).list(account, of_user, page));
  return page_json(found, key_json);
}

Result<Json> issue_key(const Call& call) {
  TRY(const std::string user_id, call.fields().text("user_id"));
  KeySettings settings;
  TRY_OK(read_settings(call, settings));
  return reply_with(Keys(call.database).issue(call.actor, call.id, user_id, settings));
}

Result<Json> list_keys(const Call& call) { return list(call, call.id, ""); }

Result<Json> show_key(const Call& call) { return reply_with(Keys(call.database).get(call.id)); }

Result<Json> update_key(const Call& call) {
  const auto edit = [&](KeySettings& settings) { return read_settings(call, settings); };
  return reply_with(Keys(call.database).change(call.actor, call.id, edit));
}

Result<Json> rotate_key(const Call& call) {
  return reply_with(Keys(call.database).rotate(call.actor, call.id));
}

Result<Json> revoke_key(const Call& call) {
  return reply_with(Keys(call.database).revoke(call.actor, call.id));
}

// Otherwise a key could shed its limits by making or rotating another.
Status check_may_manage_keys(const Call& call) {
  if (call.caller.is_restricted) {
    return fail(Code::kForbidden, "A key that has limits cannot manage keys.", "restricted_key");
  }
  return {};
}

Result<Json> issue_own_key(const Call& call) {
  TRY_OK(check_may_manage_keys(call));
  KeySettings settings;
  TRY_OK(read_settings(call, settings));
  return reply_with(Keys(call.database).issue_own(call.caller, settings));
}

Result<Json> list_own_keys(const Call& call) {
  TRY_OK(check_may_manage_keys(call));
  return list(call, call.caller.account_id, call.caller.user_id);
}

Result<Json> rotate_own_key(const Call& call) {
  TRY_OK(check_may_manage_keys(call));
  return reply_with(Keys(call.database).rotate_own(call.caller, call.id));
}

Result<Json> revoke_own_key(const Call& call) {
  if (call.id != call.caller.key_id) {
    TRY_OK(check_may_manage_keys(call));
  }
  return reply_with(Keys(call.database).revoke(call.actor, call.id, call.caller.user_id));
}

Parameters settings_parameters() {
  return {
      {"name", "What the key is for"},
      {"spending_cap", "The most that it may spend in a period", Type::kAmount, Use::kClearable},
      {"cap_period", "day, month or lifetime (the default), in UTC"},
      {"allowed_models", "Models that it may use, such as claude,openai/*", Type::kList,
       Use::kClearable},
      {"expires_at", "When it stops working, such as 2030-01-31", Type::kText, Use::kClearable},
      {"requests_per_minute", "The most requests in any minute", Type::kInteger, Use::kClearable},
      {"tokens_per_minute", "The most tokens in any minute", Type::kInteger, Use::kClearable},
      {"concurrency", "The most requests at a time", Type::kInteger, Use::kClearable},
      {"tags", "Default tags of its charges, such as project=apollo", Type::kText, Use::kClearable},
  };
}

}  // namespace

Operations key_operations() {
  constexpr std::string_view kColumns =
      "id name hint status user_id made_by spent spending_cap cap_period cap_reached";
  Parameters issuing = settings_parameters();
  issuing.push_back(
      {"user_id", "The id or name of the user whose files it shares (default: a new user)"});
  return {
      {.route = "POST /v1/keys",
       .summary = "Make a key of your own, which is shown this once",
       .parameters = settings_parameters(),
       .run = issue_own_key},
      {.route = "GET /v1/keys",
       .summary = "List your keys",
       .columns = kColumns,
       .run = list_own_keys,
       .is_paged = true},
      {.route = "POST /v1/keys/{id}/rotate",
       .summary = "Replace the secret of one of your keys",
       .run = rotate_own_key},
      {.route = "DELETE /v1/keys/{id}",
       .summary = "Revoke one of your keys, and the keys that it made",
       .run = revoke_own_key},
      {.route = "POST /admin/accounts/{id}/keys",
       .command = "keys issue",
       .id_name = "ACCOUNT",
       .example = "research --name ci --spending-cap 5.00 --cap-period day",
       .summary = "Issue a key, which is shown this once",
       .parameters = issuing,
       .run = issue_key},
      {.route = "GET /admin/accounts/{id}/keys",
       .command = "keys list",
       .id_name = "ACCOUNT",
       .example = "research",
       .summary = "List an account's keys",
       .columns = kColumns,
       .run = list_keys,
       .is_paged = true},
      {.route = "GET /admin/keys/{id}",
       .command = "keys show",
       .id_name = "KEY_ID",
       .example = "key_...",
       .summary = "Show a key's limits and what it has spent",
       .run = show_key},
      {.route = "PATCH /admin/keys/{id}",
       .command = "keys update",
       .id_name = "KEY_ID",
       .example = "key_... --requests-per-minute 60 --spending-cap none",
       .summary = "Change a key's name or limits",
       .parameters = settings_parameters(),
       .run = update_key},
      {.route = "POST /admin/keys/{id}/rotate",
       .command = "keys rotate",
       .id_name = "KEY_ID",
       .example = "key_...",
       .summary = "Replace a key's secret, keeping its limits",
       .run = rotate_key},
      {.route = "DELETE /admin/keys/{id}",
       .command = "keys revoke",
       .id_name = "KEY_ID",
       .example = "key_...",
       .summary = "Revoke a key, and the keys that it made",
       .run = revoke_key},
  };
}

}  // namespace sandgate::accounts
