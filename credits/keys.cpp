#include "credits/keys.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/crypto.h"
#include "common/text.h"
#include "credits/key_cache.h"
#include "credits/records.h"

#define KEY_COLUMNS                                                                            \
  " k.id, k.account_id, k.user_id, k.hint, k.created_at, k.revoked_at, k.name, k.expires_at, " \
  "k.spending_cap, k.cap_period, k.allowed_models, k.requests_per_minute, "                    \
  "k.tokens_per_minute, k.concurrency, k.made_by, k.tags "

namespace sandgate::credits {
namespace {

constexpr std::size_t kKeyColumnCount = 16;
constexpr std::string_view kSecretPrefix = "sg-";
constexpr std::size_t kSecretLength = 40;
constexpr std::size_t kHintLength = 4;
constexpr std::size_t kMaxAllowedModels = 200;
constexpr std::size_t kMaxAllowedModelsBytes = 8000;
constexpr std::int64_t kMaxLiveKeysPerAccount = 10'000;
// Revoked keys and audit events are kept for good, and cost their user nothing.
constexpr std::int64_t kMaxOwnKeyChangesPerDay = 200;

Key key_from_row(const Row& row) {
  Key key{.id = row.text(0),
          .account_id = row.text(1),
          .user_id = row.text(2),
          .made_by = row.text(14),
          .hint = row.text(3),
          .created_at = row.integer(4),
          .revoked_at = row.optional_integer(5),
          .settings = {.name = row.text(6),
                       .expires_at = row.optional_integer(7),
                       .spending_cap = row.optional_integer(8),
                       .cap_period = row.text(9),
                       .rate_limits = {.requests_per_minute = row.integer(11),
                                       .tokens_per_minute = row.integer(12),
                                       .concurrency = row.integer(13)},
                       .tags = Tags::from_stored(row.text(15))}};
  if (!row.text(10).empty()) {
    for (const std::string_view model : split(row.text(10), '\n')) {
      key.settings.allowed_models.emplace_back(model);
    }
  }
  return key;
}

void make_secret(Key& key) {
  const std::string token = random_token(kSecretLength);
  key.secret = fmt::format("{}{}", kSecretPrefix, token);
  key.hint = fmt::format("{}...{}", kSecretPrefix, token.substr(kSecretLength - kHintLength));
}

Status check_and_trim(KeySettings& settings) {
  TRY(settings.name, checked_text(settings.name, "name", kMaxNameBytes));
  TRY_OK(check_cap_period(settings.cap_period, "cap_period"));
  if (settings.allowed_models.size() > kMaxAllowedModels) {
    return invalid_field("allowed_models",
                         fmt::format("must have at most {} items", kMaxAllowedModels));
  }
  if (join(settings.allowed_models, "").size() > kMaxAllowedModelsBytes) {
    return invalid_field("allowed_models",
                         fmt::format("must have at most {} bytes in all", kMaxAllowedModelsBytes));
  }
  for (std::string& model : settings.allowed_models) {
    TRY(model, checked_text(model, "allowed_models", kMaxNameBytes));
    if (model.empty()) {
      return invalid_field("allowed_models", "must not have an empty name");
    }
  }
  return {};
}

Status save_settings(Transaction& transaction, Key& key) {
  KeySettings& settings = key.settings;
  TRY_OK(check_and_trim(settings));
  const RateLimits& rates = settings.rate_limits;
  TRY_OK(transaction.execute(
      "UPDATE api_keys SET name = ?2, expires_at = ?3, spending_cap = ?4, cap_period = ?5, "
      "allowed_models = ?6, requests_per_minute = ?7, tokens_per_minute = ?8, concurrency = ?9, "
      "tags = ?10 "
      "WHERE id = ?1",
      {key.id, settings.name, settings.expires_at, settings.spending_cap, settings.cap_period,
       join(settings.allowed_models, "\n"), rates.requests_per_minute, rates.tokens_per_minute,
       rates.concurrency, settings.tags.stored()}));
  return {};
}

Status add_spent(Transaction& transaction, Key& key, UnixMillis now) {
  TRY(key.spent,
      spent_in_period(transaction, key.account_id, key.id, key.settings.cap_period, now));
  return {};
}

Result<Key> find_key(Transaction& transaction, std::string_view key_id, std::string_view of_user,
                     UnixMillis now) {
  TRY(const auto row,
      transaction.query_one("SELECT" KEY_COLUMNS
                            "FROM api_keys k WHERE k.id = ?1 AND (?2 = '' OR k.user_id = ?2)",
                            {key_id, of_user}));
  if (!row) {
    return fail(Code::kNotFound, "There is no key with this id.", "key_not_found");
  }
  Key key = key_from_row(*row);
  TRY_OK(add_spent(transaction, key, now));
  return key;
}

Status check_not_revoked(const Key& key) {
  if (key.revoked_at) {
    return fail(Code::kConflict, "This key was revoked. Issue a new one.", "key_revoked");
  }
  return {};
}

Status check_room_for_key(Transaction& transaction, std::string_view account_id) {
  TRY(const auto live,
      transaction.query_one(
          "SELECT COUNT(*) FROM api_keys WHERE account_id = ?1 AND revoked_at IS NULL",
          {account_id}));
  if (live->integer(0) >= kMaxLiveKeysPerAccount) {
    return fail(
        Code::kConflict,
        fmt::format("An account can have {} keys. Revoke one first.", kMaxLiveKeysPerAccount),
        "too_many_keys");
  }
  return {};
}

Status count_own_change(Transaction& transaction, std::string_view user_id, UnixMillis now) {
  TRY(const auto today,
      transaction.query_one(
          "INSERT INTO key_changes (user_id, day, changes) VALUES (?1, ?2, 1) "
          "ON CONFLICT (user_id) DO UPDATE SET day = ?2, "
          "changes = CASE WHEN key_changes.day = ?2 THEN key_changes.changes + 1 ELSE 1 END "
          "RETURNING changes",
          {user_id, now / kDay}));
  if (today->integer(0) > kMaxOwnKeyChangesPerDay) {
    return fail_retry(Code::kRateLimited,
                      fmt::format("A user can make or rotate {} keys a day (UTC). An administrator "
                                  "can issue more.",
                                  kMaxOwnKeyChangesPerDay),
                      "too_many_key_changes", kDay - now % kDay);
  }
  return {};
}

// The caller's key was checked before its request was read, and may have been revoked since.
Status check_key_of(Transaction& transaction, const Caller& caller, UnixMillis now) {
  if (caller.key_id.empty()) {
    return {};
  }
  TRY(const Key key, find_key(transaction, caller.key_id, caller.user_id, now));
  return check_key_state(key.revoked_at.has_value(), key.settings.expires_at, now);
}

// The key and all that stem from it, without those that are revoked. The search passes through
// revoked keys, since older versions left their keys alive.
Result<std::vector<std::string>> live_family_of(Transaction& transaction, std::string_view key_id) {
  std::vector<std::string> ids;
  TRY_OK(transaction.for_each(
      "WITH RECURSIVE family (id, revoked_at) AS ("
      "SELECT id, revoked_at FROM api_keys WHERE id = ?1 UNION "
      "SELECT k.id, k.revoked_at FROM family JOIN api_keys k ON k.made_by = family.id) "
      "SELECT id FROM family WHERE revoked_at IS NULL ORDER BY id",
      {key_id}, [&](const Row& row) {
        ids.push_back(row.text(0));
        return Status();
      }));
  return ids;
}

Status replace_secret(Transaction& transaction, const Actor& actor, Key& key, UnixMillis now) {
  make_secret(key);
  TRY_OK(transaction.execute("UPDATE api_keys SET hash = ?2, hint = ?3 WHERE id = ?1",
                             {key.id, Blob{blake2b(key.secret)}, key.hint}));
  return append_audit(transaction, now, actor, "key.rotate", key.id);
}

// It is named "ci (key)", which leaves the plain name free for a person.
Result<User> insert_user_for_key(Transaction& transaction, const Actor& actor,
                                 const Account& account, std::string_view key_name,
                                 UnixMillis now) {
  constexpr std::size_t kRoomForSuffix = 20;
  constexpr std::size_t kTagLength = 8;
  TRY(const std::string checked, checked_text(key_name, "name", kMaxNameBytes));
  const std::string_view stem = checked.empty()
                                    ? std::string_view("unnamed")
                                    : utf8_head(checked, kMaxNameBytes - kRoomForSuffix);
  std::string name = fmt::format("{} (key)", stem);
  TRY(const bool is_taken, has_user_named(transaction, account.id, name));
  if (is_taken) {
    name = fmt::format("{} (key {})", stem, random_token(kTagLength));
  }
  return insert_user(transaction, actor, account.id, std::move(name), {}, {}, now);
}

Json limit_json(std::int64_t limit) { return limit > 0 ? Json(limit) : Json(); }

}  // namespace

bool KeySettings::has_limits() const {
  return expires_at || spending_cap || !allowed_models.empty() || rate_limits != RateLimits{};
}

Json KeySettings::to_json() const {
  return Json::object({
      {"name", name},
      {"expires_at", expires_at ? Json(format_time(*expires_at)) : Json()},
      {"spending_cap", spending_cap ? Json(format_credits(*spending_cap)) : Json()},
      {"cap_period", cap_period},
      {"allowed_models", allowed_models.empty() ? Json() : Json::strings(allowed_models)},
      {"requests_per_minute", limit_json(rate_limits.requests_per_minute)},
      {"tokens_per_minute", limit_json(rate_limits.tokens_per_minute)},
      {"concurrency", limit_json(rate_limits.concurrency)},
      {"tags", tags.to_json()},
  });
}

Result<Key> insert_key(Transaction& transaction, const Actor& actor, const User& user,
                       const KeySettings& settings, UnixMillis now, std::string made_by) {
  TRY_OK(check_room_for_key(transaction, user.account_id));
  Key key{.id = new_id("key"),
          .account_id = user.account_id,
          .user_id = user.id,
          .made_by = std::move(made_by),
          .created_at = now,
          .settings = settings};
  make_secret(key);
  TRY_OK(transaction.execute(
      "INSERT INTO api_keys (id, hash, hint, account_id, user_id, name, created_at, made_by) "
      "VALUES (?1, ?2, ?3, ?4, ?5, '', ?6, NULLIF(?7, ''))",
      {key.id, Blob{blake2b(key.secret)}, key.hint, key.account_id, key.user_id, now,
       key.made_by}));
  TRY_OK(save_settings(transaction, key));
  Json details = key.settings.to_json();
  details.set("account_id", key.account_id);
  details.set("user_id", key.user_id);
  TRY_OK(append_audit(transaction, now, actor, "key.issue", key.id, details));
  return key;
}

Result<NanoCredits> spent_in_period(Transaction& transaction, std::string_view account_id,
                                    std::string_view key_id, std::string_view period,
                                    UnixMillis now) {
  TRY(const auto row, transaction.query_one("SELECT CAST(SUM(cost) AS BIGINT) FROM daily_usage "
                                            "WHERE account_id = ?1 AND key_id = ?2 AND day >= ?3",
                                            {account_id, key_id, first_day_of(period, now)}));
  return row->integer(0);
}

Result<Key> Keys::issue(const Actor& actor, std::string_view account, std::string_view user,
                        const KeySettings& settings) {
  const UnixMillis now = clock_->now();
  return database_->write([&](Transaction& transaction) -> Result<Key> {
    TRY(const Account found, find_account(transaction, account));
    TRY(const User holder, user.empty()
                               ? insert_user_for_key(transaction, actor, found, settings.name, now)
                               : find_user_of(transaction, found, user));
    return insert_key(transaction, actor, holder, settings, now);
  });
}

Result<Key> Keys::issue_own(const Caller& caller, const KeySettings& settings) {
  const UnixMillis now = clock_->now();
  return database_->write([&](Transaction& transaction) -> Result<Key> {
    TRY(const User user, find_user(transaction, caller.user_id));
    TRY_OK(check_key_of(transaction, caller, now));
    TRY_OK(count_own_change(transaction, user.id, now));
    return insert_key(transaction, Actor::of(caller), user, settings, now, caller.key_id);
  });
}

Result<Key> Keys::get(std::string_view key_id) {
  return database_->read(
      [&](Transaction& transaction) { return find_key(transaction, key_id, "", clock_->now()); });
}

Result<Page<Key>> Keys::list(std::string_view account, std::string_view of_user,
                             const PageRequest& page) {
  const std::string asker(of_user.empty() ? std::string_view(kAdminReports) : account);
  return database_->report(asker, [&](Transaction& transaction) -> Result<Page<Key>> {
    TRY(const Account found, find_account(transaction, account));
    TRY(const auto rows, transaction.query("SELECT" KEY_COLUMNS
                                           "FROM api_keys k WHERE k.account_id = ?1 AND k.id > ?3 "
                                           "AND (?2 = '' OR k.user_id = ?2) ORDER BY k.id LIMIT ?4",
                                           {found.id, of_user, page.after, page.limit + 1}));
    Page<Key> keys = page_of(rows, page, key_from_row, &Key::id);
    for (Key& key : keys.items) {
      TRY_OK(add_spent(transaction, key, clock_->now()));
    }
    return keys;
  });
}

Result<Key> Keys::change(const Actor& actor, std::string_view key_id, const Edit& edit) {
  const UnixMillis now = clock_->now();
  return write_key_rights(*database_, [&](Transaction& transaction) -> Result<Key> {
    TRY(Key key, find_key(transaction, key_id, "", now));
    TRY_OK(check_not_revoked(key));
    TRY_OK(edit(key.settings));
    TRY_OK(save_settings(transaction, key));
    TRY_OK(add_spent(transaction, key, now));  // The period may have changed.
    TRY_OK(append_audit(transaction, now, actor, "key.update", key.id, key.settings.to_json()));
    return key;
  });
}

Result<Key> Keys::rotate(const Actor& actor, std::string_view key_id) {
  const UnixMillis now = clock_->now();
  return write_key_rights(*database_, [&](Transaction& transaction) -> Result<Key> {
    TRY(Key key, find_key(transaction, key_id, "", now));
    TRY_OK(check_not_revoked(key));
    TRY_OK(replace_secret(transaction, actor, key, now));
    return key;
  });
}

Result<Key> Keys::rotate_own(const Caller& caller, std::string_view key_id) {
  const UnixMillis now = clock_->now();
  return write_key_rights(*database_, [&](Transaction& transaction) -> Result<Key> {
    TRY_OK(check_key_of(transaction, caller, now));
    TRY(Key key, find_key(transaction, key_id, caller.user_id, now));
    TRY_OK(check_not_revoked(key));
    if (!caller.key_id.empty()) {
      TRY(const auto family, live_family_of(transaction, caller.key_id));
      if (std::ranges::find(family, key.id) == family.end()) {
        return fail(Code::kForbidden,
                    "A key can rotate only itself and the keys that stem from it. Sign in, or ask "
                    "an administrator.",
                    "not_made_by_this_key");
      }
    }
    TRY_OK(count_own_change(transaction, caller.user_id, now));
    TRY_OK(replace_secret(transaction, Actor::of(caller), key, now));
    return key;
  });
}

Result<Key> Keys::revoke(const Actor& actor, std::string_view key_id, std::string_view of_user) {
  const UnixMillis now = clock_->now();
  return write_key_rights(*database_, [&](Transaction& transaction) -> Result<Key> {
    TRY(Key key, find_key(transaction, key_id, of_user, now));
    TRY(const auto family, live_family_of(transaction, key.id));
    for (const std::string& id : family) {
      TRY_OK(transaction.execute("UPDATE api_keys SET revoked_at = ?2 WHERE id = ?1", {id, now}));
      Json details;
      if (id != key.id) {
        key.also_revoked.push_back(id);
        details = Json::object({{"revoked_with", key.id}});
      }
      TRY_OK(append_audit(transaction, now, actor, "key.revoke", id, details));
    }
    key.revoked_at = key.revoked_at.value_or(now);
    return key;
  });
}

Result<Caller> Keys::authenticate(std::string_view secret) {
  const std::string hash = blake2b(secret);
  TRY(const auto row, database_->look_up([&](Transaction& transaction) {
    return transaction.query_one("SELECT" KEY_COLUMNS
                                 ", a.status FROM api_keys k "
                                 "JOIN accounts a ON a.id = k.account_id WHERE k.hash = ?1",
                                 {Blob{hash}});
  }));
  if (!row) {
    return fail(Code::kUnauthenticated, "This is not a valid Sandgate API key.", "invalid_api_key");
  }
  Key key = key_from_row(*row);
  TRY_OK(check_key_state(key.revoked_at.has_value(), key.settings.expires_at, clock_->now()));
  TRY_OK(check_account_status(row->text(kKeyColumnCount)));
  const bool is_restricted = key.settings.has_limits();
  return Caller{.account_id = std::move(key.account_id),
                .user_id = std::move(key.user_id),
                .key_id = std::move(key.id),
                .allowed_models = std::move(key.settings.allowed_models),
                .rate_limits = key.settings.rate_limits,
                .is_restricted = is_restricted,
                .tags = std::move(key.settings.tags)};
}

}  // namespace sandgate::credits
