// A sandbox that lives for one task, and runs its code cell by cell.
//
//   auto session = sandboxes.open({.workspace = ..., .account_id = ..., .is_lasting = true}, ...);
//   TRY(CellResult first, session->run({.code = "x = 1"}, observer));
//   TRY(CellResult second, session->run({.code = "x + 1"}, observer));
//   session->close();
//
// Between cells it has neither CPU nor network, and holds no lock on its workspace.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/clock.h"
#include "common/result.h"
#include "executor/egress/policy.h"
#include "executor/outcome.h"
#include "executor/workspace/workspaces.h"

namespace sandgate::executor {

enum class Language : std::uint8_t { kPython, kNode, kBash };
enum class Stream : std::uint8_t { kStdout, kStderr };

using Environment = std::vector<std::pair<std::string, std::string>>;

// What a model is told when a new sandbox has taken the place of its session's.
constexpr std::string_view kNewSandboxNote =
    "this code ran in a new sandbox: the variables, imports, processes and /tmp of earlier runs "
    "are gone. The files in /mnt/data are kept";
constexpr std::string_view kEndedSandboxNote =
    "the sandbox has ended with this run: its variables, imports, processes and /tmp are gone. "
    "The files in /mnt/data are kept";

struct SessionSpec {
  WorkspaceRef workspace;
  std::string account_id;   // Decides the place in the queue and the hosts that may be reached.
  bool is_lasting = false;  // Otherwise the sandbox ends with its one cell.
};

struct Cell {
  Language language = Language::kPython;
  std::string code;
  Environment environment;                 // What an earlier cell had and this one lacks is unset.
  std::vector<BoundSecret> bound_secrets;  // Their placeholders are in the environment.
  std::vector<std::string> packages;       // To add to the workspace's.
  Millis timeout = 0;                      // Of the code alone.
  // How long interrupted code may take to stop, before its sandbox is killed.
  Millis grace = 0;
  std::int64_t memory_bytes = 0;  // For all that is in the sandbox.
};

struct RunResult {
  RunStatus status = RunStatus::kError;
  int exit_code = 0;    // 128 + N after signal N.
  Millis duration = 0;  // Without queueing and installing; at most the timeout and the grace.
  // Lines for the end of standard error. They are not output, which may end in half a secret.
  std::vector<std::string> notes;
};

struct CellResult {
  RunResult run;
  Result<SavedChanges> saved;  // On disk by now, unless this is an error.
  // Variables of earlier cells were gone before this one, or went with it. A note says so.
  bool state_lost = false;
};

// All are called on the thread that called run(). Any may be empty.
struct RunObserver {
  // Every byte, raw, in pieces cut anywhere. OutputBuffer keeps a head and a tail of them.
  std::function<void(Stream, std::string_view)> on_output;
  std::function<void(RichResult)> on_result;
  // Asked several times a second, also while queued. True is like interrupt().
  std::function<bool()> should_stop;
};

// Thread-safe, but for one run() at a time. Destruction closes it.
class Session {
 public:
  virtual ~Session() = default;

  // Brings the files up to date, installs packages, queues, runs the code and saves what changed.
  // A sandbox that was lost is replaced. Code that fails is a result, and so is a failed
  // installation. An error means that the code never ran: kInvalid (a package name), kRateLimited
  // (the queue), kConflict (the workspace is busy), kCancelled or kUnavailable.
  virtual Result<CellResult> run(const Cell& cell, const RunObserver& observer) = 0;
  // Ends the running cell, if there is one, as kCancelled. Variables are kept if the code gives
  // way.
  virtual void interrupt() = 0;
  // Destroys the sandbox for good. A running cell is interrupted and saved first; this does not
  // wait for that.
  virtual void close() = 0;

  // The memory that it holds between cells, without what all sessions share.
  struct Footprint {
    std::int64_t limited_bytes = 0;  // What counts against Cell::memory_bytes.
    std::int64_t total_bytes = 0;    // With the workspace's files.
  };
  // Zeros while a cell runs.
  virtual Footprint footprint() = 0;
  // Gives up scarce things that only make the next cell start sooner.
  virtual void rest() = 0;
};

}  // namespace sandgate::executor
