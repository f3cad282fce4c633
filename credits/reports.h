// Reading the journal: an account's entries, and usage summed by account, user, key, model and day.
#pragma once

#include <array>
#include <limits>

#include "credits/accounts.h"
#include "credits/journal.h"
#include "credits/page.h"

namespace sandgate::credits {

constexpr std::size_t kMostTagsInReport = 3;
using TagTexts = std::array<std::string, kMostTagsInReport>;

// An empty text matches all.
struct UsageFilter {
  std::string account;  // A deleted one can be given by its id.
  // Entries that belong to no user, such as top-ups, match every user.
  std::string user_id;
  std::string key_id;
  std::string model;
  UnixMillis from = 0;
  UnixMillis until = std::numeric_limits<UnixMillis>::max();  // Excluded.
  Tags tags;  // All of them must match. At most kMostTagsInReport.
};

struct EntryFilter {
  UsageFilter usage;  // The account is required.
  std::string request_id;
  bool charges_only = false;
};

struct Grouping {
  bool by_day = false;
  bool by_account = false;
  bool by_user = false;
  bool by_key = false;
  bool by_model = false;
  TagTexts by_tags;  // Their names.
};

// What it is not grouped by is empty or 0.
struct UsageGroup {
  std::int64_t day = 0;  // Since 1970.
  std::string account_id;
  std::string user_id;
  std::string key_id;
  std::string model;
  TagTexts tag_values;
  UsageSums sums;
  std::string account_name;
  std::string user_name;
  std::string key_name;
};

struct Shortfall {
  Entry entry;
  std::string account_name;
};

// Thread-safe and cheap to make.
class Reports {
 public:
  // The reports of one `asker`, an account's id, take turns.
  explicit Reports(Database& database, std::string asker = kAdminReports)
      : database_(&database), asker_(std::move(asker)) {}

  // Newest first.
  Result<Page<Entry>> entries(const EntryFilter& filter, const PageRequest& page);
  // Counts every UTC day that the filter's span touches, whole.
  Result<Page<UsageGroup>> summary(const UsageFilter& filter, const Grouping& grouping,
                                   const PageRequest& page);
  // Every group of the summary, in its order, reading each stored sum once. `visit` runs inside a
  // transaction and must not wait; `pause` runs between transactions, and may.
  Status for_each_group(const UsageFilter& filter, const Grouping& grouping,
                        const std::function<void(UsageGroup)>& visit,
                        const std::function<Status()>& pause);
  // Of all accounts, newest first.
  Result<Page<Shortfall>> shortfalls(const PageRequest& page);

 private:
  Database* database_;
  std::string asker_;
};

}  // namespace sandgate::credits
