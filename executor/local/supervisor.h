// One cell in one sandbox: it sends the code, relays what comes back and enforces the limits.
#pragma once

#include <functional>
#include <string>

#include "executor/egress/policy.h"
#include "executor/local/claimed_sandbox.h"

namespace sandgate::executor {

struct CellTerms {
  std::string account_id;  // Whose share of the proxy it uses.
  Limits limits;
  EgressPolicy egress;
  Millis grace = 0;  // Above 0 for a cell after which the sandbox stays.
  // Answers code that asks for packages. The sandbox is frozen meanwhile, where it can be. May be
  // empty.
  std::function<std::string(const std::string& request)> install;
};

// What a cell leaves alive.
enum class Survivors : std::uint8_t { kAll, kAllButItsInterpreter, kNone };

struct SupervisedCell {
  RunResult run;
  Survivors survivors = Survivors::kNone;
};

// `interpreter` has the cell's frame queued. When this returns, the sandbox is frozen or dead.
SupervisedCell supervise(ClaimedSandbox& sandbox, Interpreter& interpreter, const CellTerms& terms,
                         const RunObserver& observer);

}  // namespace sandgate::executor
