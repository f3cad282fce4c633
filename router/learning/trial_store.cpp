#include "router/learning/trial_store.h"

#include <cmath>

namespace sandgate::router {
namespace {

constexpr double kUnitsOfHardness = 1e6;

}  // namespace

Result<std::vector<TrialRow>> read_trials(Database& database) {
  TRY(const std::vector<Row> rows, database.read([](Transaction& tx) {
    return tx.query(
        "SELECT name, task, model, prompts, failed, hardness, cost, created_at "
        "FROM routing_trials ORDER BY name, task, model");
  }));
  std::vector<TrialRow> trials;
  for (const Row& row : rows) {
    const auto number = [&row](std::size_t at) { return static_cast<double>(row.integer(at)); };
    if (const std::optional<Task> task = parse_task(row.text(1))) {
      trials.push_back({.name = row.text(0),
                        .task = *task,
                        .model = row.text(2),
                        .counts = {number(3), number(4), number(5) / kUnitsOfHardness},
                        .cost = row.integer(6),
                        .created_at = row.integer(7)});
    }
  }
  return trials;
}

Status save_trials(Database& database, const std::vector<TrialRow>& rows) {
  return database.write([&](Transaction& tx) -> Status {
    for (const TrialRow& row : rows) {
      TRY_OK(tx.execute("DELETE FROM routing_trials WHERE name = ?1 AND task = ?2 AND model = ?3",
                        {row.name, task_name(row.task), row.model}));
      TRY_OK(tx.execute(
          "INSERT INTO routing_trials (name, task, model, prompts, failed, hardness, cost, "
          "created_at) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)",
          {row.name, task_name(row.task), row.model, std::llround(row.counts.prompts),
           std::llround(row.counts.failed), std::llround(row.counts.hardness * kUnitsOfHardness),
           row.cost, row.created_at}));
    }
    return {};
  });
}

Result<bool> forget_trials(Database& database, const std::string& name) {
  TRY(const std::int64_t erased, database.write([&](Transaction& tx) {
    return tx.execute("DELETE FROM routing_trials WHERE name = ?1", {name});
  }));
  return erased > 0;
}

Trials sum_of(const std::vector<TrialRow>& rows) {
  Trials trials;
  for (const TrialRow& row : rows) {
    TrialCounts& sum = trials.at(index_of(row.task))[row.model];
    sum.prompts += row.counts.prompts;
    sum.failed += row.counts.failed;
    sum.hardness += row.counts.hardness;
  }
  return trials;
}

}  // namespace sandgate::router
