#include "gateway/admin/models/upkeep.h"

#include <utility>

#include "credits/provisional_charges.h"

namespace sandgate::catalogue {

Upkeep::Upkeep(Database& database, LiveCatalogue& models, FeedSettings feed)
    : database_(database), models_(models), feed_(std::move(feed)) {
  if (feed_.refreshes) {
    refresher_ = start_chore("catalogue_refresh", kSecond, [this] { return refresh_if_due(); });
  }
  refunder_ = start_chore("provisional_refunds", 5 * kSecond, [this] { return refund(); });
}

Status Upkeep::refresh_now() {
  TRY_OK(refresh(models_.store(), feed_.source, models_.config_rows(), &is_stopping_));
  return apply();
}

Status Upkeep::apply() {
  TRY_OK(models_.follow());
  return refund();
}

Status Upkeep::refresh_if_due() {
  TRY(const bool is_due, models_.store().claim_refresh(system_clock().now()));
  return is_due ? refresh_now() : Status();
}

Status Upkeep::refund() {
  TRY(const std::vector<credits::UnpricedModel> unpriced, credits::list_unpriced_models(database_));
  for (const credits::UnpricedModel& each : unpriced) {
    if (const router::ModelPtr model = models_.catalogue().find_at_any_date(each.id)) {
      TRY_OK(credits::settle_provisional_charges(database_, each.id, model->price, system_clock()));
    }
  }
  return {};
}

}  // namespace sandgate::catalogue
