#include "gateway/admin/requests/store.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "common/id_time.h"
#include "common/text.h"
#include "common/unicode.h"
#include "credits/records.h"

namespace sandgate::requests {
namespace {

constexpr std::string_view kIdPrefix = "req";
constexpr int kFirstFailingStatus = 400;
constexpr std::int64_t kErasedInOneStep = 1000;  // So that charges do not wait behind it.
constexpr std::int64_t kMostNamesakes = 20;

Json milliseconds(std::int64_t from_us, std::int64_t to_us) {
  constexpr std::int64_t kUsPerMs = 1000;
  return (to_us - from_us) / kUsPerMs;
}

Json null_if_empty(const std::string& text) { return text.empty() ? Json() : Json(text); }

// The other messages can quote the request, or a provider that quotes it.
std::string safe_message(const RequestNotes& notes) {
  constexpr std::size_t kLongestField = 100;
  const Error& error = *notes.failure;
  if (!notes.attempts.empty() && notes.attempts.back().error_code == error.reason) {
    return notes.attempts.back().public_error;
  }
  switch (error.code) {
    case Code::kUnauthenticated:
    case Code::kNoCredit:
    case Code::kRateLimited:
    case Code::kUnavailable:
    case Code::kCancelled:
    case Code::kTooSlow:
      return error.message;
    default:
      return error.field.empty() ? ""
                                 : fmt::format("The field `{}` is at fault.",
                                               utf8_head(error.field, kLongestField));
  }
}

// This form is stored. It is a list, since names would double the size of the log.
Json stored_details(const RequestNotes& notes) {
  Json attempts = Json::array();
  for (const RequestNotes::Attempt& attempt : notes.attempts) {
    attempts.push(Json::array({attempt.model, attempt.provider_key_id, attempt.status,
                               milliseconds(attempt.began_us, attempt.ended_us), attempt.error_code,
                               attempt.public_error, attempt.error}));
  }
  Json executions = Json::array();
  for (const RequestNotes::Execution& run : notes.executions) {
    executions.push(Json::array(
        {run.language, run.status, milliseconds(run.began_us, run.ended_us), run.cost}));
  }
  Json details = Json::array(
      {notes.route, notes.status, notes.failure ? safe_message(notes) : "", notes.caller.key_id,
       notes.requested_model, notes.route_reason, milliseconds(notes.began_us, notes.ended_us),
       notes.first_token_us == 0 ? Json() : milliseconds(notes.began_us, notes.first_token_us),
       notes.usage.total_input(), notes.usage.output, notes.cost, notes.caller.tags.stored()});
  details.push(std::move(attempts));
  details.push(std::move(executions));
  return details;
}

Json attempt_json(const Json& stored, bool is_for_admin) {
  return Json::object({{"model", stored.at(0)},
                       {"provider_key_id", is_for_admin ? stored.at(1) : Json()},
                       {"status", stored.at(2).as_int() == 0 ? Json() : stored.at(2)},
                       {"duration_ms", stored.at(3)},
                       {"error_code", null_if_empty(stored.at(4).as_string())},
                       {"error", null_if_empty(stored.at(is_for_admin ? 6 : 5).as_string())}});
}

Json execution_json(const Json& stored) {
  return Json::object({{"language", stored.at(0)},
                       {"status", stored.at(1)},
                       {"duration_ms", stored.at(2)},
                       {"cost", format_credits(stored.at(3).as_int())}});
}

Json list_of(const Json& stored, const std::function<Json(const Json&)>& to_json) {
  Json list = Json::array();
  for (const Json& item : stored.items()) {
    list.push(to_json(item));
  }
  return list;
}

Json request_json(const Row& row, bool is_for_admin) {
  const Json details = Json::parse(row.text(5)).value_or(Json());
  const auto text = [&details](std::size_t index) {
    return null_if_empty(details.at(index).as_string());
  };
  return Json::object(
      {{"request_id", row.text(0)},
       {"created_at", format_time(time_of_id(row.text(0)).value_or(0))},
       {"route", details.at(0)},
       {"status", details.at(1)},
       {"error_code", null_if_empty(row.text(4))},
       {"error", text(2)},
       {"account_id", null_if_empty(row.text(1))},
       {"account_name", null_if_empty(row.text(6))},
       {"user_id", null_if_empty(row.text(2))},
       {"user_name", null_if_empty(row.text(7))},
       {"key_id", text(3)},
       {"requested_model", text(4)},
       {"model", null_if_empty(row.text(3))},
       {"route_reason", text(5)},
       {"duration_ms", details.at(6)},
       {"first_token_ms", details.at(7)},
       {"input_tokens", details.at(8)},
       {"output_tokens", details.at(9)},
       {"cost", format_credits(details.at(10).as_int())},
       {"tags", Tags::from_stored(details.at(11).as_string()).to_json()},
       {"attempts", list_of(details.at(12),
                            [=](const Json& each) { return attempt_json(each, is_for_admin); })},
       {"executions", list_of(details.at(13), execution_json)}});
}

// LEAD repeats one of the conditions in a form that an index serves.
#define SEARCH(LEAD)                                                                              \
  "SELECT r.id, r.account_id, r.user_id, r.model, r.error_code, r.details, "                      \
  "(SELECT name FROM accounts WHERE id = r.account_id), (SELECT name FROM users WHERE id = "      \
  "r.user_id) "                                                                                   \
  "FROM request_log r WHERE " LEAD                                                                \
  " r.id >= ?1 AND r.id < ?2 AND (?3 = '' OR r.account_id = ?3) "                                 \
  "AND (?4 = '' OR r.user_id = ?4) AND (?5 = '' OR r.model = ?5) AND (?6 = '' OR r.error_code = " \
  "?6) "                                                                                          \
  "AND (?7 = 0 OR r.error_code <> '') ORDER BY r.id DESC LIMIT ?8"

Sql statement_for(const Filter& filter) {
  if (!filter.error_code.empty() || filter.failures_only) {
    return SEARCH("r.error_code <> '' AND");
  }
  if (!filter.user.empty()) {
    return SEARCH("r.user_id = ?4 AND");
  }
  if (!filter.model.empty()) {
    return SEARCH("r.model = ?5 AND");
  }
  return filter.account.empty() ? Sql(SEARCH("")) : Sql(SEARCH("r.account_id = ?3 AND"));
}

// The key's id is among the stored details, where no join reaches it.
Status name_keys(Transaction& transaction, std::vector<Json>& requests) {
  std::map<std::string, std::string> names = {{"", ""}};
  for (Json& request : requests) {
    const auto [known, is_new] = names.try_emplace(request["key_id"].as_string());
    if (is_new) {
      TRY(const auto key, transaction.query_one(
                              "SELECT COALESCE(NULLIF(name, ''), hint) FROM api_keys WHERE id = ?1",
                              {known->first}));
      known->second = key ? key->text(0) : "";
    }
    request.set("key_name", null_if_empty(known->second));
  }
  return {};
}

// Several accounts can have a user of one name. An empty id stands for everyone.
Result<std::vector<std::string>> user_ids_for(Transaction& transaction, const Filter& filter) {
  std::vector<std::string> ids = {filter.user};
  if (filter.user.empty() || !filter.user_may_be_name) {
    return ids;
  }
  TRY_OK(transaction.for_each("SELECT id FROM users WHERE folded_name = ?1 LIMIT ?2",
                              {fold_name(filter.user), kMostNamesakes}, [&ids](const Row& row) {
                                ids.push_back(row.text(0));
                                return Status();
                              }));
  return ids;
}

}  // namespace

std::string error_code_of(const RequestNotes& notes) {
  if (notes.status < kFirstFailingStatus) {
    return {};
  }
  if (notes.failure && !notes.failure->reason.empty()) {
    return notes.failure->reason;
  }
  if (notes.failure && notes.failure->code == Code::kCancelled) {
    return "cancelled";
  }
  const bool is_providers = !notes.attempts.empty() && !notes.attempts.back().error_code.empty();
  return is_providers ? notes.attempts.back().error_code : fmt::format("http_{}", notes.status);
}

Status Store::add(std::span<const RequestNotes> requests) {
  std::vector<std::string> texts;
  texts.reserve(2 * requests.size());  // The rows point into it.
  std::vector<SqlValue> rows;
  for (const RequestNotes& notes : requests) {
    const std::string& error_code = texts.emplace_back(error_code_of(notes));
    const std::string& details = texts.emplace_back(stored_details(notes).dump());
    rows.insert(rows.end(), {notes.id, notes.caller.account_id, notes.caller.user_id, notes.model,
                             error_code, details});
  }
  const auto insert = [&rows](Transaction& transaction) {
    return transaction.for_rows(
        {.before =
             "INSERT INTO request_log (id, account_id, user_id, model, error_code, details) VALUES",
         .row = "(?, ?, ?, ?, ?, ?)",
         .after = "ON CONFLICT DO NOTHING"},
        {}, rows, nullptr);
  };
  return database_->write(insert, Durability::kLazy);
}

Result<credits::Page<Json>> Store::search(const std::string& asker, const Filter& filter,
                                          const credits::PageRequest& page) {
  std::string first = first_id_at(kIdPrefix, std::max<UnixMillis>(filter.from, 0));
  std::string before = filter.until ? first_id_at(kIdPrefix, std::max<UnixMillis>(*filter.until, 0))
                                    : std::string(credits::kAfterAllIds);
  if (!page.after.empty()) {
    before = std::min(before, page.after);
  }
  if (!filter.id.empty()) {
    first = std::max(first, filter.id);
    before = std::min(before, filter.id + "!");
  }
  return database_->report(asker, [&](Transaction& transaction) -> Result<credits::Page<Json>> {
    std::string account_id;
    if (!filter.account.empty()) {
      TRY(const credits::Account account,
          credits::find_account(transaction, filter.account, /*may_be_deleted=*/true));
      account_id = account.id;
    }
    TRY(const std::vector<std::string> user_ids, user_ids_for(transaction, filter));
    std::vector<Row> rows;
    for (const std::string& user_id : user_ids) {
      TRY(std::vector<Row> of_user,
          transaction.query(statement_for(filter),
                            {first, before, account_id, user_id, filter.model, filter.error_code,
                             filter.failures_only, page.limit + 1}));
      std::ranges::move(of_user, std::back_inserter(rows));
    }
    std::ranges::sort(rows, std::greater(),
                      [](const Row& row) -> const std::string& { return row.text(0); });
    credits::Page<Json> found = credits::page_of(
        rows, page,
        [&asker](const Row& row) { return request_json(row, asker == credits::kAdminReports); },
        [](const Json& request) { return request["request_id"].as_string(); });
    TRY_OK(name_keys(transaction, found.items));
    return found;
  });
}

Status Store::erase_in_steps(Sql sql, const std::string& bound) {
  const auto erase_some = [&](Transaction& transaction) {
    return transaction.execute(sql, {bound, kErasedInOneStep});
  };
  for (std::int64_t erased = kErasedInOneStep; erased == kErasedInOneStep;) {
    TRY(erased, database_->write(erase_some, Durability::kLazy));
  }
  return {};
}

Status Store::trim(UnixMillis oldest, std::int64_t most) {
  TRY(const auto last_kept, database_->report("request log", [most](Transaction& transaction) {
    return transaction.query_one("SELECT id FROM request_log ORDER BY id DESC LIMIT 1 OFFSET ?1",
                                 {most - 1});
  }));
  return erase_in_steps(
      "DELETE FROM request_log WHERE id IN (SELECT id FROM request_log WHERE id < ?1 LIMIT ?2)",
      std::max(first_id_at(kIdPrefix, oldest), last_kept ? last_kept->text(0) : ""));
}

Status Store::erase_user(const std::string& user_id) {
  return erase_in_steps(
      "DELETE FROM request_log WHERE id IN (SELECT id FROM request_log WHERE user_id = ?1 LIMIT "
      "?2)",
      user_id);
}

}  // namespace sandgate::requests
