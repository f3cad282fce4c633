// What a running server does for its catalogue: the daily refresh, and the refunds that follow when
// a model gets its price.
#pragma once

#include <atomic>
#include <memory>

#include "gateway/admin/models/feed.h"
#include "router/sources/live_catalogue.h"

namespace sandgate::catalogue {

// Thread-safe.
class Upkeep {
 public:
  Upkeep(Database& database, LiveCatalogue& models, FeedSettings feed);
  Upkeep(const Upkeep&) = delete;
  Upkeep& operator=(const Upkeep&) = delete;
  ~Upkeep() { is_stopping_ = true; }

  [[nodiscard]] const FeedSettings& feed() const { return feed_; }
  Status refresh_now();
  // Puts the stored rows in force, and makes the refunds that they call for.
  Status apply();

 private:
  Status refresh_if_due();
  Status refund();

  Database& database_;
  LiveCatalogue& models_;
  FeedSettings feed_;
  std::atomic<bool> is_stopping_ = false;
  std::unique_ptr<Periodic> refresher_;
  std::unique_ptr<Periodic> refunder_;
};

}  // namespace sandgate::catalogue
