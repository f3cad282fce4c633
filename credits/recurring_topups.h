// Credit that an account gets each day or each month.
#pragma once

#include "credits/accounts.h"

namespace sandgate::credits {

struct RecurringTopUp {
  std::optional<NanoCredits> amount;  // Nothing switches it off.
  std::string period{cap_period::kMonthly};
};

// Thread-safe and cheap to make.
class RecurringTopUps {
 public:
  explicit RecurringTopUps(Database& database, const Clock& clock = system_clock())
      : database_(&database), clock_(&clock) {}

  Result<RecurringTopUp> get(const std::string& account_id);
  // Pays the current period at once, unless a recurring top-up was paid in it already.
  Status set(const Actor& actor, std::string_view account, const RecurringTopUp& topup);
  // Safe from any number of nodes. A period in which the account was never active is not paid.
  Status pay_due();

 private:
  Database* database_;
  const Clock* clock_;
};

}  // namespace sandgate::credits
