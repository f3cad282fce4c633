// Charges for models whose price was not known. They were made at their family's highest price, and
// the excess is refunded once the real one is known. Nobody pays more afterwards.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/database.h"
#include "credits/charge.h"

namespace sandgate::credits {

// In the transaction that posts the charge, whose cost must have provisional terms.
Status note_provisional_charge(Transaction& transaction, const std::string& entry_id,
                               const Charge& charge);

struct UnpricedModel {
  std::string id;
  std::int64_t charges = 0;
};
Result<std::vector<UnpricedModel>> list_unpriced_models(Database& database);

// Prices all of the model's provisional charges again. Each is refunded once, whichever node asks.
Status settle_provisional_charges(Database& database, const std::string& model,
                                  const PriceCard& price, const Clock& clock);

}  // namespace sandgate::credits
