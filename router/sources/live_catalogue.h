// The catalogue of a running server. It follows the database, and prices that begin on a date.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "common/periodic.h"
#include "router/sources/catalogue_store.h"

namespace sandgate::catalogue {

// Thread-safe.
class LiveCatalogue {
 public:
  // Adds a line to `notices` for each model that cannot be served.
  static Result<std::unique_ptr<LiveCatalogue>> open(Database& database, router::Rows config_rows,
                                                     std::vector<std::string>& notices);
  explicit LiveCatalogue(Database& database) : store_(database) {}

  [[nodiscard]] router::Catalogue& catalogue() { return catalogue_; }
  [[nodiscard]] CatalogueStore store() const { return store_; }
  [[nodiscard]] router::Rows config_rows();

  // Takes up what has changed. That also happens by itself, once a second.
  Status follow();
  // Checks new rows of the config, and returns the step that puts them in force.
  Result<std::function<void()>> prepare_reload(router::Rows rows);

 private:
  Status take_up_stored_rows();
  void put_in_force(router::Listing listing);

  CatalogueStore store_;
  router::Catalogue catalogue_{{}};
  std::mutex mutex_;  // Over the next five.
  router::Rows config_rows_;
  StoredRows stored_;  // The last that could be used.
  std::int64_t revision_ = -1;
  UnixMillis listed_at_ = 0;
  UnixMillis valid_until_ = 0;
  std::unique_ptr<Periodic> watcher_;
};

}  // namespace sandgate::catalogue
