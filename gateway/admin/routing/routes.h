// The routes about `auto`: what it chooses and why, what an account wants of it, and ratings.
#pragma once

#include "gateway/admin/requests/request_log.h"
#include "gateway/http/routes.h"
#include "gateway/providers/calls/upstream.h"
#include "router/catalogue.h"
#include "router/learning/learning.h"
#include "router/router.h"

namespace sandgate::routing {

// All must outlive the routes.
struct Parts {
  Database& database;
  const router::Catalogue& catalogue;
  const router::Router& router;
  router::Learning& learning;
  const upstream::Upstream& upstream;
  requests::RequestLog& request_log;
};

void add_routes(const Parts& parts, http::Routes& routes);
void add_preference_routes(const Parts& parts, http::Routes& routes);
void add_feedback_route(const Parts& parts, http::Routes& routes);

}  // namespace sandgate::routing
