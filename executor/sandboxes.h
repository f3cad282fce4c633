// Where sessions come from. On this machine, the work is done by the sandgate-executor subprocess,
// which is started again whenever it dies.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "common/clock.h"
#include "common/result.h"
#include "executor/machine.h"
#include "executor/session.h"
#include "executor/volume.h"

namespace sandgate::executor {

using HostsOfAccount = std::function<Result<std::vector<std::string>>(const std::string& account)>;

struct RunLimits {
  Millis default_timeout = 0;
  Millis max_timeout = 0;
  std::size_t kept_output_bytes = 0;  // Of each stream.
  std::int64_t default_memory_bytes = 0;
  std::int64_t max_memory_bytes = 0;
};

// Thread-safe.
class Sandboxes : public VolumeSource {
 public:
  // kUnavailable, with the reason, where this machine cannot make a sandbox.
  [[nodiscard]] virtual Status available() = 0;
  // For a model: the languages, libraries and tools that exist. The text never changes once a
  // sandbox has worked.
  [[nodiscard]] virtual std::string describe_runtimes() = 0;
  [[nodiscard]] virtual RunLimits limits() const = 0;
  virtual Result<std::vector<std::string>> allowed_hosts(const std::string& account_id) = 0;

  // kRateLimited if a cell would now be refused for a full queue. It spares laying files out in
  // vain.
  virtual Status check_queue(const std::string& account_id) = 0;

  // Its first cell starts the sandbox. It must outlive neither this object nor `workspaces`.
  virtual std::unique_ptr<Session> open(SessionSpec spec, Workspaces& workspaces) = 0;
  // The same holds for a machine, which runs when this returns.
  virtual Result<std::unique_ptr<Machine>> start_machine(MachineSpec spec,
                                                         Workspaces& workspaces) = 0;
};

}  // namespace sandgate::executor
