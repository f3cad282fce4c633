// A machine whose sandbox is on this host.
#pragma once

#include "executor/local/local_session.h"
#include "executor/machine.h"

namespace sandgate::executor {

// It takes a slot of the queue only while it starts.
Result<std::unique_ptr<Machine>> start_local_machine(const SessionParts& parts, MachineSpec spec,
                                                     Workspaces& workspaces);

}  // namespace sandgate::executor
