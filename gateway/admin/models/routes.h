// The routes with which admins see the catalogue, refresh it, and add or price models.
#pragma once

#include "gateway/admin/models/upkeep.h"
#include "gateway/http/routes.h"
#include "gateway/providers/calls/upstream.h"
#include "router/router.h"

namespace sandgate::catalogue {

struct Parts {
  Database& database;
  LiveCatalogue& models;
  Upkeep& upkeep;
  const router::Router& router;
  const upstream::Upstream& upstream;
};

void add_routes(const Parts& parts, http::Routes& routes);

}  // namespace sandgate::catalogue
