// The backend e2b: sessions run at E2B, or at whatever speaks its protocol.
#pragma once

#include "executor/sandboxes.h"
#include "executor/settings.h"

namespace sandgate::remote {

// Never fails: if the settings will not do, available() says why and nothing runs. It kills the
// sandboxes that an earlier server on `data_folder` has left behind.
std::unique_ptr<executor::Sandboxes> start_remote_sandboxes(executor::Settings settings,
                                                            executor::HostsOfAccount hosts_of,
                                                            const std::string& data_folder);

}  // namespace sandgate::remote
