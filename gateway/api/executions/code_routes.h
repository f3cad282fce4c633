// What the routes for executions, secrets, files and MCP share.
#pragma once

#include "credits/billing.h"
#include "executor/workspace/workspaces.h"
#include "gateway/execution/code_runner.h"
#include "gateway/execution/files/containers.h"
#include "gateway/execution/secrets/secrets.h"
#include "gateway/execution/workspace_access.h"
#include "gateway/http/routes.h"

namespace sandgate::api {

// All of these must outlive the routes.
struct CodeParts {
  credits::Billing& billing;
  execution::CodeRunner& runner;
  executor::Workspaces& workspaces;
  execution::WorkspaceAccess& access;
  execution::SecretStore& secrets;
  execution::FileStore& files;
  execution::Containers& containers;
};

// Reads the fields of POST /v1/executions, but for `stream`. A `container` becomes the session.
Result<execution::ExecutionRequest> parse_execution(const Json& body,
                                                    const http::Exchange& exchange);
// The field `workspace`, else the header X-Sandgate-Workspace, else "default".
Result<std::string> chosen_workspace(const Json& body, const http::Exchange& exchange);
// Runs code for the exchange's caller. A run that the server's shutdown cut short is an error that
// says so; its files are saved all the same.
Result<execution::ExecutionResult> run_for_client(const CodeParts& parts,
                                                  const http::Exchange& exchange,
                                                  const execution::ExecutionRequest& request,
                                                  const execution::ExecutionObserver& observer);
// What a PUT does where something is stored already: `If-None-Match: *` refuses to replace it.
Result<executor::IfExists> if_exists_of(const http::Exchange& exchange);
Json to_json(const executor::WorkspaceFile& file);

inline http::Route user_route(std::string method, std::string pattern, std::string summary,
                              const CodeParts& parts,
                              Status (*handle)(const CodeParts&, http::Exchange&),
                              std::int64_t max_body_bytes = http::Route::kSmallBody) {
  return {.method = std::move(method),
          .pattern = std::move(pattern),
          .access = http::Access::kUser,
          .summary = std::move(summary),
          .handler = [parts, handle](http::Exchange& exchange) { return handle(parts, exchange); },
          .max_body_bytes = max_body_bytes};
}

void add_execution_routes(const CodeParts& parts, http::Routes& routes);
void add_secret_routes(const CodeParts& parts, http::Routes& routes);
void add_workspace_routes(const CodeParts& parts, std::int64_t quota_bytes, http::Routes& routes);

}  // namespace sandgate::api
