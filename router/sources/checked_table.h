// The routing table of a config that is not in force yet.
#pragma once

#include "router/routing_table.h"
#include "router/sources/sources.h"

namespace sandgate::routing {

// Checks its model names against the catalogue that the same config makes: one edit may add a
// model and route to it.
Status check_table(const router::RoutingTable& table, const router::Rows& operator_rows,
                   const catalogue::StoredRows& stored);

}  // namespace sandgate::routing
