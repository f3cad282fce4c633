// Reading the audit log, with names for the ids that it stores.
#pragma once

#include <cstdint>
#include <limits>
#include <string>

#include "common/clock.h"
#include "common/database.h"
#include "common/json.h"
#include "common/result.h"
#include "credits/page.h"

namespace sandgate::credits {

// An empty text matches all.
struct AuditFilter {
  std::string action;  // Such as "key.issue", or "key" for all that begin with "key.".
  std::string name;    // A part of any of an event's names, or the id of what it names.
  UnixMillis from = 0;
  UnixMillis until = std::numeric_limits<UnixMillis>::max();  // Excluded.
};

// The names are those of today, and are empty where they do not apply. What is deleted keeps its.
struct NamedEvent {
  std::int64_t number = 0;
  UnixMillis time = 0;
  std::string actor;
  std::string action;
  std::string target;
  Json details;
  std::string actor_name;      // The user who acted, also through a key.
  std::string actor_key_name;  // That key.
  std::string target_name;     // An account's, a user's or a key's, or the end of a voucher's code.
  std::string user_name;       // Whose key the target is.
  std::string account_name;    // The account that the target is, or belongs to.
};

// Newest first. A filtered page can be short although more follow.
Result<Page<NamedEvent>> read_audit_log(Database& database, const AuditFilter& filter,
                                        const PageRequest& page);

}  // namespace sandgate::credits
