#include "router/sources/live_catalogue.h"

#include <fmt/core.h>

#include <utility>

#include "common/log.h"

namespace sandgate::catalogue {

Result<std::unique_ptr<LiveCatalogue>> LiveCatalogue::open(Database& database,
                                                           router::Rows config_rows,
                                                           std::vector<std::string>& notices) {
  auto live = std::make_unique<LiveCatalogue>(database);
  live->config_rows_ = std::move(config_rows);
  TRY(const RefreshState state, live->store_.state());
  live->revision_ = state.revision;
  TRY(live->stored_, live->store_.rows());
  TRY(router::Listing listing,
      make_listing(live->stored_, live->config_rows_, system_clock().now()));
  for (const auto& [id, why] : listing.refused) {
    notices.push_back(fmt::format("The model {} is not served: {}.", id, why));
  }
  live->put_in_force(std::move(listing));
  live->watcher_ =
      start_chore("catalogue", kSecond, [self = live.get()] { return self->follow(); });
  return live;
}

router::Rows LiveCatalogue::config_rows() {
  const std::lock_guard lock(mutex_);
  return config_rows_;
}

Status LiveCatalogue::follow() {
  const std::lock_guard lock(mutex_);
  // A database that is away must not keep a scheduled price from beginning.
  Status taken = take_up_stored_rows();
  const UnixMillis now = system_clock().now();
  if (now >= valid_until_ || now < listed_at_) {
    TRY(router::Listing listing, make_listing(stored_, config_rows_, now));
    put_in_force(std::move(listing));
  }
  return taken;
}

Status LiveCatalogue::take_up_stored_rows() {
  TRY(const RefreshState state, store_.state());
  if (state.revision == revision_) {
    return {};
  }
  TRY(StoredRows stored, store_.rows());
  TRY(router::Listing listing, make_listing(stored, config_rows_, system_clock().now()));
  revision_ = state.revision;
  stored_ = std::move(stored);
  log::info("catalogue_reloaded", {{"models", listing.models.size()}});
  put_in_force(std::move(listing));
  return {};
}

Result<std::function<void()>> LiveCatalogue::prepare_reload(router::Rows rows) {
  TRY(StoredRows stored, store_.rows());
  TRY(router::Listing listing, make_listing(stored, rows, system_clock().now()));
  // A slip in a price must not take a model away from those who are using it.
  for (const auto& [id, why] : listing.refused) {
    if (catalogue_.find(id)) {
      return fail(Code::kInvalid,
                  fmt::format("The model {} could no longer be served: {}.", id, why));
    }
  }
  return [this, rows = std::move(rows), stored = std::move(stored), listing = std::move(listing)] {
    const std::lock_guard lock(mutex_);
    config_rows_ = rows;
    stored_ = stored;
    revision_ = -1;  // The stored rows may have changed since they were read.
    put_in_force(listing);
  };
}

void LiveCatalogue::put_in_force(router::Listing listing) {
  for (const auto& [id, why] : listing.refused) {
    log::warn("model_not_served", {{"model", id}, {"cause", why}});
  }
  listed_at_ = system_clock().now();
  valid_until_ = listing.valid_until;
  catalogue_.replace(std::move(listing));
}

}  // namespace sandgate::catalogue
