// Where an installation's catalogue comes from: the built-in rows, then those of the price feed,
// then the admins' from the console, then the operator's config.
#pragma once

#include <string>

#include "common/config.h"
#include "router/catalogue_rows.h"

namespace sandgate::catalogue {

// The rows and aliases of [models."provider/id"], [providers.NAME].models and [aliases].
// A malformed row is a fault of the config. A row without a valid price is only not served.
router::Rows read_operator_rows(const Config& config);

struct StoredRows {
  router::Rows feed;
  router::Rows admin;
};

// The built-in rows under those of the feed: list prices, before the operator's changes.
// Their schedules are not applied.
router::Rows listed_rows(const router::Rows& update);

// The models at `now`, each with the price changes of the next hours.
Result<router::Listing> make_listing(const StoredRows& stored, const router::Rows& config_rows,
                                     UnixMillis now);

}  // namespace sandgate::catalogue
