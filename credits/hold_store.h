// Holds and the leases of the nodes that own them. Each operation is atomic, and ending a hold is
// safe to repeat.
#pragma once

#include <optional>
#include <string>

#include "credits/account_locks.h"
#include "credits/funds.h"
#include "credits/hold_endings.h"

namespace sandgate::credits {

class HoldStore {
 public:
  // Picks the amount to hold, or nothing. It runs inside the transaction.
  using Choose = std::function<std::optional<NanoCredits>(const Funds&)>;

  struct Attempt {
    Funds funds;  // Before the hold.
    std::optional<NanoCredits> held;
  };

  HoldStore(Database& database, const Clock& clock, std::string node_id);

  // These two fail if the account or the key may no longer be used.
  Result<Funds> funds(const Payer& payer);
  Result<Attempt> place(const HoldRecord& hold, const Choose& choose);

  Result<Settlement> settle(const HoldRecord& hold, const Charge& charge);
  Status release(const HoldRecord& hold);

  enum class Dead : std::uint8_t { kNone, kExpired, kAllOthers };
  // Extends this node's lease, and returns the holds of dead nodes, which it frees.
  Result<std::vector<HoldRecord>> renew_lease(Millis lease, Dead dead);

 private:
  struct Placement {
    [[nodiscard]] std::string_view account_id() const { return hold->account_id; }

    const HoldRecord* hold;
    const Choose* choose;
  };
  using Placements = AccountWrites<Placement, Result<Attempt>>;

  Result<std::vector<Result<Attempt>>> place_all(Transaction& transaction,
                                                 Placements::Items placements) const;

  Database* database_;
  const Clock* clock_;
  std::string node_id_;
  Placements placements_;
  AccountWrites<HoldEnding, Settlement> settlements_;
  AccountWrites<HoldEnding, Settlement> releases_;
};

}  // namespace sandgate::credits
