// A session whose sandbox is on this machine.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "executor/local/pool.h"
#include "executor/local/queue.h"
#include "executor/packages/installer.h"
#include "executor/sandboxes.h"

namespace sandgate::executor {

// What all sessions share. It must outlive them.
struct SessionParts {
  const Settings& settings;
  const HostsOfAccount& hosts_of;
  FairQueue& queue;
  Pool& pool;
  Installer& installer;
};

std::unique_ptr<Session> open_local_session(const SessionParts& parts, SessionSpec spec,
                                            Workspaces& workspaces);

}  // namespace sandgate::executor
