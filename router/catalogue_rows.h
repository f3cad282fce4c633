// The catalogue as rows of plain fields. config/models.json, a saved update and the operator's
// config all use the same fields (see docs/models.md), and are laid over each other as rows.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/clock.h"
#include "common/json.h"
#include "router/catalogue.h"
#include "router/clouds.h"
#include "router/model_row.h"

namespace sandgate::router {

constexpr std::int64_t kCatalogueVersion = 1;

struct Rows {
  std::string date;                    // When the prices were taken: "2026-12-25".
  std::map<std::string, Json> models;  // By "provider/id".
  std::map<std::string, std::string> aliases;
  Json off_peak;  // Schedules by name.
  // From the operator's settings.
  std::vector<Cloud> clouds;
  bool serves_unknown = true;

  // Sets the given fields of a row, which is added if it is new. Schedules are merged.
  void overlay(const std::string& id, const Json& fields);
  // Completes the row of each model's OpenRouter equivalent with the fields of the model itself.
  void add_openrouter_equivalents();
  // Gives each of these clouds a row for the models that it serves, beneath any fields of its own.
  // The schedules must have been applied.
  void add_cloud_rows(const std::vector<Cloud>& configured);
  // Completes a hand-written row from its nearest relative, if it has one.
  void inherit_from_family(const std::string& id);
  // Moves the scheduled prices that have begun by `now` into their rows.
  void apply_schedules(UnixMillis now);
};

Result<Rows> parse_rows(std::string_view text);
Rows builtin_rows();

// The times of a row's scheduled prices, in rising order.
std::vector<UnixMillis> scheduled_times(const Json& row);
// The row with the scheduled prices that have begun by `now`. Later ones stay scheduled.
Json row_at(Json row, UnixMillis now);

// The models as they are at `now`. A row that is not valid goes to Listing::refused.
Listing to_listing(Rows rows, UnixMillis now);

}  // namespace sandgate::router
