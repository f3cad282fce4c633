// A sandbox as E2B's SDKs know it. Unlike a session, it runs until it is paused, and does many
// things at once for its callers. An agent inside does them: see runtime/python/sandgate_envd/.
#pragma once

#include <functional>
#include <string>

#include "common/clock.h"
#include "common/fd.h"
#include "executor/egress/policy.h"
#include "executor/workspace/workspaces.h"

namespace sandgate::executor {

struct MachineSpec {
  WorkspaceRef workspace;  // Its home. Nothing else may write to it.
  std::string account_id;
  std::int64_t memory_bytes = 0;
  // Adds to the account's policy, for each new connection.
  std::function<Status(EgressPolicy&)> complete_policy;
};

// Thread-safe. Destruction ends it, and saves nothing.
class Machine {
 public:
  virtual ~Machine() = default;

  // A socket to the agent, for one call. What comes on it is as little trusted as the code.
  virtual Result<Fd> open_call() = 0;
  // It is killed if it still runs at this steady_ms(), whatever may hold its owner up.
  virtual void allow_until(Millis deadline) = 0;
  // Stores what has changed in its home. It stands still meanwhile, and ends if some is not kept.
  virtual Status save() = 0;
  // Freezes it, closes its connections to outside hosts and stores its home. That works after its
  // end too.
  virtual Status pause() = 0;
  virtual void resume() = 0;
  virtual void kill() = 0;
  [[nodiscard]] virtual bool is_alive() const = 0;
  // The memory that it held when it was paused.
  [[nodiscard]] virtual std::int64_t paused_bytes() const = 0;
};

}  // namespace sandgate::executor
