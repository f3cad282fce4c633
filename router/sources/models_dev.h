// Compares an export of models.dev (its api.json) with the catalogue.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "router/catalogue_rows.h"

namespace sandgate::catalogue {

struct Change {
  std::optional<router::Model> before;  // Absent for a new model.
  router::Model after;
  Json fields;  // To lay over the model's row.
};

struct Comparison {
  std::vector<Change> changes;
  std::vector<std::string> skipped;  // "id: why", for rows that are not fit to serve.
  // The known models whose price would become zero, or ten times higher or lower. Those of the
  // second kind are among the changes too.
  std::map<std::string, std::string> implausible;  // By id, with the reason.
  std::size_t unchanged = 0;
};

// Reads the five built-in providers. Models that the export lacks are left as they are.
// The schedules of `rows` must not have been applied.
Result<Comparison> compare_with_export(const router::Rows& rows, const Json& exported,
                                       UnixMillis now);

}  // namespace sandgate::catalogue
