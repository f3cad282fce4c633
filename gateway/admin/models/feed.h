// The price feed: an export of models.dev, from a URL or a file.
#pragma once

#include <atomic>
#include <string>

#include "common/config.h"
#include "router/sources/catalogue_store.h"
#include "router/sources/models_dev.h"

namespace sandgate::catalogue {

struct FeedSettings {
  static FeedSettings read(const Config& config);

  bool refreshes = true;
  std::string source;
};

// Gives up within a second once `is_cancelled` is set.
Result<Json> read_feed(const std::string& source, const std::atomic<bool>* is_cancelled = nullptr);

// Fails if the feed has implausible prices, but for models that an admin or the config has priced.
Status check_plausible(const Comparison& comparison, const StoredRows& stored,
                       const router::Rows& config_rows);
Status save_changes(CatalogueStore store, const StoredRows& stored, const Comparison& comparison,
                    UnixMillis now);

// All of the above. A bad feed is no error here: it changes no model, and its fault is kept for
// the console and the doctor.
Status refresh(CatalogueStore store, const std::string& source, const router::Rows& config_rows,
               const std::atomic<bool>* is_cancelled);

}  // namespace sandgate::catalogue
