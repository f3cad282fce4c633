#include "router/learning/experience_store.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "common/id_time.h"
#include "common/json.h"
#include "common/text.h"

namespace sandgate::router {
namespace {

constexpr double kWeightOfRating = 1;
constexpr double kWeightOfAskingAgain = 0.6;
constexpr double kWeightOfCode = 0.5;
constexpr double kForgottenBelow = 0.01;
constexpr double kMillion = 1e6;
constexpr std::int64_t kErasedInOneStep = 2000;
constexpr int kMostSteps = 500;

constexpr std::pair<std::string_view, double Tally::*> kCounts[] = {
    {"judged", &Tally::judged},   {"bad", &Tally::bad},       {"expected", &Tally::expected},
    {"answers", &Tally::answers}, {"faults", &Tally::faults}, {"late", &Tally::late},
    {"faded", &Tally::faded}};

std::int64_t millionths(double value) { return std::llround(value * kMillion); }
double from_millionths(std::int64_t value) { return static_cast<double>(value) / kMillion; }

// From: tallies, excluded_vendors, explores.
Result<Experience> read_experience(const Row& row) {
  TRY(const Json tallies, Json::parse(row.text(0)));
  Experience experience;
  for (std::size_t task = 0; task < kTaskCount; ++task) {
    for (const JsonMember& model : tallies[kTaskNames.at(task)].members()) {
      Tally& tally = experience.tallies.at(task)[model.key];
      for (const auto& [name, count] : kCounts) {
        tally.*count = model.value[name].as_double();
      }
      tally.as_of = model.value["as_of"].as_int();
    }
  }
  for (const std::string_view vendor : split(row.text(1), ',')) {
    if (!vendor.empty()) {
      experience.preferences.excluded_vendors.emplace_back(vendor);
    }
  }
  experience.preferences.explores = row.integer(2) != 0;
  return experience;
}

Result<Experience> load(Transaction& tx, const std::string& account_id) {
  TRY(const auto row, tx.query_one("SELECT tallies, excluded_vendors, explores "
                                   "FROM routing_accounts WHERE account_id = ?1",
                                   {account_id}));
  return row ? read_experience(*row) : Experience();
}

Status save(Transaction& tx, const std::string& account_id, const Experience& experience,
            UnixMillis now) {
  Json tallies = Json::object();
  for (std::size_t task = 0; task < kTaskCount; ++task) {
    for (const auto& [model, tally] : experience.tallies.at(task)) {
      if (tally.left_at(now) * (tally.answers + tally.judged) >= kForgottenBelow) {
        Json& counts = tallies.slot(kTaskNames.at(task)).slot(model);
        for (const auto& [name, count] : kCounts) {
          counts.set(name, tally.*count);
        }
        counts.set("as_of", tally.as_of);
      }
    }
  }
  const Preferences& preferences = experience.preferences;
  TRY_OK(tx.execute(
      "INSERT INTO routing_accounts (account_id, revision, tallies, excluded_vendors, explores) "
      "VALUES (?1, (SELECT COALESCE(MAX(revision), 0) + 1 FROM routing_accounts), ?2, ?3, ?4) "
      "ON CONFLICT (account_id) DO UPDATE SET revision = excluded.revision, "
      "tallies = excluded.tallies, excluded_vendors = excluded.excluded_vendors, "
      "explores = excluded.explores",
      {account_id, tallies.dump(), join(preferences.excluded_vendors, ","), preferences.explores}));
  return {};
}

Tally& tally_of(Experience& experience, Task task, const std::string& model, UnixMillis now) {
  Tally& tally = experience.tallies.at(index_of(task))[model];
  tally.fade_to(now);
  return tally;
}

Judgement judgement_of_code(const ModelResult& result) {
  return {.weight = result.runs > 0 ? kWeightOfCode : 0,
          .bad = static_cast<double>(result.failed_runs) / std::max(result.runs, 1),
          .expected = result.expected_failure};
}

// By account, task and model.
using DayCounts = std::map<std::tuple<std::string_view, Task, std::string_view>, Traffic>;

Status add_to_day(Transaction& tx, const DayCounts& counts, UnixMillis now) {
  for (const auto& [key, traffic] : counts) {
    const auto& [account_id, task, model] = key;
    TRY_OK(tx.execute(
        "INSERT INTO routing_days (day, account_id, task, model, requests, cost, baseline_cost) "
        "VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (day, account_id, task, model) DO UPDATE "
        "SET requests = routing_days.requests + excluded.requests, "
        "cost = routing_days.cost + excluded.cost, "
        "baseline_cost = routing_days.baseline_cost + excluded.baseline_cost",
        {now / kDay, account_id, task_name(task), model, traffic.requests, traffic.cost,
         traffic.baseline_cost}));
  }
  return {};
}

}  // namespace

Status ExperienceStore::add(std::span<const RoutedRequest> requests) {
  const UnixMillis now = clock_->now();
  const auto write = [&](Transaction& tx) -> Status {
    std::map<std::string, Experience> accounts;
    DayCounts day;
    std::vector<SqlValue> rows;
    for (const RoutedRequest& request : requests) {
      if (!accounts.contains(request.account_id)) {
        TRY(accounts[request.account_id], load(tx, request.account_id));
      }
      for (const ModelResult& result : request.results) {
        Tally& tally = tally_of(accounts[request.account_id], request.task, result.model, now);
        tally.add_answer(result.is_faulty, result.lateness);
        const Judgement judgement = judgement_of_code(result);
        const double mark = tally.add(judgement);
        Traffic& traffic = day[{request.account_id, request.task, result.model}];
        traffic.cost += result.cost;
        traffic.baseline_cost += result.baseline_cost;
        if (&result == &request.results.back()) {
          ++traffic.requests;
          rows.insert(rows.end(),
                      {request.id, request.account_id, task_name(request.task), result.model,
                       millionths(judgement.expected), millionths(judgement.weight),
                       millionths(judgement.bad), millionths(mark)});
        }
      }
    }
    for (const auto& [account_id, experience] : accounts) {
      TRY_OK(save(tx, account_id, experience, now));
    }
    TRY_OK(add_to_day(tx, day, now));
    return tx.for_rows({.before = "INSERT INTO routed_requests (id, account_id, task, model, "
                                  "expected, weight, bad, mark) VALUES",
                        .row = "(?, ?, ?, ?, ?, ?, ?, ?)",
                        .after = "ON CONFLICT DO NOTHING"},
                       {}, rows, nullptr);
  };
  return database_->write(write, Durability::kLazy);
}

Result<bool> ExperienceStore::judge(const std::string& account_id, const std::string& request_id,
                                    Verdict verdict) {
  const UnixMillis now = clock_->now();
  return database_->write([&](Transaction& tx) -> Result<bool> {
    TRY(const auto row, tx.query_one("SELECT task, model, expected, weight, bad, mark "
                                     "FROM routed_requests WHERE id = ?1 AND account_id = ?2",
                                     {request_id, account_id}));
    const std::optional<Task> task = row ? parse_task(row->text(0)) : std::nullopt;
    if (!task) {
      return false;
    }
    const Judgement before{.weight = from_millionths(row->integer(3)),
                           .bad = from_millionths(row->integer(4)),
                           .expected = from_millionths(row->integer(2))};
    const Judgement after{
        .weight = verdict == Verdict::kAskedAgain ? kWeightOfAskingAgain : kWeightOfRating,
        .bad = verdict == Verdict::kGood ? 0.0 : 1.0,
        .expected = before.expected};
    if (after.weight < before.weight ||
        (after.weight == before.weight && after.bad == before.bad)) {
      return true;
    }
    TRY(Experience experience, load(tx, account_id));
    Tally& tally = tally_of(experience, *task, row->text(1), now);
    tally.take_back(before, from_millionths(row->integer(5)));
    const double mark = tally.add(after);
    TRY_OK(save(tx, account_id, experience, now));
    TRY_OK(tx.execute(
        "UPDATE routed_requests SET weight = ?2, bad = ?3, mark = ?4 WHERE id = ?1",
        {request_id, millionths(after.weight), millionths(after.bad), millionths(mark)}));
    return true;
  });
}

Result<Experience> ExperienceStore::of(const std::string& account_id) {
  return database_->read([&](Transaction& tx) { return load(tx, account_id); });
}

Result<ChangedAccounts> ExperienceStore::changed_since(std::int64_t revision) {
  TRY(const std::vector<Row> rows, database_->read([revision](Transaction& tx) {
    return tx.query(
        "SELECT tallies, excluded_vendors, explores, account_id, revision FROM routing_accounts "
        "WHERE revision > ?1",
        {revision});
  }));
  ChangedAccounts changed{.revision = revision};
  for (const Row& row : rows) {
    TRY(changed.by_id[row.text(3)], read_experience(row));
    changed.revision = std::max(changed.revision, row.integer(4));
  }
  return changed;
}

Status ExperienceStore::set_preferences(const std::string& account_id,
                                        const Preferences& preferences) {
  return database_->write([&](Transaction& tx) -> Status {
    TRY(Experience experience, load(tx, account_id));
    experience.preferences = preferences;
    return save(tx, account_id, experience, clock_->now());
  });
}

Result<std::vector<Traffic>> ExperienceStore::traffic(const std::string& account_id,
                                                      std::int64_t days) {
  TRY(const std::vector<Row> rows, database_->report("routing", [&](Transaction& tx) {
    return tx.query(
        "SELECT task, model, CAST(SUM(requests) AS BIGINT), CAST(SUM(cost) AS BIGINT), "
        "CAST(SUM(baseline_cost) AS BIGINT) FROM routing_days "
        "WHERE day > ?1 AND (?2 = '' OR account_id = ?2) GROUP BY task, model ORDER BY 3 DESC, 2",
        {(clock_->now() / kDay) - days, account_id});
  }));
  std::vector<Traffic> traffic;
  traffic.reserve(rows.size());
  for (const Row& row : rows) {
    traffic.push_back({row.text(0), row.text(1), row.integer(2), row.integer(3), row.integer(4)});
  }
  return traffic;
}

Status ExperienceStore::trim() {
  const UnixMillis now = clock_->now();
  TRY(const auto last_kept, database_->report("routing", [](Transaction& tx) {
    return tx.query_one("SELECT id FROM routed_requests ORDER BY id DESC LIMIT 1 OFFSET ?1",
                        {kMostRatable - 1});
  }));
  const std::string bound =
      std::max(first_id_at("req", now - kRatingPeriod), last_kept ? last_kept->text(0) : "");
  const auto erase_some = [&](Transaction& tx) -> Result<std::int64_t> {
    TRY_OK(tx.execute("DELETE FROM routing_days WHERE day < ?1", {(now / kDay) - kDaysOfTraffic}));
    return tx.execute(
        "DELETE FROM routed_requests WHERE id IN "
        "(SELECT id FROM routed_requests WHERE id < ?1 LIMIT ?2)",
        {bound, kErasedInOneStep});
  };
  std::int64_t erased = kErasedInOneStep;
  for (int step = 0; step < kMostSteps && erased == kErasedInOneStep; ++step) {
    TRY(erased, database_->write(erase_some, Durability::kLazy));
  }
  return {};
}

}  // namespace sandgate::router
