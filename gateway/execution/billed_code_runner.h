// The CodeRunner of a server: it holds credit, runs the code in a sandbox, saves and charges.
#pragma once

#include <memory>

#include "common/config.h"
#include "credits/billing.h"
#include "executor/sandboxes.h"
#include "executor/settings.h"
#include "gateway/execution/code_runner.h"
#include "gateway/execution/secrets/secrets.h"
#include "gateway/execution/workspace_access.h"

namespace sandgate::execution {

// All of these must outlive the runner.
struct RunnerParts {
  executor::Sandboxes& sandboxes;
  credits::Billing& billing;
  executor::Workspaces& workspaces;
  WorkspaceAccess& access;
  SecretStore& secrets;
  Database& database;
  Keyring& keyring;
};

// executions.price_per_second
NanoCredits read_price_per_second(const Config& config);

std::unique_ptr<CodeRunner> make_code_runner(const RunnerParts& parts, NanoCredits price_per_second,
                                             const executor::IdleSettings& idle);

}  // namespace sandgate::execution
