// One of Sandgate's own programs, such as the installer, in a sandbox of its own.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "executor/egress/policy.h"
#include "executor/local/claimed_sandbox.h"

namespace sandgate::executor {

struct Job {
  std::string account_id;  // Whose share of the proxy it uses.
  Json request;  // What the runner reads: code, environment and, for a command, its words.
  std::vector<CachedFolder> packages;
  Limits limits;
  EgressPolicy egress;
};

struct ToolResult {
  RunResult run;
  std::string output;
  std::string errors;
};

// Runs it in a new sandbox, and collects what it prints. An error means that it never started.
Result<ToolResult> run_tool(const MountedVolume& volume, const Job& job,
                            const std::function<bool()>& should_stop);

}  // namespace sandgate::executor
