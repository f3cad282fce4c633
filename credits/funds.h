// What an account, a person and a key may still spend.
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
  std::string period;  // Of a cap.
  [[nodiscard]] NanoCredits available() const { return left > held ? left - held : 0; }
};

struct Funds {
  Budget account;  // Without what it owes.
  NanoCredits owed = 0;
  std::optional<Budget> allowance;
  std::optional<Budget> key_cap;

  [[nodiscard]] NanoCredits available() const;
  [[nodiscard]] NanoCredits without_holds() const;
  // kNoCredit, naming the limit that is in the way.
  [[nodiscard]] Error shortage(NanoCredits needed) const;
};

struct Payer {
  std::string_view account_id;
  std::string_view user_id;
  std::string_view key_id;
  auto operator<=>(const Payer&) const = default;
};

struct Standing {
  Funds funds;
  Status may_spend;  // Whether the account and the key may still be used.
};

Result<Standing> read_standing(Transaction& transaction, const Payer& payer, UnixMillis now);

Status add_to_held(Transaction& transaction, std::string_view account_id, NanoCredits amount);

}  // namespace sandgate::credits
