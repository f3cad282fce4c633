#include "gateway/api/e2b/routes.h"

#include <algorithm>

#include "gateway/api/e2b/access.h"
#include "gateway/api/e2b/errors.h"

namespace sandgate::api::e2b {
namespace {

Status refuse_unserved(const http::Exchange& exchange) {
  const std::string& path = exchange.path();
  if (path.contains("templates")) {
    return fail(Code::kInvalid, std::string(kNoTemplates));
  }
  if (path.contains("/snapshots") || path.ends_with("/fork")) {
    return fail(Code::kInvalid,
                "Sandgate makes no snapshots or forks. Pause a sandbox to keep its files");
  }
  TRY_OK(check_port(exchange));
  return fail(Code::kInvalid,
              "Sandgate does not serve this part of E2B's API. It has no volumes, metrics, logs, "
              "stored secrets or changes to a running sandbox's network");
}

}  // namespace

void add_routes(execution::Machines& machines, credits::Billing& billing, std::int64_t quota_bytes,
                http::Routes& routes) {
  add_control_routes(machines, billing, quota_bytes, routes);
  add_connect_routes(machines, routes);
  // Until it is stored, a file counts against the sandbox's memory.
  add_file_routes(machines, std::min(quota_bytes, machines.settings().limits.memory_bytes / 4 * 3),
                  routes);
  add_interpreter_routes(machines, routes);
  const auto protocol = std::make_shared<http::Protocol>(http::Protocol{.send_error = send_error});
  for (const char* method : {"GET", "POST", "PUT", "PATCH", "DELETE"}) {
    routes.add({.method = method,
                .pattern = "/e2b/{rest...}",
                .access = http::Access::kPublic,
                .handler = refuse_unserved,
                .protocol = protocol});
  }
}

}  // namespace sandgate::api::e2b
