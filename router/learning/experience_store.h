// The accounts' results and preferences in the database.
#pragma once

#include <map>
#include <span>
#include <string>

#include "common/database.h"
#include "router/evidence/experience.h"
#include "router/learning/results.h"

namespace sandgate::router {

// What `auto` sent to one model for one task.
struct Traffic {
  std::string task;
  std::string model;
  std::int64_t requests = 0;
  NanoCredits cost = 0;
  NanoCredits baseline_cost = 0;
};

struct ChangedAccounts {
  std::map<std::string, Experience> by_id;
  std::int64_t revision = 0;
};

// Thread-safe and cheap to make.
class ExperienceStore {
 public:
  static constexpr Millis kRatingPeriod = 30 * kDay;
  static constexpr std::int64_t kMostRatable = 1'000'000;
  static constexpr std::int64_t kDaysOfTraffic = 366;

  explicit ExperienceStore(Database& database, const Clock& clock = system_clock())
      : database_(&database), clock_(&clock) {}

  Status add(std::span<const RoutedRequest> requests);
  // It replaces what the request counted for, unless that was a stronger sign. False if the account
  // has no such routed request.
  Result<bool> judge(const std::string& account_id, const std::string& request_id, Verdict verdict);

  Result<Experience> of(const std::string& account_id);
  Result<ChangedAccounts> changed_since(std::int64_t revision);
  Status set_preferences(const std::string& account_id, const Preferences& preferences);

  // Of one account, or of all if its id is empty. The most requests come first.
  Result<std::vector<Traffic>> traffic(const std::string& account_id, std::int64_t days);
  // Erases a bounded number of the rows that have expired.
  Status trim();

 private:
  Database* database_;
  const Clock* clock_;
};

}  // namespace sandgate::router
