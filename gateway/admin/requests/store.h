// The request log in the database.
#pragma once

#include <span>

#include "common/database.h"
#include "common/request_notes.h"
#include "credits/page.h"

namespace sandgate::requests {

// An empty text matches all.
struct Filter {
  std::string account;  // Its id or name.
  std::string user;     // An id.
  bool user_may_be_name = false;
  std::string model;
  std::string error_code;
  std::string id;
  bool failures_only = false;
  UnixMillis from = 0;
  std::optional<UnixMillis> until;  // Excluded.
};

// Empty for a request that succeeded.
std::string error_code_of(const RequestNotes& notes);

// Thread-safe and cheap to make.
class Store {
 public:
  explicit Store(Database& database) : database_(&database) {}

  Status add(std::span<const RequestNotes> requests);
  // Newest first, as the API shows them. The searches of one `asker` take turns, and only
  // kAdminReports gets all of the providers' words.
  Result<credits::Page<Json>> search(const std::string& asker, const Filter& filter,
                                     const credits::PageRequest& page);
  // Erases those that are older, and the oldest of any beyond `most`.
  Status trim(UnixMillis oldest, std::int64_t most);
  Status erase_user(const std::string& user_id);

 private:
  Status erase_in_steps(Sql sql, const std::string& bound);

  Database* database_;
};

}  // namespace sandgate::requests
