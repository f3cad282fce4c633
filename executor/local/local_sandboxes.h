// Sandboxes on this machine.
#pragma once

#include <functional>
#include <memory>

#include "executor/local/connection.h"
#include "executor/sandboxes.h"
#include "executor/settings.h"

namespace sandgate::executor {

// Never fails: where no sandbox can be made, available() says why and nothing runs.
std::unique_ptr<Sandboxes> start_sandboxes(Settings settings, HostsOfAccount hosts_of);

// What a real sandbox finds in itself: see runtime/tools/probe.py.
Result<Json> probe_sandbox(std::shared_ptr<Connection> connection, const Settings& settings);

}  // namespace sandgate::executor
