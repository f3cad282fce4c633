// What an account and a key may still spend.
#pragma once

#include <optional>
#include <string>

#include "common/clock.h"
#include "common/database.h"
#include "common/pricing.h"

namespace sandgate::credits {

// A limit on spending, and how much of it running requests hold.
struct Budget {
  NanoCredits left = 0;
  NanoCredits held = 0;
  [[nodiscard]] NanoCredits available() const { return left > held ? left - held : 0; }
};

struct Funds {
  Budget account;
  std::optional<Budget> key_cap;
  std::string cap_period;

  [[nodiscard]] NanoCredits available() const;
  [[nodiscard]] NanoCredits without_holds() const;
};

struct Standing {
  Funds funds;
  Status may_spend;  // Whether the account and the key may still be used.
};

Result<Standing> read_standing(Transaction& transaction, std::string_view account_id,
                               std::string_view key_id, UnixMillis now);

Status add_to_held(Transaction& transaction, std::string_view account_id, NanoCredits amount);

}  // namespace sandgate::credits
