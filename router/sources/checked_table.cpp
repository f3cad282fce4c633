#include "router/sources/checked_table.h"

namespace sandgate::routing {

Status check_table(const router::RoutingTable& table, const router::Rows& operator_rows,
                   const catalogue::StoredRows& stored) {
  TRY(router::Listing listing,
      catalogue::make_listing(stored, operator_rows, system_clock().now()));
  return router::check_model_names(table, router::Catalogue(std::move(listing)));
}

}  // namespace sandgate::routing
