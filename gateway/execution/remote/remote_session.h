// A session whose sandbox is at the remote service.
#pragma once

#include "executor/local/queue.h"
#include "executor/sandboxes.h"
#include "gateway/execution/remote/service.h"

namespace sandgate::remote {

// What all sessions share. It must outlive them.
struct SessionParts {
  Service& service;
  const executor::Settings& settings;
  const executor::HostsOfAccount& hosts_of;
  executor::FairQueue& queue;
  const Json& metadata;
};

std::unique_ptr<executor::Session> open_remote_session(const SessionParts& parts,
                                                       executor::SessionSpec spec,
                                                       executor::Workspaces& workspaces);

}  // namespace sandgate::remote
