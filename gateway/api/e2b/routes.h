// E2B's protocol, under /e2b: see docs/e2b.md.
#pragma once

#include "gateway/execution/machines/machines.h"
#include "gateway/http/routes.h"

namespace sandgate::api::e2b {

// `machines` and `billing` must outlive the routes. `quota_bytes` is that of one workspace.
void add_routes(execution::Machines& machines, credits::Billing& billing, std::int64_t quota_bytes,
                http::Routes& routes);

// The parts of that. The first takes a key, and the others a sandbox's token.
void add_control_routes(execution::Machines& machines, credits::Billing& billing,
                        std::int64_t quota_bytes, http::Routes& routes);
void add_connect_routes(execution::Machines& machines, http::Routes& routes);
void add_file_routes(execution::Machines& machines, std::int64_t max_bytes, http::Routes& routes);
void add_interpreter_routes(execution::Machines& machines, http::Routes& routes);

}  // namespace sandgate::api::e2b
