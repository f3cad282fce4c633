// Ends holds, with a charge or without one, in a few statements for each account.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "common/database.h"
#include "credits/charge.h"
#include "credits/funds.h"

namespace sandgate::credits {

struct HoldRecord {
  [[nodiscard]] Payer payer() const { return {account_id, user_id, key_id}; }

  std::string id;
  std::string account_id;
  std::string user_id;
  std::string key_id;
  std::string request_id;
  NanoCredits amount = 0;
  std::string tags;  // As they are stored.
};

struct HoldEnding {
  [[nodiscard]] std::string_view account_id() const { return hold->account_id; }

  const HoldRecord* hold;
  const Charge* charge;  // Null for a release.
  UnixMillis time;
};

struct Settlement {
  NanoCredits paid = 0;       // By the account; never more than the hold.
  NanoCredits shortfall = 0;  // By the operator.
};

// Safe to repeat. Work that was done is charged even if its hold has run out.
Result<std::vector<Settlement>> end_holds(Transaction& transaction,
                                          std::span<const HoldEnding* const> endings);

}  // namespace sandgate::credits
