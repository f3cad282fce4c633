// The part of the catalogue that is in the database, and so is the same on all nodes.
#pragma once

#include <functional>
#include <string>

#include "common/database.h"
#include "router/sources/sources.h"

namespace sandgate::catalogue {

struct RefreshState {
  std::int64_t revision = 0;
  UnixMillis due_at = 0;
  UnixMillis refreshed_at = 0;  // The last success; 0 if there was none.
  std::string problem;          // Why the last try changed nothing. Empty after a success.
};

// Thread-safe and cheap to make.
class CatalogueStore {
 public:
  explicit CatalogueStore(Database& database) : database_(&database) {}

  Result<RefreshState> state();
  // Of the feed's rows that are older than the built-in ones, only the models that those lack.
  Result<StoredRows> rows();

  // Replaces the feed's rows for these models, and notes a refresh that succeeded.
  Status save_feed(const router::Rows& changed, UnixMillis now);
  Status remove_feed();
  // Null fields remove the row. `audit` runs in the same transaction.
  Status save_admin_row(const std::string& id, const Json& fields, UnixMillis now,
                        const Database::Body& audit);

  // True for one node only, when a refresh is due. Unless it succeeds, the next is due in an hour.
  Result<bool> claim_refresh(UnixMillis now);
  Status note_problem(const std::string& problem);

  // Moves in the models.json that release 0.1.0 kept in the data folder, if there is one.
  Status take_over_file(const std::string& data_folder);

 private:
  Database* database_;
};

std::string file_of_first_release(const std::string& data_folder);

}  // namespace sandgate::catalogue
